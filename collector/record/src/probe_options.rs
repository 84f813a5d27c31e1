//! What can be asked of the probe library and the function hooks.

use std::num::NonZeroUsize;
use std::time::Duration;

/// What a thread does when its ring of regions or of calls is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFull {
    /// It leaves them out, and counts them.
    #[default]
    Drop,
    /// It waits for the recorder, for as long as that lives.
    Wait,
}

/// Which calls of an instrumented program to record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Functions {
    /// The bytes of `libringscope.so`, to preload into the command. Without them, only programs
    /// that are linked with the library are recorded.
    pub library: Option<&'static [u8]>,
    /// Globs for the functions to record; none stands for all.
    pub include: Vec<String>,
    /// Globs for the functions to leave out. What they call is still recorded.
    pub exclude: Vec<String>,
    /// Leaves out calls that lie within this many recorded ones.
    pub max_depth: Option<NonZeroUsize>,
    /// Leaves out calls that are known to be shorter.
    pub min_duration: Duration,
    /// How many calls each thread's ring holds; when overwriting, how many are kept.
    pub ring_calls: Option<NonZeroUsize>,
}

impl Functions {
    /// All calls.
    pub fn new(library: Option<&'static [u8]>) -> Self {
        Self {
            library,
            include: Vec::new(),
            exclude: Vec::new(),
            max_depth: None,
            min_duration: Duration::ZERO,
            ring_calls: None,
        }
    }

    pub(crate) fn is_selective(&self) -> bool {
        !self.include.is_empty() || !self.exclude.is_empty()
    }
}
