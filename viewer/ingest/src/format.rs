//! What the loader asks of each format.

use ringscope_model::{Arena, Model};

use crate::binaries::Binaries;
use crate::error::LoadError;
use crate::input::{Input, InputId};

pub struct Format {
    /// For the message that lists what can be read; `None` if no user has such a file.
    pub name: Option<&'static str>,
    pub new_reader: fn() -> Box<dyn FormatReader>,
}

/// What is known of a file before it is read.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub input: InputId,
    pub name: &'a str,
    /// Its first bytes. The reader is fed them too.
    pub bytes: &'a [u8],
    /// False while `bytes` may still grow.
    pub is_whole: bool,
    pub can_seek: bool,
    /// What the user adds to its times.
    pub shift_ns: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recognition {
    /// The reader will read the file.
    Accepted,
    Declined,
    /// That takes more bytes.
    Undecided,
}

/// What readers work on.
pub struct LoadState {
    pub model: Model,
    pub inputs: Arena<InputId, Input>,
    pub binaries: Option<Box<dyn Binaries>>,
}

/// Reads all files of one format in one load. A format whose files are read one after the other,
/// each from start to end, needs only an [`Importer`](crate::importer::Importer).
pub trait FormatReader {
    fn recognize(&mut self, head: &Head<'_>) -> Result<Recognition, LoadError>;

    /// Is offered a longer head of a file that no format accepted, whose start may be damaged.
    /// Returns whether it will read the file.
    fn recover(&mut self, _head: &Head<'_>) -> Result<bool, LoadError> {
        Ok(false)
    }

    /// The input that it waits for; `None` once all that it accepted are read.
    fn wanted(&self) -> Option<InputId>;

    /// Reads until the wanted input holds no more bytes, and closes each input that it is done with.
    fn read(&mut self, load: &mut LoadState) -> Result<(), LoadError>;

    /// Every file of every format has been read.
    fn finish(&mut self, _model: &mut Model) {}

    /// Wants another of its files for now, if they can grow side by side.
    fn turn_to_next(&mut self) {}

    fn may_need_binaries(&self) -> bool {
        false
    }
}
