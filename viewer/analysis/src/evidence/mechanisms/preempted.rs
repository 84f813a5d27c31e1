//! Runnable, while another task has the CPU.

use ringscope_model::store::Class;
use ringscope_model::time::TimeNs;
use ringscope_model::{Model, Priority, ThreadId, ThreadState};

use crate::evidence::rivals::{behind, name_largest};
use crate::evidence::{CauseKind, Mechanism, Phrase, Remarks, Share, Shares};
use crate::words;

/// Idle CPUs are looked for during this many stretches of a wait, times CPUs.
const MAX_IDLE_LOOKUPS: usize = 512;

pub(crate) static PREEMPTED: Mechanism = Mechanism {
    reason: "preempted",
    kind: CauseKind::Preempted,
    describe,
    remark,
    ..Mechanism::DEFAULT
};

fn describe(it: &Phrase<'_>) -> String {
    let rivals = name_largest(it, "tasks", |share| rival(it.model, share));
    format!("{} {rivals}{}", behind(it), it.on_cpus())
}

fn rival(model: &Model, share: &Share) -> String {
    let thread = share.cause.holder.expect("a rival that was not recorded is another mechanism");
    let mut text = words::task(model, thread);
    if text == words::RECORDER {
        return text;
    }
    if model.thread_name(thread) == model.thread_name(share.subject()) {
        text = format!("another {text}");
    }
    match share.priority {
        Some(priority) if priority != words::DEFAULT_PRIORITY => {
            format!("{text} ({})", words::priority(priority))
        }
        _ => text,
    }
}

fn remark(shares: &Shares<'_>, remarks: &mut Remarks) {
    let model = shares.model;
    let inversion = shares.shares.iter().find_map(|share| Some((share, inversion(model, share)?)));
    if let Some((share, note)) = inversion.filter(|(share, _)| share.ns >= shares.large_ns() / 2) {
        remarks.priority_inversion = true;
        remarks.notes.push(note);
        remarks.advice.push(format!(
            "If they share a lock, give it priority inheritance (PTHREAD_PRIO_INHERIT). Otherwise run {} at the priority of {}.",
            words::thread(model, share.subject()),
            words::thread(model, share.chain.victim)
        ));
    }
    let is_movable = |share: &&Share| {
        share.ns >= 2 * shares.large_ns()
            && share.cause.holder.is_some_and(|rival| !model.tasks.process_of(rival).is_recorder)
    };
    if let Some(share) = shares.largest_if_notable().filter(is_movable) {
        remarks.advice.extend(affinity(model, share));
        remarks.advice.extend(priority(model, share).filter(|_| !remarks.priority_inversion));
    }
}

/// The victim waited for a lesser thread, which a thread that is also lesser kept off its CPU.
fn inversion(model: &Model, share: &Share) -> Option<String> {
    let rival = share.cause.holder?;
    let (victim, holder, time) =
        (share.chain.victim, share.chain.holders().last()?, share.longest.start);
    let (high, low) = (priority_at(model, victim, time)?, priority_at(model, holder, time)?);
    let middle = share.priority?;
    let named = |thread, priority| {
        format!("{} ({})", words::thread(model, thread), words::priority(priority))
    };
    // Among ordinary tasks it counts only if the rival outranks the holder too.
    let is_urgent = words::is_real_time(high) || middle < low;
    (high < low && high < middle && is_urgent).then(|| {
        format!(
            "Priority inversion: {} waited for {}, which {} kept off the CPU.",
            named(victim, high),
            named(holder, low),
            named(rival, middle)
        )
    })
}

/// Another CPU was idle for most of the wait.
fn affinity(model: &Model, share: &Share) -> Option<String> {
    let source = model.cpus[share.cpu?].source;
    let ranges =
        &share.ranges[..share.ranges.len().min(MAX_IDLE_LOOKUPS.div_ceil(model.cpus.len()))];
    let waited_ns: i64 = ranges.iter().map(|range| range.len_ns()).sum();
    let others = model.cpus.values().filter(|cpu| {
        cpu.source == source && cpu.sees_all_tasks && !share.cpus.contains(&cpu.number)
    });
    let idle_times = others.filter_map(|cpu| {
        let runs = model.tracks[cpu.runs?].lane();
        let busy = ranges.iter().map(|&range| runs.totals(range));
        let busy_ns: i64 = busy.map(|sum| sum.ns(Class::Running) + sum.ns(Class::Unknown)).sum();
        Some((waited_ns - busy_ns, std::cmp::Reverse(cpu.number)))
    });
    let (idle_ns, number) = idle_times.max().filter(|(idle_ns, _)| *idle_ns > waited_ns / 2)?;
    Some(format!(
        "CPU {} was idle for {:.0}% of that wait. Let {} run there (taskset), or move {} there.",
        number.0,
        idle_ns as f64 * 100.0 / waited_ns as f64,
        words::thread(model, share.subject()),
        words::thread(model, share.cause.holder?)
    ))
}

/// The rival's priority is why it kept the CPU.
fn priority(model: &Model, share: &Share) -> Option<String> {
    let (theirs, ours) =
        (share.priority?, priority_at(model, share.subject(), share.longest.start)?);
    let (rival, victim) =
        (words::thread(model, share.cause.holder?), words::thread(model, share.subject()));
    let (their_rank, our_rank) = (words::priority(theirs), words::priority(ours));
    let tool = if words::is_real_time(theirs) { "chrt" } else { "renice" };
    match theirs.cmp(&ours) {
        // No priority that a user can give beats the deadline class or the kernel's stopper.
        _ if theirs <= 0 => None,
        std::cmp::Ordering::Less => Some(format!(
            "{rival} ({their_rank}) outranks {victim} ({our_rank}). If {victim} is the more urgent, reverse that ({tool})."
        )),
        std::cmp::Ordering::Equal if rival != victim => Some(format!(
            "{victim} and {rival} have the same priority ({our_rank}). If {victim} is the more urgent, raise it (chrt)."
        )),
        _ => None,
    }
}

/// The priority with which the thread next ran, or else last ran.
fn priority_at(model: &Model, thread: ThreadId, time: TimeNs) -> Option<Priority> {
    const NEARBY_ROWS: u64 = 8;
    let states = model.states(thread)?;
    let index = states.index_at(time);
    let before = states.rows_by_index(index.saturating_sub(NEARBY_ROWS)..index).rev();
    states.rows_by_index(index..index + NEARBY_ROWS).chain(before).find_map(|row| {
        match ThreadState::from_row(&row) {
            ThreadState::Running { priority, .. } => priority,
            _ => None,
        }
    })
}
