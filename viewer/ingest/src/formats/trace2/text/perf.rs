//! The perf format: `dN | thread | event | rN | t_abs | t_rel | category | text`.

use ringscope_model::FieldValue;

use super::words::{add_command_name, add_pairs, add_setting, arguments, text};
use crate::formats::trace2::event::Trace2Event;
use crate::formats::trace2::json;

/// Returns the process's depth too.
pub(super) fn parse(line: &str) -> Option<(u32, Trace2Event<'_>)> {
    let mut cells = line.trim_start_matches(['|', ' ']).splitn(8, '|');
    let depth = cells.next()?.trim().strip_prefix('d')?.parse().ok()?;
    let [thread, kind, _repo, t_abs, t_rel, category] =
        [(); 6].map(|()| cells.next().map(str::trim));
    let rest = cells.next()?;
    let rest = rest.strip_prefix(' ').unwrap_or(rest);
    let kind = kind.filter(|kind| !kind.is_empty())?;

    let mut event =
        Trace2Event { kind: kind.into(), thread: thread?.into(), ..Trace2Event::default() };
    for (name, seconds) in [("t_abs", t_abs?), ("t_rel", t_rel?)] {
        seconds.parse().into_iter().for_each(|seconds| event.set(name, FieldValue::Float(seconds)));
    }
    if let Some(category) = category.filter(|category| !category.is_empty()) {
        event.set("category", text(category));
    }
    // Two dots stand for each open region, and none is open at the start.
    let words = if kind == "start" { rest } else { rest.trim_start_matches("..") };
    let nesting = (rest.len() - words.len()) / 2 + 1;
    if kind.starts_with("region_") || kind.starts_with("data") {
        event.set("nesting", FieldValue::Signed(nesting as i64));
    }
    add_words(&mut event, kind, words);
    Some((depth, event))
}

fn add_words<'a>(event: &mut Trace2Event<'a>, kind: &str, words: &'a str) {
    let after_name = words.split_once(':').map_or("", |(_, rest)| rest);
    match kind {
        "version" => event.set("exe", text(words)),
        "start" => event.set("argv", arguments(words)),
        "cmd_name" => add_command_name(event, words),
        "cmd_mode" => event.set("name", text(words)),
        "cmd_path" => event.set("path", text(words)),
        "cmd_ancestry" => event.set("ancestry", arguments(after_name.trim_matches(['[', ']']))),
        "def_repo" => event.set("worktree", text(after_name)),
        "def_param" => add_setting(event, words, ':'),
        "region_enter" | "region_leave" => add_region(event, words),
        "data" | "data_json" => {
            event.set("key", text(words.split(':').next().unwrap_or(words)));
            match serde_json::from_str(after_name).ok().filter(|_| kind == "data_json") {
                Some(value) => json::add_field(event, "value".into(), value),
                None => event.set("value", text(after_name)),
            }
        }
        "child_start" | "child_exit" | "child_ready" | "alias" | "exec" | "exec_result"
        | "exit" | "atexit" | "signal" | "counter" | "th_counter" | "timer" | "th_timer" => {
            let child =
                words.strip_prefix("[ch").and_then(|rest| rest.split_once(']')?.0.parse().ok());
            child.into_iter().for_each(|id| event.set("child_id", FieldValue::Signed(id)));
            let (pairs, argv) = words.split_once("argv:[").unwrap_or((words, ""));
            add_pairs(event, pairs);
            if !argv.is_empty() {
                event.set("argv", arguments(argv.strip_suffix(']').unwrap_or(argv)));
            }
        }
        _ if words.is_empty() => {}
        _ => event.set("msg", text(words)),
    }
}

/// Only a space parts the label from the message, and labels have spaces too. But theirs are
/// between plain words, and Git's messages are paths and numbers.
fn add_region(event: &mut Trace2Event<'_>, words: &str) {
    let Some(words) = words.strip_prefix("label:") else {
        return event.set("msg", text(words.trim()));
    };
    let starts_message = |&(at, _): &(usize, &str)| {
        let word = words[at + 1..].split(' ').next().unwrap_or_default();
        word.contains(['/', '\\', '.', ':', '=']) || word.starts_with(char::is_numeric)
    };
    let end = words.match_indices(' ').find(starts_message).map_or(words.len(), |(at, _)| at);
    event.set("label", text(words[..end].trim_end()));
    if end < words.len() {
        event.set("msg", text(&words[end + 1..]));
    }
}
