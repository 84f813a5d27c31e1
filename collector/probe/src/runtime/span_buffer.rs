//! A thread's ring and stack of open spans: setting them up, and keeping out a second entry.

use core::cell::{Cell, UnsafeCell};
use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicUsize, Ordering::*, compiler_fence};

use super::memory::{self, Area};
use super::state::{self, count_homeless};
use super::writer::Writer;
use super::{system, totals};
use crate::shared::layout::{
    self, Frame, Slot, SpanBufferControl, SpanBufferKind, SpanBufferMemory,
};

/// A signal handler runs at least this far below the code that it interrupts: the red zone and the
/// kernel's signal frame lie between.
const SIGNAL_FRAME_BYTES: usize = 1024;

pub struct SpanBuffer {
    kind: SpanBufferKind,
    /// The stack position of the call that is using `writer`, or zero.
    entered_at: AtomicUsize,
    /// The session that `writer` was last set up for.
    session: Cell<u32>,
    writer: UnsafeCell<Option<Writer>>,
    area: Cell<Option<Area>>,
    /// A copy of the open frames, made for a child that is being forked.
    saved_stack: Cell<Option<Area>>,
}

impl SpanBuffer {
    pub fn new(kind: SpanBufferKind) -> Self {
        Self {
            kind,
            entered_at: AtomicUsize::new(0),
            session: Cell::new(0),
            writer: UnsafeCell::new(None),
            area: Cell::new(None),
            saved_stack: Cell::new(None),
        }
    }

    /// Runs `write`, unless this call has interrupted another or the session does not want the
    /// buffer. `position` is an address in the caller's stack frame.
    #[inline(always)]
    pub fn write(
        &self,
        slot: &Slot,
        session: u32,
        position: usize,
        is_entry: bool,
        write: impl FnOnce(&mut Writer),
    ) {
        if self.entered_at.load(Relaxed) != 0 && self.is_nested(position, is_entry) {
            return;
        }
        self.holding(position, |writer| {
            if self.session.get() != session {
                // Even moving the writer into place may call the C library.
                system::unnoticed(|| *writer = self.open(slot, session));
            }
            if let Some(writer) = writer {
                write(writer);
            }
        });
    }

    /// The same if the buffer is free and set up, and no Trace2 is written; otherwise false.
    #[inline(always)]
    pub fn write_quickly(&self, position: usize, write: impl FnOnce(&mut Writer) -> bool) -> bool {
        self.entered_at.load(Relaxed) == 0
            && state::load() == self.session.get() << 1
            && self.holding(position, |writer| writer.as_mut().is_some_and(write))
    }

    /// No other call may be holding the buffer.
    #[inline(always)]
    fn holding<T>(&self, position: usize, work: impl FnOnce(&mut Option<Writer>) -> T) -> T {
        self.entered_at.store(position, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: the buffer belongs to this thread, and `entered_at` keeps its signal handlers out.
        let result = work(unsafe { &mut *self.writer.get() });
        compiler_fence(SeqCst);
        self.entered_at.store(0, Relaxed);
        result
    }

    /// Whether the call that holds the buffer is still running. It is not if a signal handler
    /// interrupted it and then left by `siglongjmp`.
    #[cold]
    #[inline(never)]
    fn is_nested(&self, position: usize, is_entry: bool) -> bool {
        let is_below = position + SIGNAL_FRAME_BYTES < self.entered_at.load(Relaxed);
        let is_nested = is_below || system::signal_stack().is_some();
        if is_nested
            && is_entry
            && let Some(area) = self.area.get()
        {
            // SAFETY: a buffer's area begins with its control block.
            totals::add_own(&unsafe { &*area.start.cast::<SpanBufferControl>() }.skipped, 1);
        }
        is_nested
    }

    fn open(&self, slot: &Slot, session: u32) -> Option<Writer> {
        self.session.set(session);
        state::with_settings(|settings| {
            if self.kind == SpanBufferKind::Calls && settings.ring_calls == 0 {
                return None;
            }
            let ring_records = settings.ring_records(self.kind);
            let len_bytes = SpanBufferMemory::len_bytes(ring_records);
            let fitting = self.area.get().filter(|area| area.len_bytes == len_bytes);
            let area = fitting.or_else(|| memory::allocate(null_mut(), len_bytes));
            let area = area.or_else(count_homeless)?;
            self.area.set(Some(area));
            // SAFETY: the area has this length, and is unmapped only with its writer.
            let memory = unsafe { SpanBufferMemory::new(area.start, ring_records) };
            let writer = Writer::new(memory, settings, self.kind);
            self.publish(slot, area);
            Some(writer)
        })
    }

    fn publish(&self, slot: &Slot, area: Area) {
        slot.buffer_areas[self.kind as usize].store(area.index, Relaxed);
        slot.buffer_sessions[self.kind as usize].store(self.session.get(), Release);
    }

    /// Readies the buffer of a thread that has ended for another.
    pub fn reset(&self, slot: &Slot) {
        self.entered_at.store(0, Relaxed);
        self.session.set(0);
        slot.buffer_sessions[self.kind as usize].store(0, Relaxed);
    }

    /// # Safety
    /// The buffer must not be used again.
    pub unsafe fn unmap(&self) {
        for area in [self.area.take(), self.saved_stack.take()].into_iter().flatten() {
            // SAFETY: the caller's promise.
            unsafe { area.unmap() };
        }
    }

    /// The writer, unless a fork from a signal handler has interrupted its use.
    fn with_idle_writer<T>(&self, work: impl FnOnce(&mut Writer) -> T) -> Option<T> {
        let session = layout::session_from_state(state::load());
        let is_idle = self.entered_at.load(Relaxed) == 0 && self.session.get() == session;
        // SAFETY: the buffer belongs to this thread, nothing is using it, and signals are blocked.
        is_idle.then(|| unsafe { &mut *self.writer.get() }.as_mut().map(work))?
    }

    pub fn save_stack(&self) {
        let saved = self.with_idle_writer(|writer| {
            let (frames, len_bytes) = (writer.open_frames(), size_of_val(writer.open_frames()));
            let start = system::map_private(null_mut(), len_bytes)?;
            // SAFETY: the new mapping has room, and only this thread writes the frames.
            unsafe { ptr::copy_nonoverlapping(frames.as_ptr(), start.cast(), frames.len()) };
            Some(Area { index: 0, start, len_bytes })
        });
        self.saved_stack.set(saved.flatten());
    }

    pub fn discard_saved_stack(&self) {
        if let Some(saved) = self.saved_stack.take() {
            // SAFETY: nothing else points to the copy.
            unsafe { saved.unmap() };
        }
    }

    /// Puts the child's own memory under the buffer, and carries the open spans over.
    pub fn restart_in_child(&self, slot: &Slot) {
        let Some(old) = self.area.get() else { return };
        let Some(area) = memory::allocate(old.start, old.len_bytes) else {
            return state::give_up();
        };
        self.area.set(Some(area));
        let frames = self.saved_stack.get().map_or(&[][..], |saved| {
            let len = saved.len_bytes / size_of::<Frame>();
            // SAFETY: `save_stack` put that many frames there.
            unsafe { core::slice::from_raw_parts(saved.start.cast::<Frame>(), len) }
        });
        match self.with_idle_writer(|writer| writer.resume(frames)) {
            Some(()) => self.publish(slot, area),
            None => self.session.set(0),
        }
        self.discard_saved_stack();
    }
}
