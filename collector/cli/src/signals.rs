//! The signals that end ringscope.

use crate::terminal::note;
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::thread;

/// Ctrl-C and SIGTERM, which are the ordinary way to end a server.
pub struct StopSignals(Signals);

impl StopSignals {
    pub fn catch() -> Result<Self> {
        let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
        Ok(Self(Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up))?))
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

/// Whether we were started with `signal` ignored, as by `nohup`.
pub fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
