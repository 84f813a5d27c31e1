//! Holds the samples and waits of other threads until it is known whether the target waited for them.
//!
//! That shows only when such a thread wakes one of the target's, after the very time that needs
//! explaining. Its own waits during that time then lead on to further threads. What no wait leads
//! to is dropped, without having been unwound.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::waits::{Evidence, ThreadIds};

/// How long, and how much, is held.
pub const HOLD_NS: u64 = 10_000_000_000;
const HOLD_BYTES: usize = 32 << 20;
/// The longest chain of threads that is followed from one of the target's.
const MAX_DEPTH: u8 = 6;

/// A perf record.
pub struct HeldSample {
    pub time_ns: u64,
    pub cpu: u32,
    pub bytes: Vec<u8>,
}

enum Held {
    Sample(HeldSample),
    Wait(Box<Evidence>),
}

#[derive(Default)]
pub struct Released {
    pub samples: Vec<HeldSample>,
    pub waits: Vec<Evidence>,
}

#[derive(Default)]
pub struct WaitedFor {
    threads: FxHashMap<ThreadIds, Thread>,
    held_bytes: usize,
}

#[derive(Default)]
struct Thread {
    /// The latest time during which it was waited for, and how far down the chain.
    wanted: Option<(Range<u64>, u8)>,
    /// What it did before it was first waited for is dropped. What it did between such times is
    /// kept: a longer wait for it may still go on, and the file takes a thread's data in order.
    first_wanted_ns: u64,
    held: VecDeque<Held>,
    held_bytes: usize,
}

impl WaitedFor {
    /// A thread of the target waited like this.
    pub fn follow(&mut self, wait: &Evidence, released: &mut Released) {
        let edge = wait.waker.map(|waker| (waker, wait.asleep_ns.clone(), 1));
        self.follow_all(edge.into_iter().collect(), released);
    }

    /// Another thread waited like this for one of the target's, as its clients do. Unless the target
    /// has waited for it too, that wait is all that is kept of it, without its stack.
    pub fn offer_client(&mut self, mut wait: Evidence, released: &mut Released) {
        if self.threads.get(&wait.thread).is_some_and(|thread| thread.wanted.is_some()) {
            let edge = (wait.thread, wait.asleep_ns.clone(), MAX_DEPTH);
            self.follow_all(vec![edge], released);
        } else {
            (wait.stack, wait.site) = (None, None);
        }
        released.waits.push(wait);
    }

    pub fn offer_sample(&mut self, thread: ThreadIds, sample: HeldSample, out: &mut Released) {
        self.offer(thread, Held::Sample(sample), out);
    }

    pub fn offer_wait(&mut self, wait: Evidence, released: &mut Released) {
        self.offer(wait.thread, Held::Wait(Box::new(wait)), released);
    }

    /// Those that were waited for lately.
    pub fn threads(&self) -> impl Iterator<Item = ThreadIds> {
        self.threads.iter().filter(|(_, thread)| thread.wanted.is_some()).map(|(&ids, _)| ids)
    }

    pub fn forget_before(&mut self, time_ns: u64) {
        let time_ns = time_ns.saturating_sub(HOLD_NS);
        self.threads.retain(|_, thread| {
            let old = thread.held.iter().take_while(|held| held.times_ns().end < time_ns).count();
            self.held_bytes -= thread.drop_oldest(old);
            thread.wanted.take_if(|(wanted_ns, _)| wanted_ns.end < time_ns);
            thread.wanted.is_some() || !thread.held.is_empty()
        });
    }

    fn offer(&mut self, ids: ThreadIds, held: Held, released: &mut Released) {
        let thread = self.threads.entry(ids).or_default();
        match &thread.wanted {
            Some(_) if held.times_ns().end < thread.first_wanted_ns => {}
            Some(wanted) if held.times_ns().start < wanted.0.end => {
                let edge = release(held, wanted, released);
                self.follow_all(edge.into_iter().collect(), released);
            }
            _ => {
                thread.held_bytes += held.len_bytes();
                self.held_bytes += held.len_bytes();
                thread.held.push_back(held);
                self.make_room();
            }
        }
    }

    fn follow_all(&mut self, mut edges: Vec<Edge>, released: &mut Released) {
        while let Some((ids, times_ns, depth)) = edges.pop() {
            let thread = self.threads.entry(ids).or_default();
            if thread.wanted.is_none() || times_ns.start < thread.first_wanted_ns {
                thread.first_wanted_ns = times_ns.start;
            }
            let wanted = (times_ns, depth);
            // Samples and waits come by different ways, so they are not held in the order of time.
            for held in std::mem::take(&mut thread.held) {
                if held.times_ns().start >= wanted.0.end {
                    thread.held.push_back(held);
                    continue;
                }
                thread.held_bytes -= held.len_bytes();
                self.held_bytes -= held.len_bytes();
                if held.times_ns().end >= thread.first_wanted_ns {
                    edges.extend(release(held, &wanted, released));
                }
            }
            if thread.wanted.as_ref().is_none_or(|(earlier_ns, _)| earlier_ns.end < wanted.0.end) {
                thread.wanted = Some(wanted);
            }
        }
    }

