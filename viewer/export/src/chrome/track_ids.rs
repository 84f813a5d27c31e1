//! Gives each track a `pid` and a `tid`, which are all that the format has to tell rows apart.
//!
//! The slices of one tid must nest. A thread's states do not nest with its spans, nor its system
//! calls with its regions, so only one of those tracks gets the thread's own id.

use std::collections::BTreeMap;

use ringscope_model::naming::{owner_name, owner_parts};
use ringscope_model::{Model, Owner, PROCESS_TREE_TRACK, Track, TrackId, TrackKind};
use rustc_hash::{FxHashMap, FxHashSet};

/// Above every id that Linux gives out.
const FIRST_SPARE_ID: u32 = 5_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PidTid {
    pub pid: u32,
    pub tid: u32,
}

#[derive(Default)]
pub struct ChromeIds {
    pub of_tracks: BTreeMap<TrackId, PidTid>,
    /// By depth, where lanes do not nest: the processes of a pipeline overlap.
    pub of_lanes: FxHashMap<(TrackId, usize), PidTid>,
    pub process_names: BTreeMap<u32, String>,
    pub thread_names: BTreeMap<PidTid, String>,
    /// Where each owner's instants go.
    pub of_owners: FxHashMap<Owner, PidTid>,
    pids: FxHashMap<Owner, u32>,
    taken_tids: FxHashSet<u32>,
    spare_ids: u32,
}

impl ChromeIds {
    pub fn new(model: &Model, mut tracks: Vec<(TrackId, &Track)>) -> Self {
        let mut ids = Self::default();
        let mut owners_with_slices = FxHashSet::default();
        tracks.sort_by_key(|(_, track)| match track.kind {
            TrackKind::Cpu => 0,
            TrackKind::Spans => 1,
            _ => 2,
        });
        for (id, track) in tracks {
            let has_slices =
                matches!(track.kind, TrackKind::Cpu | TrackKind::Spans | TrackKind::ThreadStates);
            let is_own = matches!(track.owner, Owner::Thread(_) | Owner::Cpu(_));
            let pid_tid = if matches!(track.kind, TrackKind::Counter { .. }) {
                PidTid { pid: ids.pid(model, track.owner), tid: 0 }
            } else if is_own && (!has_slices || owners_with_slices.insert(track.owner)) {
                ids.own_pid_tid(model, track.owner)
            } else {
                let name = match track.kind {
                    TrackKind::ThreadStates => "Scheduling",
                    _ => &model.strings[track.name],
                };
                let name = format!("{}: {name}", owner_name(model, track.owner));
                ids.add_pid_tid(model, track.owner, 0, name)
            };
            ids.of_tracks.insert(id, pid_tid);
            if &model.strings[track.name] == PROCESS_TREE_TRACK {
                for depth in 1..track.lanes().len() {
                    let name = format!("{PROCESS_TREE_TRACK} {}", depth + 1);
                    let own = ids.add_pid_tid(model, track.owner, 0, name);
                    ids.of_lanes.insert((id, depth), own);
                }
            }
        }
        ids
    }

    fn own_pid_tid(&mut self, model: &Model, owner: Owner) -> PidTid {
        self.of_owners.get(&owner).copied().unwrap_or_else(|| {
            let tid = if let Owner::Thread(thread) = owner { model.tasks[thread].tid } else { 0 };
            let pid_tid = self.add_pid_tid(model, owner, tid, owner_parts(model, owner).0);
            self.of_owners.insert(owner, pid_tid);
            pid_tid
        })
    }

    fn add_pid_tid(&mut self, model: &Model, owner: Owner, tid: u32, name: String) -> PidTid {
        let is_free = is_real(tid) && self.taken_tids.insert(tid);
        let pid_tid = PidTid {
            pid: self.pid(model, owner),
            tid: if is_free { tid } else { self.spare_id() },
        };
        self.thread_names.insert(pid_tid, name);
        pid_tid
    }

    /// A machine and its CPUs pass for one process.
    fn pid(&mut self, model: &Model, owner: Owner) -> u32 {
        let group = match owner {
            Owner::Thread(thread) => Owner::Process(model.tasks[thread].process),
            Owner::Cpu(cpu) => Owner::Machine(model.cpus[cpu].source),
            other => other,
        };
        self.pids.get(&group).copied().unwrap_or_else(|| {
            let pid = if let Owner::Process(id) = group { model.tasks[id].pid } else { 0 };
            let is_free = is_real(pid) && !self.process_names.contains_key(&pid);
            let pid = if is_free { pid } else { self.spare_id() };
            self.process_names.insert(pid, owner_parts(model, group).0);
            self.pids.insert(group, pid);
            pid
        })
    }

    fn spare_id(&mut self) -> u32 {
        self.spare_ids += 1;
        FIRST_SPARE_ID + self.spare_ids - 1
    }
}

fn is_real(id: u32) -> bool {
    (1..FIRST_SPARE_ID).contains(&id)
}
