//! The groups in which tracks are shown.

use ringscope_model::{
    Model, Owner, PROCESS_TREE_TRACK, ProcessId, SourceId, TREE_TRACK, Track, TrackId, TrackKind,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum GroupKey {
    /// The target's processes, or Git's, each below the one that ran it.
    Tree(SourceId),
    Cpus(SourceId),
    Machine(SourceId),
    Process(ProcessId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub key: GroupKey,
    pub source: SourceId,
    pub name: String,
    pub detail: String,
    pub open: bool,
    /// It is part of what the user asked to record.
    pub recorded: bool,
    pub tracks: Vec<TrackInfo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackInfo {
    pub id: TrackId,
    pub kind: TrackKind,
    pub owner: Owner,
    pub owner_name: String,
    /// It is the first track of a thread or a CPU, and goes by its owner's name.
    pub leads: bool,
    pub name: String,
    pub detail: String,
    /// The number of lanes.
    pub depth: u32,
    pub tint: Option<u32>,
    pub unit: String,
    /// A counter that only grows says more by its rate.
    pub prefers_rate: bool,
    /// A counter that hardly moves.
    pub is_flat: bool,
}

pub(super) fn group_key(model: &Model, track: &Track) -> GroupKey {
    match track.owner {
        Owner::Machine(source)
            if matches!(&model.strings[track.name], TREE_TRACK | PROCESS_TREE_TRACK) =>
        {
            GroupKey::Tree(source)
        }
        Owner::Machine(source) => GroupKey::Machine(source),
        Owner::Cpu(cpu) => GroupKey::Cpus(model.cpus[cpu].source),
        Owner::Process(process) => GroupKey::Process(process),
        Owner::Thread(thread) => GroupKey::Process(model.tasks[thread].process),
    }
}
