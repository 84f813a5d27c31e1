//! Time that the recording does not explain.

use ringscope_model::Model;

use crate::evidence::rivals::behind;
use crate::evidence::{CauseKind, Mechanism, Purpose, Remarks, Shares};

const NOT_RECORDED: Mechanism = Mechanism {
    reason: "not recorded",
    purpose: Purpose::Unclear,
    remark: say_how_to_record_more,
    ..Mechanism::DEFAULT
};

pub(crate) static BLOCKED: Mechanism =
    Mechanism { describe: |_| "blocked (no wakeup was recorded)".to_owned(), ..NOT_RECORDED };

pub(crate) static STATE: Mechanism = Mechanism {
    kind: CauseKind::Unknown,
    describe: |_| "unknown (not recorded)".to_owned(),
    ..NOT_RECORDED
};

pub(crate) static RIVAL: Mechanism = Mechanism {
    kind: CauseKind::Preempted,
    purpose: Purpose::HeldUp,
    describe: |it| format!("{} tasks that were not recorded{}", behind(it), it.on_cpus()),
    ..NOT_RECORDED
};

pub(crate) static LOST_EVENTS: Mechanism = Mechanism {
    reason: "lost events",
    kind: CauseKind::Unknown,
    purpose: Purpose::Unclear,
    describe: |_| "unknown (events are missing)".to_owned(),
    remark: |shares, remarks| {
        let note =
            "The recording has a gap here. If events were lost, larger rings (-m) keep them.";
        remarks.notes.extend((shares.ns() >= shares.large_ns()).then(|| note.to_owned()));
    },
    ..Mechanism::DEFAULT
};

/// Running, preempted, blocked and unknown, in a stretch that has too many rows to follow them all.
pub(crate) static UNEXAMINED: [Mechanism; 4] = [
    unexamined(CauseKind::Running),
    unexamined(CauseKind::Preempted),
    unexamined(CauseKind::Blocked),
    unexamined(CauseKind::Unknown),
];

const fn unexamined(kind: CauseKind) -> Mechanism {
    Mechanism {
        reason: "not examined",
        kind,
        purpose: Purpose::Unclear,
        describe: |it| format!("{} (not examined further)", it.cause.mechanism.kind.title()),
        remark: |_, remarks| {
            let note = "This has too many switches to follow each. Choose a shorter stretch to \
                        name every cause.";
            remarks.notes.push(note.to_owned());
        },
        ..Mechanism::DEFAULT
    }
}

fn say_how_to_record_more(shares: &Shares<'_>, remarks: &mut Remarks) {
    if shares.ns() >= shares.large_ns() {
        remarks.notes.extend(missing_events_note(shares.model).map(str::to_owned));
    }
}

/// What this recording cannot show about waits, and how to record more.
pub(crate) fn missing_events_note(model: &Model) -> Option<&'static str> {
    let mut events = model.sources.values().flat_map(|source| source.events.keys());
    let has_wakeups =
        events.any(|name| name.ends_with("sched_waking") || name.ends_with("sched_wakeup"));
    if model.cpus.values().all(|cpu| cpu.runs.is_none()) {
        Some(
            "There are no scheduler events here, so the causes of a delay are unknown. \
             `ringscope record` without -e records them.",
        )
    } else if !has_wakeups || !model.cpus.values().any(|cpu| cpu.sees_all_tasks) {
        Some(
            "Without the wakeups and tasks of the whole machine, a wait for a CPU after a sleep looks like more sleep. \
             Record with sudo and without -e to see who woke each thread, who ran in its place, interrupts and I/O.",
        )
    } else {
        None
    }
}
