//! Takes a snapshot when a region misses its deadline.

use std::time::{Duration, Instant};

use super::sites::Sites;
use crate::source::Context;

/// A snapshot waits this long, so that it shows what followed the miss too.
const AFTERMATH: Duration = Duration::from_millis(100);
/// Misses that keep coming share snapshots, instead of filling the disk.
const MIN_SPACING: Duration = Duration::from_secs(1);

pub struct Deadlines {
    deadlines: Vec<(String, Duration)>,
    /// By site, as far as they have been needed.
    limits_ns: Vec<u64>,
    /// The first miss that no snapshot holds yet, and when that is due.
    miss: Option<(String, Instant)>,
    next_allowed: Instant,
    context: Context,
}

impl Deadlines {
    pub fn new(deadlines: &[(String, Duration)], context: &Context) -> Self {
        Self {
            deadlines: deadlines.to_vec(),
            limits_ns: Vec::new(),
            miss: None,
            next_allowed: Instant::now(),
            context: context.clone(),
        }
    }

    /// A region has ended.
    #[inline]
    pub fn check(&mut self, site: u32, duration_ns: u64, sites: &Sites) {
        if self.deadlines.is_empty() || self.miss.is_some() {
            return;
        }
        while self.limits_ns.len() <= site as usize {
            let next = sites.get(self.limits_ns.len() as u32);
            let full_name = format!("{}:{}", next.category, next.name);
            let named =
                self.deadlines.iter().filter(|(name, _)| *name == next.name || *name == full_name);
            let limit = named.map(|&(_, limit)| limit).min();
            self.limits_ns
                .push(limit.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(u64::MAX));
        }
        let limit_ns = self.limits_ns[site as usize];
        if duration_ns > limit_ns {
            let [took, limit] = [duration_ns, limit_ns].map(Duration::from_nanos);
            let message =
                format!("{} took {took:.2?}, over its deadline of {limit:?}", sites.get(site).name);
            self.miss = Some((message, self.next_allowed.max(Instant::now() + AFTERMATH)));
        }
    }

    /// Returns whether a snapshot is still to come.
    pub fn trigger_if_due(&mut self, now: Instant) -> bool {
        if let Some((message, _)) = self.miss.take_if(|(_, due)| *due <= now) {
            self.context.notifier.say(message);
            self.context.control.trigger();
            self.next_allowed = now + MIN_SPACING;
        }
        self.miss.is_some()
    }

    /// The snapshot at the end of the recording holds a miss that is still waiting.
    pub fn finish(&mut self) {
        if let Some((message, _)) = self.miss.take() {
            self.context.notifier.say(message);
        }
        if !self.deadlines.is_empty() && self.limits_ns.iter().all(|&limit| limit == u64::MAX) {
            self.context
                .notifier
                .say("no region had the name of a --deadline, so none could take a snapshot");
        }
    }
}
