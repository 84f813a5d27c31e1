//! The sentence of an incident and of a pattern: what was unusual, and then why.

use ringscope_model::time::TimeRange;
use ringscope_model::{FieldValue, Model};

use super::explanation::Explanation;
use super::sentence;
use super::walk::Walker;
use crate::evidence::Share;
use crate::late::IncidentKind;
use crate::late::candidate::{Anomaly, Candidate};
use crate::words;

pub(super) fn text(model: &Model, about: &Candidate, groups: &[Vec<&Share>]) -> String {
    let Some(top) = groups.first() else { return format!("{}.", headline(model, about)) };
    if !matches!(about.anomaly, Anomaly::LongWait { .. }) {
        let causes =
            sentence::causes(model, groups, about.len_ns(), |it| sentence::phrase(model, it));
        return format!("{}: {causes}.", headline(model, about));
    }
    // All causes begin with the victim's one wait, which is told once.
    let (who, took) = (victim(model, about), length(model, about));
    let wait = sentence::own_wait(model, top);
    let headline = match wait.strip_prefix("waiting") {
        Some(what_for) => format!("{who} waited {took}{what_for}{}", usually(about)),
        None => format!("{who} was held up for {took}{}, {wait}", usually(about)),
    };
    match top[0].chain.holders().next() {
        None => format!("{headline}."),
        Some(peer) => {
            let causes =
                sentence::causes(model, groups, about.len_ns(), |it| sentence::of_peer(model, it));
            format!(
                "{headline}: {} spent {causes}.",
                sentence::holder_name(model, &top[0].chain, peer)
            )
        }
    }
}

/// Its track has its last name, which may be that of a program that it had not started yet.
fn victim(model: &Model, about: &Candidate) -> String {
    let name = words::thread(model, about.thread);
    let then = &model.strings[model.tasks[about.thread].name_at(about.range.end)];
    // A new thread waits for its first run under its parent's name.
    let is_stall = about.kind() == IncidentKind::Stall;
    if is_stall && !["", &name].contains(&then) { format!("{name} (then {then})") } else { name }
}

fn length(model: &Model, about: &Candidate) -> String {
    let least = if about.is_unfinished(model) { "at least " } else { "" };
    format!("{least}{}", words::duration(about.len_ns()))
}

fn usually(about: &Candidate) -> String {
    about.expected_ns().map_or_else(String::new, |ns| format!(" (usually {})", words::duration(ns)))
}

/// The text that a probe gave its span, such as a query.
fn argument(model: &Model, about: &Candidate) -> String {
    const MAX_BYTES: usize = 80;
    let details = about.details().and_then(|id| model.details.get(id));
    let mut fields = details.into_iter().flat_map(|details| details.fields);
    let text = fields.find_map(|(name, value)| match value {
        FieldValue::Text(text) if name.starts_with("arg") && !text.is_empty() => Some(text),
        _ => None,
    });
    text.map_or_else(String::new, |text| {
        let start = &text[..text.floor_char_boundary(MAX_BYTES)];
        format!(" \"{start}{}\"", if start.len() < text.len() { "…" } else { "" })
    })
}

/// The start of the sentence: "control-loop was 3.2 ms late".
fn headline(model: &Model, about: &Candidate) -> String {
    let thread = victim(model, about);
    let span = about.label().map(|label| model.full_label_name(label));
    let who =
        span.map_or(thread.clone(), |span| format!("{span}{} in {thread}", argument(model, about)));
    let (took, expected) =
        (length(model, about), words::duration(about.expected_ns().unwrap_or(0)));
    match about.anomaly {
        Anomaly::LongWait { .. } | Anomaly::LongStretch { .. } => {
            format!("{who} was held up for {took} in one piece of work{}", usually(about))
        }
        Anomaly::Selected => format!("{took} of {who}"),
        Anomaly::Delay { period_ns: None } => format!("{who} was {took} late"),
        Anomaly::Delay { .. } => {
            format!("{who} was {took} late and missed its {expected} period")
        }
        Anomaly::Overrun { period_ns } if about.len_ns() < period_ns => {
            format!("{who} took {took}, which stretched its {expected} period")
        }
        Anomaly::Overrun { .. } => format!("{who} took {took} and missed its {expected} period"),
        Anomaly::LateWakeup { .. } => {
            format!("{who} woke {took} late for its {expected} period")
        }
        Anomaly::Slow { .. } => format!("{who} took {took} instead of the usual {expected}"),
        Anomaly::Hook { .. } => format!("{who} held the command up for {took}"),
        Anomaly::Deadline { .. } => {
            format!("{who} took {took} and missed its {expected} deadline")
        }
    }
}

/// What the incidents that are like `about` have in common.
pub(in crate::late) fn pattern_text(model: &Model, about: &Candidate, shares: &[Share]) -> String {
    let who = about
        .label()
        .map_or_else(|| words::thread(model, about.thread), |it| model.full_label_name(it));
    let what = match about.kind() {
        IncidentKind::MissedDeadline => "missed its deadline",
        IncidentKind::MissedPeriod => "missed its period",
        IncidentKind::SlowSpan | IncidentKind::SlowHook => "was slow",
        IncidentKind::Delay => "was late",
        IncidentKind::Stall | IncidentKind::Selection => "stalled",
    };
    match sentence::groups(shares).first() {
        Some(top) => format!("{who} {what}, {}.", sentence::phrase(model, top)),
        None => format!("{who} {what}, more often than could be explained."),
    }
}

/// What a thread did in one sleep, without following anybody.
pub(in crate::late) fn own_wait_text(model: &Model, sleep: Candidate) -> String {
    let start = TimeRange::new(sleep.range.start, sleep.range.start + 1);
    let about = Candidate { range: start, ..sleep };
    sentence::own_wait(model, &[&Explanation::new(&mut Walker::new(model), about).shares[0]])
}
