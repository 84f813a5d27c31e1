//! Runs one recording to its end: signals, the closing line and the exit status.

use crate::progress::Progress;
use crate::signals;
use crate::terminal::note;
use anyhow::{Result, bail};
use clap::error::ErrorKind;
use ringscope_model::format::{counted, percent};
use ringscope_record::{Control, Notice, Options, Output, Recording, Summary};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitCode};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

/// How long a command gets to end by itself. The signal has often reached it as well, and a second
/// one would cut its clean-up short.
const GRACE: Duration = Duration::from_millis(250);
/// `timeout` and systemd send a signal twice. One that comes later than this is meant.
const REPEAT: Duration = Duration::from_secs(1);
/// How long an interrupted recording still gets to open its output, and so to finish it.
const START_TIMEOUT: Duration = Duration::from_secs(3);
/// The `si_code` of a signal from the terminal, which sends it to the command too.
const SI_KERNEL: i32 = 0x80;

/// Records, and returns the command's status. `on_notice` learns of the output files.
///
/// The signals that end a recording are ignored after this returns, until handled anew.
pub fn record(
    options: Options,
    output: Output,
    on_notice: impl Fn(&Notice) + Send + Sync + 'static,
) -> Result<ExitCode> {
    record_steered(options, output, on_notice, drop)
}

