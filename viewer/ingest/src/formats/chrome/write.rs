//! A whole trace's events, put in time order and into tracks.

use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, Flow, Model, Owner, SourceId, ThreadId, TrackId, TrackKind};
use rustc_hash::FxHashMap;

use super::asynchronous::AsyncPairs;
use super::ids::IdHash;
use super::lanes::LaneChooser;
use super::records::{Ending, PendingSpan, PointEvent, PointKind};
use super::unsorted::UnsortedEvents;
use crate::import::file::{ImportedFile, OwnClock, shifted};

#[derive(Default)]
struct TrackWriter {
    source: SourceId,
    offset_ns: i64,
    end: TimeNs,
    span_tracks: FxHashMap<ThreadId, TrackId>,
    instant_tracks: FxHashMap<Owner, TrackId>,
    /// Where each flow last went out.
    flows: FxHashMap<IdHash, (ThreadId, TimeNs)>,
    unclosed: u64,
    ended_before_start: u64,
    too_deep: u64,
}

/// Returns what was added to the file's times, which may be settled already; `None` if it has none.
pub(crate) fn write(
    mut events: UnsortedEvents,
    model: &mut Model,
    file: &mut ImportedFile,
    offset_ns: Option<i64>,
) -> Option<i64> {
    use DiagnosticKind::{Skipped, TooDeep, Unclosed, Undecodable};

    file.note(model, Undecodable, events.without_time, "events lack `ph` or `ts`");
    let (first_ns, last_ns) = events.extent?;
    let clock = match (OwnClock::from_first_time(first_ns), events.base_time_ns) {
        (OwnClock::Unknown, Some(ahead_ns)) => OwnClock::Wall { ahead_ns },
        (clock, _) => clock,
    };
    let offset_ns = offset_ns.unwrap_or_else(|| file.place(model, clock, first_ns));
    let (source, end) = (events.ids.source, shifted(last_ns, offset_ns));
    let mut writer = TrackWriter { source, offset_ns, end, ..TrackWriter::default() };
    model.cover(end);
    events.samples.write(model, file, &mut events.ids, offset_ns);

    let threads = &events.ids.threads;
    for (index, profile) in events.profiles.into_values() {
        profile.write(model, file, threads[index.unwrap_or(0) as usize], offset_ns);
    }
    let mut stray_ends = events.edges.pair(model, &mut events.spans);
    let mut spans = events.spans.into_sorted().peekable();
    while let Some(&PendingSpan { thread_index, .. }) = spans.peek() {
        let of_thread = std::iter::from_fn(|| spans.next_if(|it| it.thread_index == thread_index));
        writer.write_spans(model, threads[thread_index as usize], of_thread);
    }
    let (log, mut async_pairs) = (model.events.add_log(), AsyncPairs::new(model.store(), threads));
    for point in events.points.into_sorted() {
        let time = shifted(point.time, offset_ns);
        let thread =
            (point.kind != PointKind::Counter).then(|| threads[point.thread_index as usize]);
        if let Some(details) = BlobId::from_code(point.details)
            && point.kind != PointKind::BoundFlow
        {
            model.events.push(log, time, thread, details);
        }
        match (point.kind, thread) {
            (PointKind::AsyncBegin | PointKind::AsyncStep | PointKind::AsyncEnd, _) => {
                async_pairs.add(model, &point)
            }
            (_, Some(thread)) => writer.write_point(model, (thread, time), &point),
            (_, None) => {}
        }
    }
    stray_ends += async_pairs.stray_ends;
    writer.too_deep += async_pairs.write(model, |span| writer.row(span));
    events.counters.write(model, file.format, offset_ns, false);

    let findings = [
        (Unclosed, writer.unclosed, "spans have no end, and reach as far as what is around them"),
        (
            Unclosed,
            writer.ended_before_start,
            "spans end before they begin, so they have no length",
        ),
        (Skipped, stray_ends, "ends of spans have no beginning"),
        (Skipped, events.counters_without_number, "values of counters are not numbers"),
        (TooDeep, writer.too_deep, "spans are nested too deeply to be shown"),
    ];
    for (kind, count, message) in findings {
        file.note(model, kind, count, message);
    }
    Some(offset_ns)
}

impl TrackWriter {
    fn write_spans(
        &mut self,
        model: &mut Model,
        thread: ThreadId,
        spans: impl Iterator<Item = PendingSpan>,
    ) {
        let track = model.add_track(TrackKind::Spans, Owner::Thread(thread), "Spans");
        self.span_tracks.insert(thread, track);
        let (log, mut lanes) = (model.events.add_log(), LaneChooser::default());
        for span in spans {
            let row = self.row(&span);
            self.too_deep += u64::from(!lanes.push(&mut model.tracks[track], row));
            if let Some(details) = BlobId::from_code(span.details) {
                model.events.push(log, row.start, Some(thread), details);
            }
        }
    }

    #[inline]
    fn row(&mut self, span: &PendingSpan) -> Row {
        let start = shifted(span.start, self.offset_ns);
        let row = Row::instant(start, span.label.0.into(), span.details);
        match span.ending {
            Ending::Seen => Row { end: shifted(span.end, self.offset_ns), ..row },
            Ending::Missing => {
                self.unclosed += 1;
                Row { end: self.end, class: Class::Unclosed, ..row }
            }
            Ending::BeforeStart => {
                self.ended_before_start += 1;
                Row { class: Class::Unclosed, ..row }
            }
        }
    }

    fn write_point(&mut self, model: &mut Model, here: (ThreadId, TimeNs), point: &PointEvent) {
        let (thread, time) = here;
        if matches!(point.kind, PointKind::Flow | PointKind::FlowToNextSpan | PointKind::BoundFlow)
        {
            self.write_flow(model, here, point);
        }
        let owner = match point.kind {
            PointKind::BoundFlow => return,
            PointKind::ProcessInstant => Owner::Process(model.tasks[thread].process),
            PointKind::GlobalInstant => Owner::Machine(self.source),
            _ => Owner::Thread(thread),
        };
        let add = || model.add_track(TrackKind::Instants, owner, "Events");
        let track = *self.instant_tracks.entry(owner).or_insert_with(add);
        model.tracks[track].lane_mut().push(Row::instant(
            time,
            point.label.0.into(),
            point.details,
        ));
    }

    fn write_flow(&mut self, model: &mut Model, here: (ThreadId, TimeNs), point: &PointEvent) {
        let from = match point.flows_out {
            true => self.flows.insert(point.id, here),
            false => self.flows.get(&point.id).copied(),
        };
        let Some(from) = from.filter(|_| point.flows_in) else { return };
        let next = (point.kind == PointKind::FlowToNextSpan).then(|| self.next_span(model, here));
        let to = (here.0, next.flatten().unwrap_or(here.1));
        model.flows.push(Flow { label: point.label, from, to });
    }

    /// When the thread's first span from `time` on begins.
    fn next_span(&self, model: &Model, (thread, time): (ThreadId, TimeNs)) -> Option<TimeNs> {
        let mut next = None;
        for lane in model.tracks[*self.span_tracks.get(&thread)?].lanes() {
            let mut rows = lane.rows_by_index(lane.index_at(time)..u64::MAX).peekable();
            let is_inside = rows.next_if(|row| row.start < time).is_some();
            next = next.into_iter().chain(rows.next().map(|row| row.start)).min();
            // Deeper spans lie in those of this lane.
            if !is_inside {
                break;
            }
        }
        next
    }
}
