//! Why a load ends early.

use ringscope_model::Model;
use ringscope_model::limits::{MAX_RECORDINGS, MAX_TRACKS};
use ringscope_protocol::frame::FORMAT_VERSION;

/// Why loading cannot go on. The model keeps what was read before.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error("{name} is empty, so it is not a recording")]
    Empty { name: String },
    #[error("{name} is not a recording; ringscope reads {}; each also in gzip or zstd", formats.join(", "))]
    UnknownFormat { name: String, formats: Vec<&'static str> },
    #[error(
        "{name} has format version {version}, and this ringscope reads up to {FORMAT_VERSION}; upgrade ringscope"
    )]
    NewerFormat { name: String, version: u8 },
    /// `problem` names the cause and the remedy.
    #[error("{name}: {problem}")]
    Unreadable { name: String, problem: String },
    #[error("the trace has more than {MAX_TRACKS} threads or tracks; open a shorter part of it")]
    TooManyTracks,
    #[error("these are more than {MAX_RECORDINGS} recordings; open fewer of them at once")]
    TooManyRecordings,
    #[error("{0}")]
    Store(String),
}

/// Fails once the model is past a limit, or its store cannot go on.
pub fn check_limits(model: &Model) -> Result<(), LoadError> {
    if model.is_overfull() {
        return Err(LoadError::TooManyTracks);
    }
    model.store().fault().map_or(Ok(()), |fault| Err(LoadError::Store(fault)))
}
