//! The relay's own loop.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use procfs::process::Process;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::Value;

use super::forward::{Forwarder, Outcome};
use super::messages::{self, Job};
use super::perf_format::{PerfLog, ProcessTree};
use crate::trace2::directory::{Change, Directory};

/// How often files are read while Git runs. It is not woken for, so each event costs it one write.
const READ_INTERVAL: Duration = Duration::from_millis(20);
/// How often to look whether the command's processes are gone, once the recorder is.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// How long to stay for processes that outlive the command, if no Git has needed the relay yet.
const IDLE_LIMIT: Duration = Duration::from_secs(60);

/// The `main` of the program that [`Options::trace2_relay`](crate::Options::trace2_relay) names.
pub fn serve_on_stdin() -> io::Result<()> {
    let _ = rustix::thread::set_name(c"rs-trace2-relay");
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    serve(socket)
}

pub fn serve(socket: UnixStream) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(&socket).read_line(&mut line)?;
    let job = serde_json::from_str(&line)?;
    let mut recorder =
        Recorder { out: BufWriter::new(&socket), wants_events: true, said: HashSet::new() };
    let spool = match Directory::spool(true) {
        Ok(spool) => spool,
        Err(cause) => {
            recorder.say(cause.to_string());
            return Ok(());
        }
    };
    let target = spool.path().as_os_str().as_bytes().to_vec();
    recorder.send(messages::TARGET, &target);
    let started = Process::myself().and_then(|it| it.stat()).map_or(0, |stat| stat.starttime);
    let mut server =
        Server { job, spool, tree: ProcessTree::default(), recorder, is_needed: false };

    let has_command_ended = server.serve_recorder(&socket);
    let mut descendants = Descendants { target, started, known: None };
    let must_stay =
        !server.job.reported_keys.is_empty() && (server.spool.has_writers() || descendants.exist());
    server.read();
    if must_stay {
        server.recorder.send(messages::STAYING, b"");
        server.recorder.flush();
        let _ = socket.shutdown(std::net::Shutdown::Both);
        let end_at = has_command_ended.then(|| Instant::now() + IDLE_LIMIT);
        while (server.is_needed || end_at.is_none_or(|at| Instant::now() < at))
            && (server.spool.has_writers() || descendants.exist())
        {
            server.wait(None, CHECK_INTERVAL);
            server.read();
        }
        server.read();
    }
    drop(server);
    socket.shutdown(std::net::Shutdown::Both)
}

struct Server<'a> {
    job: Job,
    spool: Directory<GitProcess>,
    tree: ProcessTree,
    recorder: Recorder<'a>,
    /// Some Git had a target that we hide.
    is_needed: bool,
}

#[derive(Default)]
struct GitProcess {
    perf: PerfLog,
    forwarder: Forwarder,
}

impl Server<'_> {
    /// Returns whether the command has ended. If not, the recorder has died.
    fn serve_recorder(&mut self, mut socket: &UnixStream) -> bool {
        loop {
            self.recorder.flush();
            let mut request = [0];
            if self.wait(Some(socket), Duration::MAX) && socket.read_exact(&mut request).is_err() {
                return false;
            }
            self.read();
            match request[0] {
                messages::CATCH_UP => self.recorder.send(messages::CAUGHT_UP, b""),
                messages::END_EVENTS => self.recorder.wants_events = false,
                messages::END_COMMAND => return true,
                _ => {}
            }
        }
    }

    /// Returns whether `socket` has a request.
    fn wait(&self, socket: Option<&UnixStream>, idle_timeout: Duration) -> bool {
        let mut fds: Vec<_> = socket.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
        let mut timeout = READ_INTERVAL;
        if !self.spool.has_writers() {
            fds.push(PollFd::new(&self.spool, PollFlags::IN));
            timeout = idle_timeout;
        }
        let _ = poll(&mut fds, Timespec::try_from(timeout).ok().as_ref());
        socket.is_some() && !fds[0].revents().is_empty()
    }

    fn read(&mut self) {
        let Self { job, spool, tree, recorder, is_needed } = self;
        spool.read(&mut |change| {
            let outcome = match change {
                Change::Line(log, line) => {
                    let event = match job.is_perf {
                        true => log.state.perf.read(line, &log.name.to_string_lossy(), tree),
                        false => serde_json::from_str(&String::from_utf8_lossy(line)).ok(),
                    };
                    let event = event.filter(Value::is_object).unwrap_or_default();
                    let forwarder = &mut log.state.forwarder;
                    if forwarder.takes_setting(&event, job) {
                        return;
                    }
                    match (job.is_perf, event.is_null()) {
                        (false, false) => recorder.send_event(line),
                        (false, true) => recorder.count_lost(),
                        (true, false) => recorder.send_event(format!("{event}\n").as_bytes()),
                        (true, true) => {}
                    }
                    forwarder.add(line, &event, &log.name, &log.metadata, job)
                }
                Change::Closed(log) => {
                    log.state.perf.close(tree);
                    log.state.forwarder.flush(&log.name, &log.metadata, job)
                }
                Change::Lost(reason) => {
                    recorder.count_lost();
                    return recorder.say(reason.to_owned());
                }
            };
            *is_needed |= !matches!(outcome, Outcome::NoTarget);
            match outcome {
                Outcome::NoTarget | Outcome::Written => {}
                Outcome::ForStderr(lines) => {
                    lines.iter().for_each(|line| recorder.send(messages::STDERR, line));
                }
                Outcome::Incomplete(message) => recorder.say(message),
            }
        });
        recorder.flush();
    }
}

/// Once the recorder is gone, what is sent is dropped.
struct Recorder<'a> {
    out: BufWriter<&'a UnixStream>,
    wants_events: bool,
    said: HashSet<String>,
}

impl Recorder<'_> {
    fn send(&mut self, kind: u8, text: &[u8]) {
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        let _ = self.out.write_all(&[&[kind], text, b"\n"].concat());
    }

    fn send_event(&mut self, line: &[u8]) {
        if self.wants_events {
            let _ = self.out.write_all(line);
        }
    }

    fn count_lost(&mut self) {
        if self.wants_events {
            self.send(messages::LOST, b"");
        }
    }

    fn say(&mut self, message: String) {
        const MAX_MESSAGES: usize = 16;
        if self.said.len() < MAX_MESSAGES && self.said.insert(message.clone()) {
            self.send(messages::MESSAGE, message.replace('\n', " ").as_bytes());
        }
    }

    fn flush(&mut self) {
        let _ = self.out.flush();
    }
}

/// The processes that have the spool in their environment, and so may yet run Git.
struct Descendants {
    target: Vec<u8>,
    /// In clock ticks since boot. The memory of an older process is not touched.
    started: u64,
    known: Option<Process>,
}

impl Descendants {
    fn exist(&mut self) -> bool {
        let is_one = |process: &Process| {
            let has_target = |variables: std::collections::HashMap<_, std::ffi::OsString>| {
                variables.values().any(|value| value.as_bytes() == self.target)
            };
            process.stat().is_ok_and(|stat| stat.starttime >= self.started)
                && process.environ().is_ok_and(has_target)
        };
        let search = || procfs::process::all_processes().ok()?.flatten().find(is_one);
        // A process shows no environment in the midst of `exec`, so one search proves nothing.
        self.known = self.known.take().filter(is_one).or_else(search).or_else(search);
        self.known.is_some()
    }
}
