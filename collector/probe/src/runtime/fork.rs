//! A forked child is a new process with memory of its own: its totals start at zero, and the spans
//! that were open in the forking thread go on.
//!
//! The parent keeps writing to the old memory, so the child takes nothing from it.

use core::sync::atomic::Ordering::Relaxed;

use super::{memory, process, system, thread, tls};
use crate::shared::layout;
use crate::trace2;

pub fn register_handlers() {
    // SAFETY: the C library drops the handlers when it unloads this code.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

extern "C" fn before() {
    if let Some(thread) = thread::existing() {
        system::unnoticed(|| thread.lanes.iter().for_each(|lane| lane.save_stack()));
    }
}

extern "C" fn in_parent() {
    if let Some(thread) = thread::existing() {
        system::unnoticed(|| thread.lanes.iter().for_each(|lane| lane.discard_saved_stack()));
    }
}

extern "C" fn in_child() {
    system::unnoticed(|| {
        let Some(old) = memory::header() else { return };
        let session = layout::session_from_state(old.state.load(Relaxed));
        let mut buffer = [0; _];
        let settings = layout::load_text(&old.settings, &mut buffer);

        let survivor = thread::existing();
        // Whatever the C library calls of the program's from here on is not recorded.
        tls::set_thread(thread::UNAVAILABLE);
        let Some(header) = memory::create() else { return thread::give_up_in_child(survivor) };
        trace2::restart_in_child();
        #[cfg(all(feature = "sdk", target_arch = "x86_64"))]
        crate::sdk::hooks::publish_modules(header);
        process::announce(header, if session == 0 { &[] } else { settings }, session.max(1));
        thread::restart_in_child(header, survivor);
    });
}
