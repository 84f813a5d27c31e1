//! Items that come in any order and any number, handed back sorted.
//!
//! When too many wait, they are sorted and sealed as a run of pages, which the store may spill. The
//! runs are merged at the end. Equal items keep their order, so the result is that of one stable sort.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::rc::Rc;
use std::vec;

use bytemuck::{CheckedBitPattern, NoUninit};

use super::Store;
use super::pages::PageId;

/// Longer runs are fewer to merge, and take more memory while they fill.
const MAX_RUN_BYTES: u64 = 8 << 20;
/// Under a small budget, a run takes this share of it.
const RUNS_IN_BUDGET: u64 = 16;
/// The merge holds one page of each run.
const PAGE_BYTES: usize = 32 << 10;

/// Sorted by group, and then by key.
pub trait Sortable: NoUninit + CheckedBitPattern {
    type Key: Ord + Copy;

    /// A small index. Groups wait apart, since each is often nearly in order already.
    fn group(&self) -> u32 {
        0
    }

    fn key(&self) -> Self::Key;
}

pub struct Sorter<T> {
    store: Store,
    waiting: Vec<Vec<T>>,
    /// How many more may wait.
    room: usize,
    runs: Vec<Vec<PageId>>,
}

impl<T: Sortable> Sorter<T> {
    pub fn new(store: &Store) -> Self {
        let room = Self::run_len(store);
        Self { store: store.clone(), waiting: Vec::new(), room, runs: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        let group = item.group() as usize;
        if self.waiting.len() <= group {
            self.waiting.resize_with(group + 1, Vec::new);
        }
        self.waiting[group].push(item);
        self.room -= 1;
        if self.room == 0 {
            self.seal_run();
        }
    }

    /// Ends early if the spill fails, which the store then reports.
    pub fn into_sorted(mut self) -> Sorted<T> {
        self.seal_run();
        let run =
            |pages: Vec<PageId>| SortedRun { pages: pages.into_iter(), page: Rc::default(), at: 0 };
        let with_first = |mut run: SortedRun| Some((run.next(&self.store)?, run));
        let runs: Vec<(T, SortedRun)> =
            self.runs.into_iter().map(run).filter_map(with_first).collect();
        let heads = runs.iter().zip(0..).map(|((first, _), index)| head(first, index)).collect();
        Sorted { store: self.store, runs, heads }
    }

    fn run_len(store: &Store) -> usize {
        let run_bytes = MAX_RUN_BYTES.min(store.budget_bytes() / RUNS_IN_BUDGET);
        (run_bytes as usize / size_of::<T>()).max(1)
    }

    #[inline(never)]
    fn seal_run(&mut self) {
        let page_len = PAGE_BYTES / size_of::<T>();
        let (mut pages, mut page) = (Vec::new(), Vec::new());
        for mut group in self.waiting.drain(..) {
            group.sort_by_key(T::key);
            for item in group {
                page.push(item);
                if page.len() == page_len {
                    pages.push(self.store.put(bytemuck::cast_slice(&page)));
                    page.clear();
                }
            }
        }
        pages.extend((!page.is_empty()).then(|| self.store.put(bytemuck::cast_slice(&page))));
        self.runs.push(pages);
        self.room = Self::run_len(&self.store);
    }
}

pub struct Sorted<T: Sortable> {
    store: Store,
    /// Each with its next item.
    runs: Vec<(T, SortedRun)>,
    heads: BinaryHeap<RunHead<T>>,
}

/// The group and the key of a run's next item, and the run's index.
type RunHead<T> = Reverse<(u32, <T as Sortable>::Key, u32)>;

#[inline]
fn head<T: Sortable>(item: &T, run: u32) -> RunHead<T> {
    Reverse((item.group(), item.key(), run))
}

impl<T: Sortable> Iterator for Sorted<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let mut least = self.heads.peek_mut()?;
        let Reverse((_, _, index)) = *least;
        let (first, run) = &mut self.runs[index as usize];
        let item = *first;
        match run.next(&self.store) {
            Some(next) => (*first, *least) = (next, head(&next, index)),
            None => _ = PeekMut::pop(least),
        }
        Some(item)
    }
}

struct SortedRun {
    pages: vec::IntoIter<PageId>,
    page: Rc<[u8]>,
    at: usize,
}

impl SortedRun {
    #[inline]
    fn next<T: Sortable>(&mut self, store: &Store) -> Option<T> {
        if self.at == self.page.len() {
            (self.page, self.at) = (store.take(self.pages.next()?), 0);
        }
        let bytes = self.page.get(self.at..self.at + size_of::<T>())?;
        self.at += size_of::<T>();
        bytemuck::checked::try_pod_read_unaligned(bytes).ok()
    }
}
