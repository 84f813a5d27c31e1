//! Regions, marks and gauges: records in the thread's ring, and lines of Trace2.

use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::*;

use super::labels::{self, Text};
use super::thread::{self, Thread};
use super::writer::Writer;
use super::{memory, names, process, state, system, trace2};
use crate::shared::layout::{self, STATE_TRACE2, SpanBufferKind, step};

/// Returns whether a matching [`leave_region`] is due.
#[inline(always)]
pub fn enter_region<T: Text>(category: T, name: T) -> bool {
    let is_entered = |id| record_quickly(|writer| writer.enter_quickly(id as u64, 0, None));
    labels::known(category, name).is_some_and(is_entered) || enter_any_region(category, name)
}

#[inline(never)]
fn enter_any_region<T: Text>(category: T, name: T) -> bool {
    let Some(thread) = process::current_thread().or_else(state::count_homeless) else {
        return false;
    };
    let id = labels::id(category, name);
    record(thread, true, |writer| writer.enter(id as u64, 0, None));
    if writes_trace2() {
        system::unnoticed(|| trace2::enter_region(&thread.trace2, id));
    }
    true
}

/// Does nothing outside a region, which is where one ends that began before the recording did.
#[inline(always)]
pub fn leave_region() {
    if !record_quickly(|writer| writer.leave_quickly(step::EXIT)) {
        leave_any_region();
    }
}

#[inline(never)]
fn leave_any_region() {
    let Some(thread) = thread::existing() else { return };
    record(thread, false, |writer| writer.leave(step::EXIT));
    if writes_trace2() {
        system::unnoticed(|| trace2::leave_region(&thread.trace2));
    }
}

pub fn mark<T: Text>(category: T, name: T) {
    let Some(thread) = process::current_thread().or_else(state::count_homeless) else { return };
    let id = labels::id(category, name);
    record(thread, true, |writer| {
        let _ = writer.point(id as u64, 0);
    });
    if writes_trace2() {
        system::unnoticed(|| trace2::data(&thread.trace2, id, None));
    }
}

pub fn set_gauge(id: usize, value: f64) {
    let Some(thread) = process::current_thread().or_else(state::count_homeless) else { return };
    let Some(gauge) = names::get(id).filter(|_| id != names::OVERFLOW_ID) else { return };
    record(thread, true, |writer| {
        // A level that found no room in the ring must not be missing for as long as it lasts.
        if let (Err(ticks), Some(header)) =
            (writer.point(id as u64, value.to_bits()), memory::header())
        {
            header.common[gauge.word].store(value.to_bits(), Relaxed);
            header.common[gauge.word + 1].store(ticks, Release);
        }
    });
    if writes_trace2() {
        system::unnoticed(|| trace2::data(&thread.trace2, id, Some(value)));
    }
}

#[inline(always)]
fn writes_trace2() -> bool {
    state::load() & STATE_TRACE2 != 0
}

/// The usual case, which calls no function. Returns false if it has done nothing.
#[inline(always)]
fn record_quickly(write: impl FnOnce(&mut Writer) -> bool) -> bool {
    let position = MaybeUninit::<u8>::uninit();
    thread::existing().is_some_and(|thread| {
        thread.buffers[SpanBufferKind::Regions as usize]
            .write_quickly(position.as_ptr().addr(), write)
    })
}

#[inline(always)]
fn record(thread: &Thread, is_entry: bool, write: impl FnOnce(&mut Writer)) {
    let session = layout::session_from_state(state::load());
    if session != 0 {
        let position = 0_u8;
        let buffer = &thread.buffers[SpanBufferKind::Regions as usize];
        buffer.write(thread.slot.get(), session, (&raw const position).addr(), is_entry, write);
    }
}
