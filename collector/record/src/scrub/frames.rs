//! Where each kind of frame has text that a program or a user chose.

use std::borrow::Cow;

use ringscope_protocol::payload::{KernelCalls, Payload, Readings, Trace2};
use ringscope_protocol::probe::{Sites, Steps, Totals};
use ringscope_protocol::processes::ProcessChanges;
use ringscope_protocol::profile::{StackSamples, StackTable};
use ringscope_protocol::spans::Spans;
use ringscope_protocol::waits::{Throttling, Waits};
use serde_json::Value;

use super::names::is_secret_name;
use super::redact::{REDACTED, command_line, text};

/// A frame that a source may emit.
pub trait Scrub: Payload + Clone {
    /// The frame as it is stored. Without a body, this says that it has no such text.
    fn scrubbed(&self) -> Cow<'_, Self> {
        Cow::Borrowed(self)
    }
}

// Their text is the names of functions, files and threads.
impl Scrub for KernelCalls {}
impl Scrub for StackSamples {}
impl Scrub for StackTable {}
impl Scrub for Steps {}

/// A copy of `frame` after `scrub`.
fn copy<F: Clone>(frame: &F, scrub: impl FnOnce(&mut F)) -> Cow<'_, F> {
    let mut frame = frame.clone();
    scrub(&mut frame);
    Cow::Owned(frame)
}

impl Scrub for Sites {
    fn scrubbed(&self) -> Cow<'_, Self> {
        copy(self, |frame| {
            for label in frame.sites.iter_mut().filter(|site| site.caller.is_none()) {
                text(&mut label.category);
                text(&mut label.name);
            }
        })
    }
}

impl Scrub for Totals {
    fn scrubbed(&self) -> Cow<'_, Self> {
        copy(self, |frame| {
            for total in &mut frame.totals {
                text(&mut total.category);
                text(&mut total.name);
            }
        })
    }
}

impl Scrub for Readings {
    fn scrubbed(&self) -> Cow<'_, Self> {
        copy(self, |frame| frame.series.iter_mut().for_each(|series| _ = text(&mut series.name)))
    }
}

impl Scrub for Waits {
    fn scrubbed(&self) -> Cow<'_, Self> {
        copy(self, |frame| {
            for resource in frame.details.iter_mut().map(|details| &mut *details.resource) {
                text(&mut resource.name);
                text(&mut resource.local_address);
                text(&mut resource.peer_address);
            }
        })
    }
}

impl Scrub for Throttling {
    fn scrubbed(&self) -> Cow<'_, Self> {
        copy(self, |frame| _ = text(&mut frame.cgroup))
    }
}

impl Scrub for Spans {
    fn scrubbed(&self) -> Cow<'_, Self> {
        copy(self, |frame| {
            let fields = frame.sites.iter_mut().flat_map(|site| &mut site.fields);
            fields.filter_map(|field| field.text.as_mut()).for_each(|value| _ = text(value));
        })
    }
}

impl Scrub for ProcessChanges {
    fn scrubbed(&self) -> Cow<'_, Self> {
        copy(self, |frame| {
            for change in &mut frame.changes {
                match &mut change.arguments[..] {
                    [title] => text(title),
                    arguments => command_line(arguments),
                };
            }
        })
    }
}

impl Scrub for Trace2 {
    fn scrubbed(&self) -> Cow<'_, Self> {
        copy(self, |frame| frame.lines = self.lines.split_inclusive('\n').map(git_line).collect())
    }
}

fn git_line(line: &str) -> Cow<'_, str> {
    let mut event = serde_json::from_str(line).unwrap_or_default();
    match git_event(&mut event) || event.is_null() {
        true => format!("{event}\n").into(),
        false => line.into(),
    }
}

/// Returns whether it changed.
fn git_event(event: &mut Value) -> bool {
    let is_secret_setting = event["param"].as_str().is_some_and(is_secret_name);
    if is_secret_setting {
        event["value"] = REDACTED.into();
    }
    let mut changed = is_secret_setting;
    let mut pending = vec![event];
    while let Some(value) = pending.pop() {
        match value {
            Value::String(string) => changed |= text(string),
            Value::Array(items) if items.iter().all(Value::is_string) => {
                let mut words: Vec<String> =
                    items.iter().filter_map(Value::as_str).map(str::to_owned).collect();
                changed |= command_line(&mut words);
                *items = words.into_iter().map(Value::String).collect();
            }
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.values_mut()),
            _ => {}
        }
    }
    changed
}
