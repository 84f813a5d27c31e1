//! Pairs the `B` and `E` events of each thread into spans.
//!
//! The format asks for a thread's edges in time order, and then the file's order gives the pairs.
//! Where times go back, either some are wrong, or whole pairs were written late, or the file was
//! shuffled. So such a thread is paired in both orders, and the one with fewer faults counts.

use bytemuck::{CheckedBitPattern, NoUninit};
use ringscope_model::Model;
use ringscope_model::store::{Sortable, Sorter, Store};

use super::records::{PendingSpan, ROUNDING_NS, SpanEdge, name_in_end};
use crate::import::pairing::OpenSpans;

pub(super) struct SpanEdges {
    edges: Sorter<SpanEdge>,
    /// By thread: the time of its last edge, and whether one was earlier than the one before.
    threads: Vec<(i64, bool)>,
}

/// Sorted by thread, and then by time.
#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(transparent)]
struct ByTime(SpanEdge);

impl Sortable for ByTime {
    type Key = i64;

    fn group(&self) -> u32 {
        self.0.thread_index
    }

    fn key(&self) -> i64 {
        self.0.time
    }
}

#[derive(Clone, Copy, Default)]
struct Faults {
    stray_ends: u64,
    /// Those, unclosed spans, and edges that lie outside the span around them.
    all: u64,
}

impl SpanEdges {
    pub fn new(store: &Store) -> Self {
        Self { edges: Sorter::new(store), threads: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, edge: SpanEdge) {
        let index = edge.thread_index as usize;
        if self.threads.len() <= index {
            self.threads.resize(index + 1, (i64::MIN, false));
        }
        let (last_time, goes_back) = &mut self.threads[index];
        *goes_back |= edge.time < std::mem::replace(last_time, edge.time);
        self.edges.push(edge);
    }

    /// Adds the pairs to `spans`. Returns how many ends had no beginning.
    pub fn pair(self, model: &mut Model, spans: &mut Sorter<PendingSpan>) -> u64 {
        let store = model.store().clone();
        let mut by_time = Sorter::new(&store);
        // For the file's order, and for that of time.
        let mut candidates = [(); 2].map(|()| Sorter::new(&store));
        let mut faults = [(); 2].map(|()| vec![Faults::default(); self.threads.len()]);

        let goes_back = |thread_index: u32| self.threads[thread_index as usize].1;
        let in_file_order = self.edges.into_sorted().inspect(|&edge| {
            if goes_back(edge.thread_index) {
                by_time.push(ByTime(edge));
            }
        });
        pair_threads(model, in_file_order, &mut faults[0], |span| {
            if goes_back(span.thread_index) { candidates[0].push(span) } else { spans.push(span) }
        });
        let in_time_order = by_time.into_sorted().map(|ByTime(edge)| edge);
        pair_threads(model, in_time_order, &mut faults[1], |span| candidates[1].push(span));

        let best = |thread: usize| {
            usize::from(self.threads[thread].1 && faults[1][thread].all < faults[0][thread].all)
        };
        for (order, candidates) in candidates.into_iter().enumerate() {
            let chosen =
                candidates.into_sorted().filter(|it| best(it.thread_index as usize) == order);
            chosen.for_each(|span| spans.push(span));
        }
        (0..self.threads.len()).map(|thread| faults[best(thread)][thread].stray_ends).sum()
    }
}

/// `edges` come one thread after the other.
fn pair_threads(
    model: &mut Model,
    edges: impl Iterator<Item = SpanEdge>,
    faults: &mut [Faults],
    mut emit: impl FnMut(PendingSpan),
) {
    let mut edges = edges.peekable();
    while let Some(&SpanEdge { thread_index, .. }) = edges.peek() {
        let of_thread = std::iter::from_fn(|| edges.next_if(|it| it.thread_index == thread_index));
        faults[thread_index as usize] = pair_thread(model, of_thread, &mut emit);
    }
}

fn pair_thread(
    model: &mut Model,
    edges: impl Iterator<Item = SpanEdge>,
    emit: &mut impl FnMut(PendingSpan),
) -> Faults {
    let (mut open, mut faults) = (OpenSpans::<PendingSpan>::default(), Faults::default());
    let (mut ordinal, mut previous_end) = (0u32, i64::MIN);
    for SpanEdge { time, details, label, thread_index, is_end, has_args, .. } in edges {
        let precedes = |other: i64| u64::from(time.saturating_add(ROUNDING_NS) < other);
        if !is_end {
            faults.all += open.innermost().map_or(0, |outer| precedes(outer.start));
            (ordinal, previous_end) = (ordinal.wrapping_add(1), i64::MIN);
            let span = PendingSpan::open(time, (label, details), thread_index);
            open.begin(model.labels[label].name, PendingSpan { ordinal, ..span });
        } else if let Some(mut span) = open.end(name_in_end(model, label)) {
            faults.all += precedes(span.start.max(previous_end));
            previous_end = time;
            span.close(time);
            if has_args {
                span.add_args(model, details);
            }
            emit(span);
        } else {
            faults.stray_ends += 1;
        }
    }
    for span in open.into_unclosed() {
        faults.all += 1;
        emit(span);
    }
    Faults { all: faults.all + faults.stray_ends, ..faults }
}
