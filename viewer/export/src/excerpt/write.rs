//! A model to frames.

use std::hash::BuildHasher;
use std::io::{self, Write};

use ringscope_analysis::report::{self, Filter};
use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{Diagnostic, Event, Gap, Model, Owner, TrackKind};
use ringscope_protocol::frame::{FrameEncoder, FramePlace};
use ringscope_protocol::payload::{Checkpoint, End, Excerpt, ExcerptRun, Header, Payload};
use ringscope_protocol::varint;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::definitions::{Definitions, push_line};
use super::{Definition, Place, Sort};
use crate::rows_within;

/// A frame ends at this much payload. Larger ones repeat fewer contents, and take longer to read.
const FRAME_BYTES: usize = 2 << 20;
const COMPRESSION_LEVEL: i32 = 3;
const STREAM: u32 = 1;

/// The events of the model's logs are saved too, if it [keeps](Model::keeps_events) them.
pub fn write_rscope(model: &Model, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let window = filter.window(model);
    let start_ns = window.start.max(0) as u64;
    let end_ns = start_ns + window.len_ns() as u64;
    let mut output = Output {
        out,
        encoder: FrameEncoder::new(COMPRESSION_LEVEL),
        start_ns,
        end_ns,
        frames: [0; 2],
    };
    output.put(0, &header(model, filter, start_ns))?;
    output.put(0, &Checkpoint::default())?;
    let mut writer = Writer {
        model,
        filter,
        window,
        output,
        definitions: Definitions::new(model, window.start),
        frame: Excerpt::default(),
        run_bytes: 0,
        content_indices: FxHashMap::default(),
        lanes: 0,
    };
    writer.machines();
    writer.threads()?;
    writer.tracks()?;
    writer.samples()?;
    writer.logs()?;
    writer.lists()?;
    writer.flush()?;
    let mut end = End::default();
    end.end_ns = end_ns;
    writer.output.put(0, &end)
}

fn header(model: &Model, filter: &Filter, start_ns: u64) -> Header {
    let sources: Vec<_> =
        model.sources.values().map(|it| (&it.id, &it.files, &it.events)).collect();
    let wall_ns = model.wall_offset_ns.map(|it| filter.window(model).start.saturating_add(it));
    let mut header = Header::default();
    header.recording_id =
        format!("{:016x}", FxBuildHasher.hash_one((sources, filter, model.range())));
    header.start_ns = start_ns;
    header.start_wall_ns = wall_ns.unwrap_or(0).max(0) as u64;
    header.writer = concat!("ringscope ", env!("CARGO_PKG_VERSION")).to_owned();
    header
}

struct Output<'a> {
    out: &'a mut dyn Write,
    encoder: FrameEncoder,
    start_ns: u64,
    end_ns: u64,
    /// By stream.
    frames: [u64; 2],
}

impl Output<'_> {
    fn put(&mut self, stream: u32, payload: &impl Payload) -> io::Result<()> {
        let sequence = self.frames[stream as usize];
        self.frames[stream as usize] += 1;
        let place = FramePlace { stream, sequence, first_ns: self.start_ns, last_ns: self.end_ns };
        let frame = self.encoder.encode(place, payload).map_err(io::Error::other)?;
        self.out.write_all(&frame.header.to_bytes())?;
        self.out.write_all(&frame.stored)
    }
}

struct Writer<'a> {
    model: &'a Model,
    filter: &'a Filter,
    window: TimeRange,
    output: Output<'a>,
    definitions: Definitions<'a>,
    frame: Excerpt,
    /// Of the runs that are in `frame`.
    run_bytes: usize,
    content_indices: FxHashMap<(Sort, Class, u64, u64), u64>,
    lanes: u32,
}

