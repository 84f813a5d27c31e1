//! Adding to the words of a block, and summing the blocks of threads.

use core::sync::atomic::{AtomicU64, Ordering::*};

use super::names::{self, Name};
use crate::shared::layout::{Block, Kind, timer::*};

/// What threads had counted when their slots were used again. Only Trace2 needs it.
static RETIRED: Block = [const { AtomicU64::new(0) }; _];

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

/// A timer's first four words. A counter has only the first.
#[derive(Clone, Copy, Default)]
pub struct Totals(pub [u64; 4]);

impl Totals {
    pub fn of(name: &Name, block: &Block) -> Self {
        Self::read(&block[name.word..][..name.kind.words()])
    }

    /// Of `blocks`, and of the threads that have handed theirs on.
    pub fn with_retired<'a>(name: &Name, blocks: impl Iterator<Item = &'a Block>) -> Self {
        blocks.fold(Self::of(name, &RETIRED), |sum, block| sum.plus(Self::of(name, block)))
    }

    pub fn read(words: &[AtomicU64]) -> Self {
        Self(core::array::from_fn(|index| words.get(index).map_or(0, |word| word.load(Relaxed))))
    }

    /// The count goes last, so that a reader who sees it sees the rest.
    pub fn write(self, words: &[AtomicU64]) {
        words.iter().zip(self.0).rev().for_each(|(word, value)| word.store(value, Release));
    }

    pub fn plus(self, other: Self) -> Self {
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
