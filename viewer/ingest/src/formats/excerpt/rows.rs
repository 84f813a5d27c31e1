//! An excerpt's lanes, and the rows that go into them.

use ringscope_model::store::Row;
use ringscope_model::time::{TimeNs, clamp_time};
use ringscope_model::{
    LogId, Measure, Model, SampledEventId, ThreadId, TrackId, TrackKind, WaitEvidence,
};
use ringscope_protocol::excerpt::{Excerpt, RowColumns, RowKind, SavedLane, SavedMeasure};
use ringscope_protocol::varint;
use rustc_hash::FxHashMap;

use super::contents::rows_by_place;
use super::ids::ExcerptIds;

#[derive(Default)]
pub struct RowReader {
    lanes: FxHashMap<u32, (RowKind, RowDestination)>,
}

#[derive(Clone, Copy)]
enum RowDestination {
    Track(TrackId, usize),
    Samples(SampledEventId, ThreadId),
    WaitEvidence(ThreadId),
    Waits(ThreadId),
    /// `None` in a model that keeps no events.
    Log(Option<LogId>),
}

impl RowReader {
    /// Returns how many lanes and rows it had to skip.
    pub fn read(&mut self, excerpt: &Excerpt, ids: &ExcerptIds, model: &mut Model) -> u64 {
        let mut skipped = 0;
        for lane in &excerpt.lanes {
            match RowDestination::of(lane, ids, model) {
                Some(destination) => _ = self.lanes.insert(lane.id, (lane.kind, destination)),
                None => skipped += 1,
            }
        }
        let mut contents = FxHashMap::default();
        for columns in &excerpt.rows {
            let Some(&(kind, destination)) = self.lanes.get(&columns.lane) else {
                skipped += 1;
                continue;
            };
            let read = || rows_by_place(&excerpt.contents, kind, ids, model);
            let contents = contents.entry(kind).or_insert_with(read);
            skipped += destination.push_all(columns, contents, ids.origin, model);
        }
        skipped
    }
}

impl RowDestination {
    fn of(lane: &SavedLane, ids: &ExcerptIds, model: &mut Model) -> Option<Self> {
        Some(match lane.kind {
            RowKind::Samples => {
                let measure = match lane.measure {
                    SavedMeasure::CpuTime => Measure::CpuTime,
                    SavedMeasure::Occurrences => {
                        Measure::Occurrences { interval_ns: lane.interval_ns }
                    }
                    SavedMeasure::Samples => Measure::Samples,
                    SavedMeasure::OffCpu => Measure::OffCpu,
                    SavedMeasure::Amount => Measure::Amount,
                    SavedMeasure::OffCpuTime => Measure::OffCpuTime,
                    _ => return None,
                };
                let event = model.sampled_event(lane.event.as_deref()?, measure);
                Self::Samples(event, ids.threads.get(lane.owner)?)
            }
            RowKind::WaitEvidence => Self::WaitEvidence(ids.threads.get(lane.owner)?),
            RowKind::Waits => Self::Waits(ids.threads.get(lane.owner)?),
            RowKind::Events if model.is_overfull() => return None,
            RowKind::Events => Self::Log(model.events.are_kept().then(|| model.events.add_log())),
            kind => {
                let track = ids.tracks.get(lane.owner)?;
                match (kind, model.tracks[track].kind, lane.depth) {
                    (RowKind::CpuRuns, TrackKind::Cpu, 0)
                    | (RowKind::States, TrackKind::ThreadStates, 0)
                    | (RowKind::Spans, TrackKind::Spans, _)
                    | (RowKind::Spans, TrackKind::Instants, 0)
                    | (RowKind::Numbers, TrackKind::Counter { .. }, 0) => {
                        Self::Track(track, lane.depth as usize)
                    }
                    _ => return None,
                }
            }
        })
    }

    /// Returns how many rows it had to skip.
    fn push_all(
        self,
        columns: &RowColumns,
        contents: &[Option<Row>],
        origin: TimeNs,
        model: &mut Model,
    ) -> u64 {
        let after = |time: TimeNs, ns: u64| clamp_time(time.saturating_add_unsigned(ns));
        let mut columns = [&columns.pauses_ns[..], &columns.lengths_ns, &columns.contents];
        let (mut end, mut skipped) = (origin, 0);
        while let [Some(pause_ns), Some(len_ns), Some(place)] = columns.each_mut().map(varint::take)
        {
            let start = after(end, pause_ns);
            end = after(start, len_ns);
            match usize::try_from(place).ok().and_then(|place| *contents.get(place)?) {
                _ if model.is_overfull() => break,
                Some(row) => self.push(Row { start, end, ..row }, model),
                None => skipped += 1,
            }
        }
        model.cover(end);
        skipped
    }

    fn push(self, row: Row, model: &mut Model) {
        match self {
            Self::Track(track, depth) => {
                model.tracks[track].lane_at_depth(depth).into_iter().for_each(|lane| lane.push(row))
            }
            Self::Samples(event, thread) => {
                model.add_sample(event, thread, row.start, row.stack(), row.aux)
            }
            Self::WaitEvidence(thread) => {
                model.wait_evidence.add(thread, row.start, WaitEvidence::from_row(&row))
            }
            Self::Waits(thread) => model.waits.push(&model.store().clone(), thread, row),
            Self::Log(log) => log.into_iter().for_each(|log| model.events.push_row(log, row)),
        }
    }
}
