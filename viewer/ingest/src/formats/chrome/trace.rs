//! A trace's events, sorted by what they become but not yet by time.

use ringscope_model::limits::MAX_FIELD_PREFIX_BYTES;
use ringscope_model::store::{Sorter, Store};
use ringscope_model::{
    LabelId, LabelKind, Model, Owner, Source, SourceId, ThreadId, TrackKind, Unit,
};

use super::event::{RawEvent, phase_name};
use super::json::{members, unescape};
use super::names::{Key, Names};
use super::waiting::{Edge, Moment, Role, Side, Span, UNCLOSED};
use crate::formats::decimal;
use crate::formats::series::SeriesSet;

/// Times are the file's own, in nanoseconds.
pub(super) struct Trace {
    pub names: Names,
    pub spans: Sorter<Span>,
    pub edges: Sorter<Edge>,
    pub moments: Sorter<Moment>,
    pub counters: SeriesSet,
    /// The earliest and the latest time.
    pub extent: Option<(i64, i64)>,
    pub without_time: u64,
    /// By phase; those that the source does not count yet.
    new_counts: [u64; 256],
}

impl Trace {
    pub fn new(store: &Store, source: SourceId) -> Self {
        Self {
            names: Names::new(source),
            spans: Sorter::new(store),
            edges: Sorter::new(store),
            moments: Sorter::new(store),
            counters: SeriesSet::default(),
            extent: None,
            without_time: 0,
            new_counts: [0; 256],
        }
    }

    #[inline]
    pub fn add(&mut self, model: &mut Model, event: &RawEvent<'_>) {
        let phase = event.phase.first().copied().unwrap_or(0);
        self.new_counts[usize::from(phase)] += 1;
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
        for (phase, count) in (0..=u8::MAX).zip(&mut self.new_counts).filter(|(_, it)| **it > 0) {
            source.count_events(&phase_name(phase), std::mem::take(count));
        }
    }

    #[inline]
    fn cover(&mut self, time: i64) {
        let (first, last) = self.extent.unwrap_or((time, time));
        self.extent = Some((first.min(time), last.max(time)));
    }

    #[inline]
    fn add_span(&mut self, model: &mut Model, event: &RawEvent<'_>, phase: u8, start: i64) {
        let (label, details) = self.names.label(model, event, LabelKind::Region);
        let thread_index = self.names.thread_index(model, event);
        if phase == b'X' {
            let end = match decimal::scaled(event.duration, 3).unwrap_or(0) {
                ..0 => UNCLOSED,
                len_ns => start.saturating_add(len_ns),
            };
            if end != UNCLOSED {
                self.cover(end);
            }
            self.spans.push(Span { start, end, ordinal: 0, details, label, thread_index });
        } else {
            let side = match (phase, event.args) {
                (b'B', _) => Side::Begin,
                (_, b"") => Side::End,
                _ => Side::EndWithArgs,
            };
            self.edges.push(Edge { time: start, details, label, thread_index, side });
        }
        if !event.bind_id.is_empty() {
            let thread = self.names.threads[thread_index as usize];
            self.moments.push(Moment {
                key: Key::new(&[b"bound", event.bind_id]),
                flows_in: event.flows_in,
                flows_out: event.flows_out,
                ..moment(start, thread, (label, details), Role::BoundFlow)
            });
        }
    }

    fn add_moment(&mut self, model: &mut Model, event: &RawEvent<'_>, phase: u8, time: i64) {
        let thread = self.names.thread(model, event);
        let pid = if event.is_id_global { b"" } else { event.pid };
        // Of the old kind of asynchronous spans, only those with one name belong together.
        let name = if matches!(phase, b'b' | b'n' | b'e') { b"" } else { event.name };
        let key = |pid| Key::new(&[pid, event.category, event.scope, name, event.id]);
        let (kind, role, key) = match (phase, event.reach) {
            (b'b' | b'S', _) => (LabelKind::Region, Role::AsyncBegin, key(pid)),
            (b'e' | b'F', _) => (LabelKind::Region, Role::AsyncEnd, key(pid)),
            (b'n' | b'T' | b'p', _) => (LabelKind::Event, Role::AsyncStep, key(pid)),
            (b's' | b't' | b'f', _) => (LabelKind::Event, Role::Flow, key(b"flow")),
            (_, b"g") => (LabelKind::Event, Role::GlobalInstant, Key::default()),
            (_, b"p") => (LabelKind::Event, Role::ProcessInstant, Key::default()),
            _ => (LabelKind::Event, Role::ThreadInstant, Key::default()),
        };
        let moment = moment(time, thread, self.names.label(model, event, kind), role);
        let (flows_in, flows_out) = (phase != b's', phase != b'f');
        self.moments.push(Moment { key, flows_in, flows_out, ..moment });
    }

    fn add_counter(&mut self, model: &mut Model, event: &RawEvent<'_>, time: i64) {
        let owner = Owner::Process(self.names.process(model, event.pid));
        for (key, value) in members(event.args) {
            let Some(value) = str::from_utf8(value).ok().and_then(|it| it.parse().ok()) else {
                continue;
            };
            let [name, id] =
                [event.name, event.id].map(|it| &it[..it.len().min(MAX_FIELD_PREFIX_BYTES)]);
            let mut name = name.to_vec();
            for piece in [id, key].into_iter().filter(|it| !matches!(*it, b"" | b"value")) {
                name.push(b' ');
                name.extend_from_slice(piece);
            }
            let kind = TrackKind::Counter { unit: Unit::Count, cumulative: false };
            let name = model.strings.intern(&unescape(&name));
            self.counters.add(model.store(), (owner, name), time, value, || kind);
        }
        if model.keeps_events {
            let named = self.names.label(model, event, LabelKind::Event);
            self.moments.push(moment(time, ThreadId::default(), named, Role::Counter));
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
                let thread = self.names.thread(model, event);
                model.threads[thread].name = name;
            }
            _ => {}
        }
    }
}

fn moment(time: i64, thread: ThreadId, (label, details): (LabelId, u64), role: Role) -> Moment {
    let (key, padding) = Default::default();
    Moment { time, key, details, label, thread, role, flows_in: false, flows_out: false, padding }
}
