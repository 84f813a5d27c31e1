//! From the samples of a selection to one weight for each distinct stack.

use ringscope_model::store::Row;
use ringscope_model::time::TimeRange;
use ringscope_model::{
    LabelId, Measure, Model, Owner, SampledEventId, StackId, Stacks, ThreadId, TrackKind,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::off_cpu::OffCpu;
use crate::filter::Filter;

/// Which samples count, and for how much. The default is every sample of the main event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selection {
    pub filter: Filter,
    pub weight: Weight,
    /// `None` for the one that tells best what ran.
    pub event: Option<SampledEventId>,
    /// Only while the thread was in a span with this label.
    pub region: Option<LabelId>,
}

impl Selection {
    pub fn new(filter: Filter, weight: Weight) -> Self {
        Self { filter, weight, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    /// One for each sample.
    #[default]
    Samples,
    /// What each sample stands for: time, cycles, faults.
    OnCpu,
    /// The time from leaving a CPU to running again.
    OffCpu,
    /// Time on and off a CPU.
    Wall,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WeightUnit {
    #[default]
    Samples,
    Nanoseconds,
    /// Of the sampled event.
    Occurrences,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// The event whose samples these are, beside any off-CPU stacks.
    pub event: Option<SampledEventId>,
    pub unit: WeightUnit,
    /// Heaviest first.
    pub stacks: Vec<WeightedStack>,
    pub samples: u64,
    pub weight: u64,
}

impl Profile {
    /// Those whose stack does not reach its root.
    pub fn cut_short_samples(&self, stacks: &Stacks) -> u64 {
        let cut_short = self.stacks.iter().filter(|sum| stacks.is_cut_short(sum.stack));
        cut_short.map(|sum| sum.samples).fold(0, u64::saturating_add)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WeightedStack {
    pub stack: StackId,
    pub samples: u64,
    pub weight: u64,
}

pub fn weigh(model: &Model, selection: &Selection) -> Profile {
    let events = model.samples.events();
    let chosen = selection.event.filter(|&event| events.get(event).is_some());
    let event = chosen.or_else(|| main_event(model, selection.weight));
    let (mut sums, mut departures) = (Sums::default(), FxHashMap::default());
    for &(track_event, thread, track) in model.samples.tracks() {
        let measure = events[track_event].measure;
        // The threads that the target waited for are in a profile only if it is asked to have them.
        let is_named = selection.filter.narrows_tasks() && Some(track_event) != event;
        let track_event = if is_named {
            model.samples.target_event(&model.strings, track_event)
        } else {
            track_event
        };
        let is_waiting = measure.is_off_cpu() && selection.weight != Weight::Samples;
        let is_wanted = match selection.weight {
            Weight::Samples => Some(track_event) == event,
            Weight::OnCpu => Some(track_event) == event && !is_waiting,
            Weight::OffCpu => is_waiting,
            Weight::Wall => Some(track_event) == event || is_waiting,
        };
        if !is_wanted || !selection.filter.allows_thread(model, thread) {
            continue;
        }
        let lane = model.tracks[track].lane();
        if is_waiting && measure == Measure::OffCpu {
            departures.insert(thread, lane);
            continue;
        }
        for range in ranges(model, selection, thread) {
            lane.rows(range).for_each(|row| sums.add_sample(&row, measure, selection.weight));
        }
    }
    let has_departures = events.values().any(|event| event.measure == Measure::OffCpu);
    if has_departures && matches!(selection.weight, Weight::OffCpu | Weight::Wall) {
        let mut off_cpu = OffCpu::default();
        for (thread, _) in model.tasks.threads().iter() {
            let lane = departures.get(&thread).copied();
            let is_target = || model.tasks.process_of(thread).is_target;
            if lane.is_some() || (is_target() && selection.filter.allows_thread(model, thread)) {
                let ranges = ranges(model, selection, thread).into_iter();
                ranges.for_each(|range| off_cpu.add(model, thread, lane, range));
            }
        }
        off_cpu.into_stacks().for_each(|(stack, samples, ns)| sums.add(stack, samples, ns));
    }
    let unit = match (selection.weight, event.map(|event| events[event].measure)) {
        (Weight::Samples, _) | (Weight::OnCpu, Some(Measure::Samples)) => WeightUnit::Samples,
        (Weight::OnCpu, Some(Measure::Occurrences { .. } | Measure::Amount)) => {
            WeightUnit::Occurrences
        }
        _ => WeightUnit::Nanoseconds,
    };
    sums.into_profile(event, unit)
}

/// Samples count as one each unless their periods differ, as they do where the kernel adjusts the
/// period of a hardware event to keep a frequency. `event` is as in a [`Selection`].
pub fn default_weight(model: &Model, event: Option<SampledEventId>) -> Weight {
    let event = event.or_else(|| main_event(model, Weight::Samples));
    let tracks = model.samples.tracks().iter().filter(|track| Some(track.0) == event);
    let rows = tracks.flat_map(|&(.., track)| model.tracks[track].lane().rows(TimeRange::ALL));
    let mut periods = rows.map(|row| row.aux);
    let first = periods.next();
    match event.and_then(|event| model.samples.events().get(event)).map(|event| event.measure) {
        Some(Measure::OffCpuTime) => Weight::OffCpu,
        Some(Measure::Amount) => Weight::OnCpu,
        Some(Measure::CpuTime | Measure::Occurrences { .. })
            if periods.any(|period| Some(period) != first) =>
        {
            Weight::OnCpu
        }
        _ => Weight::Samples,
    }
}

/// The first event that is sampled by time, or else the first of any kind.
fn main_event(model: &Model, weight: Weight) -> Option<SampledEventId> {
    let rank = |measure| match measure {
        Measure::OffCpu | Measure::OffCpuTime if weight == Weight::OffCpu => 0,
        Measure::OffCpuTime if weight != Weight::Samples => 3,
        Measure::CpuTime | Measure::Occurrences { interval_ns: Some(_) } => 1,
        Measure::Occurrences { .. } | Measure::Samples | Measure::Amount | Measure::OffCpuTime => 2,
        Measure::OffCpu => 3,
    };
    let with_samples = model
        .samples
        .tracks()
        .iter()
        .map(|&(event, ..)| model.samples.target_event(&model.strings, event));
    with_samples.min_by_key(|&event| (rank(model.samples.events()[event].measure), event))
}

/// The stretches of `thread` that are selected, in order and without overlaps.
fn ranges(model: &Model, selection: &Selection, thread: ThreadId) -> Vec<TimeRange> {
    let window = selection.filter.search_range(model);
    let Some(region) = selection.region else { return vec![window] };
    let tracks = model.tracks.values();
    let mut spans: Vec<TimeRange> = tracks
        .filter(|track| track.kind == TrackKind::Spans && track.owner == Owner::Thread(thread))
        .flat_map(|track| track.lanes())
        .flat_map(|lane| lane.rows(window))
        .filter(|row| row.label() == Some(region))
        .map(|row| row.range().clip(window))
        .collect();
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}

#[derive(Default)]
struct Sums(FxHashMap<StackId, WeightedStack>);

impl Sums {
    fn add(&mut self, stack: StackId, samples: u64, weight: u64) {
        let sum = self.0.entry(stack).or_insert(WeightedStack { stack, samples: 0, weight: 0 });
        sum.samples = sum.samples.saturating_add(samples);
        sum.weight = sum.weight.saturating_add(weight);
    }

    fn add_sample(&mut self, row: &Row, measure: Measure, kind: Weight) {
        let samples = if measure == Measure::Samples { row.aux } else { 1 };
        let weight = match (kind, measure) {
            (Weight::Samples, _) => samples,
            (Weight::OnCpu, _) | (_, Measure::CpuTime | Measure::OffCpuTime) => row.aux,
            (_, Measure::Occurrences { interval_ns: Some(interval_ns) }) => interval_ns,
            _ => return,
        };
        self.add(row.stack(), samples, weight);
    }

    fn into_profile(self, event: Option<SampledEventId>, unit: WeightUnit) -> Profile {
        let mut stacks: Vec<WeightedStack> = self.0.into_values().collect();
        stacks.sort_unstable_by_key(|sum| (std::cmp::Reverse(sum.weight), sum.stack));
        let total =
            |part: fn(&WeightedStack) -> u64| stacks.iter().map(part).fold(0, u64::saturating_add);
        Profile {
            event,
            unit,
            samples: total(|sum| sum.samples),
            weight: total(|sum| sum.weight),
            stacks,
        }
    }
}
