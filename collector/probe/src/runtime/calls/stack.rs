//! Deciding from the machine stack which open calls are still running.
//!
//! The stack grows down, so a running call's stack pointer is at or above the return address of
//! everything that it calls.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

use crate::runtime::system;
use crate::runtime::writer::Writer;
use crate::shared::layout::{Frame, address_from_code, step};
use crate::shared::settings::MAX_DEPTH_LIMIT;

/// How far a frame is searched for its return address. A larger frame costs no more, but hides a
/// `longjmp` that came just before it until its caller returns.
const MAX_SEARCH_WORDS: usize = 64;

/// Where a call stands on the machine stack.
#[derive(Clone, Copy)]
pub struct Anchor {
    /// The stack pointer of its entry hook.
    pub sp: usize,
    pub returns_to: usize,
    /// The code that called the entry hook, which tells apart the calls inlined in one frame.
    pub hook: usize,
}

impl Anchor {
    #[inline(always)]
    pub fn words(self) -> [u64; 3] {
        [self.sp as u64, self.returns_to as u64, self.hook as u64]
    }

    #[inline(always)]
    fn of(frame: &Frame) -> Self {
        let word = |index: usize| frame.anchor[index].load(Relaxed) as usize;
        Self { sp: word(0), returns_to: word(1), hook: word(2) }
    }
}

#[inline(always)]
pub fn innermost(writer: &Writer) -> Option<Anchor> {
    writer.open_frames().last().map(Anchor::of)
}

/// Where the return address of the frame that begins at `sp` lies, or an address below that.
///
/// # Safety
/// `returns_to` must be that return address.
#[inline(always)]
pub unsafe fn return_slot(sp: *const usize, returns_to: usize) -> usize {
    // A stale copy of the return address may be found first, which errs towards closing less.
    // SAFETY: the search stops at the return address at the latest, so it stays in the frame.
    let is_slot = |&words: &usize| unsafe { sp.add(words).read_volatile() } == returns_to;
    let words = (1..MAX_SEARCH_WORDS).find(is_slot).unwrap_or(MAX_SEARCH_WORDS);
    sp.addr() + words * size_of::<usize>()
}

/// A call of the exit hook, which runs at `sp`.
pub struct Exit {
    pub function: usize,
    pub returns_to: usize,
    pub sp: usize,
    /// The hook was reached by a tail call, and runs above the function's frame.
    pub frame_is_gone: bool,
}

impl Exit {
    #[inline(always)]
    pub fn is_of_innermost(&self, writer: &Writer) -> bool {
        let [outer @ .., top] = writer.open_frames() else { return false };
        let lowest_running = if self.frame_is_gone { outer.last() } else { Some(top) };
        lowest_running.is_none_or(|frame| Anchor::of(frame).sp >= self.sp) && self.is_of(top)
    }

    #[inline(always)]
    fn is_of(&self, frame: &Frame) -> bool {
        address_from_code(frame.entry.what.load(Relaxed)) == self.function as u64
            && Anchor::of(frame).returns_to == self.returns_to
    }
}

pub struct ThreadState {
    /// The alternate signal stack, while a handler runs there above the calls that it interrupted.
    signal_stack: Cell<Option<(usize, usize)>>,
    /// The places of the return addresses of untimed calls, kept only for a depth limit.
    untimed: [Cell<usize>; MAX_DEPTH_LIMIT],
    untimed_depth: Cell<usize>,
}

impl Default for ThreadState {
    fn default() -> Self {
        let untimed = [const { Cell::new(0) }; _];
        Self { signal_stack: Cell::new(None), untimed, untimed_depth: Cell::new(0) }
    }
}

impl ThreadState {
    pub fn reset(&self) {
        self.signal_stack.set(None);
        self.untimed_depth.set(0);
    }

    /// Whether no open call can have ended, for a new one whose return address is at `slot`.
    #[inline(always)]
    pub fn are_all_above(&self, writer: &Writer, slot: usize) -> bool {
        innermost(writer).is_none_or(|top| top.sp >= slot) && self.signal_stack.get().is_none()
    }

    /// Closes the calls whose stack pointer was below `position`.
    #[inline(always)]
    pub fn unwind_below(&self, writer: &mut Writer, position: usize) {
        if self.signal_stack.get().is_some()
            || innermost(writer).is_some_and(|top| top.sp < position)
        {
            self.unwind(writer, position, 0);
        }
    }

