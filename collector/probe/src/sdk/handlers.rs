//! What the function hooks do.
//!
//! Return addresses are never changed, so nothing tells of a `longjmp` or an exception. Each hook
//! instead compares its place on the machine stack with those of the open calls, and closes the
//! ones that cannot be running any more.

use crate::runtime::calls::modules;
use crate::runtime::calls::stack::{self, Anchor, Exit, ThreadState};
use crate::runtime::writer::Writer;
use crate::runtime::{process, state, thread};
use crate::shared::layout::{self, SpanBufferKind, step};

/// `mcount`: a function has set up its frame, at `frame_pointer`.
pub extern "C" fn on_mcount(sp: *const usize, frame_pointer: *const usize) {
    // SAFETY: return addresses lie at the hook's stack pointer and above a saved frame pointer.
    let (function, slot) = unsafe { (*sp, frame_pointer.add(1)) };
    with_writer(sp, true, |writer, state| {
        if let Some(function) = modules::selected_code(function, writer.selective) {
            enter_untimed(writer, state, function, slot);
        }
    });
}

/// `__fentry__`: a function has done nothing yet.
pub extern "C" fn on_fentry(sp: *const usize) {
    const POP_R10: [u8; 2] = [0x41, 0x5a];
    // SAFETY: the hook's return address points to code, and the function's own lies above it.
    let (function, slot) = unsafe {
        // A nested function keeps its static chain on the stack while it calls the hook.
        let pushed = usize::from(*(*sp as *const [u8; 2]) == POP_R10);
        (*sp, sp.add(1 + pushed))
    };
    with_writer(sp, true, |writer, state| {
        let Some(function) = modules::selected_code(function, writer.selective) else { return };
        if !modules::has_return_hooks(function) {
            return enter_untimed(writer, state, function, slot);
        }
        // SAFETY: see above.
        let caller = unsafe { *slot };
        let anchor = Anchor { sp: slot.addr() - size_of::<usize>(), returns_to: caller, hook: 0 };
        state.unwind_below(writer, slot.addr());
        writer.enter(function, caller_code(caller), Some(anchor.words()));
    });
}

/// `__return__`: a function is about to return or to jump to another, and its frame is gone.
pub extern "C" fn on_return(sp: *const usize) {
    with_writer(sp, false, |writer, state| {
        state.unwind_below(writer, sp.addr());
        match stack::innermost(writer) {
            Some(top) if top.sp == sp.addr() => {
                writer.excess = 0;
                writer.leave(step::EXIT);
            }
            _ => writer.excess = writer.excess.saturating_sub(1),
        }
    });
}

/// `__cyg_profile_func_enter`: called for inlined functions too, from their host's frame.
pub extern "C" fn on_enter(function: usize, returns_to: usize, sp: *const usize) {
    let is_done = with_writer_quickly(sp, |writer, state| {
        let codes =
            modules::recent_code(function).zip(modules::recent_code(returns_to.wrapping_sub(1)));
        let Some((function, caller)) = codes else { return false };
        // SAFETY: the hook's return address lies at its stack pointer.
        let anchor = Anchor { sp: sp.addr(), returns_to, hook: unsafe { *sp } };
        // SAFETY: the compiler passes the return address of the frame that called the hook.
        let slot = unsafe { stack::return_slot(sp, returns_to) };
        state.are_all_above(writer, slot)
            && writer.enter_quickly(function, caller, Some(anchor.words()))
    });
    if !is_done {
        on_any_enter(function, returns_to, sp);
    }
}

#[inline(never)]
extern "C" fn on_any_enter(function: usize, returns_to: usize, sp: *const usize) {
    with_writer(sp, true, |writer, state| {
        let Some(function) = modules::selected_code(function, writer.selective) else { return };
        // SAFETY: the hook's return address lies at its stack pointer.
        let mut anchor = Anchor { sp: sp.addr(), returns_to, hook: unsafe { *sp } };
        // SAFETY: the compiler passes the return address of the frame that called the hook.
        let caller = match unsafe { state.find_host(writer, sp, &anchor) } {
            Some((host, host_function)) => {
                anchor.sp = host.sp;
                host_function
            }
            None => caller_code(returns_to),
        };
        writer.enter(function, caller, Some(anchor.words()));
    });
}

/// `__cyg_profile_func_exit`.
pub extern "C" fn on_exit(function: usize, returns_to: usize, sp: *const usize) {
    // SAFETY: the hook's return address lies at its stack pointer.
    let frame_is_gone = unsafe { *sp } == returns_to;
    let exit = Exit { function, returns_to, sp: sp.addr(), frame_is_gone };
    let leave = |writer: &mut Writer, _: &_| {
        exit.is_of_innermost(writer) && writer.leave_quickly(step::EXIT)
    };
    if !with_writer_quickly(sp, leave) {
        on_any_exit(function, returns_to, sp, frame_is_gone);
    }
}

#[inline(never)]
extern "C" fn on_any_exit(
    function: usize,
    returns_to: usize,
    sp: *const usize,
    frame_is_gone: bool,
) {
    with_writer(sp, false, |writer, state| {
        if !writer.selective || modules::selected_code(function, true).is_some() {
            state.leave(writer, &Exit { function, returns_to, sp: sp.addr(), frame_is_gone });
        }
    });
}

/// Records a call whose exit will not be seen. Its return address is at `slot`.
#[inline(always)]
fn enter_untimed(writer: &mut Writer, state: &ThreadState, function: u64, slot: *const usize) {
    state.unwind_below(writer, slot.addr());
    if writer.max_depth == usize::MAX || state.admits_untimed(writer, slot.addr()) {
        // SAFETY: the slot is in the calling function's frame.
        let _ = writer.point(function, caller_code(unsafe { *slot }));
    }
}

/// The call instruction is in the caller even where the address after it is not.
#[inline(always)]
fn caller_code(returns_to: usize) -> u64 {
    modules::code(returns_to.saturating_sub(1))
}

#[inline(always)]
fn with_writer(sp: *const usize, is_entry: bool, write: impl FnOnce(&mut Writer, &ThreadState)) {
    let Some(thread) = process::current_thread() else {
        if is_entry {
            state::count_homeless::<()>();
        }
        return;
    };
    let session = layout::session_from_state(state::load());
    if session != 0 {
        let buffer = &thread.buffers[SpanBufferKind::Calls as usize];
        buffer.write(thread.slot.get(), session, sp.addr(), is_entry, |writer| {
            write(writer, &thread.hooks)
        });
    }
}

/// The usual case, which calls no function. Returns false if it has done nothing.
#[inline(always)]
fn with_writer_quickly(
    sp: *const usize,
    write: impl FnOnce(&mut Writer, &ThreadState) -> bool,
) -> bool {
    thread::existing().is_some_and(|thread| {
        let buffer = &thread.buffers[SpanBufferKind::Calls as usize];
        buffer.write_quickly(sp.addr(), |writer| !writer.selective && write(writer, &thread.hooks))
    })
}