/// As [`record`]. `on_start` is called once the recording runs.
pub fn record_steered(
    options: Options,
    output: Output,
    on_notice: impl Fn(&Notice) + Send + Sync + 'static,
    on_start: impl FnOnce(Control),
) -> Result<ExitCode> {
    let has_parts =
        options.overwrite || options.switch_on_request || options.switch_event.is_some();
    let is_open_ended = options.command.is_empty() && options.duration.is_none();
    let (sender, events) = mpsc::channel();
    // What reads a stream may be using the terminal.
    let finishing = (!matches!(output, Output::Writer(_))).then(|| sender.clone());
    let prepared = Recording::prepare(options, output, move |notice| {
        on_notice(&notice);
        match notice {
            Notice::Message(message) | Notice::Explained(message) => note!("{message}"),
            Notice::Finished(path) => note!("wrote {}", path.display()),
            Notice::Finishing => finishing.iter().for_each(|it| _ = it.send(Event::Finishing)),
            _ => {}
        }
    });
    let prepared = match prepared {
        Err(ringscope_record::Error::Conflict(message)) => {
            bail!(clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n")))
        }
        prepared => prepared?,
    };

    // SIGXFSZ is caught so that a write past `ulimit -f` fails like any other.
    let wanted = [SIGUSR2, SIGCHLD, SIGXFSZ].into_iter().chain(signals::terminating());
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(wanted)?;

    let (signal_sender, resend, signal_handle) = (sender.clone(), sender.clone(), signals.handle());
    thread::Builder::new().name("rs-signals".into()).spawn(move || {
        for info in &mut signals {
            let signal =
                Caught { number: info.si_signo, is_from_terminal: info.si_code == SI_KERNEL };
            let _ = signal_sender.send(Event::Signal(signal));
        }
    })?;
    // Even the start can wait for ever, on a pipe that nobody reads.
    thread::Builder::new().name("rs-wait".into()).spawn(move || {
        let outcome = prepared.start().and_then(|mut recording| {
            let _ = sender.send(Event::Started(recording.control(), recording.take_command()));
            if is_open_ended {
                note!("recording; Ctrl-C ends it");
            }
            recording.wait()
        });
        let _ = sender.send(Event::Ended(outcome));
    })?;

    let outcome = wait_for_start(&events, resend).and_then(|(control, command)| {
        on_start(control.clone());
        let session =
            Session { events, control: control.clone(), command, has_parts, interrupted_at: None };
        let status = session.run();
        control.clean_up();
        status
    });
    signal_handle.close();
    outcome
}

/// Signals that come meanwhile are sent again, for the session to answer.
fn wait_for_start(
    events: &Receiver<Event>,
    resend: Sender<Event>,
) -> Result<(Control, Option<Child>)> {
    let mut early: Vec<Caught> = Vec::new();
    loop {
        let is_interrupted = early.iter().any(|&signal| is_request_to_end(signal));
        match events.recv_timeout(if is_interrupted { START_TIMEOUT } else { Duration::MAX }) {
            Ok(Event::Started(control, command)) => {
                early.into_iter().for_each(|signal| drop(resend.send(Event::Signal(signal))));
                return Ok((control, command));
            }
            Ok(Event::Finishing) => {}
            Ok(Event::Signal(signal)) => early.push(signal),
            Ok(Event::Ended(Err(error))) => bail!(error),
            Ok(Event::Ended(Ok(_))) | Err(_) => bail!("gave up waiting for the output to open"),
        }
    }
}

enum Event {
    Signal(Caught),
    Started(Control, Option<Child>),
    Finishing,
    Ended(Result<Summary, ringscope_record::Error>),
}

#[derive(Clone, Copy)]
struct Caught {
    number: i32,
    is_from_terminal: bool,
}

struct Session {
    events: Receiver<Event>,
    control: Control,
    command: Option<Child>,
    has_parts: bool,
    interrupted_at: Option<Instant>,
}

impl Session {
    fn run(mut self) -> Result<ExitCode> {
        match self.wait_for_recording()? {
            Ok(summary) => {
                note!("{}", closing_line(&summary));
                self.wait_for_command()
            }
            Err(error) => {
                note!("error: {error}");
                self.wait_for_command().and(Ok(ExitCode::FAILURE))
            }
        }
    }

    fn wait_for_recording(&mut self) -> Result<Result<Summary, ringscope_record::Error>> {
        // A signal that the command gets unless it ends first, and when.
        let mut pending: Option<(Caught, Instant)> = None;
        let mut _progress = None;
        loop {
            let timeout = pending
                .map_or(Duration::MAX, |(_, at)| at.saturating_duration_since(Instant::now()));
            match self.events.recv_timeout(timeout) {
                Ok(Event::Ended(outcome)) => {
                    pending.into_iter().for_each(|(signal, _)| self.forward(signal));
                    return Ok(outcome);
                }
                Ok(Event::Finishing) => _progress = Some(Progress::busy("finishing the recording")),
                Ok(Event::Started(..)) => unreachable!("a recording starts once"),
                Ok(Event::Signal(signal)) => match signal.number {
                    SIGUSR2 if self.has_parts => self.control.trigger(),
                    SIGUSR2 => note!("SIGUSR2 does nothing without --overwrite or --switch-output"),
                    _ if !is_request_to_end(signal) || self.is_repeat() => {}
                    _ if self.interrupted_at.is_some() => {
                        bail!("gave up waiting for the output, which is cut short")
                    }
                    _ => {
                        self.interrupted_at = Some(Instant::now());
                        let grace = if self.command.is_some() { GRACE } else { Duration::ZERO };
                        pending = Some((signal, Instant::now() + grace));
                    }
                },
                Err(_) => {
                    let Some((signal, _)) = pending.take() else {
                        bail!("the recorder has failed")
                    };
                    self.control.stop();
                    self.forward(signal);
                }
            }
        }
    }

    fn wait_for_command(&mut self) -> Result<ExitCode> {
        let mut has_told = false;
        loop {
            let Some(command) = &mut self.command else { return Ok(ExitCode::SUCCESS) };
            if let Some(status) = command.try_wait()? {
                return Ok(exit_code(status.code(), status.signal()));
            }
            let pid = command.id();
            // SIGCHLD does not come if ringscope was started with it blocked.
            match self.events.recv_timeout(GRACE) {
                Ok(Event::Signal(signal)) if is_request_to_end(signal) && !self.is_repeat() => {
                    self.forward(signal);
                    if self.interrupted_at.replace(Instant::now()).is_some() {
                        note!("no longer waiting for the command (process {pid})");
                        return Ok(exit_code(None, Some(signal.number)));
                    }
                }
                Err(_) if !std::mem::replace(&mut has_told, true) => {
                    note!("the recording has ended; waiting for the command (process {pid})");
                }
                _ => {}
            }
        }
    }

    fn is_repeat(&self) -> bool {
        self.interrupted_at.is_some_and(|at| at.elapsed() < REPEAT)
    }

    /// A signal for ringscope is meant for its command too.
    fn forward(&self, signal: Caught) {
        if let Some(command) = self.command.as_ref().filter(|_| !signal.is_from_terminal) {
            // A real-time signal has no name, and means nothing outside the program that chose it.
            let number = Signal::from_named_raw(signal.number).unwrap_or(Signal::TERM);
            let _ = kill_process(Pid::from_child(command), number);
        }
    }
}

fn is_request_to_end(signal: Caught) -> bool {
    !matches!(signal.number, SIGUSR2 | SIGCHLD | SIGXFSZ)
}

fn exit_code(code: Option<i32>, signal: Option<i32>) -> ExitCode {
    ExitCode::from(code.or(signal.map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn closing_line(summary: &Summary) -> String {
    let mut line =
        format!("{} events, {} lost", summary.events - summary.overwritten, summary.lost);
    if summary.overwritten > 0 {
        line += &format!(", {} overwritten", summary.overwritten);
    }
    line += &match summary.written_bytes as f64 {
        bytes if bytes < 1e6 => format!(", {:.1} kB", bytes / 1e3),
        bytes => format!(", {:.1} MB", bytes / 1e6),
    };
    match (&summary.path, summary.files) {
        (None, _) => {}
        (Some(path), 0 | 1) => line += &format!(" in {}", path.display()),
        (Some(path), files) => {
            line += &format!(" in {files} parts, the last being {}", path.display())
        }
    }
    let (share, cpus) = (summary.cost.share_of(summary.duration), summary.cost.cpu_count);
    line += &format!("; cost about {} of {}", percent(share), counted(cpus as u64, "CPU"));
    if summary.lost > summary.lost_in_programs {
        line += "; a larger -m loses less";
    }
    line
}
