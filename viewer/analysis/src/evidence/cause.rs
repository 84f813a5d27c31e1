//! A cause as a value, and what each kind of cause must provide. Words are made from these last.

use std::hash::{Hash, Hasher};

use ringscope_model::time::TimeRange;
use ringscope_model::{CpuId, LabelId, Model, Priority, StackId, StrId, ThreadId};
use serde::{Deserialize, Serialize};

use super::frames;
use super::sleep::Sleep;
use crate::words;

/// The state in which a cause keeps a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    Running,
    /// Runnable, while another task had its CPU.
    Preempted,
    Irq,
    Softirq,
    Blocked,
    Io,
    /// Runnable, while the CPU that it was queued on was idle.
    CpuIdle,
    Unknown,
    /// Runnable, while its cgroup had used up its CPU quota.
    Throttled,
}

impl CauseKind {
    /// A word or two for a table or a legend.
    pub fn title(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Preempted => "preempted",
            Self::Irq => "interrupt",
            Self::Softirq => "soft interrupt",
            Self::Blocked => "blocked",
            Self::Io => "I/O",
            Self::CpuIdle => "CPU idle",
            Self::Unknown => "unknown",
            Self::Throttled => "throttled",
        }
    }
}

/// One way of taking a thread's time. Write one as `Mechanism { .., ..Mechanism::DEFAULT }`.
pub(crate) struct Mechanism {
    /// Its name in reports.
    pub reason: &'static str,
    pub kind: CauseKind,
    pub purpose: Purpose,
    /// Whether a sleep is of this kind.
    pub explains: fn(&Sleep<'_>) -> bool,
    /// Running time is of this kind if most of its samples are below functions that begin so.
    pub runs_in: &'static [&'static str],
    pub waker: WakerRole,
    /// Its sleeps may be cut short by timers and repeated, until the holder ends the last.
    pub is_repeated: bool,
    /// A run of these in a chain is told as one, "through" the threads in between.
    pub is_transitive: bool,
    /// Words that can follow a duration, or "which was".
    pub describe: fn(&Phrase<'_>) -> String,
    /// Adds notes and advice, for which it needs its shares to be a large part of the incident.
    pub remark: fn(&Shares<'_>, &mut Remarks),
}

impl Mechanism {
    pub const DEFAULT: Self = Self {
        reason: "",
        kind: CauseKind::Blocked,
        purpose: Purpose::HeldUp,
        explains: |_| false,
        runs_in: &[],
        waker: WakerRole::None,
        is_repeated: false,
        is_transitive: false,
        describe: |phrase| phrase.cause.mechanism.reason.to_owned(),
        remark: |_, _| {},
    };
}

impl PartialEq for Mechanism {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Mechanism {}

impl Hash for Mechanism {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// What the thread that ends a sleep has to do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WakerRole {
    /// It only passes the news on.
    None,
    /// It decided on the sleep. What else it did meanwhile explains nothing.
    Named,
    /// The sleeper needed it, so what it did meanwhile is the cause.
    Followed,
}

/// What a thread waits for, which decides whether it is idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// A request. It is idle, however long that takes.
    Work,
    /// Something to do, from its own program.
    Spare,
    /// The time that it chose itself.
    Timer,
    /// The answer to its own request.
    Reply,
    /// A CPU, a lock, memory or a device.
    HeldUp,
    /// The end of a child, which may take any time.
    Child,
    /// Either work or a reply: a condition variable or a pipe serves for both.
    Unclear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Resource {
    #[default]
    Unknown,
    /// A path, a pipe, a socket or the like.
    Named(StrId),
    Interrupt(LabelId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cause {
    pub mechanism: &'static Mechanism,
    pub resource: Resource,
    /// The thread that had the CPU or the lock, or was at the other end.
    pub holder: Option<ThreadId>,
    /// The disk's `dev_t`.
    pub device: Option<u32>,
    /// Empty if there was none, or it is not known.
    pub syscall: StrId,
    /// What the call was to do, or the signal. Empty if that is not known.
    pub operation: StrId,
    /// Where the thread waited.
    pub stack: StackId,
}

impl Cause {
    pub fn new(mechanism: &'static Mechanism) -> Self {
        let (resource, syscall, stack) = (Resource::Unknown, StrId::default(), StackId::EMPTY);
        Self { mechanism, resource, holder: None, device: None, syscall, operation: syscall, stack }
    }

    pub fn with_holder(self, holder: ThreadId) -> Self {
        Self { holder: Some(holder), ..self }
    }

    pub fn resource_name<'a>(&self, model: &'a Model) -> Option<&'a str> {
        match self.resource {
            Resource::Unknown => None,
            Resource::Named(name) => Some(&model.strings[name]),
            Resource::Interrupt(label) => Some(model.label_name(label)),
        }
    }

    pub fn syscall_name<'a>(&self, model: &'a Model) -> Option<&'a str> {
        Some(&model.strings[self.syscall]).filter(|name| !name.is_empty())
    }
}

/// The victim waited for the holder of the first link, that for the holder of the next, and so on.
#[derive(Clone)]
pub(crate) struct Chain {
    pub victim: ThreadId,
    pub links: Vec<Cause>,
}

impl Chain {
    pub fn holders(&self) -> impl Iterator<Item = ThreadId> + Clone {
        self.links.iter().filter_map(|link| link.holder)
    }

