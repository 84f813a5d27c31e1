//! A Python program's profile is about its own functions, and not about how CPython runs them.
//!
//! The model keeps every native frame. These two rules apply only where stacks are summed.

use ringscope_model::{CodeKind, Frame, Stacks, Strings};

const MACHINERY_PREFIXES: [&str; 7] =
    ["_Py", "Py", "pymain_", "pyrun_", "run_", "slot_", "pythread_"];
const MACHINERY_WORDS: [&str; 5] = ["+0x", "call", "_eval", "gen_send", "thread_run"];

/// Takes out the interpreter's frames that only lead to a Python function. `path` is outermost first.
pub(super) fn drop_call_machinery(stacks: &Stacks, strings: &Strings, path: &mut Vec<&Frame>) {
    let Some(mut left) = path.iter().rposition(|frame| is_generated(stacks, frame)) else { return };
    path.retain(|frame| {
        let name = &strings[stacks.functions()[frame.function].name];
        let is_outside = left > 0;
        left = left.saturating_sub(1);
        !(is_outside
            && is_interpreter(stacks, strings, frame)
            && (MACHINERY_PREFIXES.iter().any(|it| name.starts_with(it))
                || MACHINERY_WORDS.iter().any(|it| name.contains(it))))
    });
}

/// The index of the innermost Python function, if all that is inside it is the interpreter's code.
pub(super) fn served_call(stacks: &Stacks, strings: &Strings, path: &[&Frame]) -> Option<usize> {
    let at = path.iter().rposition(|frame| !is_interpreter(stacks, strings, frame))?;
    is_generated(stacks, path[at]).then_some(at)
}

fn is_generated(stacks: &Stacks, frame: &Frame) -> bool {
    stacks.functions()[frame.function].kind == CodeKind::Jit
}

fn is_interpreter(stacks: &Stacks, strings: &Strings, frame: &Frame) -> bool {
    let function = stacks.functions()[frame.function];
    function.kind == CodeKind::User
        && strings[function.module].trim_start_matches("lib").starts_with("python")
}
