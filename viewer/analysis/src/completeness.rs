//! What a recording lacks, and which answers that could change.

use ringscope_model::format::counted;
use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{DiagnosticKind, EventSettings, Model, Owner, Source, Track};
use serde::{Deserialize, Serialize};

/// Fewer lost samples than this share of the kept ones are below any change that a profile marks.
const HARMLESS_SAMPLE_LOSS: f64 = 0.005;

/// What an answer is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DataKind {
    Spans,
    Scheduling,
    Samples,
    /// Of counters and timers.
    Totals,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MissingData {
    /// `None` for all.
    kind: Option<DataKind>,
    /// The model's gaps say when.
    pub has_gaps: bool,
    pub reason: String,
}

impl MissingData {
    pub fn affects(&self, kind: DataKind) -> bool {
        self.kind.is_none_or(|own| own == kind)
    }
}

/// Leaves out what is known to lie outside `window`.
pub(crate) fn missing_data(model: &Model, window: TimeRange) -> Vec<MissingData> {
    use DiagnosticKind::*;

    let touches = |range: TimeRange| range.start <= window.end && window.start <= range.end;
    let (mut missing, mut has_loss) = (Vec::new(), false);
    for diagnostic in model.diagnostics.all().iter().filter(|it| it.range.is_none_or(touches)) {
        has_loss |= diagnostic.kind == LostEvents;
        let kind = match diagnostic.kind {
            Incomplete | Damaged | Missing | Overwritten | Undecodable | SkippedLines => None,
            LostTaskRecords | Throttled => Some(DataKind::Samples),
            TooDeep => Some(DataKind::Spans),
            _ => continue,
        };
        missing.push(MissingData { kind, has_gaps: false, reason: diagnostic.message.clone() });
    }
    let is_broken = model.sources.values().any(|source| source.is_broken);
    if is_broken && missing.iter().all(|it| it.kind.is_some()) {
        let reason = "it is cut short or damaged".to_owned();
        missing.push(MissingData { kind: None, has_gaps: false, reason });
    }
    let is_placed = model.diagnostics.all().iter().any(|it| it.kind == LostEvents);
    if has_loss || !is_placed {
        missing.extend(model.sources.values().flat_map(|source| lost_events(model, source)));
    }
    missing
}

fn lost_events(model: &Model, source: &Source) -> impl Iterator<Item = MissingData> {
    let sum = |counts: &mut dyn Iterator<Item = u64>| counts.fold(0, u64::saturating_add);
    // Our recorder keeps spans and totals apart from the rings of the CPUs. Other tools have one stream.
    let (in_rings, elsewhere) = match is_own_recording(source) {
        true => {
            let in_rings = sum(&mut source.lost_by_cpu.values().copied());
            (in_rings, source.lost.saturating_sub(in_rings))
        }
        false => (source.lost, source.lost),
    };
    let is_sampled = |it: &EventSettings| it.frequency_hz.is_some() || it.period > Some(1);
    let not_of = |is_wanted: bool| {
        let settings = source.settings.iter().filter(|it| is_sampled(it) == is_wanted);
        in_rings.saturating_sub(sum(&mut settings.map(|it| it.lost)))
    };
    let kept_samples =
        sum(&mut model.samples.tracks().iter().map(|it| model.tracks[it.2].lane().len()));
    let samples = Some(not_of(false))
        .filter(|&lost| lost as f64 > kept_samples as f64 * HARMLESS_SAMPLE_LOSS);
    let has_gaps = !model.gaps.is_empty();
    let losses = [
        (DataKind::Spans, elsewhere),
        (
            DataKind::Totals,
            if is_own_recording(source) && !has_git_totals(model) { 0 } else { elsewhere },
        ),
        (DataKind::Scheduling, not_of(true)),
        (DataKind::Samples, samples.unwrap_or(0)),
    ];
    losses.into_iter().filter(|&(_, lost)| lost > 0).map(move |(kind, lost)| MissingData {
        kind: Some(kind),
        has_gaps: has_gaps && kind == DataKind::Scheduling,
        reason: format!("it has lost {}", counted(lost, "event")),
    })
}

/// Git sends its totals as events. Probes keep theirs in memory, where none is lost.
fn has_git_totals(model: &Model) -> bool {
    let mut tracks = model.tracks.values();
    tracks.any(|track| &model.strings[track.name] == ringscope_model::TREE_TRACK)
}

fn is_own_recording(source: &Source) -> bool {
    !source.id.is_empty()
}

/// What is known of a span without an end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpenSpan {
    /// Its thread, or the outermost span around it, has ended, so it took no longer than its row.
    Abandoned,
    /// The recording went on to the end of its row, and was stopped then.
    UnderWay,
    Unknown,
}

impl OpenSpan {
    /// `None` for a span that has ended.
    pub fn of(model: &Model, track: &Track, row: &Row) -> Option<Self> {
        if row.class != Class::Unclosed {
            return None;
        }
        let outermost = track.lane().last_row_from(row.start);
        if outermost.is_some_and(|it| it.class != Class::Unclosed && row.end <= it.end) {
            return Some(Self::Abandoned);
        }
        let Owner::Thread(id) = track.owner else { return Some(Self::Unknown) };
        let (thread, source) =
            (&model.tasks[id], &model.sources[model.tasks.process_of(id).source]);
        let is_seen_to_the_end = thread.states.is_some() && row.end >= model.range().end;
        Some(match thread.died {
            Some(_) => Self::Abandoned,
            None if is_own_recording(source) || is_seen_to_the_end => Self::UnderWay,
            None => Self::Unknown,
        })
    }
}
