//! Answers a browser's requests. It picks processes and events from lists that are made here, so
//! nothing that it sends is ever taken for a path, a probe or a command.

use anyhow::{Context, Result, anyhow, ensure};
use ringscope_perf::{EventKind, list_events};
use ringscope_protocol::request::{Answer, Process, Recorder, Request};
use ringscope_record::{Control, Options};
use std::collections::BTreeSet;
use std::fs;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

const MAX_CHOSEN_EVENTS: usize = 256;
const MAX_MARK_BYTES: usize = 4000;

/// What the main thread waits for between two recordings.
pub enum Next {
    /// The sender learns whether it started.
    Record(Box<Options>, Sender<Result<()>>),
    Quit,
}

pub struct RemoteControl {
    /// As the command line has them.
    options: Options,
    allows_control: bool,
    next: Sender<Next>,
    control: Mutex<Option<Control>>,
    /// Held throughout a start, so that each one stops the recording before it.
    starting: Mutex<()>,
}

impl RemoteControl {
    pub fn new(options: Options, allows_control: bool, next: Sender<Next>) -> Self {
        Self {
            options,
            allows_control,
            next,
            control: Mutex::default(),
            starting: Mutex::default(),
        }
    }

    /// `None` between two recordings.
    pub fn set_control(&self, control: Option<Control>) {
        *lock(&self.control) = control;
    }

    pub fn answer(&self, request: Request) -> Result<Answer> {
        if request == Request::Describe {
            return Ok(Answer::Recorder(self.describe()?));
        }
        ensure!(self.allows_control, "this collector was started without --allow-control");
        let message = match request {
            Request::Choices => {
                let events = events().into_iter().collect();
                return Ok(Answer::Choices { processes: processes(), events });
            }
            Request::Start { pid, events } => {
                self.start(pid, &events)?;
                "Started.".into()
            }
            Request::Stop if self.runs_command() => {
                self.control()?.disable()?;
                "Paused. The command goes on.".into()
            }
            Request::Stop => {
                self.control()?.stop();
                self.set_control(None);
                "Stopped.".into()
            }
            Request::Snapshot => {
                let path = self.control()?.rotate()?;
                format!("Finished {} on the collector.", path.display())
            }
            Request::Mark { text } => {
                ensure!(text.len() <= MAX_MARK_BYTES, "a mark has at most {MAX_MARK_BYTES} bytes");
                self.control()?.mark(&text)?;
                "Marked.".into()
            }
            _ => return Err(anyhow!("this collector does not know that request; upgrade it")),
        };
        Ok(Answer::Done { message })
    }

    fn runs_command(&self) -> bool {
        !self.options.command.is_empty()
    }

    fn control(&self) -> Result<Control> {
        lock(&self.control).clone().context("nothing is being recorded")
    }

    fn describe(&self) -> Result<Recorder> {
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let mut recorder = Recorder::default();
        recorder.host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        recorder.boot_id = boot_id.trim().to_owned();
        recorder.recording =
            self.control().is_ok_and(|control| control.status().is_ok_and(|now| now.enabled));
        recorder.allows_control = self.allows_control;
        recorder.runs_command = self.runs_command();
        recorder.wall_ns = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().try_into()?;
        Ok(recorder)
    }

    fn start(&self, pid: Option<u32>, events: &[String]) -> Result<()> {
        if self.runs_command() {
            ensure!(pid.is_none() && events.is_empty(), "this collector records only its command");
            return Ok(self.control()?.enable()?);
        }
        let options = Box::new(self.options_for(pid, events)?);
        let _turn = lock(&self.starting);
        let (reply, outcome) = mpsc::channel();
        lock(&self.control).take().iter().for_each(Control::stop);
        // If nobody receives it, the reply is dropped with it.
        let _ = self.next.send(Next::Record(options, reply));
        outcome.recv().context("the collector is shutting down")?
    }

    fn options_for(&self, pid: Option<u32>, chosen: &[String]) -> Result<Options> {
        let mut options = self.options.clone();
        options.start_disabled = false;
        if let Some(pid) = pid {
            let is_listed = processes().iter().any(|process| process.pid == pid);
            ensure!(is_listed, "there is no process {pid} any more; pick another");
            (options.pids, options.tids) = (vec![pid], Vec::new());
            (options.all_tasks, options.cgroup) = (false, None);
        }
        if !chosen.is_empty() {
            ensure!(chosen.len() <= MAX_CHOSEN_EVENTS, "choose at most {MAX_CHOSEN_EVENTS} events");
            let listed = events();
            for name in chosen {
                ensure!(listed.contains(name), "{name} is not in this collector's list of events");
            }
            options.events = chosen.iter().map(|name| name.as_str().into()).collect();
        }
        Ok(options)
    }
}

fn events() -> BTreeSet<String> {
    let kinds = [EventKind::Software, EventKind::Hardware, EventKind::Pmu, EventKind::Tracepoint];
    kinds.into_iter().flat_map(|kind| list_events(kind).unwrap_or_default()).collect()
}

/// By name, without kernel threads and this process.
fn processes() -> Vec<Process> {
    let process = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let has_memory = !fs::read(entry.path().join("statm")).ok()?.starts_with(b"0 ");
        let name = fs::read(entry.path().join("comm")).ok()?;
        (has_memory && pid != std::process::id())
            .then(|| Process::new(pid, String::from_utf8_lossy(name.trim_ascii_end()).into()))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut processes: Vec<_> = entries.filter_map(process).collect();
    processes.sort_by(|a, b| (&a.name, a.pid).cmp(&(&b.name, b.pid)));
    processes
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under it")
}
