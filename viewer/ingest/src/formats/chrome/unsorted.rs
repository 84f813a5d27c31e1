//! A trace's events, parted by what they become but not yet in time order.

use std::collections::BTreeMap;

use ringscope_model::limits::MAX_FIELD_PREFIX_BYTES;
use ringscope_model::store::{Sorter, Store};
use ringscope_model::{LabelId, LabelKind, Model, Owner, Source, SourceId, TrackKind, Unit};

use super::edges::SpanEdges;
use super::event::{RawEvent, phase_name};
use super::ids::{IdHash, ModelIds};
use super::json::{members, unescape};
use super::records::{PendingSpan, PointEvent, PointKind, SpanEdge};
use super::samples::StackSamples;
use super::v8::V8Profile;
use crate::import::decimal;
use crate::import::series::SeriesSet;

/// Times are the file's own, in nanoseconds.
pub(crate) struct UnsortedEvents {
    pub(super) ids: ModelIds,
    pub(super) spans: Sorter<PendingSpan>,
    pub(super) edges: SpanEdges,
    pub(super) points: Sorter<PointEvent>,
    pub(super) samples: StackSamples,
    /// V8's, by the process and id of their events, each with the index of its thread.
    pub(super) profiles: BTreeMap<IdHash, (Option<u32>, V8Profile)>,
    pub(super) counters: SeriesSet,
    /// The earliest and the latest time.
    pub(super) extent: Option<(i64, i64)>,
    /// When time 0 was by the wall clock, as PyTorch tells it.
    pub(super) base_time_ns: Option<i64>,
    pub(super) without_time: u64,
    pub(super) counters_without_number: u64,
    /// By phase; those that the source does not count yet.
    new_counts: [u64; 256],
}

impl UnsortedEvents {
    pub fn new(store: &Store, source: SourceId) -> Self {
        Self {
            ids: ModelIds::new(source),
            spans: Sorter::new(store),
            edges: SpanEdges::new(store),
            points: Sorter::new(store),
            samples: StackSamples::new(store),
            profiles: BTreeMap::new(),
            counters: SeriesSet::default(),
            extent: None,
            base_time_ns: None,
            without_time: 0,
            counters_without_number: 0,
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
            b'P' if !event.frame_id.is_empty() || !event.stack.is_empty() => {
                self.ids.thread_index(model, event);
                self.samples.add(model, event, time)
            }
            _ => {
                if matches!(event.name, b"Profile" | b"ProfileChunk" | b"CpuProfile") {
                    self.add_profile(model, event, time);
                }
                self.add_point(model, event, phase, time)
            }
        }
    }

    /// The pieces of a profile come from another thread than the one that it is about.
    fn add_profile(&mut self, model: &mut Model, event: &RawEvent<'_>, time: i64) {
        let Some((_, data)) = members(event.args).find(|(key, _)| *key == b"data") else { return };
        let own = if event.id.is_empty() { event.time } else { event.id };
        let (thread_index, profile) =
            self.profiles.entry(IdHash::new(&[event.pid, own])).or_default();
        if thread_index.is_none() || event.name == b"Profile" {
            *thread_index = Some(self.ids.thread_index(model, event));
        }
        profile.add(data, time);
    }

    /// Events then join the processes and threads that the source has already.
    pub fn adopt_tasks(&mut self, model: &Model) {
        self.ids.adopt(model);
    }

