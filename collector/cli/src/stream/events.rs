//! Decoded events, one a line.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use ringscope_model::CALLER_FIELD;
use ringscope_model::time::TimeNs;
use ringscope_model::{Event, FieldValue, LabelKind, Model};
use serde::{Serialize, Serializer};

use crate::terminal::write_json;
use ringscope_model::escape::plain;

#[derive(Serialize)]
struct Line<'a> {
    /// From the start of the recording, as `--from` and `--to` count.
    time_ns: TimeNs,
    /// On the recording's own clock, as other tools print it.
    clock_ns: TimeNs,
    cpu: Option<u32>,
    pid: u32,
    tid: u32,
    thread: &'a str,
    event: String,
    #[serde(serialize_with = "as_object")]
    fields: Vec<(String, FieldValue)>,
    /// The function, if the event is a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<&'a str>,
}

pub fn print(
    model: &Model,
    events: impl Iterator<Item = Event>,
    json: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut text = String::new();
    for line in events.filter_map(|event| Line::new(model, event)) {
        if json {
            write_json(out, &line)?;
        } else {
            text.clear();
            write!(text, "{line}").expect("a string takes anything");
            writeln!(out, "{}", plain(&text))?;
        }
    }
    out.flush()
}

impl<'a> Line<'a> {
    fn new(model: &'a Model, event: Event) -> Option<Self> {
        let details = model.details.get(event.details)?;
        let (pid, tid, thread) = event.thread.map_or((0, 0, "idle"), |id| {
            let thread = &model.tasks[id];
            (model.tasks.process_of(id).pid, thread.tid, &model.strings[thread.name_at(event.time)])
        });
        let is_call = model.labels[details.label].kind == LabelKind::Function;
        Some(Self {
            time_ns: event.time - model.range().start,
            clock_ns: event.time,
            cpu: details.cpu,
            pid,
            tid,
            thread,
            event: if is_call { "function".into() } else { model.full_label_name(details.label) },
            function: is_call.then(|| model.label_name(details.label)),
            fields: details.fields,
        })
    }
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { time_ns, cpu, tid, thread, event, fields, function, .. } = self;
        write!(out, "{:4}.{:09} ", time_ns / 1_000_000_000, time_ns.abs() % 1_000_000_000)?;
        match cpu {
            Some(cpu) => write!(out, "[{cpu:03}]")?,
            None => out.write_str("     ")?,
        }
        write!(out, " {thread:>15} {tid:<7} {}", function.unwrap_or(event))?;
        if let Some((_, caller)) = function.and(fields.iter().find(|it| it.0 == CALLER_FIELD)) {
            return write!(out, " <- {caller}");
        }
        fields.iter().try_for_each(|(name, value)| write!(out, " {name}={value}"))
    }
}

fn as_object<S: Serializer>(fields: &[(String, FieldValue)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(fields.iter().map(|(name, value)| (name, value.to_json())))
}
