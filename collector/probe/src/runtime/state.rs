//! The enable flag, and the settings of the session that it names.

use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering::*};

use super::memory;
use crate::shared::layout::{self, STATE_TRACE2};
use crate::shared::settings::Settings;

/// Reads as enabled, so that a call from an earlier constructor gets far enough to start us.
static UNSTARTED: AtomicU32 = AtomicU32::new(STATE_TRACE2);
static FAILED: AtomicU32 = AtomicU32::new(0);

/// Points to [`layout::Header::state`] once the library has started.
pub static STATE: AtomicPtr<AtomicU32> = AtomicPtr::new(ptr::from_ref(&UNSTARTED).cast_mut());

#[inline(always)]
pub fn load() -> u32 {
    // SAFETY: it points to a static or into the header, which stays mapped.
    unsafe { &*STATE.load(Relaxed) }.load(Relaxed)
}

#[inline(always)]
pub fn is_enabled() -> bool {
    load() != 0
}

#[inline]
pub fn is_unstarted() -> bool {
    ptr::eq(STATE.load(Acquire), &UNSTARTED)
}

/// Runs `work` with the settings of the present session.
pub fn with_settings<T>(work: impl FnOnce(&Settings) -> Option<T>) -> Option<T> {
    let header = memory::header()?;
    let mut buffer = [0; _];
    let in_session = layout::session_from_state(header.state.load(Acquire)) != 0;
    let settings = Settings::parse(layout::load_text(&header.settings, &mut buffer));
    work(&settings.filter(|_| in_session)?)
}

/// Counts an event that has no buffer to go to.
#[cold]
pub fn count_homeless<T>() -> Option<T> {
    if let Some(header) = memory::own_or_parents_header().filter(|_| is_enabled()) {
        header.homeless.fetch_add(1, Relaxed);
    }
    None
}

/// Turns the library off for good.
pub fn give_up() {
    point_at(&FAILED);
}

pub fn point_at(state: &'static AtomicU32) {
    STATE.store(ptr::from_ref(state).cast_mut(), Release);
    #[cfg(feature = "sdk")]
    publish_to_c(state);
}

#[cfg(feature = "sdk")]
#[unsafe(export_name = "rs_state_")]
static C_STATE: AtomicPtr<AtomicU32> = AtomicPtr::new(ptr::from_ref(&UNSTARTED).cast_mut());

/// With two copies of the library in a process, the symbol may be the other copy's. Then its
/// functions are the ones that get called, and the flag must stay its own too.
#[cfg(feature = "sdk")]
fn publish_to_c(state: &'static AtomicU32) {
    let unstarted = ptr::from_ref(&UNSTARTED).cast_mut();
    let _ = C_STATE.compare_exchange(unstarted, ptr::from_ref(state).cast_mut(), Release, Relaxed);
}