    /// An entry of `samples`.
    pub fn add_sample(&mut self, model: &mut Model, sample: &RawEvent<'_>) {
        self.new_counts[usize::from(b'P')] += 1;
        let Some(time) = decimal::scaled(sample.time, 3) else { return self.without_time += 1 };
        self.cover(time);
        self.samples.add(model, sample, time);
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
    fn add_span(&mut self, model: &mut Model, event: &RawEvent<'_>, phase: u8, time: i64) {
        let (label, details) = self.ids.label(model, event, LabelKind::Region);
        let thread_index = self.ids.thread_index(model, event);
        if phase == b'X' {
            let mut span = PendingSpan::open(time, (label, details), thread_index);
            // Chrome gives a span that has not ended no duration, or one of -1.
            if let Some(len_ns @ 0..) = decimal::scaled(event.duration, 3) {
                span.close(time.saturating_add(len_ns));
                self.cover(span.end);
            }
            self.spans.push(span);
        } else {
            let (is_end, has_args, padding) = (phase == b'E', !event.args.is_empty(), [0; 6]);
            self.edges.push(SpanEdge {
                time,
                details,
                label,
                thread_index,
                is_end,
                has_args,
                padding,
            });
        }
        if !event.bind_id.is_empty() {
            self.points.push(PointEvent {
                id: IdHash::new(&[b"bound", event.bind_id]),
                flows_in: event.flows_in,
                flows_out: event.flows_out,
                ..point(time, thread_index, (label, details), PointKind::BoundFlow)
            });
        }
    }

    fn add_point(&mut self, model: &mut Model, event: &RawEvent<'_>, phase: u8, time: i64) {
        let thread_index = self.ids.thread_index(model, event);
        let pid = if event.is_id_local { event.pid } else { b"" };
        // Of flows and the old kind of asynchronous spans, only those with one name belong together.
        let name = if matches!(phase, b'b' | b'n' | b'e') { b"" } else { event.name };
        let category = if event.is_id_enough { b"" } else { event.category };
        let id = |family| IdHash::new(&[family, pid, category, event.scope, name, event.id]);
        let (label_kind, kind, id) = match (phase, event.reach) {
            (b'b' | b'S', _) => (LabelKind::Region, PointKind::AsyncBegin, id(b"span")),
            (b'e' | b'F', _) => (LabelKind::Region, PointKind::AsyncEnd, id(b"span")),
            (b'n' | b'T' | b'p', _) => (LabelKind::Event, PointKind::AsyncStep, id(b"span")),
            (b'f', _) if !event.binds_to_enclosing => {
                (LabelKind::Event, PointKind::FlowToNextSpan, id(b"flow"))
            }
            (b's' | b't' | b'f', _) => (LabelKind::Event, PointKind::Flow, id(b"flow")),
            (_, b"g") => (LabelKind::Event, PointKind::GlobalInstant, IdHash::default()),
            (_, b"p") => (LabelKind::Event, PointKind::ProcessInstant, IdHash::default()),
            _ => (LabelKind::Event, PointKind::ThreadInstant, IdHash::default()),
        };
        self.points.push(PointEvent {
            id,
            has_args: !event.args.is_empty(),
            flows_in: phase != b's',
            flows_out: phase != b'f',
            ..point(time, thread_index, self.ids.label(model, event, label_kind), kind)
        });
    }

    fn add_counter(&mut self, model: &mut Model, event: &RawEvent<'_>, time: i64) {
        let owner = Owner::Process(self.ids.process(model, event.pid));
        for (key, value) in members(event.args) {
            let value = str::from_utf8(value).ok().and_then(|it| it.parse::<f64>().ok());
            let Some(value) = value.filter(|value| value.is_finite()) else {
                self.counters_without_number += 1;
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
        if model.events.are_kept() {
            let named = self.ids.label(model, event, LabelKind::Event);
            self.points.push(point(time, 0, named, PointKind::Counter));
        }
    }

    fn add_metadata(&mut self, model: &mut Model, event: &RawEvent<'_>) {
        let Some((_, name)) = members(event.args).find(|(key, _)| *key == b"name") else { return };
        let name = model.strings.intern(&unescape(name));
        match event.name {
            b"process_name" => {
                let process = self.ids.process(model, event.pid);
                model.tasks[process].name = name;
            }
            b"thread_name" => {
                let thread = self.ids.thread(model, event);
                model.tasks[thread].name = name;
            }
            _ => {}
        }
    }
}

fn point(
    time: i64,
    thread_index: u32,
    (label, details): (LabelId, u64),
    kind: PointKind,
) -> PointEvent {
    let (id, has_args, flows_in, flows_out, padding) = Default::default();
    PointEvent {
        time,
        id,
        details,
        label,
        thread_index,
        kind,
        has_args,
        flows_in,
        flows_out,
        padding,
    }
}
