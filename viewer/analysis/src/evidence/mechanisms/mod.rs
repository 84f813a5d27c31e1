//! The kinds of wait, and which of them explains a sleep or a stretch of running.

mod child;
mod condition;
mod dirty_pages;
mod disk;
mod file_lock;
pub(crate) mod idle_cpu;
pub(crate) mod interrupted;
mod kernel_lock;
mod lock;
mod memory;
mod network;
mod pipe;
pub(crate) mod preempted;
pub(crate) mod quota;
pub(crate) mod running;
pub(crate) mod runtime;
mod socket;
mod stopped;
pub(crate) mod timer;
pub(crate) mod unknown;
pub(crate) mod woken;

use ringscope_model::{Model, StackId};

use super::cause::Mechanism;
use super::frames;
use super::sleep::Sleep;

/// The first that fits is taken, so the particular come before the general.
const RECOGNISED: &[&[&Mechanism]] = &[
    stopped::ALL,
    dirty_pages::ALL,
    kernel_lock::ALL,
    memory::ALL,
    disk::ALL,
    file_lock::ALL,
    runtime::ALL,
    lock::ALL,
    child::ALL,
    network::ALL,
    socket::ALL,
    pipe::ALL,
    timer::ALL,
    condition::ALL,
    woken::ALL,
];

fn recognised() -> impl Iterator<Item = &'static Mechanism> {
    RECOGNISED.iter().flat_map(|of_file| of_file.iter().copied())
}

pub(super) fn of_sleep(sleep: &Sleep<'_>) -> &'static Mechanism {
    recognised().find(|it| (it.explains)(sleep)).unwrap_or(&unknown::BLOCKED)
}

/// What a thread was busy with, by its samples. What has under a fifth of them is plain running.
pub(crate) fn of_samples(
    model: &Model,
    mut samples: Vec<(StackId, u64)>,
) -> Vec<(&'static Mechanism, Vec<(StackId, u64)>)> {
    let count = |samples: &[(StackId, u64)]| samples.iter().map(|(_, count)| count).sum::<u64>();
    let (min_count, mut parts) = ((count(&samples) / 5).max(3), Vec::new());
    for mechanism in recognised().filter(|it| !it.runs_in.is_empty()) {
        let (own, others): (Vec<_>, _) =
            samples.iter().partition(|it| frames::has_any(model, it.0, mechanism.runs_in));
        if count(&own) >= min_count {
            parts.push((mechanism, own));
            samples = others;
        }
    }
    match parts.last_mut() {
        Some((_, last)) if count(&samples) < min_count => last.append(&mut samples),
        _ => parts.push((&running::RUNNING, samples)),
    }
    parts
}
