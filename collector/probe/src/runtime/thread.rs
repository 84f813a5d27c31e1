//! Giving each thread a slot, and taking it back.
//!
//! Destructors may record after ours has run, so a slot is used again only when the kernel says
//! that its thread is gone and the collector, if there is one, has read what it left.

use core::cell::Cell;
use core::ffi::c_void;
use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering::*};

use super::memory::{self, Area};
use super::names::Name;
use super::span_buffer::SpanBuffer;
use super::totals::{self, Totals};
use super::{ownership, state, system, tls, trace2};
use crate::shared::clock::kernel_now_ns;
use crate::shared::layout::{
    self, Block, Header, MAX_THREADS, Slot, SpanBufferKind, slot_state::*,
};

/// Stands for the [`Thread`] of a thread that is getting one, or could not.
const UNAVAILABLE: *const () = ptr::without_provenance(1);

const NO_KEY: u32 = u32::MAX;

static THREADS: [AtomicPtr<Thread>; MAX_THREADS] = [const { AtomicPtr::new(null_mut()) }; _];
static THREADS_USED: AtomicUsize = AtomicUsize::new(0);
static DESTRUCTOR_KEY: AtomicU32 = AtomicU32::new(NO_KEY);

/// The private side of a slot. Other threads look only at the first three fields.
pub struct Thread {
    pub block: &'static Block,
    pub slot: Cell<&'static Slot>,
    /// As the slot's state says too, but the program may have written over that.
    is_ending: AtomicBool,
    /// By [`SpanBufferKind`].
    pub buffers: [SpanBuffer; 2],
    pub trace2: trace2::ThreadState,
    #[cfg(all(feature = "sdk", target_arch = "x86_64"))]
    pub hooks: super::calls::stack::ThreadState,
}

/// The calling thread's state, if it has any yet.
#[inline(always)]
pub fn existing() -> Option<&'static Thread> {
    from_pointer(tls::thread().map_addr(|address| address & ownership::mask()))
}

#[inline(always)]
fn from_pointer(thread: *const ()) -> Option<&'static Thread> {
    // SAFETY: any other value points to a `Thread` that stays mapped while its thread lives.
    (thread.addr() > UNAVAILABLE.addr()).then(|| unsafe { &*thread.cast() })
}

/// Of the whole process.
pub fn totals_of_all(name: &Name) -> Totals {
    let common = memory::header().map(|header| &header.common);
    Totals::with_retired(name, all().map(|thread| thread.block).chain(common))
}

fn all() -> impl Iterator<Item = &'static Thread> {
    let used = THREADS.iter().take(THREADS_USED.load(Acquire));
    // SAFETY: a published `Thread` stays mapped, except in a forked child, which has one thread.
    used.filter_map(|thread| unsafe { thread.load(Acquire).as_ref() })
}

/// Gives the calling thread its state, if it has none and there is room.
pub fn attach(header: &'static Header) -> Option<&'static Thread> {
    if tls::thread().is_null() {
        system::unnoticed(|| {
            // A signal handler may have got here first.
            if tls::thread().is_null() {
                tls::set_thread(UNAVAILABLE);
                if let Some(thread) = reuse().or_else(|| create(header)) {
                    thread.move_in();
                }
            }
        });
    }
    existing()
}

fn reuse() -> Option<&'static Thread> {
    let is_collected = layout::session_from_state(state::load()) != 0;
    let mut found = None;
    for thread in all().filter(|thread| thread.is_ending.load(Acquire)) {
        let slot = thread.slot.get();
        let step = |from, to| {
            slot.state.load(Relaxed) == from
                && slot.state.compare_exchange(from, to, AcqRel, Relaxed).is_ok()
        };
        if slot.state.load(Acquire) == ENDING && system::has_thread_ended(slot.tid.load(Relaxed)) {
            step(ENDING, ENDED);
        }
        if found.is_none() && (step(FREE, PREPARING) || !is_collected && step(ENDED, PREPARING)) {
            found = Some(thread);
        }
    }
    let thread = found?;
    totals::retire(thread.block);
    thread.buffers.iter().for_each(|buffer| buffer.reset(thread.slot.get()));
    #[cfg(all(feature = "sdk", target_arch = "x86_64"))]
    thread.hooks.reset();
    Some(thread)
}

