//! Which long stretches are worth a look. A kind that has proved harmless is left alone for a while.

use std::hash::BuildHasher;
use std::ops::Range;
use std::time::Duration;

use ringscope_bpf::StretchRecord;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::options::Options;

/// How often a kind must have been harmless: an ordinary sleep, and anything else.
const SLEEP_DISMISSALS: u32 = 2;
const OTHER_DISMISSALS: u32 = 5;
const DISMISSAL_LIFE_NS: u64 = 600_000_000_000;
/// A stretch that ended earlier may have been overwritten, so a snapshot says nothing of its kind.
const FRESH_NS: u64 = 5_000_000_000;
const MAX_PENDING_KINDS: usize = 1024;
const INTERRUPTIBLE: u64 = 1;
/// The kernel cuts a thread's name to this many bytes.
const THREAD_NAME_BYTES: usize = 15;

pub struct Suspicion {
    pub kind: u64,
    pub during_ns: Range<u64>,
}

pub struct Suspicions {
    stall: Option<Duration>,
    deadlines: Vec<(String, Duration)>,
    /// By kind: from the first such stretch to the last.
    pending: FxHashMap<u64, Range<u64>>,
    first_end_ns: Option<u64>,
    /// By kind: how often it was harmless, and when that is forgotten.
    dismissals: FxHashMap<u64, (u32, u64)>,
}

impl Suspicions {
    pub fn new(options: &Options) -> Self {
        let (stall, deadlines) = (options.snapshot_on_stall, options.deadlines.clone());
        Self {
            stall,
            deadlines,
            pending: FxHashMap::default(),
            first_end_ns: None,
            dismissals: FxHashMap::default(),
        }
    }

    pub fn deadline_of(&self, tid: u32, name: &str) -> Option<Duration> {
        let is_named = |wanted: &str| {
            wanted == name
                || (name.len() == THREAD_NAME_BYTES && wanted.starts_with(name))
                || wanted.parse() == Ok(tid)
        };
        self.deadlines.iter().filter(|(wanted, _)| is_named(wanted)).map(|&(_, limit)| limit).min()
    }

    pub fn longest_limit_ns(&self) -> u64 {
        let limits = self.deadlines.iter().map(|&(_, limit)| limit).chain(self.stall);
        limits.max().map_or(0, |limit| limit.as_nanos().try_into().unwrap_or(u64::MAX))
    }

    /// Returns whether its thread has a deadline.
    pub fn add(&mut self, stretch: &StretchRecord) -> bool {
        let name = String::from_utf8_lossy(
            stretch.name.split(|&byte| byte == 0).next().unwrap_or_default(),
        );
        let deadline = self.deadline_of(stretch.tid, &name);
        let len_ns = stretch.end_ns.saturating_sub(stretch.start_ns);
        let limit = deadline.into_iter().chain(self.stall).min();
        if limit.is_some_and(|limit| Duration::from_nanos(len_ns) >= limit) {
            let role = name.replace(|it: char| it.is_ascii_digit(), "");
            let kind =
                FxBuildHasher.hash_one((role, stretch.site, stretch.state, len_ns.max(1).ilog(4)));
            let needed = if stretch.state & INTERRUPTIBLE != 0 {
                SLEEP_DISMISSALS
            } else {
                OTHER_DISMISSALS
            };
            let is_harmless =
                |&(count, until_ns): &(u32, u64)| count >= needed && stretch.end_ns < until_ns;
            if !self.dismissals.get(&kind).is_some_and(is_harmless)
                && self.pending.len() < MAX_PENDING_KINDS
            {
                self.first_end_ns.get_or_insert(stretch.end_ns);
                let range = self.pending.entry(kind).or_insert(stretch.start_ns..stretch.end_ns);
                *range = range.start.min(stretch.start_ns)..range.end.max(stretch.end_ns);
            }
        }
        deadline.is_some()
    }

    /// When the first of those that wait for a look ended.
    pub fn earliest_end_ns(&self) -> Option<u64> {
        self.first_end_ns
    }

    /// Takes those that wait. A snapshot shows what came before `shown_until_ns`.
    pub fn take(&mut self, shown_until_ns: u64) -> Vec<Suspicion> {
        self.first_end_ns = None;
        let unshown = self
            .pending
            .drain()
            .map(|(kind, it)| Suspicion { kind, during_ns: it.start.max(shown_until_ns)..it.end });
        unshown.filter(|it| !it.during_ns.is_empty()).collect()
    }

    /// No snapshot of these could be taken.
    pub fn restore(&mut self, suspicions: Vec<Suspicion>) {
        self.first_end_ns = suspicions.iter().map(|it| it.during_ns.end).min();
        self.pending.extend(suspicions.into_iter().map(|it| (it.kind, it.during_ns)));
    }

    /// A snapshot of these was taken at `time_ns`. They count as harmless unless it is confirmed.
    pub fn count_look(&mut self, suspicions: &[Suspicion], time_ns: u64) {
        self.dismissals.retain(|_, &mut (_, until_ns)| time_ns < until_ns);
        for suspicion in suspicions.iter().filter(|it| time_ns < it.during_ns.end + FRESH_NS) {
            self.dismissals.entry(suspicion.kind).or_insert((0, time_ns + DISMISSAL_LIFE_NS)).0 +=
                1;
        }
    }

    /// Takes back one look, whose snapshot showed a stall.
    pub fn confirm(&mut self, kind: u64) {
        self.dismissals.entry(kind).and_modify(|(count, _)| *count = count.saturating_sub(1));
    }
}
