//! The pieces of text that both formats use.

use ringscope_model::FieldValue;

use crate::formats::trace2::event::{Trace2Event, number_or_text};

pub(super) fn text(text: &str) -> FieldValue {
    FieldValue::Text(text.to_owned())
}

/// Arguments as Git quotes them for a shell.
pub(super) fn arguments(line: &str) -> FieldValue {
    let (mut arguments, mut is_in_quotes) = (vec![String::new()], false);
    let mut characters = line.trim_end().chars();
    while let Some(character) = characters.next() {
        let argument = arguments.last_mut().expect("there is always one");
        match character {
            '\'' => is_in_quotes = !is_in_quotes,
            '\\' if !is_in_quotes => argument.extend(characters.next()),
            ' ' if !is_in_quotes => arguments.push(String::new()),
            other => argument.push(other),
        }
    }
    FieldValue::List(arguments.into_iter().map(FieldValue::Text).collect())
}

pub(super) fn ends_in_quotes(line: &str, starts_in_quotes: bool) -> bool {
    let quotes = line.replace(r"'\''", "").matches('\'').count();
    starts_in_quotes != (quotes % 2 == 1)
}

/// Reads words such as `pid:12`, under the names that the event format has for them.
pub(super) fn add_pairs<'a>(event: &mut Trace2Event<'a>, pairs: &'a str) {
    for (name, value) in pairs.split(' ').filter_map(|pair| pair.split_once(':')) {
        let name = match (name, &*event.kind) {
            ("elapsed", "exit" | "atexit" | "signal") => "t_abs",
            ("elapsed", _) => "t_rel",
            ("code", "signal") => "signo",
            ("class", _) => "child_class",
            ("hook", _) => "hook_name",
            ("id", _) => "exec_id",
            ("total", _) => "t_total",
            ("min", _) => "t_min",
            ("max", _) => "t_max",
            _ => name,
        };
        let value = if name.ends_with("name") { text(value) } else { number_or_text(value) };
        event.fields.push((name.into(), value));
    }
}

/// Reads `NAME (HIERARCHY)`.
pub(super) fn add_command_name(event: &mut Trace2Event<'_>, rest: &str) {
    let (name, hierarchy) = rest.split_once(" (").unwrap_or((rest, ""));
    event.set("name", text(name));
    event.set("hierarchy", text(hierarchy.trim_end_matches(')')));
}

/// Reads `NAME=VALUE` or `NAME:VALUE`.
pub(super) fn add_setting(event: &mut Trace2Event<'_>, rest: &str, separator: char) {
    let (name, value) = rest.split_once(separator).unwrap_or((rest, ""));
    event.set("param", text(name));
    event.set("value", text(value));
}
