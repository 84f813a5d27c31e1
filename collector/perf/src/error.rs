//! What can go wrong, each with its cause and its remedy.

use std::io;

/// Why an event could not be named, opened or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// No event has this name.
    #[error("unknown event `{name}`; {}", suggestion(.nearest))]
    UnknownEvent { name: String, nearest: Vec<String> },
    /// The text does not describe an event, a filter or a list of CPUs.
    #[error("cannot use `{text}`: {reason}")]
    Invalid { text: String, reason: String },
    /// The event exists in principle, but this machine or kernel lacks it.
    #[error("{name} is not available on this machine: {reason}")]
    Unsupported { name: String, reason: String },
    /// This user may not do it.
    #[error("no permission to {action}; {remedy}")]
    Denied { action: String, remedy: String },
    /// The task has ended, or never existed.
    #[error("there is no task {0}")]
    NoSuchTask(u32),
    /// The CPU is offline.
    #[error("CPU {0} is offline")]
    CpuOffline(u32),
    /// The ring would pass this user's limit on locked memory, or the machine's free memory.
    #[error(
        "cannot lock a ring of {len_bytes} bytes in memory; \
         raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb"
    )]
    LockLimit { len_bytes: usize },
    /// Any other failure of a system call.
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

impl Error {
    pub(crate) fn invalid(text: &str, reason: impl Into<String>) -> Self {
        Self::Invalid { text: text.to_owned(), reason: reason.into() }
    }

    pub(crate) fn unsupported(name: &str, reason: impl Into<String>) -> Self {
        Self::Unsupported { name: name.to_owned(), reason: reason.into() }
    }

    pub(crate) fn io(action: impl Into<String>, cause: impl Into<io::Error>) -> Self {
        Self::Io { action: action.into(), cause: cause.into() }
    }
}

fn suggestion(nearest: &[String]) -> String {
    match nearest {
        [] => "`ringscope list` prints the events of this machine".to_owned(),
        names => format!("did you mean {}?", names.join(", ")),
    }
}
