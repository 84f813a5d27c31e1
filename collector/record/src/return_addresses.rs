//! The return addresses that the return probes of `--span` replace, to put back into copies of stacks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use crate::threads::lock;

/// Stacks are unwound at most this long after they were taken.
const KEPT_NS: u64 = 3_000_000_000;
/// For one place on a stack, and places in all.
const MAX_CHANGES: usize = 1 << 16;
const MAX_PLACES: usize = 1 << 16;

/// By process and place on a stack: from when on it held which address.
type Places = BTreeMap<(u32, u64), VecDeque<(u64, u64)>>;

#[derive(Default)]
pub struct ReturnAddresses {
    places: Mutex<Places>,
    /// Every call until then is known.
    known_until_ns: AtomicU64,
    catch_up: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

/// The kernel's trampoline begins a page near the top of memory, as a return address hardly ever does.
pub fn is_trampoline(address: u64) -> bool {
    address.is_multiple_of(4096) && address >> 40 == 0x7f
}

impl ReturnAddresses {
    /// `catch_up` adds all calls until now.
    pub fn connect(&self, catch_up: impl Fn() + Send + Sync + 'static) {
        self.catch_up.get_or_init(|| Box::new(catch_up));
    }

    /// Each call is its process, the place, the time and the address. They come in the order of time.
    pub fn add(&self, calls: impl Iterator<Item = (u32, u64, u64, u64)>, until_ns: u64) {
        let mut places = lock(&self.places);
        for (pid, place, time_ns, address) in calls.filter(|call| !is_trampoline(call.3)) {
            if places.len() >= MAX_PLACES {
                places
                    .retain(|_, changes| changes.back().is_some_and(|it| it.0 + KEPT_NS > time_ns));
                if places.len() >= MAX_PLACES / 2 {
                    places.clear();
                }
            }
            let changes = places.entry((pid, place)).or_default();
            if changes.back().is_none_or(|last| last.1 != address) {
                changes.push_back((time_ns, address));
            }
            while changes.len() > MAX_CHANGES
                || changes.get(1).is_some_and(|it| it.0 + KEPT_NS < time_ns)
            {
                changes.pop_front();
            }
        }
        self.known_until_ns.store(until_ns, Ordering::Relaxed);
    }

    /// `bytes`, which were copied from `sp` up, as they would be without return probes. `None` if they are.
    pub fn restore(&self, pid: u32, time_ns: u64, sp: u64, bytes: &[u8]) -> Option<Vec<u8>> {
        let catch_up = self.catch_up.get()?;
        if time_ns > self.known_until_ns.load(Ordering::Relaxed) {
            catch_up();
        }
        let mut restored: Option<Vec<u8>> = None;
        let range = (pid, sp)..(pid, sp.saturating_add(bytes.len() as u64));
        for (&(_, place), changes) in lock(&self.places).range(range) {
            let at = (place - sp) as usize;
            if bytes[at..]
                .first_chunk()
                .is_some_and(|word| is_trampoline(u64::from_ne_bytes(*word)))
                && let Some(index) = changes.partition_point(|it| it.0 <= time_ns).checked_sub(1)
            {
                restored.get_or_insert_with(|| bytes.to_vec())[at..][..8]
                    .copy_from_slice(&changes[index].1.to_ne_bytes());
            }
        }
        restored
    }
}
