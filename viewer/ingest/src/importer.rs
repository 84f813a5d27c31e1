//! Formats whose files are read one after the other, each from start to end.

use std::collections::BTreeMap;

use ringscope_model::{Model, SourceId};

use crate::error::{LoadError, check_limits};
use crate::format::{FormatReader, Head, LoadState, Recognition};
use crate::input::{InputId, Supply};

/// Reads one file, in pieces of any size.
pub trait Importer {
    fn feed(&mut self, model: &mut Model, bytes: &[u8]) -> Result<(), LoadError>;

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError>;
}

/// `open` gives an importer if a file is of the format.
pub fn one_by_one(open: fn(&Head<'_>) -> Option<Box<dyn Importer>>) -> Box<dyn FormatReader> {
    one_by_one_then(open, |_| {})
}

/// As [`one_by_one`], with what is left to do once every file is read.
pub fn one_by_one_then(
    open: impl FnMut(&Head<'_>) -> Option<Box<dyn Importer>> + 'static,
    finish: impl FnMut(&mut Model) + 'static,
) -> Box<dyn FormatReader> {
    Box::new(ImportQueue { open, finish, files: BTreeMap::new() })
}

struct ImportQueue<Open, Finish> {
    open: Open,
    finish: Finish,
    files: BTreeMap<InputId, QueuedFile>,
}

struct QueuedFile {
    importer: Box<dyn Importer>,
    /// The id that its source gets; `None` until its turn.
    source: Option<SourceId>,
}

impl<Open, Finish> FormatReader for ImportQueue<Open, Finish>
where
    Open: FnMut(&Head<'_>) -> Option<Box<dyn Importer>>,
    Finish: FnMut(&mut Model),
{
    fn recognize(&mut self, head: &Head<'_>) -> Result<Recognition, LoadError> {
        if !head.is_whole {
            return Ok(Recognition::Undecided);
        }
        let Some(importer) = (self.open)(head) else { return Ok(Recognition::Declined) };
        self.files.insert(head.input, QueuedFile { importer, source: None });
        Ok(Recognition::Accepted)
    }

    fn wanted(&self) -> Option<InputId> {
        self.files.keys().next().copied()
    }

    fn read(&mut self, load: &mut LoadState) -> Result<(), LoadError> {
        let model = &mut load.model;
        while let Some(mut entry) = self.files.first_entry() {
            let (input, file) = (&mut load.inputs[*entry.key()], entry.get_mut());
            let source = *file.source.get_or_insert(SourceId(model.sources.len() as u32));
            match input.fill(1) {
                Supply::Dry => break,
                Supply::Held => {
                    file.importer.feed(model, &input.held)?;
                    input.held.clear();
                }
                Supply::End => {
                    entry.remove().importer.finish(model)?;
                    if model.sources.get(source).is_some_and(|source| source.file_bytes == 0) {
                        model.sources[source].file_bytes = input.offset;
                    }
                    input.close(model);
                }
            }
            check_limits(model)?;
        }
        Ok(())
    }

    fn finish(&mut self, model: &mut Model) {
        (self.finish)(model);
    }
}
