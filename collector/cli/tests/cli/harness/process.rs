//! Child processes that cannot hang a test or outlive it.

use rustix::process::{Pid, Signal, kill_process};
use std::io::Read;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Far beyond what anything takes on a loaded machine: it only turns a hang into a failure.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Ways to run a [`Command`].
pub trait Run {
    /// Starts it in the background.
    fn start(&mut self) -> Running;

    /// Runs it to its end, whatever its status.
    #[track_caller]
    fn run(&mut self) -> Finished {
        self.start().wait()
    }

    #[track_caller]
    fn succeeds(&mut self) -> Finished {
        self.exits(0)
    }

    #[track_caller]
    fn exits(&mut self, code: i32) -> Finished {
        self.run().exited(code)
    }
}

impl Run for Command {
    #[track_caller]
    fn start(&mut self) -> Running {
        let mut child = self.spawn().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        let stdout = Capture::new(child.stdout.take());
        let stderr = Capture::new(child.stderr.take());
        Running { child, stdout, stderr }
    }
}

/// A process in the background, which is killed when this is dropped.
pub struct Running {
    pub child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for a whole line on stderr that contains `text`, and returns it.
    #[track_caller]
    pub fn stderr_line(&self, text: &str) -> String {
        self.stderr.line(text)
    }

    /// Waits for a whole line on stdout that contains `text`, and returns it.
    #[track_caller]
    pub fn stdout_line(&self, text: &str) -> String {
        self.stdout.line(text)
    }

    /// Waits for the URL that `view` and `live` print.
    #[track_caller]
    pub fn url(&self) -> String {
        self.stderr_line("#token=").split_whitespace().last().unwrap().to_owned()
    }

    /// Waits until the process has ended and its output is closed.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        wait_until("the process ends", || {
            self.child.try_wait().unwrap().is_some()
                && self.stdout.reader.is_finished()
                && self.stderr.reader.is_finished()
        });
        Finished {
            status: self.child.wait().unwrap(),
            stdout: self.stdout.text(),
            stdout_bytes: self.stdout.bytes.lock().unwrap().clone(),
            stderr: self.stderr.text(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("stderr of process {}:\n{}", self.child.id(), self.stderr.text());
        }
    }
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}; stderr:\n{}", self.status, self.stderr);
        self
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Stdout as one JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<serde_json::Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// All that has come through a pipe so far.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn new(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = bytes.clone();
        let reader = thread::spawn(move || {
            let Some(mut pipe) = pipe else { return };
            let mut buffer = vec![0; 64 << 10];
            while let Ok(len @ 1..) = pipe.read(&mut buffer) {
                shared.lock().unwrap().extend_from_slice(&buffer[..len]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    #[track_caller]
    fn line(&self, wanted: &str) -> String {
        let mut found = None;
        wait_until(&format!("{wanted:?} is printed"), || {
            let closed = self.reader.is_finished();
            let text = self.text();
            let mut lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
            found = lines.find(|line| line.contains(wanted)).map(str::to_owned);
            found.is_some() || closed
        });
        found.unwrap_or_else(|| panic!("the output ended without {wanted:?}"))
    }
}
