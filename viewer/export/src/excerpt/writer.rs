//! Goes through the part of a model that a filter selects, and fills frames with it.

use std::io::{self, Write};

use ringscope_analysis::report::{self, Filter};
use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{CounterShare, Event, Measure, Model, ThreadId, Throttling, TrackKind};
use ringscope_protocol::excerpt::{
    RowColumns, RowKind, SavedCpu, SavedDiagnostic, SavedFlow, SavedGap, SavedLane, SavedMeasure,
    SavedThrottling,
};
use ringscope_protocol::{table, varint};
use rustc_hash::FxHashMap;

use super::contents::add_content;
use super::definitions::{Definer, TABLE_BYTES};
use super::output::ExcerptFile;
use super::tables;
use crate::redact::{Redaction, redact};
use crate::rows::rows_within;

/// A frame ends at this much payload. Larger ones repeat fewer contents, and take longer to read.
const FRAME_BYTES: usize = 2 << 20;

/// The events of the model's logs are saved too, if it keeps them.
pub fn write_rscope(model: &Model, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    write_excerpt(model, filter, None, out)
}

/// As [`write_rscope`], less what a redaction takes out.
pub fn write_excerpt(
    model: &Model,
    filter: &Filter,
    redaction: Option<&mut Redaction>,
    out: &mut dyn Write,
) -> io::Result<()> {
    // Rows name other threads too, in any order. A trial finds them, so that each follows its parent.
    let named = match filter.narrows_tasks() {
        true => ExcerptWriter::new(model, filter, None, &mut io::sink())?.write(&[])?,
        false => Vec::new(),
    };
    ExcerptWriter::new(model, filter, redaction, out)?.write(&named).map(drop)
}

struct ExcerptWriter<'a> {
    model: &'a Model,
    filter: &'a Filter,
    window: TimeRange,
    file: ExcerptFile<'a>,
    definer: Definer<'a>,
    /// In the frame that is being filled.
    content_places: FxHashMap<(RowKind, Class, u64, u64), u64>,
    lanes: u32,
    redaction: Option<&'a mut Redaction>,
}

impl<'a> ExcerptWriter<'a> {
    fn new(
        model: &'a Model,
        filter: &'a Filter,
        redaction: Option<&'a mut Redaction>,
        out: &'a mut dyn Write,
    ) -> io::Result<Self> {
        let window = filter.window(model);
        Ok(Self {
            model,
            filter,
            window,
            file: ExcerptFile::begin(model, filter, out)?,
            definer: Definer::new(model, window.start),
            content_places: FxHashMap::default(),
            lanes: 0,
            redaction,
        })
    }

    /// Defines `first` before all other threads. Returns all that were defined, in their own order.
    fn write(mut self, first: &[ThreadId]) -> io::Result<Vec<ThreadId>> {
        self.machines();
        for &thread in first {
            self.definer.thread(thread);
            self.count_bytes(0)?;
        }
        self.threads()?;
        self.tracks()?;
        self.samples()?;
        self.logs()?;
        self.flows()?;
        self.gaps_and_diagnostics()?;
        self.totals()?;
        self.flush()?;
        self.file.end()?;
        Ok(self.definer.defined_threads())
    }

    fn machines(&mut self) {
        let (model, filter, excerpt) = (self.model, self.filter, &mut self.definer.excerpt);
        // The logs do not say which source an event is from, so the first takes all that are left.
        let mut kept =
            (*filter != Filter::default()).then(|| report::summary(model, filter).events);
        let skipped_ns = self.window.start - model.range().start;
        for (id, source) in model.sources.iter() {
            let mut source = source.clone();
            if let Some(kept) = &mut kept {
                (source.events, source.ring_bytes) = (std::mem::take(kept), 0);
                source.records.clear();
            }
            source.start_wall_ns = source.start_wall_ns.map(|it| it.saturating_add(skipped_ns));
            excerpt.sources.push(tables::source(id, source));
        }
        for (id, cpu) in model.cpus.iter() {
            let (source, number, sees_all_tasks) = (cpu.source.0, cpu.number, cpu.sees_all_tasks);
            excerpt.cpus.push(table!(SavedCpu { id: id.0, source, number, sees_all_tasks }));
        }
    }

