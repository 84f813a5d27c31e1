//! Why the programs cannot run here.

use std::io;

use rustix::io::Errno;

/// Each message is a reason, which completes "BPF cannot be used:".
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user may not load tracing programs.
    #[error("it needs root, or CAP_BPF and CAP_PERFMON")]
    Denied,
    /// The user has the capabilities, but something else forbids it.
    #[error("a seccomp filter, a user namespace or kernel lockdown forbids it")]
    Forbidden,
    /// The kernel is too old, or was built without something.
    #[error("{0}")]
    Unsupported(&'static str),
    /// Anything else, in the words of the loader and the kernel.
    #[error("cannot {action}: {cause}")]
    Failed {
        /// What was being done.
        action: String,
        /// The innermost cause.
        cause: String,
    },
}

impl Error {
    pub(crate) fn failed(action: &str, error: impl std::error::Error + 'static) -> Self {
        let outermost: &dyn std::error::Error = &error;
        let causes = std::iter::successors(Some(outermost), |error| error.source());
        let cause = causes.last().unwrap_or(outermost);
        // The verifier's log ends with its objection, and then its statistics.
        let text = error.to_string();
        let log = text.lines().take_while(|line| !line.starts_with("verification time"));
        let objection = log.skip(1).last().map(|line| format!(" ({line})"));
        let is_refusal = |it: &io::Error| Errno::from_io_error(it) == Some(Errno::PERM);
        if objection.is_none() && cause.downcast_ref().is_some_and(is_refusal) {
            return Self::Forbidden;
        }
        let cause = format!("{cause}{}", objection.unwrap_or_default());
        Self::Failed { action: action.to_owned(), cause }
    }
}
