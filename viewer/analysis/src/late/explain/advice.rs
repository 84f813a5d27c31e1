//! What the shares of an incident support beyond their sum: notes, and advice.
//!
//! Each rule needs its evidence to cover a large part of the incident, or says nothing.

use ringscope_model::store::Class;
use ringscope_model::time::TimeNs;
use ringscope_model::{Model, Priority, ThreadId, ThreadState};

use super::tally::Share;
use super::walk::Culprit;
use crate::late::{CauseKind, Incident, IncidentKind, interrupts, words};

/// A cause matters from one part in this many.
const LARGE: i64 = 4;

/// Waits shorter than this are what a scheduler costs, and call for no advice.
const MIN_ADVISED_NS: i64 = 500_000;

/// Idle CPUs are looked for during this many stretches of a wait, times CPUs.
const MAX_IDLE_LOOKUPS: usize = 512;

pub(super) fn add(model: &Model, shares: &[Share], incident: &mut Incident) {
    let large_ns = (incident.duration_ns / LARGE).max(1);
    let total = |is_meant: &dyn Fn(&Share) -> bool| -> i64 {
        shares.iter().filter(|share| is_meant(share)).map(|share| share.ns).sum()
    };
    let largest = |kind| {
        let share = shares.iter().find(|share| share.kind() == kind)?;
        (total(&|share| share.kind() == kind) >= large_ns.max(MIN_ADVISED_NS)).then_some(share)
    };
    let inversion = shares.iter().find_map(|share| Some((share, inversion(model, share)?)));
    if let Some((share, note)) = inversion.filter(|(share, _)| share.ns >= large_ns / 2) {
        incident.priority_inversion = true;
        incident.notes.push(note);
        incident.advice.push(format!(
            "If they share a lock, give it priority inheritance (PTHREAD_PRIO_INHERIT). Otherwise run {} at the priority of {}.",
            words::thread(model, share.subject()),
            incident.name
        ));
    }
    if let Some(share) = largest(CauseKind::Preempted)
        .filter(|share| share.ns >= 2 * large_ns && !is_recorder(model, share))
    {
        incident.advice.extend(affinity(model, share));
        incident.advice.extend(priority(model, share).filter(|_| !incident.priority_inversion));
    }
    incident.advice.extend(largest(CauseKind::Irq).and_then(|share| irq_affinity(model, share)));
    if let Some(share) = largest(CauseKind::CpuIdle) {
        incident.notes.push(format!(
            "Nothing else ran{}. A CPU is that slow to start a task when it leaves a deep idle state, \
             when a hypervisor holds it back, or when the task is throttled.",
            words::on_cpus(&share.cpus)
        ));
    }
    let is_ours =
        |share: &Share| share.subject() != incident.thread || share.kind() != CauseKind::Running;
    let recorder_ns = total(&|share| is_recorder(model, share) && is_ours(share));
    if recorder_ns >= (large_ns / 4).max(1) {
        let time = words::duration(recorder_ns);
        incident.notes.push(format!("ringscope itself caused {time} of this."));
    }
    if recorder_ns >= large_ns.max(MIN_ADVISED_NS) {
        incident.advice.push("Record fewer events, or keep ringscope on other CPUs.".to_owned());
    }
    if total(&|share| share.culprit() == Culprit::LostEvents) >= large_ns {
        incident.notes.push(
            "The recording has a gap here. If events were lost, larger rings (-m) keep them."
                .to_owned(),
        );
    }
    if total(&|share| share.culprit() == Culprit::Unexamined) > 0 {
        incident.notes.push("This has too many switches to follow each. Choose a shorter stretch to name every cause.".to_owned());
    }
    if total(&|share| share.culprit() == Culprit::Unrecorded) >= large_ns {
        incident.notes.extend(super::blind_spot(model).map(str::to_owned));
    }
    let own_timer_ns =
        total(&|share| share.culprit() == Culprit::Timer && share.wakers().is_empty());
    if incident.kind == IncidentKind::MissedPeriod && own_timer_ns > incident.duration_ns / 2 {
        incident.notes.push(
            "The timer itself fired late, as when interrupts are off, or firmware or a hypervisor has the CPU."
                .to_owned(),
        );
    }
}

pub(super) fn is_recorder(model: &Model, share: &Share) -> bool {
    share.task().is_some_and(|thread| model.process_of(thread).is_recorder)
}

/// The victim waited for a lesser thread, which a thread that is also lesser kept off its CPU.
fn inversion(model: &Model, share: &Share) -> Option<String> {
    let (CauseKind::Preempted, Culprit::Thread(rival)) = (share.kind(), share.culprit()) else {
        return None;
    };
    let (victim, holder, time) =
        (share.chain[0], *share.wakers().last()?, share.longest.range.start);
    let (high, low) = (priority_at(model, victim, time)?, priority_at(model, holder, time)?);
    let middle = share.longest.priority?;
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
    let source = model.cpus[share.longest.cpu?].source;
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
        words::thread(model, share.task()?)
    ))
}

/// The rival's priority is why it kept the CPU.
fn priority(model: &Model, share: &Share) -> Option<String> {
    let (theirs, ours) =
        (share.longest.priority?, priority_at(model, share.subject(), share.longest.range.start)?);
    let (rival, victim) =
        (words::thread(model, share.task()?), words::thread(model, share.subject()));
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

fn irq_affinity(model: &Model, share: &Share) -> Option<String> {
    let Culprit::Interrupt(label) = share.culprit() else { return None };
    let is_movable =
        interrupts::role(model, label) != interrupts::Role::Timer && model.cpus.len() > 1;
    let number = interrupts::number(model, label).filter(|_| is_movable)?;
    Some(format!(
        "Move {} away from CPU {}: write other CPUs to /proc/irq/{number}/smp_affinity_list.",
        model.label_name(label),
        model.cpus[share.longest.cpu?].number
    ))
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