    /// In their own order, so that parents come before their children.
    fn threads(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        let threads =
            || model.tasks.threads().iter().filter(|(id, _)| filter.allows_thread(model, *id));
        for (id, thread) in threads() {
            if !thread.life_in(self.window).is_empty() {
                self.definer.thread(id);
                self.count_bytes(0)?;
            }
        }
        for (id, _) in threads() {
            let window = self.window;
            let waits = model.waits.rows(id, window).map(|row| {
                let kept = row.range().clip(window);
                Row { start: kept.start, end: kept.end, ..row }
            });
            self.lane(waits, |definer| {
                table!(SavedLane { kind: RowKind::Waits, owner: definer.thread(id) })
            })?;
            if let Some(evidence) = model.wait_evidence.of(id) {
                self.lane(evidence.rows(filter.search_range(model)), |definer| {
                    table!(SavedLane { kind: RowKind::WaitEvidence, owner: definer.thread(id) })
                })?;
            }
        }
        Ok(())
    }

    fn tracks(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        for (id, track) in model.tracks.iter().filter(|&(id, _)| filter.allows_track(model, id)) {
            let kind = match track.kind {
                TrackKind::Cpu => RowKind::CpuRuns,
                TrackKind::ThreadStates => RowKind::States,
                TrackKind::Spans | TrackKind::Instants => RowKind::Spans,
                TrackKind::Counter { .. } => RowKind::Numbers,
                TrackKind::Samples => continue,
            };
            let rows = |lane| rows_within(model, filter, track.kind, lane);
            // A CPU's track without rows says that it was idle.
            if kind == RowKind::CpuRuns || track.lanes().iter().any(|it| rows(it).next().is_some())
            {
                let owner = self.definer.track(id);
                for (depth, lane) in (0..).zip(track.lanes()) {
                    self.lane(rows(lane), |_| table!(SavedLane { kind, owner, depth }))?;
                }
            }
        }
        Ok(())
    }

    fn samples(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        let tracks = model.samples.tracks().iter();
        for &(event, thread, track) in tracks.filter(|it| filter.allows_track(model, it.2)) {
            let (event, lane) = (model.samples.events()[event], model.tracks[track].lane());
            let (measure, interval_ns) = match event.measure {
                Measure::CpuTime => (SavedMeasure::CpuTime, None),
                Measure::Occurrences { interval_ns } => (SavedMeasure::Occurrences, interval_ns),
                Measure::Samples => (SavedMeasure::Samples, None),
                Measure::OffCpu => (SavedMeasure::OffCpu, None),
                Measure::Amount => (SavedMeasure::Amount, None),
                Measure::OffCpuTime => (SavedMeasure::OffCpuTime, None),
            };
            self.lane(lane.rows(filter.search_range(model)), |definer| {
                let (owner, event) = (definer.thread(thread), Some(definer.text(event.name)));
                table!(SavedLane { kind: RowKind::Samples, owner, event, measure, interval_ns })
            })?;
        }
        Ok(())
    }

    fn logs(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        let is_wanted = |row: &Row| {
            let thread = Event::from_row(row).and_then(|event| event.thread);
            !filter.narrows_tasks() || thread.is_some_and(|it| filter.allows_thread(model, it))
        };
        model.events.logs().values().try_for_each(|log| {
            let rows = log.rows(filter.search_range(model)).filter(is_wanted);
            self.lane(rows, |_| table!(SavedLane { kind: RowKind::Events }))
        })
    }

    fn flows(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        let search = filter.search_range(model);
        let is_kept = |(thread, time)| search.contains(time) && filter.allows_thread(model, thread);
        for flow in model.flows.iter().filter(|flow| is_kept(flow.from) && is_kept(flow.to)) {
            let saved = SavedFlow {
                label: self.definer.label(flow.label),
                from_thread: self.definer.thread(flow.from.0),
                to_thread: self.definer.thread(flow.to.0),
                from_ns: flow.from.1 - self.window.start,
                to_ns: flow.to.1 - self.window.start,
            };
            self.definer.excerpt.flows.push(saved);
            self.count_bytes(TABLE_BYTES)?;
        }
        Ok(())
    }

