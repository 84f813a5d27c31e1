//! The JSON trace format of chrome://tracing and Perfetto UI, with one event a line.

mod track_ids;

use std::fmt;
use std::io::{self, Write};

use ringscope_analysis::report::Filter;
use ringscope_model::naming::{owner_name, row_name, state_name};
use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{
    CpuRun, Model, Owner, ThreadId, ThreadState, Track, TrackKind, WaitReason, Waker, escape,
};
use serde_json::{Value, json};
use track_ids::{ChromeIds, PidTid};

use crate::rows::{fields, rows_within};

/// Times count from the start of the recording.
pub fn write_chrome(model: &Model, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let has_rows = |track: &Track| {
        track.lanes().iter().any(|it| rows_within(model, filter, track.kind, it).next().is_some())
    };
    let tracks = model.tracks.iter();
    let tracks = tracks.filter(|&(id, it)| filter.allows_track(model, id) && has_rows(it));
    let ids = ChromeIds::new(model, tracks.collect());

    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut writer = ChromeWriter { model, filter, ids: &ids, out, separator: "\n", flows: 0 };
    writer.names()?;
    for (&id, &pid_tid) in &ids.of_tracks {
        let track = &model.tracks[id];
        for (depth, lane) in track.lanes().iter().enumerate() {
            let pid_tid = ids.of_lanes.get(&(id, depth)).copied().unwrap_or(pid_tid);
            let mut rows = rows_within(model, filter, track.kind, lane);
            rows.try_for_each(|row| writer.row(track, pid_tid, &row))?;
        }
    }
    writer.stated_flows()?;
    out.write_all(b"\n]}\n")
}

struct ChromeWriter<'a> {
    model: &'a Model,
    filter: &'a Filter,
    ids: &'a ChromeIds,
    out: &'a mut dyn Write,
    separator: &'static str,
    flows: u64,
}

/// What every event has.
#[derive(Clone, Copy)]
struct EventHead<'a> {
    category: &'a str,
    name: &'a str,
    pid_tid: PidTid,
    time: TimeNs,
}

