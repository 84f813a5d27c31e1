//! What rows and their owners are called on screen, and which colour they take.

use std::borrow::Cow;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::store::{Class, Row};
use crate::{CommandLine, CpuRun, Model, Owner, ProcessId, ThreadId, Track, TrackKind, Unit};

/// Between the parts of a label that can be cut short at any of them.
pub const PART_SEPARATOR: &str = " · ";

pub fn row_name<'a>(model: &'a Model, track: &Track, row: &Row) -> Cow<'a, str> {
    match (track.kind, row.label()) {
        (TrackKind::ThreadStates, _) | (_, None) => state_name(row.class).into(),
        (TrackKind::Cpu, _) => {
            // The name at the end, since a new process renames itself in its first run.
            let name = |run: CpuRun| &model.strings[model.tasks[run.thread].name_at(row.end)];
            CpuRun::from_row(row).map_or("Unknown", name).into()
        }
        (TrackKind::Spans | TrackKind::Instants, Some(label)) => match row.class {
            Class::Unclosed => format!("{} (unclosed)", model.label_name(label)).into(),
            _ => model.label_name(label).into(),
        },
        (TrackKind::Samples, _) => {
            let innermost = model.stacks.walk(row.stack()).next();
            innermost.map_or("Sample", |frame| model.function_name(frame.function)).into()
        }
        (TrackKind::Counter { .. }, _) => model.strings[track.name].into(),
    }
}

/// What a row is labelled with. A run has its thread's id last, since threads share names.
pub fn slice_name<'a>(model: &'a Model, track: &Track, row: &Row) -> Cow<'a, str> {
    let name = row_name(model, track, row);
    match (track.kind == TrackKind::Cpu).then(|| CpuRun::from_row(row)).flatten() {
        Some(run) => format!("{name} {}", model.tasks[run.thread].tid).into(),
        None => name,
    }
}

/// A thread keeps one colour everywhere, and so does a span's name.
pub fn row_tint(model: &Model, track: &Track, row: &Row) -> u32 {
    match (track.kind, row.label(), track.owner) {
        (TrackKind::Cpu, ..) => {
            CpuRun::from_row(row).map_or(0, |run| thread_tint(model, run.thread))
        }
        (TrackKind::Spans | TrackKind::Instants, Some(label), _) => {
            FxBuildHasher.hash_one(model.label_name(label)) as u32
        }
        (_, _, Owner::Thread(thread)) => thread_tint(model, thread),
        _ => 0,
    }
}

pub fn thread_tint(model: &Model, thread: ThreadId) -> u32 {
    Some(model.tasks[thread].tid).filter(|&tid| tid != 0).unwrap_or(thread.0)
}

pub fn state_name(class: Class) -> &'static str {
    match class {
        Class::Running => "Running",
        Class::Runnable => "Runnable",
        Class::Preempted => "Preempted",
        Class::Sleeping => "Sleeping",
        Class::Uninterruptible => "Uninterruptible",
        Class::Unknown | Class::Unclosed => "Unknown",
    }
}

/// An owner's name, and its pid or tid if it has one.
pub fn owner_parts(model: &Model, owner: Owner) -> (String, String) {
    let id = |id: u32| if id == 0 { String::new() } else { id.to_string() };
    let or = |name: &str, unnamed: &str| if name.is_empty() { unnamed } else { name }.to_owned();
    match owner {
        Owner::Machine(_) => ("Machine".into(), String::new()),
        Owner::Cpu(cpu) => (format!("CPU {}", model.cpus[cpu].number), String::new()),
        Owner::Process(process) => {
            (or(&process_name(model, process), "Process"), id(model.tasks[process].pid))
        }
        Owner::Thread(thread) => {
            (or(model.thread_name(thread), "Thread"), id(model.tasks[thread].tid))
        }
    }
}

/// What it does, such as `cc1 parser.c`, or else the name that the kernel has for it.
pub fn process_name(model: &Model, process: ProcessId) -> String {
    let process = &model.tasks[process];
    let name =
        process.command_lines.last().map(CommandLine::short_name).filter(|it| !it.is_empty());
    name.unwrap_or_else(|| model.strings[process.name].to_owned())
}

/// Such as `git 4012`.
pub fn owner_name(model: &Model, owner: Owner) -> String {
    let (name, id) = owner_parts(model, owner);
    if id.is_empty() { name } else { format!("{name} {id}") }
}

pub fn unit_name(kind: TrackKind) -> &'static str {
    match kind {
        TrackKind::Counter { unit: Unit::Nanoseconds, .. } => "ns",
        TrackKind::Counter { unit: Unit::Bytes, .. } => "bytes",
        TrackKind::Counter { unit: Unit::Percent, .. } => "%",
        _ => "",
    }
}
