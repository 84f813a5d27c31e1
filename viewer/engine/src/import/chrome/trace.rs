//! A trace's events, sorted by what they become but not yet by time.

use rustc_hash::FxHashMap;

use super::event::{RawEvent, phase_name};
use super::json::{members, unescape};
use super::names::{Key, Names};
use crate::import::decimal;
use crate::import::series::SeriesSet;
use crate::model::{LabelId, LabelKind, Model, Owner, Source, ThreadId, TrackKind, Unit};
use crate::store::BlobId;

/// The end of a span that has none.
pub(super) const UNCLOSED: i64 = i64::MAX;

/// Times are the file's own, in nanoseconds.
#[derive(Default)]
pub(super) struct Trace {
    pub names: Names,
    pub threads: Vec<ThreadSpans>,
    /// All that is not a thread's span.
    pub moments: Vec<Moment>,
    pub counters: SeriesSet,
    /// The earliest and the latest time.
    pub extent: Option<(i64, i64)>,
    pub without_time: u64,
    /// By phase; those that the source does not count yet.
    new_counts: FxHashMap<u8, u64>,
}

#[derive(Default)]
pub(super) struct ThreadSpans {
    pub thread: ThreadId,
    pub whole: Vec<Span>,
    /// Beginnings, whose end is [`UNCLOSED`], and ends.
    pub edges: Vec<Span>,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: i64,
    pub end: i64,
    pub label: LabelId,
    pub details: Option<BlobId>,
    pub has_args: bool,
}

pub(super) struct Moment {
    pub time: i64,
    pub thread: Option<ThreadId>,
    pub label: LabelId,
    pub details: Option<BlobId>,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Instant(Owner),
    AsyncBegin(Key),
    AsyncStep(Key),
    AsyncEnd(Key),
    /// `is_event` is false where the flow is only a property of a span.
    Flow {
        key: Key,
        comes_in: bool,
        goes_out: bool,
        is_event: bool,
    },
    Counter,
}

impl Trace {
    #[inline]
    pub fn add(&mut self, model: &mut Model, event: &RawEvent<'_>) {
        let phase = event.phase.first().copied().unwrap_or(0);
        *self.new_counts.entry(phase).or_default() += 1;
        if phase == b'M' {
            return self.add_metadata(model, event);
        }
        let Some(time) = decimal::scaled(event.time, 3).filter(|_| phase != 0) else {
            // Writers close a list with `{}` to be rid of its last comma.
            return self.without_time += u64::from(phase != 0 || !event.name.is_empty());
        };
        self.cover(time);
        match phase {
            b'X' | b'B' | b'E' => self.add_span(model, event, phase, time),
            b'C' => self.add_counter(model, event, time),
            _ => self.add_moment(model, event, phase, time),
        }
    }

    pub fn publish_counts(&mut self, source: &mut Source) {
        for (phase, count) in self.new_counts.drain() {
            source.count_events(&phase_name(phase), count);
        }
    }

    #[inline]
    fn cover(&mut self, time: i64) {
        let (first, last) = self.extent.unwrap_or((time, time));
        self.extent = Some((first.min(time), last.max(time)));
    }

    #[inline]
    fn add_span(&mut self, model: &mut Model, event: &RawEvent<'_>, phase: u8, start: i64) {
        let end = match (phase, decimal::scaled(event.duration, 3).unwrap_or(0)) {
            (b'E', _) => start.min(UNCLOSED - 1),
            (b'B', _) | (_, ..0) => UNCLOSED,
            (_, len_ns) => start.saturating_add(len_ns),
        };
        if end != UNCLOSED {
            self.cover(end);
        }
        let (label, details) = self.names.label(model, event, LabelKind::Region);
        let (thread, index) = self.names.thread(model, event);
        if self.threads.len() <= index {
            self.threads.resize_with(index + 1, ThreadSpans::default);
        }
        let spans = &mut self.threads[index];
        spans.thread = thread;
        let list = if phase == b'X' { &mut spans.whole } else { &mut spans.edges };
        list.push(Span { start, end, label, details, has_args: !event.args.is_empty() });
        if !event.bind_id.is_empty() {
            let key = self.names.key(&[b"bound", event.bind_id]);
            let (comes_in, goes_out) = (event.flows_in, event.flows_out);
            let role = Role::Flow { key, comes_in, goes_out, is_event: false };
            self.moments.push(Moment { time: start, thread: Some(thread), label, details, role });
        }
    }

    fn add_moment(&mut self, model: &mut Model, event: &RawEvent<'_>, phase: u8, time: i64) {
        let (thread, _) = self.names.thread(model, event);
        let pid = if event.is_id_global { b"" } else { event.pid };
        // Of the old kind of asynchronous spans, only those with one name belong together.
        let name = if matches!(phase, b'b' | b'n' | b'e') { b"" } else { event.name };
        let mut key = |pid| self.names.key(&[pid, event.category, event.scope, name, event.id]);
        let (kind, role) = match (phase, event.reach) {
            (b'b' | b'S', _) => (LabelKind::Region, Role::AsyncBegin(key(pid))),
            (b'e' | b'F', _) => (LabelKind::Region, Role::AsyncEnd(key(pid))),
            (b'n' | b'T' | b'p', _) => (LabelKind::Event, Role::AsyncStep(key(pid))),
            (b's' | b't' | b'f', _) => {
                let (comes_in, goes_out) = (phase != b's', phase != b'f');
                (
                    LabelKind::Event,
                    Role::Flow { key: key(b"flow"), comes_in, goes_out, is_event: true },
                )
            }
            (_, b"g") => (LabelKind::Event, Role::Instant(Owner::Machine(self.names.source))),
            (_, b"p") => {
                (LabelKind::Event, Role::Instant(Owner::Process(model.threads[thread].process)))
            }
            _ => (LabelKind::Event, Role::Instant(Owner::Thread(thread))),
        };
        let (label, details) = self.names.label(model, event, kind);
        self.moments.push(Moment { time, thread: Some(thread), label, details, role });
    }

    fn add_counter(&mut self, model: &mut Model, event: &RawEvent<'_>, time: i64) {
        let owner = Owner::Process(self.names.process(model, event.pid));
        for (key, value) in members(event.args) {
            let Some(value) = str::from_utf8(value).ok().and_then(|it| it.parse().ok()) else {
                continue;
            };
            let mut name = event.name.to_vec();
            for piece in [event.id, key].into_iter().filter(|it| !matches!(*it, b"" | b"value")) {
                name.push(b' ');
                name.extend_from_slice(piece);
            }
            let kind = TrackKind::Counter { unit: Unit::Count, cumulative: false };
            self.counters
                .add((owner, model.strings.intern(&unescape(&name))), time, value, || kind);
        }
        if model.keeps_events {
            let (label, details) = self.names.label(model, event, LabelKind::Event);
            self.moments.push(Moment { time, thread: None, label, details, role: Role::Counter });
        }
    }

    fn add_metadata(&mut self, model: &mut Model, event: &RawEvent<'_>) {
        let Some((_, name)) = members(event.args).find(|(key, _)| *key == b"name") else { return };
        let name = model.strings.intern(&unescape(name));
        match event.name {
            b"process_name" => {
                let process = self.names.process(model, event.pid);
                model.processes[process].name = name;
            }
            b"thread_name" => {
                let (thread, _) = self.names.thread(model, event);
                model.threads[thread].name = name;
            }
            _ => {}
        }
    }
}
