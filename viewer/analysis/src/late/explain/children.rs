//! Which child a thread waited for, where no wakeup says so.

use ringscope_model::store::{Lane, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{LabelId, LabelKind, Model, Owner, ThreadId, TrackId, TrackKind};
use rustc_hash::FxHashMap;

use crate::evidence::RowCache;

/// Of the children that die after a moment, this many are asked whether they lived then.
const MAX_CANDIDATES: usize = 64;

pub(super) struct Children {
    /// For each thread, the processes and threads that it started, by their time of death.
    by_creator: FxHashMap<ThreadId, Vec<(TimeNs, ThreadId)>>,
    /// The track on which a thread says that it waits for a child, as Git does.
    waits: FxHashMap<ThreadId, TrackId>,
}

pub(in crate::late) fn is_hook(model: &Model, label: LabelId) -> bool {
    is_process_of(model, label, "hook")
}

fn is_process_of(model: &Model, label: LabelId, category: &str) -> bool {
    let label = model.labels[label];
    label.kind == LabelKind::Process && &model.strings[label.category] == category
}

impl Children {
    pub fn new(model: &Model) -> Self {
        let mut by_creator: FxHashMap<ThreadId, Vec<_>> = FxHashMap::default();
        for (id, child) in model.tasks.threads().iter() {
            if let Some((creator, died)) = child.creator.zip(child.died) {
                by_creator.entry(creator).or_default().push((died, id));
            }
        }
        by_creator.values_mut().for_each(|children| children.sort_unstable());
        let is_wait = |lane: &Lane| {
            let first = lane.rows_by_index(0..1).next().and_then(|row| row.label());
            first.is_some_and(|label| is_hook(model, label) || is_process_of(model, label, "child"))
        };
        let waits = model.tracks.iter().filter_map(|(id, track)| match track.owner {
            Owner::Thread(thread) if track.kind == TrackKind::Spans && is_wait(track.lane()) => {
                Some((thread, id))
            }
            _ => None,
        });
        Self { by_creator, waits: waits.collect() }
    }

    /// The child that `thread` said it was waiting for at `time`, and when that died.
    pub fn announced(
        &self,
        model: &Model,
        rows: &mut RowCache,
        thread: ThreadId,
        time: TimeNs,
    ) -> Option<(TimeNs, ThreadId)> {
        let wait = rows.at(model.tracks[*self.waits.get(&thread)?].lane(), time).0?;
        let children = self.by_creator.get(&thread)?;
        let later = &children[children.partition_point(|&(died, _)| died <= time)..];
        later.iter().take(MAX_CANDIDATES).copied().find(|&(_, child)| {
            model.tasks[child].born.is_some_and(|born| (wait.start..=time).contains(&born))
        })
    }

    /// The child that died in the last quarter of `sleep`, and when.
    pub fn ending(&self, thread: ThreadId, sleep: &Row) -> Option<(TimeNs, ThreadId)> {
        let children = self.by_creator.get(&thread)?;
        let last = children[..children.partition_point(|&(died, _)| died <= sleep.end)].last()?;
        Some(*last).filter(|(died, _)| sleep.end - died <= sleep.len_ns() / 4)
    }
}
