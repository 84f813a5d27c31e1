//! What is usual for the threads of one role.

use ringscope_model::time::TimeNs;
use ringscope_model::{StackId, StrId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::histogram::LogHistogram;
use super::stretch::Stretch;
use crate::evidence::{Cause, Purpose, Site};
use crate::late::find::worst::Longest;

/// Nothing shorter is a stall.
pub(super) const MIN_STALL_NS: i64 = 10_000_000;

/// From this length on, being held up is a stall whatever is usual.
pub(super) const PLAIN_STALL_NS: i64 = 50_000_000;

const MIN_REQUESTS: u64 = 10;

#[derive(Default)]
pub(super) struct RoleHistory {
    /// Interruptible sleeps of any length: about one for each piece of work.
    pub cycles: u64,
    /// Those that are too short to have a site.
    pub short_sleeps: LogHistogram,
    pub sites: FxHashMap<Site, SiteHistory>,
    /// From taking up work until having none.
    pub stretches: LogHistogram,
    /// The longest of those, by whether the thread was mostly asleep in them.
    pub long_busy_stretches: Longest,
    pub long_blocked_stretches: Longest,
    /// All the time of which its threads' states are known.
    pub seen_ns: i64,
    /// The sockets on which it waits for requests.
    pub served: FxHashSet<StrId>,
    /// A thread of this machine has sent it one.
    pub has_local_clients: bool,
}

#[derive(Default)]
pub(super) struct SiteHistory {
    pub lengths: LogHistogram,
    /// How often a thread came here from another site.
    pub visits: u64,
    /// By the resource, for a thread that is not watched and was not woken by one that is.
    pub longest: FxHashMap<Option<StrId>, Longest>,
}

impl RoleHistory {
    #[inline]
    pub fn add_stretch(&mut self, thread: ThreadId, stretch: &Stretch, end: TimeNs) {
        let Some((stretch, is_blocked)) = stretch.until(thread, end) else { return };
        self.stretches.add(stretch.len_ns());
        if stretch.len_ns() >= MIN_STALL_NS {
            match is_blocked {
                true => self.long_blocked_stretches.add(stretch),
                false => self.long_busy_stretches.add(stretch),
            }
        }
    }

    pub fn is_server(&self) -> bool {
        self.waits_for(Purpose::Work)
    }

    /// It has had requests, and not just a listening socket.
    pub fn is_busy_server(&self) -> bool {
        let of_work = self.sites.iter().filter(|(site, _)| site.mechanism.purpose == Purpose::Work);
        of_work.map(|(_, history)| history.lengths.count).sum::<u64>() >= MIN_REQUESTS
    }

    pub fn is_client(&self) -> bool {
        self.waits_for(Purpose::Reply)
    }

    fn waits_for(&self, purpose: Purpose) -> bool {
        self.sites.keys().any(|site| site.mechanism.purpose == purpose)
    }

    /// Whether its threads seldom sleep where `cause` has them sleep.
    pub fn is_rare(&self, cause: &Cause) -> bool {
        let same = self.sites.iter().filter(|(site, _)| {
            (site.mechanism, site.syscall, site.stack)
                == (cause.mechanism, cause.syscall, cause.stack)
        });
        same.map(|(_, history)| history.lengths.count).sum::<u64>() <= (self.cycles / 10).max(1)
    }

    /// Whether it waits for requests with this stack too, as an event loop does.
    pub fn takes_work_at(&self, stack: StackId) -> bool {
        stack != StackId::EMPTY
            && self
                .sites
                .keys()
                .any(|site| site.stack == stack && site.mechanism.purpose == Purpose::Work)
    }
}
