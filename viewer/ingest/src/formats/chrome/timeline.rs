//! A whole trace's events, put in time order and into tracks.

use ringscope_model::store::{BlobId, Class, Row, Sorter};
use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, Flow, Model, Owner, SourceId, ThreadId, TrackId, TrackKind};
use rustc_hash::FxHashMap;

use super::names::Key;
use super::trace::Trace;
use super::waiting::{Edge, Moment, Role, Side, Span, UNCLOSED};
use crate::formats::async_spans::AsyncSpans;
use crate::formats::file::shifted;
use crate::formats::{File, OwnClock};

#[derive(Default)]
struct Writer {
    source: SourceId,
    offset_ns: i64,
    end: TimeNs,
    instants: FxHashMap<Owner, TrackId>,
    async_spans: AsyncSpans<Key>,
    /// Where each flow last went out.
    flows: FxHashMap<Key, (ThreadId, TimeNs)>,
    unclosed: u64,
    unopened: u64,
    too_deep: u64,
}

/// Returns what was added to the file's times; `None` if it has none.
pub(super) fn write(mut trace: Trace, model: &mut Model, file: &mut File) -> Option<i64> {
    file.note(model, DiagnosticKind::Undecodable, trace.without_time, "events lack `ph` or `ts`");
    let (first_ns, last_ns) = trace.extent?;
    let offset_ns = file.place(model, OwnClock::from_first_time(first_ns), first_ns);
    let (source, end) = (trace.names.source, shifted(last_ns, offset_ns));
    let mut writer = Writer { source, offset_ns, end, ..Writer::default() };
    model.cover(end);
    let threads = &trace.names.threads;
    writer.pair_edges(model, trace.edges.into_sorted(), threads.len(), &mut trace.spans);
    let mut spans = trace.spans.into_sorted().peekable();
    while let Some(&Span { thread_index, .. }) = spans.peek() {
        let of_thread = std::iter::from_fn(|| spans.next_if(|it| it.thread_index == thread_index));
        writer.write_spans(model, threads[thread_index as usize], of_thread);
    }
    let log = model.add_log();
    for moment in trace.moments.into_sorted() {
        let time = shifted(moment.time, offset_ns);
        let details = BlobId::from_code(moment.details).filter(|_| moment.role != Role::BoundFlow);
        if let Some(details) = details {
            let thread = (moment.role != Role::Counter).then_some(moment.thread);
            model.log_event(log, time, thread, details);
        }
        writer.write_moment(model, time, &moment);
    }
    trace.counters.write(model, file.format, offset_ns, false);
    writer.unclosed += writer.async_spans.finish(model, writer.end);
    let findings = [
        (
            DiagnosticKind::Unclosed,
            writer.unclosed,
            "spans have no end, and reach to that of the trace",
        ),
        (DiagnosticKind::Skipped, writer.unopened, "ends of spans have no beginning"),
        (DiagnosticKind::TooDeep, writer.too_deep, "spans are nested too deeply to be shown"),
    ];
    for (kind, count, message) in findings {
        file.note(model, kind, count, message);
    }
    Some(offset_ns)
}

impl Writer {
    fn write_spans(
        &mut self,
        model: &mut Model,
        thread: ThreadId,
        spans: impl Iterator<Item = Span>,
    ) {
        let track = model.add_track(TrackKind::Spans, Owner::Thread(thread), "Spans");
        let log = model.add_log();
        let mut open_ends: Vec<i64> = Vec::new();
        for span in spans {
            while open_ends.pop_if(|end| *end <= span.start).is_some() {}
            let start = shifted(span.start, self.offset_ns);
            let mut row = Row::instant(start, span.label.0.into(), span.details);
            row.end = shifted(span.end, self.offset_ns);
            if span.end == UNCLOSED {
                (row.end, row.class) = (self.end, Class::Unclosed);
                self.unclosed += 1;
            }
            match model.tracks[track].lane_at_depth(open_ends.len()) {
                Some(lane) => lane.push(row),
                None => self.too_deep += 1,
            }
            open_ends.push(span.end);
            if let Some(details) = BlobId::from_code(span.details) {
                model.log_event(log, start, Some(thread), details);
            }
        }
    }

    /// An end closes the innermost span, whatever its name, and adds its arguments to it.
    fn pair_edges(
        &mut self,
        model: &mut Model,
        edges: impl Iterator<Item = Edge>,
        thread_count: usize,
        spans: &mut Sorter<Span>,
    ) {
        let mut open_by_thread: Vec<Vec<Span>> = vec![Vec::new(); thread_count];
        for (Edge { time, details, label, thread_index, side }, ordinal) in edges.zip(1..) {
            let open = &mut open_by_thread[thread_index as usize];
            if side == Side::Begin {
                open.push(Span {
                    start: time,
                    end: UNCLOSED,
                    ordinal,
                    details,
                    label,
                    thread_index,
                });
            } else if let Some(mut span) = open.pop() {
                span.end = time.min(UNCLOSED - 1);
                if side == Side::EndWithArgs
                    && let [Some(first), Some(last)] =
                        [span.details, details].map(BlobId::from_code)
                {
                    let both =
                        [first, last].map(|it| model.json_of_details(it).unwrap_or_default());
                    span.details =
                        BlobId::code(Some(model.add_json_details(span.label, &both.concat())));
                }
                spans.push(span);
            } else {
                self.unopened += 1;
            }
        }
        open_by_thread.into_iter().flatten().for_each(|span| spans.push(span));
    }

    fn write_moment(&mut self, model: &mut Model, time: TimeNs, moment: &Moment) {
        let Moment { key, label, thread, role, .. } = *moment;
        let Some(process) = model.threads.get(thread).map(|thread| thread.process) else { return };
        let (pool, details) = ((process, label), BlobId::from_code(moment.details));
        match role {
            Role::ThreadInstant => self.write_instant(model, time, Owner::Thread(thread), moment),
            Role::ProcessInstant => {
                self.write_instant(model, time, Owner::Process(process), moment)
            }
            Role::GlobalInstant => {
                self.write_instant(model, time, Owner::Machine(self.source), moment)
            }
            Role::AsyncBegin => self.async_spans.begin(model, time, key, pool, details),
            Role::AsyncStep => {
                self.async_spans.begin(model, time, key, pool, details);
                self.async_spans.end(model, time, &key);
            }
            Role::AsyncEnd => self.unopened += u64::from(!self.async_spans.end(model, time, &key)),
            Role::Flow | Role::BoundFlow => {
                let here = (thread, time);
                let from = if moment.flows_out {
                    self.flows.insert(key, here)
                } else {
                    self.flows.get(&key).copied()
                };
                let flow = from.map(|from| Flow { label, from, to: here });
                model.flows.extend(flow.filter(|_| moment.flows_in));
                if role == Role::Flow {
                    self.write_instant(model, time, Owner::Thread(thread), moment);
                }
            }
            Role::Counter => {}
        }
    }

    fn write_instant(&mut self, model: &mut Model, time: TimeNs, owner: Owner, moment: &Moment) {
        let add = || model.add_track(TrackKind::Instants, owner, "Events");
        let track = *self.instants.entry(owner).or_insert_with(add);
        let row = Row::instant(time, moment.label.0.into(), moment.details);
        model.tracks[track].lane_mut().push(row);
    }
}
