//! A whole trace's events, put in time order and into tracks.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::names::Key;
use super::trace::{Moment, Role, Span, ThreadSpans, Trace, UNCLOSED};
use crate::import::async_spans::AsyncSpans;
use crate::import::file::shifted;
use crate::import::{File, OwnClock};
use crate::model::{DiagnosticKind, Flow, Model, Owner, ThreadId, TrackId, TrackKind};
use crate::store::{BlobId, Class, Row};
use crate::time::TimeNs;

#[derive(Default)]
struct Writer {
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
    let mut writer = Writer { offset_ns, end: shifted(last_ns, offset_ns), ..Writer::default() };
    model.cover(writer.end);
    for spans in trace.threads {
        writer.write_spans(model, spans);
    }
    trace.moments.sort_by_key(|moment| moment.time);
    let log = model.add_log();
    for moment in &trace.moments {
        let time = shifted(moment.time, offset_ns);
        let is_event = !matches!(moment.role, Role::Flow { is_event: false, .. });
        if let Some(details) = moment.details.filter(|_| is_event) {
            model.log_event(log, time, moment.thread, details);
        }
        writer.write_moment(model, time, moment);
    }
    trace.counters.write(model, file.format, offset_ns);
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
    fn write_spans(&mut self, model: &mut Model, spans: ThreadSpans) {
        let ThreadSpans { thread, whole: mut spans, edges } = spans;
        self.pair_edges(model, edges, &mut spans);
        if spans.is_empty() {
            return;
        }
        spans.sort_by_key(|span| (span.start, Reverse(span.end)));
        let track = model.add_track(TrackKind::Spans, Owner::Thread(thread), "Spans");
        let log = model.add_log();
        let mut open_ends: Vec<i64> = Vec::new();
        for span in spans {
            while open_ends.pop_if(|end| *end <= span.start).is_some() {}
            let start = shifted(span.start, self.offset_ns);
            let mut row = Row::instant(start, span.label.0.into(), BlobId::code(span.details));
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
            if let Some(details) = span.details {
                model.log_event(log, start, Some(thread), details);
            }
        }
    }

    /// An end closes the innermost span, whatever its name, and adds its arguments to it.
    fn pair_edges(&mut self, model: &mut Model, mut edges: Vec<Span>, spans: &mut Vec<Span>) {
        edges.sort_by_key(|edge| edge.start);
        let mut open = Vec::new();
        for edge in edges {
            if edge.end == UNCLOSED {
                open.push(spans.len());
                spans.push(edge);
            } else if let Some(span) = open.pop().map(|index| &mut spans[index]) {
                span.end = edge.end;
                if let (Some(first), Some(last), true) = (span.details, edge.details, edge.has_args)
                {
                    let both =
                        [first, last].map(|it| model.json_of_details(it).unwrap_or_default());
                    span.details = Some(model.add_json_details(span.label, &both.concat()));
                }
            } else {
                self.unopened += 1;
            }
        }
    }

    fn write_moment(&mut self, model: &mut Model, time: TimeNs, moment: &Moment) {
        let Some(thread) = moment.thread else { return };
        let pool = (model.threads[thread].process, moment.label);
        match moment.role {
            Role::Instant(owner) => self.write_instant(model, time, owner, moment),
            Role::AsyncBegin(key) => self.async_spans.begin(model, time, key, pool, moment.details),
            Role::AsyncStep(key) => {
                self.async_spans.begin(model, time, key, pool, moment.details);
                self.async_spans.end(model, time, &key);
            }
            Role::AsyncEnd(key) => {
                self.unopened += u64::from(!self.async_spans.end(model, time, &key))
            }
            Role::Flow { key, comes_in, goes_out, is_event } => {
                let here = (thread, time);
                let from = if goes_out {
                    self.flows.insert(key, here)
                } else {
                    self.flows.get(&key).copied()
                };
                let flow = from.map(|from| Flow { label: moment.label, from, to: here });
                model.flows.extend(flow.filter(|_| comes_in));
                if is_event {
                    self.write_instant(model, time, Owner::Thread(thread), moment);
                }
            }
            Role::Counter => {}
        }
    }

    fn write_instant(&mut self, model: &mut Model, time: TimeNs, owner: Owner, moment: &Moment) {
        let add = || model.add_track(TrackKind::Instants, owner, "Events");
        let track = *self.instants.entry(owner).or_insert_with(add);
        let row = Row::instant(time, moment.label.0.into(), BlobId::code(moment.details));
        model.tracks[track].lane_mut().push(row);
    }
}
