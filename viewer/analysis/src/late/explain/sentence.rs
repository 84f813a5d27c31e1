//! Shares of time in words.

use std::cmp::Reverse;

use ringscope_model::{Model, ThreadId};

use super::tally::Share;
use super::walk::Culprit;
use crate::late::{CauseKind, words};

/// A sentence names this many kinds of cause, and this many culprits for each.
const MAX_NAMED: usize = 3;

/// It leaves out what is less than one part in this many.
const NEGLIGIBLE: i64 = 25;

/// It sums up what it left out, if that is more than one part in this many.
const NOTICEABLE: i64 = 10;

/// The shares that one phrase tells together, largest first.
pub(super) fn groups(shares: &[Share]) -> Vec<Vec<&Share>> {
    let mut groups: Vec<Vec<&Share>> = Vec::new();
    let mut index_of = rustc_hash::FxHashMap::default();
    for share in shares {
        let has_names = matches!(
            (share.kind(), share.culprit()),
            (CauseKind::Preempted, Culprit::Thread(_))
                | (CauseKind::Irq | CauseKind::Softirq | CauseKind::Io, _)
        );
        let key = (share.kind(), share.subject(), (!has_names).then(|| share.culprit()));
        let index = *index_of.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(share);
    }
    groups.sort_by_key(|group| Reverse(sum(group)));
    groups
}

/// "2.9 ms preempted by a and b on CPU 1, 300 µs running"
pub(super) fn causes(model: &Model, groups: &[Vec<&Share>], total_ns: i64) -> String {
    let named = groups.iter().take(MAX_NAMED).enumerate();
    let named =
        named.take_while(|(index, group)| *index == 0 || sum(group) >= total_ns / NEGLIGIBLE);
    let (mut parts, mut rest_ns) = (Vec::new(), total_ns);
    for (_, group) in named {
        rest_ns -= sum(group);
        parts.push(format!("{} {}", words::duration(sum(group)), phrase(model, group)));
    }
    if rest_ns > total_ns / NOTICEABLE {
        parts.push(format!("{} in smaller causes", words::duration(rest_ns)));
    }
    parts.join(if parts.iter().any(|part| part.contains(',')) { "; " } else { ", " })
}

/// Words that follow a duration, for shares of one kind that befell one thread, largest first.
pub(super) fn phrase(model: &Model, group: &[&Share]) -> String {
    let state = state(model, group);
    let Some((&last, between)) = group[0].wakers().split_last() else { return state };
    let names: Vec<String> = between.iter().map(|&thread| task(model, thread)).collect();
    let through = match names.as_slice() {
        [] => String::new(),
        [first, _, _, _, ..] => format!(" (through {first} and {} others)", names.len() - 1),
        _ => format!(" (through {})", words::list(&names)),
    };
    let is = if group[0].kind() == CauseKind::Unknown { "whose state is" } else { "which was" };
    format!("waiting for {}{through}, {is} {state}", task(model, last))
}

/// The value of a cause's `name`.
pub(super) fn name(model: &Model, share: &Share) -> String {
    match (share.task(), share.culprit()) {
        (Some(thread), _) | (_, Culprit::Thread(thread)) => words::thread(model, thread),
        (_, Culprit::Itself) => words::thread(model, share.subject()),
        (_, Culprit::Interrupt(label)) => model.label_name(label).to_owned(),
        (_, Culprit::Timer) => "timer".to_owned(),
        (_, Culprit::Disk(Some(device))) => format!("disk {}:{}", device >> 20, device & 0xf_ffff),
        (_, Culprit::Disk(None)) => "disk".to_owned(),
        (_, Culprit::IdleCpu) => "idle".to_owned(),
        (_, Culprit::Unrecorded) => "not recorded".to_owned(),
        (_, Culprit::LostEvents) => "lost events".to_owned(),
        (_, Culprit::Unexamined) => "not examined".to_owned(),
    }
}

