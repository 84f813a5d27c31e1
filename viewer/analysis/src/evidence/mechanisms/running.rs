//! On a CPU.

use ringscope_model::{Model, StackId};
use rustc_hash::FxHashMap;

use crate::evidence::{CauseKind, Mechanism, Phrase, frames};

pub(crate) static RUNNING: Mechanism =
    Mechanism { reason: "running", kind: CauseKind::Running, describe, ..Mechanism::DEFAULT };

/// All else is called from these, so they say nothing.
const ENTRIES: [&str; 9] = [
    "_start",
    "__libc_start_",
    "start_thread",
    "clone3",
    "entry_SYSCALL",
    "do_syscall_64",
    "x64_sys_call",
    "el0",
    "invoke_syscall",
];

fn describe(it: &Phrase<'_>) -> String {
    let model = it.model;
    let samples = &it.shares[0].samples;
    let user = busiest_function(model, samples);
    match (innermost_in_most(samples, |stack| frames::kernel_functions(model, stack)), user) {
        (Some(kernel), Some(user)) => {
            format!("running (mostly in the kernel's {kernel}, from {user})")
        }
        (Some(kernel), None) => format!("running (mostly in the kernel's {kernel})"),
        (None, Some(user)) => format!("running (mostly in {user})"),
        (None, None) => "running".to_owned(),
    }
}

/// Outside the kernel, and the program's own if possible.
pub(crate) fn busiest_function<'a>(
    model: &'a Model,
    samples: &[(StackId, u64)],
) -> Option<&'a str> {
    let own = innermost_in_most(samples, |stack| frames::own_functions(model, stack));
    own.or_else(|| innermost_in_most(samples, |it| frames::user_functions(model, it)))
}

/// Of the functions that most samples were in or below, the one nearest to where they were taken.
fn innermost_in_most<'a, Names: Iterator<Item = &'a str>>(
    samples: &[(StackId, u64)],
    names: impl Fn(StackId) -> Names,
) -> Option<&'a str> {
    /// The samples that have a function, their depths, and the last stack that counted.
    type Sums = (u64, u64, Option<StackId>);
    let mut by_name: FxHashMap<&str, Sums> = FxHashMap::default();
    for &(stack, count) in samples {
        for (depth, name) in (0..).zip(names(stack)) {
            let sums = by_name.entry(name).or_default();
            if sums.2 != Some(stack) {
                *sums = (sums.0 + count, sums.1 + count * depth, Some(stack));
            }
        }
    }
    let half = (samples.iter().map(|(_, count)| count).sum::<u64>() / 2).max(2);
    let is_entry = |name: &str| ENTRIES.iter().any(|it| name.starts_with(it));
    let in_most = by_name.into_iter().filter(|(name, sums)| sums.0 > half && !is_entry(name));
    in_most.min_by_key(|&(name, sums)| (sums.1 * 1000 / sums.0, name)).map(|(name, _)| name)
}
