//! The tracks that events name by their ids.

use ringscope_model::{Model, StrId};
use rustc_hash::FxHashMap;

use super::processes::{Processes, program};
use crate::import::protobuf::Fields;

const MAX_ANCESTORS: usize = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Track {
    pub name: StrId,
    parent: u64,
    pid: Option<u32>,
    /// If it is a thread's own track.
    pub tid: Option<u32>,
    /// For a counter: what its values are multiplied by, and whether each is a step.
    pub counter: Option<(f64, bool)>,
}

#[derive(Default)]
pub(super) struct Tracks(FxHashMap<u64, Track>);

impl Tracks {
    pub fn describe(
        &mut self,
        model: &mut Model,
        descriptor: Fields<'_>,
        processes: &mut Processes,
    ) {
        let track = self.0.entry(descriptor.number(1)).or_default();
        for (number, value) in descriptor {
            let part = value.fields();
            match number {
                2 | 10 | 13 => track.name = model.strings.intern_bytes(value.bytes()),
                5 => track.parent = value.number(),
                3 => {
                    let name = part.get(6).map_or(program(&part, 2), |it| it.bytes());
                    processes.add_process(model, *track.pid.insert(part.number(1) as u32), name);
                }
                4 => {
                    let ids = (part.number(1) as u32, part.number(2) as u32);
                    (track.pid, track.tid) = (Some(ids.0), Some(ids.1));
                    processes.add_thread(model, ids, part.bytes(5));
                }
                8 => {
                    track.counter =
                        Some(((part.number(4) as i64).max(1) as f64, part.number(5) != 0))
                }
                _ => {}
            }
        }
    }

    /// The track, and the process and thread that it or its nearest ancestor belongs to.
    pub fn get(&self, id: u64) -> (Track, Option<(u32, u32)>) {
        let line = std::iter::successors(self.0.get(&id), |it| self.0.get(&it.parent));
        let owner = line.take(MAX_ANCESTORS).find_map(|it| Some((it.pid?, it.tid.or(it.pid)?)));
        (self.0.get(&id).copied().unwrap_or_default(), owner)
    }
}
