//! Holds regions against their deadlines, and hands a miss to whoever takes the snapshot.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::threads::lock;

/// What all sources of one recording know of the deadlines.
#[derive(Default)]
pub struct Misses {
    /// The first that is not taken yet. Those that follow it share its snapshot.
    first: Mutex<Option<Miss>>,
    is_any_named: AtomicBool,
}

pub struct Miss {
    pub message: String,
    pub during_ns: Range<u64>,
}

impl Misses {
    pub fn take(&self) -> Option<Miss> {
        lock(&self.first).take()
    }

    /// A region or a thread has the name of a deadline.
    pub fn note_named(&self) {
        self.is_any_named.store(true, Ordering::Relaxed);
    }

    pub fn is_any_named(&self) -> bool {
        self.is_any_named.load(Ordering::Relaxed)
    }
}

pub struct Deadlines {
    deadlines: Vec<(String, Duration)>,
    /// By site, as far as they have been needed.
    limits_ns: Vec<u64>,
    misses: Arc<Misses>,
}

impl Deadlines {
    pub fn new(deadlines: &[(String, Duration)], misses: &Arc<Misses>) -> Self {
        Self { deadlines: deadlines.to_vec(), limits_ns: Vec::new(), misses: misses.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.deadlines.is_empty()
    }

    /// A region has ended. `names` gives the category and the name of any site up to its own.
    #[inline]
    pub fn check<'a>(
        &mut self,
        site: u32,
        during_ns: Range<u64>,
        names: impl Fn(u32) -> (&'a str, &'a str),
    ) {
        if self.deadlines.is_empty() {
            return;
        }
        while self.limits_ns.len() <= site as usize {
            let (category, name) = names(self.limits_ns.len() as u32);
            let full_name = format!("{category}:{name}");
            let named = self.deadlines.iter().filter(|(it, _)| *it == name || *it == full_name);
            let limit = named.map(|&(_, limit)| limit).min().inspect(|_| self.misses.note_named());
            self.limits_ns
                .push(limit.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(u64::MAX));
        }
        let (duration_ns, limit_ns) =
            (during_ns.end - during_ns.start, self.limits_ns[site as usize]);
        if duration_ns > limit_ns {
            lock(&self.misses.first).get_or_insert_with(|| {
                let [took, limit] = [duration_ns, limit_ns].map(Duration::from_nanos);
                let message =
                    format!("{} took {took:.2?}, over its deadline of {limit:?}", names(site).1);
                Miss { message, during_ns }
            });
        }
    }
}
