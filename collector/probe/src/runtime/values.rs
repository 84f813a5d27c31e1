//! Counters and timers: words in each thread's block, which the collector samples.

use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};

use super::totals::{Totals, add_own};
use super::{names, process, state, thread};
use crate::shared::clock::now_ns;
use crate::shared::layout::{BLOCK_WORDS, Kind, STATE_TRACE2, timer::*};

const UNRESOLVED: usize = usize::MAX;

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
    if let Some(thread) = process::current_thread() {
        add_own(&thread.block[word % BLOCK_WORDS], amount);
    } else if let Some(header) = process::started().filter(|_| state::is_enabled()) {
        header.common[word % BLOCK_WORDS].fetch_add(amount, Relaxed);
    } else {
        state::count_homeless::<()>();
    }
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
    let thread = process::current_thread().or_else(state::count_homeless)?;
    thread.block.get(word..word + WORDS)
}

/// A start counts only in its own session, since the stop may have come while nothing listened.
fn timer_epoch() -> u64 {
    let state = state::load();
    if state & STATE_TRACE2 == 0 { state.into() } else { 0 }
}

fn timer_nesting(timer: &[AtomicU64]) -> u32 {
    let word = timer[NESTING].load(Relaxed);
    if word >> 32 == timer_epoch() { word as u32 } else { 0 }
}

fn set_timer_nesting(timer: &[AtomicU64], nesting: u32) {
    timer[NESTING].store(timer_epoch() << 32 | u64::from(nesting), Relaxed);
}
