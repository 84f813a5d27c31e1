//! Which file lies at which address of each process, for a host that lends no binaries.

use std::rc::Rc;

use ringscope_model::{Model, StrId};
use ringscope_protocol::perf::{Mapping, SideRecord};
use rustc_hash::FxHashMap;

use super::description::text;
use crate::import::file::base_name;

#[derive(Default)]
pub(super) struct Maps {
    /// Sorted and without overlaps. A child shares its parent's until either changes them.
    by_pid: FxHashMap<u32, Rc<Vec<Mapped>>>,
}

#[derive(Clone, Copy)]
struct Mapped {
    start: u64,
    end: u64,
    /// An address less its offset in the file.
    base: u64,
    module: StrId,
}

impl Maps {
    /// The name of the file at `address`, and the offset in it.
    pub fn find(&self, pid: u32, address: u64) -> Option<(StrId, u64)> {
        let mappings = self.by_pid.get(&pid)?;
        let after = mappings.partition_point(|mapped| mapped.end <= address);
        let mapped = mappings.get(after).filter(|mapped| mapped.start <= address)?;
        Some((mapped.module, address.wrapping_sub(mapped.base)))
    }

    pub fn follow(&mut self, model: &mut Model, record: &SideRecord<'_>) {
        match *record {
            SideRecord::Mmap(mapping) if mapping.executable => self.map(model, &mapping),
            SideRecord::Comm { pid, exec: true, .. } => drop(self.by_pid.remove(&pid)),
            SideRecord::Fork(change) if change.pid != change.parent_pid => {
                let inherited = self.by_pid.get(&change.parent_pid).cloned();
                self.by_pid.insert(change.pid, inherited.unwrap_or_default());
            }
            _ => {}
        }
    }

    fn map(&mut self, model: &mut Model, mapping: &Mapping<'_>) {
        let (start, end) = (mapping.address, mapping.address.saturating_add(mapping.len_bytes));
        let (module, base) = match text(mapping.path).as_str() {
            "//anon" => (model.strings.intern("[jit]"), 0),
            path => {
                (model.strings.intern(base_name(path)), start.wrapping_sub(mapping.file_offset))
            }
        };
        let mappings = Rc::make_mut(self.by_pid.entry(mapping.pid).or_default());
        let first = mappings.partition_point(|old| old.end <= start);
        let covered = first..mappings.partition_point(|old| old.start < end).max(first);
        let before = mappings[covered.clone()].first().filter(|old| old.start < start);
        let after = mappings[covered.clone()].last().filter(|old| old.end > end);
        let pieces = [
            before.map(|old| Mapped { end: start, ..*old }),
            Some(Mapped { start, end, base, module }),
            after.map(|old| Mapped { start: end, ..*old }),
        ];
        mappings.splice(covered, pieces.into_iter().flatten());
    }
}
