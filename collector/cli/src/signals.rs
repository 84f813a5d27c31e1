//! The signals that end ringscope.

use crate::terminal::note;
use anyhow::Result;
use libc::{
    SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGIO, SIGPROF, SIGPWR, SIGQUIT, SIGSTKFLT, SIGSYS, SIGTERM,
    SIGTRAP, SIGUSR1, SIGVTALRM, SIGXCPU,
};
use signal_hook::iterator::Signals;
use std::thread;

/// Every signal that would kill the process and can be survived, but for those with a use of their
/// own: SIGUSR2, SIGPIPE and SIGXFSZ. One that was ignored from the start, as by `nohup`, stays so.
/// A shell ignores SIGINT for any job in the background, which `kill -INT` should still end.
pub fn terminating() -> Vec<i32> {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    let ignored = status.map_or(0, |status| status.sigign);
    let named = [
        SIGHUP, SIGQUIT, SIGTRAP, SIGABRT, SIGUSR1, SIGALRM, SIGSTKFLT, SIGXCPU, SIGVTALRM,
        SIGPROF, SIGIO, SIGPWR, SIGSYS,
    ];
    let others = named.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    others.filter(|signal| ignored >> (signal - 1) & 1 == 0).chain([SIGINT, SIGTERM]).collect()
}

/// The [`terminating`] signals, as the ordinary way to end a server.
pub struct StopSignals(Signals);

impl StopSignals {
    pub fn catch() -> Result<Self> {
        Ok(Self(Signals::new(terminating())?))
    }

    /// Calls `then`, on a thread of its own, when one comes.
    pub fn on_first(mut self, then: impl FnOnce() + Send + 'static) -> Result<()> {
        thread::Builder::new().name("stop-signals".into()).spawn(move || {
            self.0.forever().next();
            then();
        })?;
        Ok(())
    }

    /// Returns at once if one has come since they were caught.
    pub fn wait(mut self) {
        if self.0.pending().next().is_none() {
            note!("serving until Ctrl-C");
            self.0.forever().next();
        }
    }
}