    fn gaps_and_diagnostics(&mut self) -> io::Result<()> {
        let (model, window) = (self.model, self.window);
        let within = |range: TimeRange| {
            let kept = range.clip(window);
            let kept = TimeRange::new(kept.start - window.start, kept.end - window.start);
            (range.start <= window.end && window.start <= range.end).then(|| tables::range(kept))
        };
        for gap in model.gaps.iter() {
            let Some(range) = within(gap.range) else { continue };
            let (source, cpu) = (gap.source.0, gap.cpu.map(|cpu| cpu.0));
            let reason = tables::gap_reason(gap.reason);
            self.definer.excerpt.gaps.push(table!(SavedGap { source, cpu, range, reason }));
            self.count_bytes(TABLE_BYTES)?;
        }
        for throttling in model.throttlings.all() {
            let kept =
                throttling.threads.iter().filter(|&&it| self.filter.allows_thread(model, it));
            let Some(range) = within(throttling.range).filter(|_| kept.clone().next().is_some())
            else {
                continue;
            };
            let Throttling { cgroup, quota_ns, period_ns, mean_ns, .. } = *throttling;
            let threads: Vec<u32> = kept.map(|&thread| self.definer.thread(thread)).collect();
            let (cgroup, len_bytes) = (self.definer.text(cgroup), size_of_val(&threads[..]));
            let saved =
                table!(SavedThrottling { range, cgroup, quota_ns, period_ns, mean_ns, threads });
            self.definer.excerpt.throttlings.get_or_insert_default().push(saved);
            self.count_bytes(TABLE_BYTES + len_bytes)?;
        }
        for diagnostic in model.diagnostics.all() {
            self.definer.excerpt.diagnostics.push(table!(SavedDiagnostic {
                kind: tables::diagnostic_kind(diagnostic.kind),
                count: diagnostic.count,
                message: diagnostic.message.clone(),
                range: diagnostic.range.and_then(within),
            }));
            self.count_bytes(TABLE_BYTES + diagnostic.message.len())?;
        }
        Ok(())
    }

    fn totals(&mut self) -> io::Result<()> {
        let totals = report::counters(&self.model.totals, self.filter);
        let size = |category: &str, name: &str, shares: &[CounterShare]| {
            let shares = shares.iter().map(|share| TABLE_BYTES + share.thread.len());
            2 * TABLE_BYTES + category.len() + name.len() + shares.sum::<usize>()
        };
        for counter in totals.counters {
            let len_bytes = size(&counter.category, &counter.name, &counter.threads);
            self.definer.excerpt.counters.push(tables::counter(counter));
            self.count_bytes(len_bytes)?;
        }
        for timer in totals.timers {
            let len_bytes = size(&timer.category, &timer.name, &timer.threads);
            self.definer.excerpt.timers.push(tables::timer(timer));
            self.count_bytes(len_bytes)?;
        }
        Ok(())
    }

    /// A lane without rows is left out, and `define` is not called.
    fn lane(
        &mut self,
        rows: impl Iterator<Item = Row>,
        define: impl FnOnce(&mut Definer<'_>) -> SavedLane,
    ) -> io::Result<()> {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            return Ok(());
        }
        let mut saved = define(&mut self.definer);
        let (lane, kind) = (self.lanes, saved.kind);
        (saved.id, self.lanes) = (lane, lane + 1);
        self.definer.excerpt.lanes.push(saved);
        while rows.peek().is_some() {
            let (mut columns, mut end) = (table!(RowColumns { lane }), self.window.start);
            while let Some(row) =
                rows.next_if(|_| columns.contents.is_empty() || !self.is_full(len_bytes(&columns)))
            {
                varint::put(&mut columns.pauses_ns, (row.start - end).max(0) as u64);
                varint::put(&mut columns.lengths_ns, row.len_ns() as u64);
                varint::put(&mut columns.contents, self.content_place(kind, &row));
                end = row.end;
            }
            let len_bytes = 2 * TABLE_BYTES + len_bytes(&columns);
            self.definer.excerpt.rows.push(columns);
            self.count_bytes(len_bytes)?;
        }
        Ok(())
    }

    fn content_place(&mut self, kind: RowKind, row: &Row) -> u64 {
        let add = || add_content(&mut self.definer, kind, row).unwrap_or(0) as u64;
        *self.content_places.entry((kind, row.class, row.value, row.aux)).or_insert_with(add)
    }

    fn is_full(&self, more_bytes: usize) -> bool {
        let contents = &self.definer.excerpt.contents;
        let detail_bytes = contents.span_details.len_bytes() + contents.event_details.len_bytes();
        self.definer.len_bytes + detail_bytes + more_bytes >= FRAME_BYTES
    }

    /// Counts what was added to the frame, and writes that if it is full.
    fn count_bytes(&mut self, len_bytes: usize) -> io::Result<()> {
        self.definer.len_bytes += len_bytes;
        if self.is_full(0) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.definer.len_bytes = 0;
        self.content_places.clear();
        let excerpt = std::mem::take(&mut self.definer.excerpt);
        match &mut self.redaction {
            Some(redaction) => self.file.write(redact(excerpt, redaction)),
            None => self.file.write(excerpt),
        }
    }
}

fn len_bytes(columns: &RowColumns) -> usize {
    columns.pauses_ns.len() + columns.lengths_ns.len() + columns.contents.len()
}
