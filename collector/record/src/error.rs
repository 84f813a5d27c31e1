//! Why a recording cannot start or go on.

use std::io;

/// Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel refused an event, or its name is wrong.
    #[error(transparent)]
    Perf(#[from] ringscope_perf::Error),
    /// The options make no sense together.
    #[error("{0}")]
    Conflict(&'static str),
    /// The options or the request cannot be met on this machine, or at this moment.
    #[error("{0}")]
    Refused(String),
    /// A system call failed.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done.
        action: String,
        /// What the system said.
        cause: io::Error,
    },
    /// Writing failed in the middle of the recording, which ended there.
    #[error("cannot write {output}: {cause}. The recording stopped; what was written can be read")]
    Write {
        /// The file's name.
        output: String,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn io(action: impl Into<String>, cause: impl Into<io::Error>) -> Self {
        Self::Io { action: action.into(), cause: cause.into() }
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::Refused(message.into())
    }
}