impl Writer<'_> {
    fn machines(&mut self) {
        let (model, filter) = (self.model, self.filter);
        // The logs do not say which source an event is from, so the first takes all that are left.
        let mut kept =
            (*filter != Filter::default()).then(|| report::summary(model, filter).events);
        let skipped_ns = self.window.start - model.range().start;
        for (id, source) in model.sources.iter() {
            let mut source = Box::new(source.clone());
            if let Some(kept) = &mut kept {
                (source.events, source.ring_bytes) = (std::mem::take(kept), 0);
                source.records.clear();
            }
            source.start_wall_ns = source.start_wall_ns.map(|it| it.saturating_add(skipped_ns));
            self.definitions.add(Definition::Source { id, source });
        }
        for (id, cpu) in model.cpus.iter() {
            let (source, number, sees_all_tasks) = (cpu.source, cpu.number, cpu.sees_all_tasks);
            self.definitions.add(Definition::Cpu { id, source, number, sees_all_tasks });
        }
    }

    /// In their own order, so that parents come before their children.
    fn threads(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        for (id, thread) in model.threads.iter() {
            if !thread.life_in(self.window).is_empty() && filter.allows_thread(model, id) {
                self.definitions.thread(id);
                self.flush_if_full()?;
            }
            if let Some(clues) = model.clues(id).filter(|_| filter.allows_thread(model, id)) {
                let place = |it: &mut Definitions<'_>| Place::Clues { thread: it.thread(id) };
                self.lane(Sort::Clues, clues.rows(filter.search_range(model)), place)?;
            }
        }
        Ok(())
    }

    fn tracks(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        for (id, track) in
            model.tracks.iter().filter(|(_, it)| filter.allows_owner(model, it.owner))
        {
            let rows = |lane| rows_within(model, filter, track.kind, lane);
            // A CPU's track without rows says that it was idle.
            let is_needed = match track.kind {
                TrackKind::Cpu => true,
                TrackKind::Samples => false,
                _ => track.lanes().iter().any(|lane| rows(lane).next().is_some()),
            };
            if !is_needed {
                continue;
            }
            let owner = self.definitions.owner(track.owner);
            let is_interrupts =
                matches!(owner, Owner::Cpu(cpu) if model.cpus[cpu].interrupts == Some(id));
            let (kind, name) = (track.kind, model.strings[track.name].to_owned());
            self.definitions.add(Definition::Track { id, kind, owner, name, is_interrupts });
            for (depth, lane) in track.lanes().iter().enumerate() {
                self.lane(kind.into(), rows(lane), |_| Place::Track { track: id, depth })?;
            }
        }
        Ok(())
    }

    fn samples(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        for &(event, thread, track) in model.samples.tracks() {
            if filter.allows_thread(model, thread) {
                let (event, lane) = (model.samples.events()[event], model.tracks[track].lane());
                self.lane(Sort::Samples, lane.rows(filter.search_range(model)), |it| {
                    Place::Samples {
                        thread: it.thread(thread),
                        event: model.strings[event.name].to_owned(),
                        measure: event.measure,
                    }
                })?;
            }
        }
        Ok(())
    }

    fn logs(&mut self) -> io::Result<()> {
        let (model, filter) = (self.model, self.filter);
        let is_wanted = |row: &Row| {
            let thread = Event::from_row(row).and_then(|event| event.thread);
            !filter.narrows_tasks() || thread.is_some_and(|it| filter.allows_thread(model, it))
        };
        model.logs.values().try_for_each(|log| {
            let rows = log.rows(filter.search_range(model)).filter(is_wanted);
            self.lane(Sort::Events, rows, |_| Place::Log)
        })
    }

    fn lists(&mut self) -> io::Result<()> {
        let (model, filter, window) = (self.model, self.filter, self.window);
        let search = filter.search_range(model);
        let within = |range: TimeRange| {
            let kept = range.clip(window);
            let touches = range.start <= window.end && window.start <= range.end;
            touches.then(|| TimeRange::new(kept.start - window.start, kept.end - window.start))
        };
        for flow in &model.flows {
            let is_kept =
                |(thread, time)| search.contains(time) && filter.allows_thread(model, thread);
            if is_kept(flow.from) && is_kept(flow.to) {
                let label = self.definitions.label(flow.label);
                let [from, to] = [flow.from, flow.to]
                    .map(|(thread, time)| (self.definitions.thread(thread), time - window.start));
                self.definitions.add(Definition::Flow { label, from, to });
                self.flush_if_full()?;
            }
        }
        let gaps =
            model.gaps.iter().filter_map(|gap| Some(Gap { range: within(gap.range)?, ..*gap }));
        let diagnostics = model.diagnostics.all().iter().map(|diagnostic| Diagnostic {
            range: diagnostic.range.and_then(within),
            ..diagnostic.clone()
        });
        let totals = report::counters(model, filter);
        let definitions = (gaps.map(Definition::Gap))
            .chain(diagnostics.map(Definition::Diagnostic))
            .chain(totals.counters.into_iter().map(Definition::Counter))
            .chain(totals.timers.into_iter().map(Definition::Timer));
        for definition in definitions {
            self.definitions.add(definition);
            self.flush_if_full()?;
        }
        Ok(())
    }

    /// A lane without rows is left out, and `place` is not called.
    fn lane(
        &mut self,
        sort: Sort,
        rows: impl Iterator<Item = Row>,
        place: impl FnOnce(&mut Definitions<'_>) -> Place,
    ) -> io::Result<()> {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            return Ok(());
        }
        let (id, place) = (self.lanes, place(&mut self.definitions));
        self.lanes += 1;
        self.definitions.add(Definition::Lane { id, place });
        while rows.peek().is_some() {
            let (mut run, mut end) = (ExcerptRun::default(), self.window.start);
            run.lane = id;
            while let Some(row) =
                rows.next_if(|_| len_bytes(&run) == 0 || !self.is_full(len_bytes(&run)))
            {
                varint::put(&mut run.pauses_ns, (row.start - end).max(0) as u64);
                varint::put(&mut run.lengths_ns, row.len_ns() as u64);
                varint::put(&mut run.contents, self.content_index(sort, &row));
                end = row.end;
            }
            self.run_bytes += len_bytes(&run);
            self.frame.runs.push(run);
            self.flush_if_full()?;
        }
        Ok(())
    }

    fn content_index(&mut self, sort: Sort, row: &Row) -> u64 {
        let next = self.content_indices.len() as u64;
        *self.content_indices.entry((sort, row.class, row.value, row.aux)).or_insert_with(|| {
            push_line(&mut self.frame.contents, &self.definitions.content(sort, row));
            next
        })
    }

    fn is_full(&self, more_bytes: usize) -> bool {
        let text_bytes = self.definitions.lines.len() + self.frame.contents.len();
        text_bytes + self.run_bytes + more_bytes >= FRAME_BYTES
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.is_full(0) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut frame = std::mem::take(&mut self.frame);
        frame.origin_ns = self.output.start_ns;
        frame.definitions = std::mem::take(&mut self.definitions.lines);
        self.run_bytes = 0;
        self.content_indices.clear();
        self.output.put(STREAM, &frame)
    }
}

fn len_bytes(run: &ExcerptRun) -> usize {
    run.pauses_ns.len() + run.lengths_ns.len() + run.contents.len()
}
