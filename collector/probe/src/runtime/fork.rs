//! A forked child is a new process with memory of its own: its totals start at zero, and the spans
//! that were open in the forking thread go on.
//!
//! The parent keeps writing to the old memory, so the child takes nothing from it. Without the fork
//! handlers nothing has copied the open spans, and the child begins with none.

use core::sync::atomic::Ordering::Relaxed;

use super::announce::announce;
use super::{memory, ownership, state, system, thread, trace2};
use crate::shared::layout;

pub fn register_handlers() {
    // SAFETY: the C library drops the handlers when it unloads this code.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

extern "C" fn before() {
    if let Some(thread) = thread::existing() {
        system::unnoticed(|| thread.buffers.iter().for_each(|buffer| buffer.save_stack()));
    }
}

extern "C" fn in_parent() {
    if let Some(thread) = thread::existing() {
        system::unnoticed(|| thread.buffers.iter().for_each(|buffer| buffer.discard_saved_stack()));
    }
}

extern "C" fn in_child() {
    ownership::wipe_unless_the_kernel_has();
    system::unnoticed(restart);
}

/// Only the child's first thread can tell which of the parent's threads it was. Until it comes here,
/// the events of later ones are counted as lost.
#[cold]
pub fn restart_without_handlers() {
    system::unnoticed(|| {
        if system::tid() == system::pid() {
            restart();
        }
    });
}

fn restart() {
    let old = memory::own_or_parents_header().filter(|_| ownership::begin_restart());
    let Some(old) = old else { return };
    let session = layout::session_from_state(old.state.load(Relaxed));
    let mut buffer = [0; _];
    let settings = layout::load_text(&old.settings, &mut buffer);

    let survivor = thread::take_survivor();
    let Some(header) = memory::create() else { return state::give_up() };
    trace2::restart_in_child();
    #[cfg(all(feature = "sdk", target_arch = "x86_64"))]
    super::calls::modules::publish_modules(header);
    announce(header, if session == 0 { &[] } else { settings }, session.max(1));
    thread::restart_in_child(header, survivor).map_or_else(state::give_up, |()| ownership::claim());
}
