//! Counters and timers: words in each thread's block, which the collector samples.

use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};

use super::names::{self, Name};
use super::{process, thread};
use crate::shared::clock::now_ns;
use crate::shared::layout::{BLOCK_WORDS, Block, Kind, STATE_TRACE2, timer::*};

const UNRESOLVED: usize = usize::MAX;

/// What threads had counted when their slots were used again. Only Trace2 needs it.
static RETIRED: Block = [const { AtomicU64::new(0) }; _];

/// A counter, timer or gauge in a Rust program, which remembers its definition.
#[derive(Debug)]
pub struct Site {
    kind: Kind,
    per_thread: bool,
    category: &'static str,
    name: &'static str,
    id: AtomicUsize,
    word: AtomicUsize,
}

impl Site {
    pub const fn new(kind: Kind, category: &'static str, name: &'static str) -> Self {
        let (id, word) = (AtomicUsize::new(UNRESOLVED), AtomicUsize::new(UNRESOLVED));
        Self { kind, per_thread: false, category, name, id, word }
    }

    pub const fn per_thread(mut self) -> Self {
        self.per_thread = true;
        self
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        match thread::existing().and_then(|thread| thread.block.get(self.word.load(Relaxed))) {
            Some(word) => add_own(word, amount),
            None => self.add_first(amount),
        }
    }

    #[cold]
    fn add_first(&self, amount: u64) {
        add(self.word(), amount);
    }

    #[inline]
    pub fn id(&self) -> usize {
        Some(self.id.load(Acquire)).filter(|&id| id != UNRESOLVED).unwrap_or_else(|| self.resolve())
    }

    #[inline]
    pub fn word(&self) -> usize {
        match self.word.load(Relaxed) {
            UNRESOLVED => word_from_id(self.resolve()),
            word => word,
        }
    }

    #[cold]
    fn resolve(&self) -> usize {
        if process::started().is_none() {
            return names::OVERFLOW_ID;
        }
        let (category, name) = (self.category.as_bytes(), self.name.as_bytes());
        let id = names::intern(self.kind, self.per_thread, category, name);
        self.word.store(word_from_id(id), Relaxed);
        self.id.store(id, Release);
        id
    }
}

pub fn word_from_id(id: usize) -> usize {
    names::get(id).map_or(0, |name| name.word)
}

/// Adds to a counter from a thread that may have no block yet, or none at all.
pub fn add(word: usize, amount: u64) {
    if let Some(thread) = thread::current() {
        add_own(&thread.block[word % BLOCK_WORDS], amount);
    } else if let Some(header) = process::started().filter(|_| process::is_enabled()) {
        header.common[word % BLOCK_WORDS].fetch_add(amount, Relaxed);
    }
}

/// Adds to a word that no other thread writes.
#[inline(always)]
pub fn add_own(word: &AtomicU64, amount: u64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: an aligned store is atomic. One instruction, so that a signal cannot split it.
    unsafe {
        core::arch::asm!("add [{}], {}", in(reg) word.as_ptr(), in(reg) amount, options(nostack));
    }
    #[cfg(not(target_arch = "x86_64"))]
    word.store(word.load(Relaxed).wrapping_add(amount), Relaxed);
}

pub fn start_timer(word: usize) {
    let Some(timer) = own_timer(word) else { return };
    let nesting = timer_nesting(timer);
    set_timer_nesting(timer, nesting.saturating_add(1));
    if nesting == 0 {
        timer[STARTED].store(now_ns(libc::CLOCK_MONOTONIC), Relaxed);
    }
}

pub fn stop_timer(word: usize) {
    let Some(timer) = own_timer(word) else { return };
    let nesting = timer_nesting(timer);
    if nesting == 1 {
        let ns = now_ns(libc::CLOCK_MONOTONIC).wrapping_sub(timer[STARTED].load(Relaxed)).max(1);
        Totals::read(timer).plus(Totals([1, ns, ns, ns])).write(timer);
    }
    set_timer_nesting(timer, nesting.saturating_sub(1));
}

fn own_timer(word: usize) -> Option<&'static [AtomicU64]> {
    let thread = thread::current().or_else(super::lane::count_homeless)?;
    thread.block.get(word..word + WORDS)
}

/// A start counts only in its own session, since the stop may have come while nothing listened.
fn timer_epoch() -> u64 {
    let state = process::state();
    if state & STATE_TRACE2 == 0 { state.into() } else { 0 }
}

fn timer_nesting(timer: &[AtomicU64]) -> u32 {
    let word = timer[NESTING].load(Relaxed);
    if word >> 32 == timer_epoch() { word as u32 } else { 0 }
}

fn set_timer_nesting(timer: &[AtomicU64], nesting: u32) {
    timer[NESTING].store(timer_epoch() << 32 | u64::from(nesting), Relaxed);
}

/// A timer's first four words. A counter has only the first.
#[derive(Clone, Copy, Default)]
pub struct Totals(pub [u64; 4]);

impl Totals {
    pub fn of(name: &Name, block: &Block) -> Self {
        Self::read(&block[name.word..][..name.kind.words()])
    }

    /// Of the whole process.
    pub fn of_all_threads(name: &Name) -> Self {
        let common = process::started().map(|header| &header.common);
        let blocks = thread::blocks().chain([&RETIRED]).chain(common);
        blocks.fold(Self::default(), |sum, block| sum.plus(Self::of(name, block)))
    }

    fn read(words: &[AtomicU64]) -> Self {
        Self(core::array::from_fn(|index| words.get(index).map_or(0, |word| word.load(Relaxed))))
    }

    /// The count goes last, so that a reader who sees it sees the rest.
    fn write(self, words: &[AtomicU64]) {
        words.iter().zip(self.0).rev().for_each(|(word, value)| word.store(value, Release));
    }

    fn plus(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        let min = [a[MIN], b[MIN]].into_iter().filter(|&min| min != 0).min().unwrap_or(0);
        let sum = |index: usize| a[index].wrapping_add(b[index]);
        Self([sum(INTERVALS), sum(TOTAL), min, a[MAX].max(b[MAX])])
    }
}

/// Empties the block of a thread that has ended.
pub fn retire(block: &Block) {
    for name in names::all().filter(|name| matches!(name.kind, Kind::Counter | Kind::Timer)) {
        let (Totals(totals), retired) = (Totals::of(&name, block), &RETIRED[name.word..]);
        retired[INTERVALS].fetch_add(totals[INTERVALS], Relaxed);
        if name.kind == Kind::Timer && totals[INTERVALS] != 0 {
            retired[TOTAL].fetch_add(totals[TOTAL], Relaxed);
            retired[MAX].fetch_max(totals[MAX], Relaxed);
            let lower = |min| (min == 0 || totals[MIN] < min).then_some(totals[MIN]);
            let _ = retired[MIN].fetch_update(Relaxed, Relaxed, lower);
        }
        block[name.word..][..name.kind.words()].iter().for_each(|word| word.store(0, Relaxed));
    }
}

pub fn forget_retired() {
    for name in names::all() {
        let words = RETIRED[name.word..].iter().take(name.kind.words());
        words.filter(|word| word.load(Relaxed) != 0).for_each(|word| word.store(0, Relaxed));
    }
}
