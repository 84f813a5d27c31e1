//! The part of a recording that a panel describes.

use std::collections::BTreeSet;

use ringscope_analysis::report::Filter;
use ringscope_model::time::TimeRange;
use ringscope_model::{CpuId, CpuRun, Model, Owner, ThreadId, Track, TrackId, TrackKind};
use serde::{Deserialize, Serialize};

use crate::handover;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// `None` for the whole recording.
    pub range: Option<TimeRange>,
    /// Empty for all tracks.
    pub tracks: Vec<TrackId>,
}

impl Scope {
    /// The selected time, or else the recording's, with the instants at its very end.
    pub fn time(&self) -> TimeRange {
        self.range.map_or(TimeRange::ALL, |range| TimeRange::new(range.start, range.end))
    }

    pub fn tracks<'a>(&self, model: &'a Model) -> Vec<(TrackId, &'a Track)> {
        if self.tracks.is_empty() {
            return model.tracks.iter().collect();
        }
        self.tracks.iter().filter_map(|&id| Some((id, model.tracks.get(id)?))).collect()
    }

    /// The threads that own a selected track, and those that ran on a selected CPU. A process's own
    /// track stands for all its threads if none of them is selected. `None` for all threads.
    pub fn threads(&self, model: &Model) -> Option<BTreeSet<ThreadId>> {
        if self.tracks.is_empty() {
            return None;
        }
        let (mut chosen, mut processes) =
            (vec![false; model.tasks.threads().len()], BTreeSet::new());
        for (_, track) in self.tracks(model) {
            match track.owner {
                Owner::Thread(thread) => chosen[thread.0 as usize] = true,
                Owner::Process(process) => _ = processes.insert(process),
                Owner::Cpu(_) if track.kind == TrackKind::Cpu => {
                    let runs =
                        track.lane().rows(self.time()).filter_map(|row| CpuRun::from_row(&row));
                    runs.for_each(|run| chosen[run.thread.0 as usize] = true);
                }
                Owner::Cpu(_) | Owner::Machine(_) => {}
            }
        }
        for (_, thread) in model.tasks.threads().iter().filter(|(id, _)| chosen[id.0 as usize]) {
            processes.remove(&thread.process);
        }
        let threads =
            model.tasks.threads().iter().filter(|(id, thread)| {
                chosen[id.0 as usize] || processes.contains(&thread.process)
            });
        Some(threads.map(|(id, _)| id).collect())
    }

    /// The same selection, for a report.
    pub fn filter(&self, model: &Model) -> Filter {
        let thread_ids = self.threads(model).into_iter().flatten().collect();
        Filter { thread_ids, ..handover::filter_of(model, self.range, &self.tracks) }
    }

    /// The CPUs that own a selected track.
    pub fn cpus(&self, model: &Model) -> BTreeSet<CpuId> {
        let owner = |(_, track): (_, &Track)| {
            if let Owner::Cpu(cpu) = track.owner { Some(cpu) } else { None }
        };
        self.tracks(model).into_iter().filter_map(owner).collect()
    }
}
