//! Durations, priorities and lists as they stand in a sentence.

pub(crate) use ringscope_model::format::duration;
use ringscope_model::{Model, Priority, ThreadId};

/// Kernel priorities below this are real time.
const FIRST_NORMAL_PRIORITY: Priority = 100;
pub(crate) const DEFAULT_PRIORITY: Priority = 120;

pub(crate) fn is_real_time(priority: Priority) -> bool {
    priority < FIRST_NORMAL_PRIORITY
}

/// In the terms of `chrt` and `nice`.
pub(crate) fn priority(priority: Priority) -> String {
    match priority {
        ..0 => "deadline class".to_owned(),
        0..FIRST_NORMAL_PRIORITY => {
            format!("real-time priority {}", FIRST_NORMAL_PRIORITY - 1 - priority)
        }
        _ => format!("nice {}", priority - DEFAULT_PRIORITY),
    }
}

pub(crate) fn thread(model: &Model, thread: ThreadId) -> String {
    match model.thread_name(thread) {
        "" => format!("thread {}", model.tasks[thread].tid),
        name => name.to_owned(),
    }
}

/// "a", "a and b", "a, b and c".
pub(crate) fn list(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

/// " on CPU 1", or nothing if none is known.
pub(crate) fn on_cpus(numbers: &[u32]) -> String {
    match numbers {
        [] => String::new(),
        [only] => format!(" on CPU {only}"),
        [_, _] | [_, _, _] => {
            format!(" on CPUs {}", list(&numbers.iter().map(u32::to_string).collect::<Vec<_>>()))
        }
        _ => format!(" on {} CPUs", numbers.len()),
    }
}

pub(crate) const RECORDER: &str = "ringscope itself";

/// A thread that did something to another.
pub(crate) fn task(model: &Model, id: ThreadId) -> String {
    if model.tasks.process_of(id).is_recorder { RECORDER.to_owned() } else { thread(model, id) }
}

/// `device` is the kernel's `dev_t`.
pub(crate) fn disk(device: u32) -> String {
    format!("disk {}:{}", device >> 20, device & 0xf_ffff)
}