fn create(header: &'static Header) -> Option<&'static Thread> {
    let grow = |used| (used < MAX_THREADS).then_some(used + 1);
    let index = THREADS_USED.fetch_update(AcqRel, Relaxed, grow).ok()?;
    let block = memory::allocate(null_mut(), size_of::<Block>())?;
    let place = system::map_private(null_mut(), size_of::<Thread>())?.cast::<Thread>();
    // SAFETY: both mappings are new, large enough and never given back.
    let thread = unsafe {
        place.write(Thread {
            block: &*block.start.cast(),
            slot: Cell::new(&header.slots[index]),
            is_ending: AtomicBool::new(false),
            buffers: [SpanBufferKind::Regions, SpanBufferKind::Calls].map(SpanBuffer::new),
            trace2: Default::default(),
            #[cfg(all(feature = "sdk", target_arch = "x86_64"))]
            hooks: Default::default(),
        });
        &*place
    };
    thread.publish(header, index, block);
    Some(thread)
}

impl Thread {
    fn publish(&'static self, header: &Header, index: usize, block: Area) {
        self.slot.get().block_area.store(block.index, Relaxed);
        THREADS[index].store(ptr::from_ref(self).cast_mut(), Release);
        header.slots_used.fetch_max(index as u32 + 1, Release);
    }

    fn move_in(&'static self) {
        let slot = self.slot.get();
        self.is_ending.store(false, Relaxed);
        slot.tid.store(system::tid(), Relaxed);
        slot.ended_ns.store(0, Relaxed);
        slot.generation.fetch_add(1, Relaxed);
        layout::store_text(&slot.name, &system::thread_name());
        slot.state.store(LIVE, Release);
        let key = DESTRUCTOR_KEY.load(Relaxed);
        if key != NO_KEY {
            // SAFETY: the key was created.
            unsafe { libc::pthread_setspecific(key, ptr::from_ref(self).cast()) };
        }
        trace2::thread_started(&self.trace2);
        tls::set_thread(ptr::from_ref(self).cast());
    }

    fn block_area(&self) -> Area {
        let start = ptr::from_ref(self.block).cast_mut().cast();
        Area { index: 0, start, len_bytes: size_of::<Block>() }
    }
}

pub fn register_destructor() {
    extern "C" fn destructor(thread: *mut c_void) {
        if !ownership::is_own() {
            return;
        }
        // SAFETY: the key's value is the ending thread's own state.
        let thread = unsafe { &*thread.cast::<Thread>() };
        let slot = thread.slot.get();
        system::unnoticed(|| {
            trace2::thread_ended(&thread.trace2, thread.block);
            layout::store_text(&slot.name, &system::thread_name());
            slot.ended_ns.store(kernel_now_ns(), Relaxed);
            thread.is_ending.store(true, Release);
            slot.state.store(ENDING, Release);
        });
    }
    let mut key = 0;
    // SAFETY: `key` is valid for writing, and is deleted before this code is unloaded.
    if unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0 {
        DESTRUCTOR_KEY.store(key, Relaxed);
    }
}

pub extern "C" fn forget_destructor() {
    let key = DESTRUCTOR_KEY.swap(NO_KEY, Relaxed);
    if key != NO_KEY {
        // SAFETY: the key was created.
        unsafe { libc::pthread_key_delete(key) };
    }
}

/// Takes the state that the calling thread had in the parent. Until it is given back, nothing that
/// the C library calls of the program's is recorded.
pub fn take_survivor() -> Option<&'static Thread> {
    let survivor = from_pointer(tls::thread());
    tls::set_thread(UNAVAILABLE);
    survivor
}

/// Lets go of the parent's threads. The one that forked keeps its addresses, since callers cache
/// that of its block.
pub fn restart_in_child(header: &'static Header, survivor: Option<&'static Thread>) -> Option<()> {
    for thread in all().filter(|&thread| survivor.is_none_or(|kept| !ptr::eq(kept, thread))) {
        // SAFETY: the threads that used these do not exist in the child.
        unsafe {
            thread.buffers.iter().for_each(|buffer| buffer.unmap());
            thread.block_area().unmap();
            libc::munmap(ptr::from_ref(thread).cast_mut().cast(), size_of::<Thread>());
        }
    }
    let used = THREADS_USED.swap(usize::from(survivor.is_some()), Relaxed);
    THREADS[..used].iter().for_each(|thread| thread.store(null_mut(), Relaxed));
    totals::forget_retired();

    let Some(thread) = survivor else {
        tls::set_thread(ptr::null());
        return Some(());
    };
    let Area { start, len_bytes, .. } = thread.block_area();
    let block = memory::allocate(start, len_bytes)?;
    thread.slot.set(&header.slots[0]);
    thread.publish(header, 0, block);
    thread.buffers.iter().for_each(|buffer| buffer.restart_in_child(thread.slot.get()));
    thread.move_in();
    Some(())
}