    pub fn contains(&self, thread: ThreadId) -> bool {
        self.victim == thread || self.holders().any(|holder| holder == thread)
    }

    pub fn last(&self) -> ThreadId {
        self.links.last().and_then(|link| link.holder).unwrap_or(self.victim)
    }
}

/// All the time that one thread of a chain lost to one cause.
#[derive(Clone)]
pub(crate) struct Share {
    pub cause: Cause,
    pub ns: i64,
    /// The part of `ns` that followed a wakeup, not a preemption.
    pub queued_ns: i64,
    /// Sorted CPU numbers.
    pub cpus: Vec<u32>,
    /// In order. Of very many, only the first.
    pub ranges: Vec<TimeRange>,
    /// The longest of them, of which the next three fields speak.
    pub longest: TimeRange,
    pub chain: Chain,
    pub cpu: Option<CpuId>,
    /// Of the task that was on that CPU.
    pub priority: Option<Priority>,
    /// Where the thread was sampled while it ran, and how often.
    pub samples: Vec<(StackId, u64)>,
}

impl Share {
    pub fn kind(&self) -> CauseKind {
        self.cause.mechanism.kind
    }

    /// The thread that it befell.
    pub fn subject(&self) -> ThreadId {
        self.chain.last()
    }

    /// What the victim itself was doing.
    pub fn own_wait(&self) -> &Cause {
        self.chain.links.first().unwrap_or(&self.cause)
    }

    /// The task that is to blame, if a task is.
    pub fn culprit(&self) -> Option<ThreadId> {
        match self.kind() {
            CauseKind::Preempted => self.cause.holder,
            CauseKind::Running => Some(self.subject()),
            CauseKind::Blocked | CauseKind::Unknown => {
                self.chain.holders().last().or(self.cause.holder)
            }
            _ => None,
        }
    }
}

/// What one phrase of a sentence is about.
pub(crate) struct Phrase<'a> {
    pub model: &'a Model,
    pub cause: &'a Cause,
    /// The shares that it tells together, largest first. Empty for a link of a chain.
    pub shares: &'a [&'a Share],
    /// The holder, in words.
    pub holder: Option<String>,
}

impl Phrase<'_> {
    /// `words` and then the holder, or nothing.
    pub fn holder_after(&self, words: &str) -> String {
        after(words, self.holder.as_deref())
    }

    pub fn resource_after(&self, words: &str) -> String {
        after(words, self.cause.resource_name(self.model))
    }

    /// " in fsync", or nothing.
    pub fn in_syscall(&self) -> String {
        after("in", self.cause.syscall_name(self.model))
    }

    /// " in run_batch": where the program waited. A link of a chain has no room for it.
    pub fn in_function(&self) -> String {
        let function = frames::waiting_function(self.model, self.cause.stack);
        after("in", function.filter(|_| !self.shares.is_empty()))
    }

    pub fn ns(&self) -> i64 {
        self.shares.iter().map(|share| share.ns).sum()
    }

    pub fn cpus(&self) -> Vec<u32> {
        let mut cpus: Vec<u32> =
            self.shares.iter().flat_map(|share| &share.cpus).copied().collect();
        cpus.sort_unstable();
        cpus.dedup();
        cpus
    }

    pub fn on_cpus(&self) -> String {
        words::on_cpus(&self.cpus())
    }
}

fn after(words: &str, what: Option<&str>) -> String {
    what.map_or_else(String::new, |what| format!(" {words} {what}"))
}

/// One mechanism's part in an incident.
pub(crate) struct Shares<'a> {
    pub model: &'a Model,
    pub incident_ns: i64,
    /// Largest first, and never empty.
    pub shares: &'a [&'a Share],
}

impl<'a> Shares<'a> {
    /// A quarter of the incident.
    pub fn large_ns(&self) -> i64 {
        (self.incident_ns / 4).max(1)
    }

    pub fn ns(&self) -> i64 {
        self.shares.iter().map(|share| share.ns).sum()
    }

    /// The largest, if together they are large, and more than what a scheduler costs.
    pub fn largest_if_notable(&self) -> Option<&'a Share> {
        const MIN_NS: i64 = 500_000;
        (self.ns() >= self.large_ns().max(MIN_NS)).then_some(self.shares[0])
    }
}

#[derive(Default)]
pub(crate) struct Remarks {
    pub notes: Vec<String>,
    pub advice: Vec<String>,
    pub priority_inversion: bool,
}

impl Remarks {
    /// Gives `advice` if `shares` are a notable part of their incident.
    pub fn advise(&mut self, shares: &Shares<'_>, advice: &str) {
        self.advice.extend(shares.largest_if_notable().map(|_| advice.to_owned()));
    }
}
