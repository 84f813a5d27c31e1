//! What the function names of a stack tell.

use ringscope_model::{CodeKind, Frame, Model, StackId};

/// Modules whose functions only lead to a system call.
const SYSTEM_MODULES: [&str; 6] = ["libc.", "libc-", "libpthread", "ld-", "[vdso]", "libstdc++"];

const RUNTIME_MODULES: [&str; 8] =
    ["python", "libpython", "libjvm", "libjava", "libnio", "libnet.", "node", "libnode"];

/// Kernel functions that put any task to sleep, whatever for.
const SCHEDULER: [&str; 5] = ["__schedule", "schedule", "io_schedule", "bpf_", "__bpf_"];

const STANDARD_LIBRARIES: [&str; 6] = ["java.", "jdk.", "sun.", "runtime.", "syscall.", "std::"];

const MAX_WRAPPERS: usize = 5;

/// Innermost first.
pub(crate) fn function_names(model: &Model, stack: StackId) -> impl Iterator<Item = &str> {
    model.stacks.walk(stack).map(|frame| model.function_name(frame.function))
}

/// Whether a function's name begins with one of `prefixes`.
pub(crate) fn has_any(model: &Model, stack: StackId, prefixes: &[&str]) -> bool {
    function_names(model, stack).any(|name| prefixes.iter().any(|it| name.starts_with(it)))
}

/// The named native functions of the program and its libraries, innermost first.
pub(super) fn user_functions(model: &Model, stack: StackId) -> impl Iterator<Item = &str> {
    let is_wanted =
        |frame: &&Frame| is_named_user_code(model, frame) && !is_generated(model, frame);
    model.stacks.walk(stack).filter(is_wanted).map(|frame| model.function_name(frame.function))
}

/// The named functions but the C library's, and but a runtime's where the program's own are known.
pub(super) fn own_functions(model: &Model, stack: StackId) -> impl Iterator<Item = &str> {
    let is_hosted = |frame: &Frame| is_generated(model, frame) && is_named_user_code(model, frame);
    let runtimes: &[&str] =
        if model.stacks.walk(stack).any(is_hosted) { &RUNTIME_MODULES } else { &[] };
    let is_own = move |frame: &&Frame| {
        let module = model.function_module(frame.function);
        let is_foreign = SYSTEM_MODULES.iter().chain(runtimes).any(|it| module.starts_with(it));
        is_named_user_code(model, frame) && (!is_foreign || is_generated(model, frame))
    };
    model.stacks.walk(stack).filter(is_own).map(|frame| model.function_name(frame.function))
}

fn is_generated(model: &Model, frame: &Frame) -> bool {
    kind(model, frame) == CodeKind::Jit
}

/// The program's innermost function that does more than wait, or else its innermost.
pub(crate) fn waiting_function(model: &Model, stack: StackId) -> Option<&str> {
    let is_wrapper = |name| has_word(name, &["wait", "timedwait", "poll", "park", "futex"]);
    let is_library = |name: &str| STANDARD_LIBRARIES.iter().any(|it| name.starts_with(it));
    let mut near = own_functions(model, stack).filter(|name| !is_library(name)).take(MAX_WRAPPERS);
    near.find(|&name| !is_wrapper(name)).or_else(|| own_functions(model, stack).next())
}

/// Whether `name`, in snake or camel case, has one of `words`. "clock" and "block" are no "lock".
pub(super) fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.split(['(', '<']).next().unwrap_or(name).as_bytes();
    let is_one_word = |a: &u8, b: &u8| a.is_ascii_alphabetic() && b.is_ascii_lowercase();
    name.chunk_by(is_one_word)
        .any(|it| words.iter().any(|word| it.eq_ignore_ascii_case(word.as_bytes())))
}

/// The kernel functions that chose to sleep or were busy, innermost first.
pub(super) fn kernel_functions(model: &Model, stack: StackId) -> impl Iterator<Item = &str> {
    let frames = model.stacks.walk(stack).filter(|frame| kind(model, frame) == CodeKind::Kernel);
    let names = frames.map(|frame| model.function_name(frame.function));
    names.filter(|name| !is_scheduler(name))
}

pub(crate) fn is_scheduler(function: &str) -> bool {
    SCHEDULER.iter().any(|it| function.starts_with(it))
}

pub(crate) fn kernel_depth(model: &Model, stack: StackId) -> usize {
    model.stacks.walk(stack).take_while(|frame| kind(model, frame) == CodeKind::Kernel).count()
}

fn is_named_user_code(model: &Model, frame: &Frame) -> bool {
    let name = model.function_name(frame.function);
    matches!(kind(model, frame), CodeKind::User | CodeKind::Jit)
        && !name.contains("+0x")
        && !name.starts_with('[')
}

fn kind(model: &Model, frame: &Frame) -> CodeKind {
    model.stacks.functions()[frame.function].kind
}

#[cfg(test)]
mod tests {
    use super::has_word;

    #[test]
    fn a_lock_is_a_whole_word() {
        for name in ["__lll_lock_wait", "LWLockAcquire", "XactLockTableWait", "Mutex::lock()"] {
            assert!(has_word(name, &["lock"]), "{name}");
        }
        for name in ["clock_nanosleep", "BlockingQueue", "unlock", "wait(std::unique_lock&)"] {
            assert!(!has_word(name, &["lock"]), "{name}");
        }
    }
}
