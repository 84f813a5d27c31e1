//! The normal format: an event's name and some words. It has no regions, data or threads.

use ringscope_model::FieldValue;

use super::words::{add_command_name, add_pairs, add_setting, arguments, text};
use crate::formats::trace2::event::{MAIN_THREAD, Trace2Event};

pub(super) fn parse(line: &str) -> Option<Trace2Event<'_>> {
    let (head, rest) = line.split_once(' ').unwrap_or((line, ""));
    let (kind, id) = head.split_once('[').unwrap_or((head, ""));
    let id = id.trim_end_matches(']').parse().ok().map(FieldValue::Signed);
    let mut event =
        Trace2Event { kind: kind.into(), thread: MAIN_THREAD.into(), ..Trace2Event::default() };
    match kind {
        "version" => event.set("exe", text(rest)),
        "start" => event.set("argv", arguments(rest)),
        "error" => event.set("msg", text(rest)),
        "cmd_name" => add_command_name(&mut event, rest),
        "cmd_mode" => event.set("name", text(rest)),
        "cmd_path" => event.set("path", text(rest)),
        "cmd_ancestry" => {
            event.set("ancestry", FieldValue::List(rest.split(" <- ").map(text).collect()))
        }
        "worktree" => {
            event.kind = "def_repo".into();
            event.set("worktree", text(rest));
        }
        "def_param" => {
            let unscoped = rest.strip_prefix("scope:").and_then(|rest| rest.split_once(' '));
            add_setting(&mut event, unscoped.map_or(rest, |(_, rest)| rest), '=');
        }
        "alias" => {
            let (alias, argv) = rest.split_once(" -> ")?;
            event.set("alias", text(alias));
            event.set("argv", arguments(argv));
        }
        "child_start" => {
            event.set("child_id", id?);
            add_child(&mut event, rest);
        }
        "child_exit" | "child_ready" => {
            event.set("child_id", id?);
            add_pairs(&mut event, rest);
        }
        "exec" => {
            event.set("exec_id", id?);
            event.set("argv", arguments(rest));
        }
        "exit" | "atexit" | "signal" if rest.starts_with("elapsed:") => add_pairs(&mut event, rest),
        "exec_result" => {
            id.into_iter().for_each(|id| event.set("exec_id", id));
            add_pairs(&mut event, rest);
        }
        "counter" | "th_counter" | "timer" | "th_timer" => {
            let (name, pairs) = rest.split_once(' ')?;
            let (category, name) = name.split_once('/')?;
            event.set("category", text(category));
            event.set("name", text(name));
            add_pairs(&mut event, pairs);
        }
        _ => return None,
    }
    Some(event)
}

/// The format has no class, so a hook is known by its directory.
fn add_child(event: &mut Trace2Event<'_>, rest: &str) {
    let in_directory = rest.strip_prefix("cd ").and_then(|rest| rest.split_once("; "));
    event.set("argv", arguments(in_directory.map_or(rest, |(_, command)| command)));
    if let Some((_, hook)) = event.argv().first().and_then(|program| program.rsplit_once("hooks/"))
    {
        event.set("child_class", text("hook"));
        event.set("hook_name", text(hook));
    }
}
