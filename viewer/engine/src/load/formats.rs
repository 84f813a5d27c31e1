//! The formats of other tools, and how each is known by its content.

use super::LoadError;
use crate::model::Model;

/// Reads one file of another tool, in pieces of any size.
pub(crate) trait Importer {
    fn feed(&mut self, model: &mut Model, bytes: &[u8]) -> Result<(), LoadError>;

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError>;
}

pub(crate) struct Format {
    /// For the message that lists what can be read.
    pub name: &'static str,
    pub open: Open,
}

/// Gets a file's name and first bytes, and gives an importer if the file is of this format.
type Open = fn(&str, &[u8]) -> Option<Box<dyn Importer>>;

/// Tried in this order.
pub(super) const FORMATS: &[Format] = &[];

pub(super) fn names() -> String {
    let others = FORMATS.iter().map(|format| format.name).chain([crate::trace2::Logs::FORMAT_NAME]);
    std::iter::once("its own .rscope recordings").chain(others).collect::<Vec<_>>().join(", ")
}
