//! What is known of one long wait, and who takes it.

use std::ops::Range;
use std::sync::Arc;

use ringscope_protocol::waits::WaitDetails;
use ringscope_stacks::RawStack;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadIds {
    pub pid: u32,
    pub tid: u32,
}

#[derive(Default)]
pub struct Evidence {
    pub thread: ThreadIds,
    /// It slept for all of this time, and perhaps for longer.
    pub asleep_ns: Range<u64>,
    /// All but the ids of the stacks.
    pub details: WaitDetails,
    pub result: i64,
    /// Equal for the waits of one place in the code, which can borrow each other's stacks.
    pub site: Option<u64>,
    pub stack: Option<Arc<RawStack>>,
    /// The kernel's part of the stack as `/proc` gives it, without addresses. Innermost first.
    pub kernel_functions: Vec<String>,
    pub waker: Option<ThreadIds>,
    pub waker_stack: Option<RawStack>,
    /// Its thread is one of [`Recipient::threads`].
    pub is_asked_for: bool,
}

impl Evidence {
    /// About the memory that it takes.
    pub fn len_bytes(&self) -> usize {
        let stacks = self.stack.as_deref().into_iter().chain(&self.waker_stack);
        size_of::<Self>() + stacks.map(RawStack::len_bytes).sum::<usize>()
    }
}

/// The stack at which a thread left its CPU, for `--off-cpu`.
pub struct Departure {
    pub thread: ThreadIds,
    pub time_ns: u64,
    pub cpu: u32,
    /// It was picked at random, with a chance of one in this many.
    pub weight: u64,
    pub stack: Arc<RawStack>,
}

/// What was learnt since the last time. BPF tells of all threads, the target's or not.
#[derive(Default)]
pub struct Findings {
    pub waits: Vec<Evidence>,
    pub departures: Vec<Departure>,
    /// Records that found the ring full.
    pub lost: u64,
}

pub trait Recipient: Send + Sync {
    /// The living threads whose waits are wanted.
    fn threads(&self) -> Vec<ThreadIds>;

    /// The thread of this wait still sleeps, so more of its memory can be read.
    fn note_sleeper(&self, wait: &Evidence);

    /// It never waits for the output.
    fn take(&self, findings: Findings);
}
