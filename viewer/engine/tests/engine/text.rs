//! A model as text that a test can expect. Times are microseconds from the start.

use ringscope_analysis::report::{self, Filter};
use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::*;

/// A line for each lane that has rows, and one for each diagnostic.
pub fn timeline(model: &Model) -> String {
    let mut lines = Vec::new();
    for track in model.tracks.values() {
        for lane in track.lanes().iter().filter(|lane| !lane.is_empty()) {
            let rows: Vec<String> =
                lane.rows(TimeRange::ALL).map(|row| row_text(model, track.kind, &row)).collect();
            lines.push(format!("{}: {}", owner_text(model, track.owner), rows.join(", ")));
        }
    }
    let findings =
        model.diagnostics.all().iter().map(|found| format!("{:?} x{}", found.kind, found.count));
    lines.into_iter().chain(findings).collect::<Vec<_>>().join("\n")
}

pub fn sched(model: &Model, filter: &Filter) -> String {
    let line = |times: report::ThreadTimes| {
        let [running, runnable, blocked, unknown, max_delay] = [
            times.running_ns,
            times.runnable_ns,
            times.blocked_ns,
            times.unknown_ns,
            times.max_delay_ns,
        ]
        .map(|ns| ns / 1000);
        format!(
            "{} {}/{}: running {running}, runnable {runnable}, blocked {blocked}, unknown {unknown}, \
             switches {}, preemptions {}, max delay {max_delay}",
            times.name, times.pid, times.tid, times.switches, times.preemptions
        )
    };
    report::sched(model, filter).threads.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

fn owner_text(model: &Model, owner: Owner) -> String {
    match owner {
        Owner::Machine(_) => "machine".to_owned(),
        Owner::Cpu(cpu) => format!("cpu{}", model.cpus[cpu].number),
        Owner::Process(process) => format!("process {}", model.tasks[process].pid),
        Owner::Thread(thread) => {
            format!(
                "{} {}/{}",
                model.thread_name(thread),
                model.tasks.process_of(thread).pid,
                model.tasks[thread].tid
            )
        }
    }
}

fn row_text(model: &Model, kind: TrackKind, row: &Row) -> String {
    let what = match kind {
        _ if row.class == Class::Unknown => "?".to_owned(),
        TrackKind::Cpu => model.thread_name(CpuRun::from_row(row).unwrap().thread).to_owned(),
        TrackKind::ThreadStates => state_text(model, ThreadState::from_row(row)),
        TrackKind::Counter { .. } => row.number().to_string(),
        _ if row.class == Class::Unclosed => {
            format!("{} unclosed", model.label_name(row.label().unwrap()))
        }
        _ => model.label_name(row.label().unwrap()).to_owned(),
    };
    let [start, end] = [row.start, row.end].map(|time| (time - model.range().start) / 1000);
    if start == end { format!("{start} {what}") } else { format!("{start}-{end} {what}") }
}

fn state_text(model: &Model, state: ThreadState) -> String {
    match state {
        ThreadState::Running { .. } => "run".to_owned(),
        ThreadState::Waiting { reason: WaitReason::Preempted, .. } => "preempted".to_owned(),
        ThreadState::Waiting { reason: WaitReason::Woken(waker), .. } => match waker {
            Some(Waker::Thread(thread)) => format!("woken by {}", model.thread_name(thread)),
            Some(Waker::Interrupt { label, .. }) => format!("woken by {}", model.label_name(label)),
            None => "woken".to_owned(),
        },
        other => format!("{other:?}").to_lowercase(),
    }
}
