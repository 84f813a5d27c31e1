//! The names that a collector found for the stacks of its perf.data files. They stand in for the
//! programs that a viewer does not have.

use std::collections::BTreeMap;

use ringscope_model::limits::MAX_SAVED_NAMES_BYTES;

use crate::binaries::SavedNames;
use crate::error::LoadError;
use crate::format::{FormatReader, Head, LoadState, Recognition};
use crate::input::{InputId, Supply};

pub fn reader() -> Box<dyn FormatReader> {
    Box::<SavedNamesFiles>::default()
}

/// Each with its bytes so far.
#[derive(Default)]
struct SavedNamesFiles(BTreeMap<InputId, Vec<u8>>);

impl FormatReader for SavedNamesFiles {
    fn recognize(&mut self, head: &Head<'_>) -> Result<Recognition, LoadError> {
        if !SavedNames::is_in(head.bytes) {
            return Ok(if head.is_whole { Recognition::Declined } else { Recognition::Undecided });
        }
        self.0.insert(head.input, Vec::new());
        Ok(Recognition::Accepted)
    }

    fn wanted(&self) -> Option<InputId> {
        self.0.keys().next().copied()
    }

    fn read(&mut self, load: &mut LoadState) -> Result<(), LoadError> {
        while let Some(mut entry) = self.0.first_entry() {
            let input = &mut load.inputs[*entry.key()];
            match input.fill(1) {
                Supply::Dry => break,
                Supply::Held if entry.get().len() + input.held.len() > MAX_SAVED_NAMES_BYTES => {
                    let problem = "the list of function names is too long; open a shorter part";
                    let (name, problem) = (input.name.clone(), problem.to_owned());
                    return Err(LoadError::Unreadable { name, problem });
                }
                Supply::Held => entry.get_mut().append(&mut input.held),
                Supply::End => {
                    let names = SavedNames::from_bytes(&input.name, &entry.remove())?;
                    load.binaries = Some(Box::new(names));
                    input.close(&mut load.model);
                }
            }
        }
        Ok(())
    }
}
