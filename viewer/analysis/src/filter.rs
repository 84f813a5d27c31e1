//! Which part of a recording a report is about.

use ringscope_model::time::TimeRange;
use ringscope_model::{Model, Owner, ThreadId, TrackId};
use serde::{Deserialize, Serialize};

/// The default is everything. An empty list allows all; a thread must pass each list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Filter {
    /// From the start of the recording.
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
    pub pids: Vec<u32>,
    /// Names or tids.
    pub threads: Vec<String>,
    /// Exact threads, as selected in the viewer.
    pub thread_ids: Vec<ThreadId>,
    /// Exact tracks, as selected in the viewer, in the order of their ids. With any, no thread
    /// passes but those of `thread_ids`.
    pub tracks: Vec<TrackId>,
}

impl Filter {
    /// Narrows to a range on the timeline's clock.
    pub fn during(mut self, model: &Model, range: TimeRange) -> Self {
        self.from_ns = Some(range.start.saturating_sub(model.range().start));
        self.to_ns = Some(range.end.saturating_sub(model.range().start));
        self
    }

    /// The stretch of the recording that it covers.
    pub fn window(&self, model: &Model) -> TimeRange {
        let all = model.range();
        let edge = |offset_ns: i64| all.start.saturating_add(offset_ns).clamp(all.start, all.end);
        TimeRange::new(self.from_ns.map_or(all.start, edge), self.to_ns.map_or(all.end, edge))
    }

    /// As [`window`](Self::window), but with an instant at the very end of the recording in it.
    pub fn search_range(&self, model: &Model) -> TimeRange {
        let window = self.window(model);
        TimeRange::new(window.start, window.end + i64::from(window.end == model.range().end))
    }

    pub fn narrows_tasks(&self) -> bool {
        !(self.pids.is_empty()
            && self.threads.is_empty()
            && self.thread_ids.is_empty()
            && self.tracks.is_empty())
    }

    pub fn allows_pid(&self, pid: u32) -> bool {
        self.pids.is_empty() || self.pids.contains(&pid)
    }

    pub fn allows_thread(&self, model: &Model, thread: ThreadId) -> bool {
        let is_meant = |wanted: &String| {
            wanted == model.thread_name(thread) || wanted.parse() == Ok(model.tasks[thread].tid)
        };
        self.allows_pid(model.tasks.process_of(thread).pid)
            && (self.threads.is_empty() || self.threads.iter().any(is_meant))
            && ((self.thread_ids.is_empty() && self.tracks.is_empty())
                || self.thread_ids.contains(&thread))
    }

    pub fn allows_track(&self, model: &Model, track: TrackId) -> bool {
        match self.tracks.is_empty() {
            true => self.allows_owner(model, model.tracks[track].owner),
            false => self.tracks.binary_search(&track).is_ok(),
        }
    }

    pub fn allows_owner(&self, model: &Model, owner: Owner) -> bool {
        match owner {
            Owner::Thread(thread) => self.allows_thread(model, thread),
            _ if !self.tracks.is_empty() => self
                .tracks
                .iter()
                .any(|&id| model.tracks.get(id).is_some_and(|it| it.owner == owner)),
            Owner::Process(process) => {
                self.allows_pid(model.tasks[process].pid)
                    && self.threads.is_empty()
                    && self.thread_ids.is_empty()
            }
            Owner::Machine(_) | Owner::Cpu(_) => !self.narrows_tasks(),
        }
    }
}
