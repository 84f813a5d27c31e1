//! Starting the library: at load, and in a child that no fork handler has told it of.

use core::ffi::{c_int, c_void};
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering::*};

use super::announce::announce;
use super::state::{self, is_unstarted};
use super::thread::{self, Thread};
use super::{fork, labels, memory, names, ownership, system, trace2};
use crate::shared::clock::kernel_now_ns;
use crate::shared::layout::{Header, LAUNCH_SESSION};
use crate::shared::settings;

/// The tid of the thread that starts the library.
static STARTER: AtomicU32 = AtomicU32::new(0);

// The recorder links this crate to read other programs, and is not one of them.
#[cfg(not(feature = "collector"))]
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        started();
    }
    at_load
};

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_UNLOAD: extern "C" fn() = thread::forget_destructor;

/// The header, after starting the library if need be.
#[inline]
pub fn started() -> Option<&'static Header> {
    if is_unstarted() {
        system::unnoticed(start_once);
    } else if !ownership::is_own() {
        fork::restart_without_handlers();
    }
    memory::header().filter(|_| !is_unstarted())
}

/// The calling thread's state, unless there is no room for it or nothing to record for.
#[inline(always)]
pub fn current_thread() -> Option<&'static Thread> {
    thread::existing().or_else(attach_thread)
}

#[cold]
#[inline(never)]
fn attach_thread() -> Option<&'static Thread> {
    thread::attach(started().filter(|_| state::is_enabled())?)
}

fn start_once() {
    match STARTER.compare_exchange(0, system::tid(), Relaxed, Relaxed) {
        Ok(_) => start().map_or_else(state::give_up, |header| state::point_at(&header.state)),
        // Starting calls the C library, which may call back into the program.
        Err(starter) if starter == system::tid() => {}
        Err(starter) => {
            while is_unstarted() && !system::has_thread_ended(starter) {
                system::sleep_ns(50_000);
            }
        }
    }
}

fn start() -> Option<&'static Header> {
    let header = memory::create()?;
    ownership::start();
    names::start();
    labels::start();
    thread::register_destructor();
    fork::register_handlers();
    register_exit_handler();
    trace2::start();
    let settings = system::variable(settings::VARIABLE).map_or(&[][..], |text| text.to_bytes());
    announce(header, settings, LAUNCH_SESSION);
    Some(header)
}

fn register_exit_handler() {
    extern "C" fn with_status(status: c_int, _: *mut c_void) {
        let Some(header) = memory::header() else { return };
        let thread = thread::existing().map(|thread| (&thread.trace2, thread.block));
        system::unnoticed(|| trace2::finish(status & 0xff, thread, thread::totals_of_all));
        header.exited_ns.store(kernel_now_ns(), Release);
    }
    extern "C" fn without_status() {
        with_status(0, ptr::null_mut());
    }

    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
            static __ehdr_start: u8;
        }
        // SAFETY: it has no preconditions.
        let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
        let in_program = program_headers.wrapping_sub((&raw const __ehdr_start).addr()) < 4096;
        // `on_exit` tells the status, but would outlive a plugin that is unloaded.
        if in_program || cfg!(feature = "preload") {
            // SAFETY: the handler stays loaded.
            unsafe { on_exit(with_status, ptr::null_mut()) };
            return;
        }
    }
    // SAFETY: the C library runs the handler before it unloads this code.
    unsafe { libc::atexit(without_status) };
}