fn state(model: &Model, group: &[&Share]) -> String {
    let first = group[0];
    let mut cpus: Vec<u32> = group.iter().flat_map(|share| &share.cpus).copied().collect();
    cpus.sort_unstable();
    cpus.dedup();
    let on = words::on_cpus(&cpus);
    let is_queued = group.iter().map(|share| share.queued_ns).sum::<i64>() > sum(group) / 2;
    let behind = if is_queued { "queued behind" } else { "preempted by" };
    match (first.kind(), first.culprit()) {
        (kind, Culprit::Unexamined) => format!("{} (not examined further)", kind.title()),
        (CauseKind::Running, _) => match &first.hot.function {
            Some(function) => format!("running (mostly in {function})"),
            None => "running".to_owned(),
        },
        (CauseKind::Preempted, Culprit::Thread(_)) => {
            format!("{behind} {}{on}", culprits(model, group, "tasks"))
        }
        (CauseKind::Preempted, _) => format!("{behind} tasks that were not recorded{on}"),
        (CauseKind::Irq, _) => {
            format!("interrupted by {}{on}", culprits(model, group, "interrupts"))
        }
        (CauseKind::Softirq, _) => {
            format!("interrupted by softirq {}{on}", culprits(model, group, "softirqs"))
        }
        (CauseKind::Io, Culprit::Disk(Some(_))) => {
            format!("waiting for I/O on {}", name(model, first))
        }
        (CauseKind::Io, _) => "waiting for I/O".to_owned(),
        (CauseKind::CpuIdle, _) if cpus.len() == 1 => {
            format!("runnable while CPU {} was idle", cpus[0])
        }
        (CauseKind::CpuIdle, _) => "runnable while its CPU was idle".to_owned(),
        (CauseKind::Blocked, Culprit::Timer) => "asleep on a timer".to_owned(),
        (CauseKind::Blocked, Culprit::Interrupt(label)) => {
            format!("blocked until {} woke it", model.label_name(label))
        }
        (CauseKind::Blocked, Culprit::Thread(waker)) => {
            format!("blocked until {} woke it", task(model, waker))
        }
        (CauseKind::Blocked, _) => "blocked (no wakeup was recorded)".to_owned(),
        (CauseKind::Unknown, Culprit::LostEvents) => "unknown (events are missing)".to_owned(),
        (CauseKind::Unknown, _) => "unknown (not recorded)".to_owned(),
    }
}

/// The largest by name, with those of one name together, and then how many more there are.
fn culprits(model: &Model, group: &[&Share], plural: &str) -> String {
    let mut named: Vec<(String, usize)> = Vec::new();
    let (mut others, mut others_ns) = (0, 0);
    let total_ns = sum(group);
    for share in group {
        let text = culprit(model, share);
        let has_room = named.len() < MAX_NAMED && share.ns >= total_ns / NEGLIGIBLE;
        match named.iter().position(|(known, _)| *known == text) {
            Some(index) => named[index].1 += 1,
            None if has_room || named.is_empty() => named.push((text, 1)),
            None => (others, others_ns) = (others + 1, others_ns + share.ns),
        }
    }
    let counted = |(text, count): (String, usize)| match count {
        2.. if text != RECORDER => {
            format!("{count} threads named {}", text.trim_start_matches("another "))
        }
        _ => text,
    };
    let mut items: Vec<String> = named.into_iter().map(counted).collect();
    match others {
        _ if others_ns <= total_ns / NEGLIGIBLE => {}
        1 => items.push("one more".to_owned()),
        _ => items.push(format!("{others} other {plural}")),
    }
    words::list(&items)
}

fn culprit(model: &Model, share: &Share) -> String {
    let Culprit::Thread(thread) = share.culprit() else { return name(model, share) };
    let mut text = task(model, thread);
    if text == RECORDER {
        return text;
    }
    if model.thread_name(thread) == model.thread_name(share.subject()) {
        text = format!("another {text}");
    }
    match share.longest.priority {
        Some(priority) if priority != words::DEFAULT_PRIORITY => {
            format!("{text} ({})", words::priority(priority))
        }
        _ => text,
    }
}

const RECORDER: &str = "ringscope itself";

fn task(model: &Model, thread: ThreadId) -> String {
    if model.process_of(thread).is_recorder {
        RECORDER.to_owned()
    } else {
        words::thread(model, thread)
    }
}

fn sum(group: &[&Share]) -> i64 {
    group.iter().map(|share| share.ns).sum()
}