    /// The same, but leaves the outermost `spared` of them open.
    #[cold]
    #[inline(never)]
    fn unwind(&self, writer: &mut Writer, position: usize, spared: usize) {
        let within = |(start, end): (usize, usize), address| (start..end).contains(&address);
        if let Some(left) = self.signal_stack.get().filter(|&stack| !within(stack, position)) {
            self.signal_stack.set(None);
            while innermost(writer).is_some_and(|top| within(left, top.sp)) {
                abandon(writer);
            }
        }
        if innermost(writer).is_some_and(|top| top.sp < position)
            && self.signal_stack.get().is_none()
        {
            self.signal_stack.set(system::signal_stack());
        }
        let floor = self.signal_stack.get().map_or(0, |(start, _)| start);
        let anchors = writer.open_frames().iter().rev().map(Anchor::of);
        let below = anchors.take_while(|anchor| (floor..position).contains(&anchor.sp)).count();
        (spared..below).for_each(|_| abandon(writer));
    }

    /// Closes the calls that a new one shows to have ended. If the new one is inlined, returns the
    /// call that it is in, and that call's function.
    ///
    /// # Safety
    /// `new.returns_to` must be the return address of the frame that begins at `sp`.
    #[inline(always)]
    pub unsafe fn find_host(
        &self,
        writer: &mut Writer,
        sp: *const usize,
        new: &Anchor,
    ) -> Option<(Anchor, u64)> {
        // SAFETY: the caller's promise.
        let slot = unsafe { return_slot(sp, new.returns_to) };
        if writer.open_frames().is_empty() || self.are_all_above(writer, slot) {
            return None;
        }
        self.find_host_in_frame(writer, slot, new)
    }

    #[inline(never)]
    fn find_host_in_frame(
        &self,
        writer: &mut Writer,
        slot: usize,
        new: &Anchor,
    ) -> Option<(Anchor, u64)> {
        let shares_frame = |open: &Anchor| open.returns_to == new.returns_to && open.sp < slot;
        if !innermost(writer).is_some_and(|top| shares_frame(&top) && top.sp >= new.sp) {
            self.unwind_below(writer, new.sp);
        }
        // The same hook twice in one frame means that the first call was left by a jump.
        let anchors = writer.open_frames().iter().rev().map(Anchor::of);
        if let Some(inner) = anchors.take_while(shares_frame).position(|it| it.hook == new.hook) {
            (0..=inner).for_each(|_| abandon(writer));
        }
        let top = writer.open_frames().last()?;
        if shares_frame(&Anchor::of(top)) {
            return Some((Anchor::of(top), top.entry.what.load(Relaxed)));
        }
        self.unwind_below(writer, slot);
        None
    }

    /// Closes the call that exits, and those within it.
    #[inline(always)]
    pub fn leave(&self, writer: &mut Writer, exit: &Exit) {
        let Some(top) = innermost(writer) else { return };
        if writer.excess > 0 && top.sp >= exit.sp {
            writer.excess -= 1;
        } else if exit.is_of_innermost(writer) {
            writer.excess = 0;
            writer.leave(step::EXIT);
        } else {
            self.leave_after_jump(writer, exit);
        }
    }

    #[cold]
    #[inline(never)]
    fn leave_after_jump(&self, writer: &mut Writer, exit: &Exit) {
        self.unwind(writer, exit.sp, usize::from(exit.frame_is_gone));
        // Only calls that were inlined in it can still be open within this one.
        let Some(top) = innermost(writer) else { return };
        let frames = writer.open_frames().iter().rev();
        let mut in_frame = frames.take_while(|frame| Anchor::of(frame).sp == top.sp);
        if let Some(inner) = in_frame.position(|frame| exit.is_of(frame)) {
            (0..inner).for_each(|_| abandon(writer));
            writer.excess = 0;
            writer.leave(step::EXIT);
        }
    }

    /// Whether an untimed call with its return address at `slot` is within the depth limit.
    pub fn admits_untimed(&self, writer: &Writer, slot: usize) -> bool {
        let open = &self.untimed[..self.untimed_depth.get()];
        let depth = open.iter().rposition(|outer| outer.get() > slot).map_or(0, |index| index + 1);
        let is_admitted = writer.open_frames().len() + depth < writer.max_depth;
        if is_admitted {
            self.untimed[depth].set(slot);
        }
        self.untimed_depth.set(depth + usize::from(is_admitted));
        is_admitted
    }
}

fn abandon(writer: &mut Writer) {
    writer.excess = 0;
    writer.leave(step::UNWOUND);
}
