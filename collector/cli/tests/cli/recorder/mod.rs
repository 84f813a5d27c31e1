//! `record` and `ctl`. Most tests record `seeks`, whose system calls carry serial numbers.

mod commands;
mod events;
mod faults;
mod files;
mod inheritance;
mod kept;
mod outputs;
mod scheduler_sources;
mod secrets;
mod stored;
mod targets;
mod time_namespaces;
mod trees;

use crate::harness::{Run, Running, Sandbox, wait_until};
use rustix::process::Signal;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};
use stored::Stored;

const SEEK: &str = "syscalls:sys_enter_lseek";
const FILE: &str = "recording.rscope";

/// A sandbox with `./seeks` in it.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("seeks", &[]);
    sandbox
}

/// Records the calls of `seeks`, and no others.
fn record_seeks(sandbox: &Sandbox, arguments: &str) -> Command {
    sandbox.ringscope(&format!("record -e {SEEK} --filter fd==777 {arguments}"))
}

/// The one event's serial numbers, in the order of time.
fn serials(sandbox: &Sandbox, file: &str) -> Vec<i64> {
    Stored::read(&sandbox.path(file)).values(SEEK, "offset")
}

fn numbers(range: std::ops::Range<i64>) -> Vec<i64> {
    range.collect()
}

/// The entries of the sandbox whose names begin with `prefix`, sorted.
fn files(sandbox: &Sandbox, prefix: &str) -> Vec<PathBuf> {
    let entries = sandbox.dir().read_dir().unwrap().map(|entry| entry.unwrap());
    let matching = entries.filter(|entry| entry.file_name().to_str().unwrap().starts_with(prefix));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn freeze(recorder: &Running) {
    recorder.signal(Signal::STOP);
    wait_until("every thread has stopped", || {
        let mut threads = fs::read_dir(format!("/proc/{}/task", recorder.child.id())).unwrap();
        threads.all(|t| {
            fs::read_to_string(t.unwrap().path().join("stat")).is_ok_and(|s| s.contains(") T "))
        })
    });
}

fn ctl(sandbox: &Sandbox, command: &str) -> String {
    sandbox.ringscope(&format!("ctl socket {command}")).succeeds().stdout.trim().to_owned()
}

/// `seeks` as it waits for orders, alone or under a recorder.
struct Seeker {
    process: Running,
    orders: ChildStdin,
    pid: u32,
    total: u64,
}

impl Seeker {
    fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).start();
        let orders = process.child.stdin.take().unwrap();
        let pid = process.stdout_line("ready ")["ready ".len()..].parse().unwrap();
        Self { process, orders, pid, total: 0 }
    }

    /// Gives an order such as `100` or `new:100`, and waits until it is carried out.
    fn order(&mut self, order: &str) {
        writeln!(self.orders, "{order}").unwrap();
        self.total += order.rsplit(':').next().unwrap().parse::<u64>().unwrap();
        self.process.stdout_line(&format!("done {}.", self.total));
    }

    /// Lets it exit.
    fn dismiss(self) -> Running {
        self.process
    }
}
