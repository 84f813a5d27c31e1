//! What is found to be late, and how it is explained.

mod explaining;
mod finding;
mod stalls;
mod sums;

use ringscope_analysis::late::Incident;
use ringscope_model::{Model, ThreadId};

fn thread(model: &Model, tid: u32) -> ThreadId {
    model.tasks.threads().iter().find(|(_, thread)| thread.tid == tid).unwrap().0
}

/// The sentence, and then what else the user reads.
fn told(incident: &Incident) -> String {
    let lines = [&incident.text].into_iter().chain(&incident.notes).chain(&incident.advice);
    lines.cloned().collect::<Vec<_>>().join("\n")
}