    /// The threads that hold more than their share lose their older half, so that a busy one
    /// cannot push out the one long sleep of another.
    fn make_room(&mut self) {
        if self.held_bytes > HOLD_BYTES {
            let share_bytes = self.held_bytes / self.threads.len();
            for thread in self.threads.values_mut().filter(|it| it.held_bytes >= share_bytes) {
                self.held_bytes -= thread.drop_oldest(thread.held.len().div_ceil(2));
            }
        }
    }
}

/// A thread, when it was waited for, and how far down the chain.
type Edge = (ThreadIds, Range<u64>, u8);

/// Returns the next link of the chain, if `held` is a wait that has one.
fn release(held: Held, wanted: &(Range<u64>, u8), released: &mut Released) -> Option<Edge> {
    let (wanted_ns, depth) = wanted;
    match held {
        Held::Sample(sample) => {
            released.samples.push(sample);
            None
        }
        Held::Wait(mut wait) => {
            let both_ns = wait.asleep_ns.start.max(wanted_ns.start)..wait.asleep_ns.end;
            let is_link = !both_ns.is_empty() && both_ns.end <= wanted_ns.end && *depth < MAX_DEPTH;
            if wait.waker.is_some() && !is_link {
                wait.waker_stack = None;
            }
            let edge = wait.waker.filter(|_| is_link).map(|waker| (waker, both_ns, depth + 1));
            released.waits.push(*wait);
            edge
        }
    }
}

impl Thread {
    /// Returns the bytes that this frees.
    fn drop_oldest(&mut self, count: usize) -> usize {
        let bytes: usize = self.held.drain(..count).map(|held| held.len_bytes()).sum();
        self.held_bytes -= bytes;
        bytes
    }
}

impl Held {
    fn times_ns(&self) -> Range<u64> {
        match self {
            Self::Sample(sample) => sample.time_ns..sample.time_ns,
            Self::Wait(wait) => wait.asleep_ns.clone(),
        }
    }

    fn len_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Sample(sample) => sample.bytes.len(),
                Self::Wait(wait) => wait.len_bytes(),
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thread(tid: u32) -> ThreadIds {
        ThreadIds { pid: tid, tid }
    }

    fn wait(tid: u32, asleep_ns: Range<u64>, waker: u32) -> Evidence {
        let (waker, waker_stack) = (Some(thread(waker)), Some(Default::default()));
        Evidence { thread: thread(tid), asleep_ns, waker, waker_stack, ..Evidence::default() }
    }

    fn sample(time_ns: u64, len_bytes: usize) -> HeldSample {
        HeldSample { time_ns, cpu: 0, bytes: vec![0; len_bytes] }
    }

    #[test]
    fn a_chain_is_followed_back_in_time_and_no_further() {
        let (mut held, mut released) = <(WaitedFor, Released)>::default();
        held.offer_sample(thread(2), sample(90, 8), &mut released);
        held.offer_wait(wait(2, 0..5, 9), &mut released);
        held.offer_wait(wait(2, 12..48, 3), &mut released);
        for (tid, time_ns) in [(9, 3), (3, 7), (3, 40), (8, 41), (3, 60)] {
            held.offer_sample(thread(tid), sample(time_ns, 8), &mut released);
        }
        assert!(released.waits.is_empty() && released.samples.is_empty());

        held.follow(&wait(1, 10..50, 2), &mut released);
        held.offer_sample(thread(2), sample(49, 8), &mut released);
        let times_ns: Vec<_> = released.samples.iter().map(|sample| sample.time_ns).collect();
        assert_eq!(times_ns, [40, 49]);

        held.offer_wait(wait(2, 52..58, 9), &mut released);
        held.follow(&wait(1, 70..80, 2), &mut released);
        let waits = released.waits.iter().map(|it| (it.asleep_ns.start, it.waker_stack.is_some()));
        assert_eq!(waits.collect::<Vec<_>>(), [(12, true), (52, false)]);
    }

    #[test]
    fn a_busy_thread_does_not_push_out_a_sleeping_one() {
        let (mut held, mut released) = <(WaitedFor, Released)>::default();
        held.offer_wait(wait(2, 1..2, 3), &mut released);
        for time_ns in 0..100 {
            held.offer_sample(thread(8), sample(time_ns, 1 << 20), &mut released);
            assert!(held.held_bytes <= HOLD_BYTES);
        }
        held.follow(&wait(1, 0..100, 2), &mut released);
        assert_eq!(released.waits.len(), 1);
    }
}
