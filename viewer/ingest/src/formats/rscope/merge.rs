//! Sorted runs of steps from many streams, to one sequence in time order.
//!
//! Ties go to the stream that was opened first, and within a stream to the earlier step.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use ringscope_model::time::TimeNs;

/// Items, each of which happens at one or more times.
pub(super) struct Run<T> {
    pub items: Vec<T>,
    /// Times and indices into `items`.
    pub steps: Vec<(TimeNs, u32)>,
}

impl<T> Default for Run<T> {
    fn default() -> Self {
        Self { items: Vec::new(), steps: Vec::new() }
    }
}

impl<T> Run<T> {
    fn len_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.items[..]) + size_of_val(&self.steps[..])
    }
}

pub(super) struct Merge<T> {
    queues: Vec<Queue<T>>,
    /// The next time of each queue that is not empty.
    heads: BinaryHeap<Reverse<(TimeNs, usize)>>,
    waiting_bytes: usize,
}

struct Queue<T> {
    runs: VecDeque<Run<T>>,
    /// Steps of the first run that are done.
    done: usize,
}

impl<T> Default for Merge<T> {
    fn default() -> Self {
        Self { queues: Vec::new(), heads: BinaryHeap::new(), waiting_bytes: 0 }
    }
}

impl<T> Merge<T> {
    pub fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    pub fn push(&mut self, stream: usize, run: Run<T>) {
        let Some(&(first, _)) = run.steps.first() else { return };
        if self.queues.len() <= stream {
            self.queues.resize_with(stream + 1, || Queue { runs: VecDeque::new(), done: 0 });
        }
        let runs = &mut self.queues[stream].runs;
        if runs.is_empty() {
            self.heads.push(Reverse((first, stream)));
        }
        self.waiting_bytes += run.len_bytes();
        runs.push_back(run);
    }

    pub fn push_one(&mut self, stream: usize, time: TimeNs, item: T) {
        self.push(stream, Run { items: vec![item], steps: vec![(time, 0)] });
    }

    /// Hands over every step up to and including `limit`.
    #[inline]
    pub fn drain(&mut self, limit: TimeNs, mut take: impl FnMut(usize, TimeNs, &T)) {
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
                take(stream, time, &run.items[item as usize]);
                queue.done += 1;
            }
            if queue.done == run.steps.len() {
                self.waiting_bytes -= run.len_bytes();
                queue.runs.pop_front();
                queue.done = 0;
            }
            if let Some(run) = queue.runs.front() {
                self.heads.push(Reverse((run.steps[queue.done].0, stream)));
            }
        }
    }
}
