//! The one place where kernel events are put in time order.
//!
//! It merges sorted runs. A reader whose streams are sorted hands over their runs as they are. Any
//! other hands over single items, which are sorted some thousands at a time. Ties go to the lower
//! stream, and then to what came first.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use ringscope_model::time::TimeNs;

/// Single items make a run once they take this much, so that sorting it stays in the CPU's cache.
const RUN_BYTES: usize = 512 << 10;

/// Where a run keeps its items.
pub(crate) trait Items: Default {
    type Item<'a>
    where
        Self: 'a;

    fn item(&self, index: u32) -> Self::Item<'_>;

    fn len_bytes(&self) -> usize;
}

impl<T> Items for Vec<T> {
    type Item<'a>
        = &'a T
    where
        T: 'a;

    #[inline]
    fn item(&self, index: u32) -> &T {
        &self[index as usize]
    }

    fn len_bytes(&self) -> usize {
        size_of_val(&self[..])
    }
}

/// Items, each of which happens at one or more times.
#[derive(Default)]
pub(crate) struct Run<I> {
    pub items: I,
    /// Times and indices into `items`.
    pub steps: Vec<(TimeNs, u32)>,
}

impl<I: Items> Run<I> {
    fn len_bytes(&self) -> usize {
        size_of::<Self>() + self.items.len_bytes() + size_of_val(&self.steps[..])
    }
}

impl<T> Run<Vec<T>> {
    pub fn push(&mut self, time: TimeNs, item: T) {
        self.steps.push((time, self.items.len() as u32));
        self.items.push(item);
    }
}

#[derive(Default)]
pub(crate) struct Sorter<I> {
    queues: Vec<StreamQueue<I>>,
    /// The next time of each queue that is not empty.
    heads: BinaryHeap<Reverse<(TimeNs, usize)>>,
    queued_bytes: usize,
    unsorted: Run<I>,
    oldest_unsorted: Option<TimeNs>,
}

#[derive(Default)]
struct StreamQueue<I> {
    runs: VecDeque<Run<I>>,
    /// Steps of the first run that are done.
    done: usize,
}

impl<I: Items> Sorter<I> {
    #[inline]
    pub fn waiting_bytes(&self) -> usize {
        self.queued_bytes + self.unsorted.len_bytes()
    }

    /// Appends a sorted run to a stream. A sorter takes either these or single items.
    pub fn push_run(&mut self, stream: usize, run: Run<I>) {
        let Some(&(first, _)) = run.steps.first() else { return };
        if self.queues.len() <= stream {
            self.queues.resize_with(stream + 1, StreamQueue::default);
        }
        let runs = &mut self.queues[stream].runs;
        if runs.is_empty() {
            self.heads.push(Reverse((first, stream)));
        }
        self.queued_bytes += run.len_bytes();
        runs.push_back(run);
    }

    /// Takes a single item, which `add` stores and returns the index of.
    #[inline]
    pub fn push_with(&mut self, time: TimeNs, add: impl FnOnce(&mut I) -> u32) {
        if self.unsorted.len_bytes() >= RUN_BYTES {
            self.sort_single_items();
        }
        self.oldest_unsorted = Some(self.oldest_unsorted.map_or(time, |oldest| oldest.min(time)));
        let index = add(&mut self.unsorted.items);
        self.unsorted.steps.push((time, index));
    }

    /// Makes a stream of them, after those that are not used up.
    fn sort_single_items(&mut self) {
        let (mut run, _) = (std::mem::take(&mut self.unsorted), self.oldest_unsorted.take());
        run.steps.sort_by_key(|step| step.0);
        self.queues.retain(|queue| !queue.runs.is_empty());
        let head = |(stream, queue): (usize, &StreamQueue<I>)| {
            Reverse((queue.runs[0].steps[queue.done].0, stream))
        };
        self.heads = self.queues.iter().enumerate().map(head).collect();
        self.push_run(self.queues.len(), run);
    }

    fn runs(&self) -> impl Iterator<Item = &Run<I>> {
        self.queues.iter().flat_map(|queue| &queue.runs).chain([&self.unsorted])
    }

    /// Before the first [`drain`](Self::drain): all that waits, in no exact order.
    pub fn iter(&self) -> impl Iterator<Item = (TimeNs, I::Item<'_>)> {
        self.runs()
            .flat_map(|run| run.steps.iter().map(|&(time, index)| (time, run.items.item(index))))
    }

    /// Draining up to this time frees about half of the memory.
    pub fn middle_time(&self) -> TimeNs {
        let last_time = |run: &Run<I>| run.steps.last().map(|step| step.0);
        let mut ends: Vec<TimeNs> = self.runs().filter_map(last_time).collect();
        ends.sort_unstable();
        ends.get(ends.len() / 2).copied().unwrap_or(TimeNs::MAX)
    }

    /// Hands over every step up to and including `limit`, with its stream.
    #[inline]
    pub fn drain(&mut self, limit: TimeNs, mut take: impl FnMut(usize, TimeNs, I::Item<'_>)) {
        if self.oldest_unsorted.is_some_and(|oldest| oldest <= limit) {
            self.sort_single_items();
        }
        while let Some(&Reverse((time, stream))) = self.heads.peek()
            && time <= limit
        {
            self.heads.pop();
            let rival = self.heads.peek().map_or((TimeNs::MAX, usize::MAX), |head| head.0);
            let bound = rival.min((limit, usize::MAX));
            let queue = &mut self.queues[stream];
            let run = &queue.runs[0];
            for &(time, item) in
                run.steps[queue.done..].iter().take_while(|step| (step.0, stream) < bound)
            {
                take(stream, time, run.items.item(item));
                queue.done += 1;
            }
            if queue.done == run.steps.len() {
                self.queued_bytes -= run.len_bytes();
                queue.runs.pop_front();
                queue.done = 0;
            }
            if let Some(run) = queue.runs.front() {
                self.heads.push(Reverse((run.steps[queue.done].0, stream)));
            }
        }
    }
}

impl<T> Sorter<Vec<T>> {
    pub fn push(&mut self, time: TimeNs, item: T) {
        self.push_with(time, |items| {
            items.push(item);
            items.len() as u32 - 1
        });
    }

    /// The single item that was pushed last, until the next drain.
    pub fn newest(&mut self) -> Option<&mut T> {
        self.unsorted.items.last_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_items_come_out_as_from_a_stable_sort() {
        let time_of = |index: i64| index / 3 + index * 7919 % 500;
        let (mut sorter, mut drained) = (Sorter::<Vec<i64>>::default(), Vec::new());
        for index in 0..100_000 {
            sorter.push(time_of(index), index);
            if index % 30_011 == 0 {
                sorter.drain(index / 3 - 1, |_, _, &index| drained.push(index));
            }
        }
        sorter.drain(TimeNs::MAX, |_, _, &index| drained.push(index));
        let mut expected: Vec<i64> = (0..100_000).collect();
        expected.sort_by_key(|&index| time_of(index));
        assert_eq!(drained, expected);
    }
}
