//! Starting the library, and the enable flag.

use core::ffi::{c_int, c_void};
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering::*};

use super::{fork, handover, labels, memory, names, system, thread};
use crate::shared::clock::now_ns;
use crate::shared::layout::{self, Header, LAUNCH_SESSION, MAGIC, STATE_TRACE2, VERSION};
use crate::shared::settings::{self, Settings};
use crate::trace2;

/// Reads as enabled, so that a call from an earlier constructor gets far enough to start us.
pub static UNSTARTED: AtomicU32 = AtomicU32::new(STATE_TRACE2);
static FAILED: AtomicU32 = AtomicU32::new(0);

/// Points to [`Header::state`] once the library has started.
pub static STATE: AtomicPtr<AtomicU32> = AtomicPtr::new(ptr::from_ref(&UNSTARTED).cast_mut());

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

#[inline(always)]
pub fn state() -> u32 {
    // SAFETY: it points to a static or into the header, which stays mapped.
    unsafe { &*STATE.load(Relaxed) }.load(Relaxed)
}

#[inline(always)]
pub fn is_enabled() -> bool {
    state() != 0
}

/// The header, after starting the library if need be.
#[inline]
pub fn started() -> Option<&'static Header> {
    if is_unstarted() {
        system::unnoticed(start_once);
    }
    memory::header().filter(|_| !is_unstarted())
}

#[inline]
fn is_unstarted() -> bool {
    ptr::eq(STATE.load(Acquire), &UNSTARTED)
}

fn start_once() {
    match STARTER.compare_exchange(0, system::tid(), Relaxed, Relaxed) {
        Ok(_) => point_at(start().map_or(&FAILED, |header| &header.state)),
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

/// Fills in a new header, and hands it to the collector that `settings` name, if any.
pub fn announce(header: &Header, settings: &[u8], session: u32) {
    header.version.store(VERSION, Relaxed);
    header.pid.store(system::pid(), Relaxed);
    header.image.store(image(), Relaxed);
    header.created_ns.store(now_ns(libc::CLOCK_MONOTONIC), Relaxed);
    header.last_session.store(session, Relaxed);
    layout::store_text(&header.settings, settings);
    names::publish_all(header);

    let trace2 = if trace2::is_on() { STATE_TRACE2 } else { 0 };
    let settings = Settings::parse(settings);
    header.state.store(trace2 | settings.map_or(0, |_| session << 1), Relaxed);
    header.magic.store(MAGIC, Release);
    if settings.is_some_and(|settings| handover::send_memory(&settings).is_none()) {
        // Unless a collector has attached in the meantime.
        let _ = header.state.compare_exchange(trace2 | session << 1, trace2, Relaxed, Relaxed);
    }
}

/// Runs `work` with the settings of the present session.
pub fn with_settings<T>(work: impl FnOnce(&Settings) -> Option<T>) -> Option<T> {
    let header = memory::header()?;
    let mut buffer = [0; _];
    let in_session = layout::session_from_state(header.state.load(Acquire)) != 0;
    let settings = Settings::parse(layout::load_text(&header.settings, &mut buffer));
    work(&settings.filter(|_| in_session)?)
}

/// Each exec brings new random bytes. They seed the stack protector, so little of them is shown.
fn image() -> u64 {
    // SAFETY: the kernel gives the address of 16 bytes, or nothing.
    let random = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const [u8; 16]).as_ref() };
    let hash = random.into_iter().flatten().fold(0, |hash, &byte| names::mix(hash, byte.into()));
    hash >> 40
}

fn register_exit_handler() {
    extern "C" fn with_status(status: c_int, _: *mut c_void) {
        system::unnoticed(|| trace2::finish(status & 0xff));
        if let Some(header) = memory::header() {
            header.exited_ns.store(now_ns(libc::CLOCK_MONOTONIC), Release);
        }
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

/// Turns the library off for good.
pub fn give_up() {
    point_at(&FAILED);
}

fn point_at(state: &'static AtomicU32) {
    STATE.store(ptr::from_ref(state).cast_mut(), Release);
    #[cfg(feature = "sdk")]
    crate::sdk::publish_state(state);
}