impl ChromeWriter<'_> {
    fn names(&mut self) -> io::Result<()> {
        let processes = self.ids.process_names.iter();
        let processes =
            processes.map(|(&pid, text)| ("process_name", PidTid { pid, tid: 0 }, text));
        let threads =
            self.ids.thread_names.iter().map(|(&pid_tid, text)| ("thread_name", pid_tid, text));
        for (name, pid_tid, text) in processes.chain(threads) {
            let head =
                EventHead { category: "__metadata", name, pid_tid, time: self.model.range().start };
            self.event(
                head,
                format_args!(r#""ph":"M","args":{}"#, EscapedJson(&json!({ "name": text }))),
            )?;
        }
        Ok(())
    }

    fn row(&mut self, track: &Track, pid_tid: PidTid, row: &Row) -> io::Result<()> {
        let model = self.model;
        let head = |category, name| EventHead { category, name, pid_tid, time: row.start };
        let track_name = &model.strings[track.name];
        match (track.kind, row.label()) {
            (TrackKind::Counter { .. }, _) => {
                let name = match track.owner {
                    Owner::Machine(_) | Owner::Process(_) => track_name.to_owned(),
                    owner => format!("{}: {track_name}", owner_name(model, owner)),
                };
                let value = Value::from(row.number());
                self.event(
                    head("counter", &name),
                    format_args!(r#""ph":"C","args":{{"value":{value}}}"#),
                )
            }
            (TrackKind::Samples, _) => {
                let innermost = model.stacks.walk(row.stack()).next();
                let name =
                    innermost.map_or(track_name, |frame| model.function_name(frame.function));
                self.instant(head("sample", name), &json!({ "event": track_name }))
            }
            (_, None) => self.slice(head("gap", state_name(row.class)), row, format_args!("{{}}")),
            (TrackKind::Cpu, _) => {
                let Some(CpuRun { thread, .. }) = CpuRun::from_row(row) else { return Ok(()) };
                let (pid, tid) = (model.tasks.process_of(thread).pid, model.tasks[thread].tid);
                let name = row_name(model, track, row);
                self.slice(head("cpu", &name), row, format_args!(r#"{{"pid":{pid},"tid":{tid}}}"#))
            }
            (TrackKind::ThreadStates, _) => {
                self.state(head("sched", state_name(row.class)), track.owner, row)
            }
            (TrackKind::Spans | TrackKind::Instants, Some(label)) => {
                let category = match &model.strings[model.labels[label].category] {
                    "" => track_name,
                    category => category,
                };
                let (head, args) = (head(category, model.label_name(label)), args(model, row));
                match track.kind {
                    TrackKind::Spans => {
                        self.slice(head, row, format_args!("{}", EscapedJson(&args)))
                    }
                    _ => self.instant(head, &args),
                }
            }
        }
    }

    fn state(&mut self, head: EventHead<'_>, owner: Owner, row: &Row) -> io::Result<()> {
        let model = self.model;
        let Owner::Thread(thread) = owner else { return Ok(()) };
        let (tid, state) = (model.tasks[thread].tid, ThreadState::from_row(row));
        match state {
            ThreadState::Running { cpu, .. } | ThreadState::Waiting { cpu: Some(cpu), .. } => {
                let cpu = model.cpus[cpu].number;
                self.slice(head, row, format_args!(r#"{{"tid":{tid},"cpu":{cpu}}}"#))?;
            }
            _ => self.slice(head, row, format_args!(r#"{{"tid":{tid}}}"#))?,
        }
        if let ThreadState::Waiting { reason: WaitReason::Woken(waker), is_whole: true, .. } = state
            && let Some(Waker::Thread(waker)) = waker
            && let Some(from) = self.pid_tid_while_running(waker, row.start)
            // A moment into the run, so that the arrow binds to that and not to the wait.
            && let Some(to) = self.pid_tid_while_running(thread, row.end + 1)
        {
            let from =
                EventHead { category: "wakeup", name: "wakeup", pid_tid: from, time: row.start };
            self.flow(from, EventHead { pid_tid: to, time: row.end + 1, ..from })?;
        }
        Ok(())
    }

    fn pid_tid_while_running(&self, thread: ThreadId, time: TimeNs) -> Option<PidTid> {
        let track = self.model.tasks[thread].states?;
        let row = self.model.tracks[track].lane().row_at(time)?;
        let is_written =
            row.class == Class::Running && self.filter.window(self.model).contains(time);
        self.ids.of_tracks.get(&track).copied().filter(|_| is_written)
    }

    fn stated_flows(&mut self) -> io::Result<()> {
        let (model, window) = (self.model, self.filter.search_range(self.model));
        for flow in &model.flows {
            let end = |(thread, time): (ThreadId, TimeNs)| {
                let pid_tid = *self.ids.of_owners.get(&Owner::Thread(thread))?;
                let name = model.label_name(flow.label);
                window.contains(time).then_some(EventHead { category: "flow", name, pid_tid, time })
            };
            if let Some((from, to)) = end(flow.from).zip(end(flow.to)) {
                self.flow(from, to)?;
            }
        }
        Ok(())
    }

    fn flow(&mut self, from: EventHead<'_>, to: EventHead<'_>) -> io::Result<()> {
        self.flows += 1;
        let id = self.flows;
        self.event(from, format_args!(r#""ph":"s","id":{id}"#))?;
        self.event(to, format_args!(r#""ph":"f","bp":"e","id":{id}"#))
    }

    fn slice(
        &mut self,
        head: EventHead<'_>,
        row: &Row,
        args: fmt::Arguments<'_>,
    ) -> io::Result<()> {
        let duration = Microseconds(row.len_ns());
        self.event(head, format_args!(r#""ph":"X","dur":{duration},"args":{args}"#))
    }

    fn instant(&mut self, head: EventHead<'_>, args: &Value) -> io::Result<()> {
        self.event(head, format_args!(r#""ph":"i","s":"t","args":{}"#, EscapedJson(args)))
    }

    /// `rest` is JSON already.
    fn event(&mut self, head: EventHead<'_>, rest: fmt::Arguments<'_>) -> io::Result<()> {
        let EventHead { category, name, pid_tid: PidTid { pid, tid }, time } = head;
        write!(self.out, r#"{}{{"name":"#, std::mem::replace(&mut self.separator, ",\n"))?;
        escape::write_json(&mut *self.out, name)?;
        self.out.write_all(br#","cat":"#)?;
        escape::write_json(&mut *self.out, category)?;
        let time = Microseconds(time - self.model.range().start);
        write!(self.out, r#","pid":{pid},"tid":{tid},"ts":{time},{rest}}}"#)
    }
}

fn args(model: &Model, row: &Row) -> Value {
    let mut args = fields(model, row);
    if row.class == Class::Unclosed {
        args.insert("unclosed".to_owned(), true.into());
    }
    args.into()
}

/// Prints as JSON with no raw control in it.
struct EscapedJson<'a>(&'a Value);

impl fmt::Display for EscapedJson<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::with_capacity(128);
        escape::write_json(&mut json, self.0).map_err(|_| fmt::Error)?;
        out.write_str(&String::from_utf8_lossy(&json))
    }
}

/// Nanoseconds that are not negative, printed without rounding.
struct Microseconds(i64);

impl fmt::Display for Microseconds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}
