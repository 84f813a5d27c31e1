//! What a report says beside its incidents, so that an empty one can be trusted.

use ringscope_model::Model;
use ringscope_model::format::counted;

use super::stalls::StallWatch;
use super::victims::Victims;
use crate::evidence::mechanisms::unknown::missing_events_note;
use crate::filter::Filter;
use crate::late::Incident;
use crate::late::candidate::Candidate;
use crate::late::explain::own_wait_text;
use crate::words;

pub(super) fn examined(
    model: &Model,
    filter: &Filter,
    stalls: &StallWatch,
    incidents: &[Incident],
) -> String {
    let window = filter.window(model);
    let (threads, sleeps) = (stalls.thread_count, counted(stalls.sleep_count, "sleep"));
    let mut text = format!(
        "Examined {} of {}, with {sleeps} in the whole recording.",
        words::duration(window.len_ns()),
        counted(threads, "thread"),
    );
    let is_incident = |sleep: &Candidate| {
        let start_ns = sleep.range.start - model.range().start;
        // Another thread's sleep that lies mostly within an incident may be a part of it.
        incidents.iter().any(|it| {
            let end_ns = (it.start_ns + it.duration_ns).min(start_ns + sleep.len_ns());
            let least_ns = if it.thread == sleep.thread { 0 } else { sleep.len_ns() / 2 };
            end_ns - it.start_ns.max(start_ns) > least_ns
        })
    };
    let mut sleeps = stalls.longest_sleeps.longest().into_iter();
    if let Some(sleep) = sleeps.find(|it| !it.range.clip(window).is_empty() && !is_incident(it)) {
        text += &format!(
            " The longest that was judged normal or idle: {} of {}, {}.",
            words::duration(sleep.len_ns()),
            words::thread(model, sleep.thread),
            own_wait_text(model, sleep),
        );
    }
    text
}

pub(super) fn about_recording(
    model: &Model,
    victims: &Victims<'_>,
    stalls: &StallWatch,
    incidents: &[Incident],
) -> Vec<String> {
    let mut notes = Vec::new();
    if victims.has_target && !incidents.is_empty() && incidents.iter().all(|it| !it.target) {
        notes.push(
            "Nothing in the recorded command was late: these are other tasks of the machine.",
        );
    }
    if !model.gaps.is_empty() {
        notes.push("The recording has gaps, and nothing can be found inside them.");
    }
    let lacks_waits = model.waits.is_empty().then_some(
        "Nothing here says in which system call a thread slept, so locks, files and sockets go unnamed, \
         and a stall may pass for idleness. `ringscope record` without -e adds that.",
    );
    let lacks_waits = lacks_waits.filter(|_| !stalls.longest_sleeps.longest().is_empty());
    notes.into_iter().chain(missing_events_note(model).or(lacks_waits)).map(str::to_owned).collect()
}
