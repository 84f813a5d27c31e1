//! The perf.data files of a load, each with the other files of its directory.

use std::collections::BTreeMap;

use ringscope_model::Arena;

use super::reader::{PerfReader, is_part};
use crate::error::{LoadError, check_limits};
use crate::format::{FormatReader, Head, LoadState, Recognition};
use crate::input::{Input, InputId, Supply};

pub fn reader() -> Box<dyn FormatReader> {
    Box::<PerfFiles>::default()
}

#[derive(Default)]
struct PerfFiles {
    /// By their main file. They are read in this order.
    recordings: BTreeMap<InputId, PerfInputs>,
    /// The `data.N` files of directories that have not joined their `data` yet.
    loose_parts: Vec<InputId>,
}

struct PerfInputs {
    /// The main file, and then the parts.
    inputs: Vec<InputId>,
    reader: PerfReader,
    has_begun: bool,
}

impl FormatReader for PerfFiles {
    fn recognize(&mut self, head: &Head<'_>) -> Result<Recognition, LoadError> {
        if !head.is_whole {
            return Ok(Recognition::Undecided);
        } else if let Some(reader) = PerfReader::open(head, head.can_seek) {
            let inputs = vec![head.input];
            self.recordings.insert(head.input, PerfInputs { inputs, reader, has_begun: false });
        } else if is_part(head) {
            self.loose_parts.push(head.input);
        } else {
            return Ok(Recognition::Declined);
        }
        Ok(Recognition::Accepted)
    }

    fn wanted(&self) -> Option<InputId> {
        self.recordings.values().next().map(|it| it.inputs[it.reader.wanted_file()])
    }

    fn read(&mut self, load: &mut LoadState) -> Result<(), LoadError> {
        let LoadState { model, inputs, binaries } = load;
        self.join_parts(inputs)?;
        while let Some(mut entry) = self.recordings.first_entry() {
            let PerfInputs { inputs: own, reader, has_begun } = entry.get_mut();
            *has_begun = true;
            let input = &mut inputs[own[reader.wanted_file()]];
            let bytes = match input.fill(1) {
                Supply::Dry => break,
                Supply::Held => Some(&input.held[..]),
                Supply::End => None,
            };
            if let Some(offset) = reader.read(model, binaries.as_deref_mut(), bytes)? {
                input.seek(offset);
            }
            input.held.clear();
            if reader.is_done() {
                entry.remove().inputs.into_iter().for_each(|input| inputs[input].close(model));
            }
            check_limits(model)?;
        }
        Ok(())
    }

    fn may_need_binaries(&self) -> bool {
        self.recordings.values().any(|it| it.reader.may_have_stacks())
    }
}

impl PerfFiles {
    /// A part belongs to the nearest `data` before it with the same directory, or else after it.
    fn join_parts(&mut self, inputs: &Arena<InputId, Input>) -> Result<(), LoadError> {
        let directory =
            |id: InputId| inputs[id].name.rsplit_once('/').map(|(directory, _)| directory);
        self.loose_parts.sort_unstable();
        for part in self.loose_parts.drain(..) {
            let heads = self.recordings.iter_mut();
            let heads = heads.filter(|(_, it)| it.reader.is_directory() && !it.has_begun);
            let nearest = heads.min_by_key(|&(&head, _)| {
                (directory(head) != directory(part), head > part, head.0.abs_diff(part.0))
            });
            let name = &inputs[part].name;
            let Some((_, recording)) = nearest else {
                let problem = "this is one file of a directory from `perf record --threads`; \
                               open the whole directory";
                return Err(LoadError::Unreadable {
                    name: name.clone(),
                    problem: problem.to_owned(),
                });
            };
            recording.inputs.push(part);
            recording.reader.add_part(name);
        }
        Ok(())
    }
}
