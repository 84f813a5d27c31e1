//! `ringscope doctor`: what this user may record here, and the command that allows more.
//!
//! Wherever it can, a check tries the real thing, since sysctls, capabilities, seccomp filters and
//! security modules all have a say.

use crate::table;
use anyhow::Result;
use ringscope_analysis::table::ColumnType::{Name, Text};
use ringscope_analysis::table::{Layout, Table};
use ringscope_perf::{CpuSet, Error, EventKind, Ring, Schema, Scope, list_events, tracefs};
use rustix::fs::{Access, AtFlags, CWD, accessat};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{self, ExitCode};

/// Why something cannot be recorded.
enum Obstacle {
    /// The user may not, and this would allow it.
    Denied(String),
    /// The machine cannot, for this reason.
    Absent(String),
}

type Check = fn() -> Result<(), Obstacle>;

const BPF: &str = "BPF programs, which make recording cheap";

/// The first is the least that ringscope needs.
const CHECKS: &[(&str, Check)] = &[
    ("Switches and samples of your own commands", own_commands),
    ("Samples and counters in kernel mode", kernel_mode),
    ("All tasks (-a, -C, -G)", all_tasks),
    ("Access to tracefs, where tracepoints are listed", tracefs_access),
    ("Tracepoints: wakeups, interrupts, system calls", tracepoints),
    (BPF, bpf),
    ("Names of kernel functions", kernel_symbols),
    ("Events on functions of programs (uprobe:)", || dynamic_events("uprobe")),
    ("Events on functions of the kernel (kprobe:)", || dynamic_events("kprobe")),
    ("Hardware counters (cycles, instructions)", hardware),
    ("Scheduler statistics (sched:sched_stat_wait)", schedstats),
    ("Exact counts of lost events", exact_losses),
    ("Rings of 4 MiB on every CPU (-m)", large_rings),
];

pub fn run() -> Result<ExitCode> {
    let outcomes: Vec<_> = CHECKS.iter().map(|(_, check)| check()).collect();
    let mut rows = Vec::new();
    for ((subject, _), outcome) in CHECKS.iter().zip(&outcomes) {
        let (verdict, detail) = match outcome {
            Ok(()) => ("yes", None),
            Err(Obstacle::Denied(remedy)) => ("denied", Some(remedy)),
            Err(Obstacle::Absent(reason)) => ("absent", Some(reason)),
        };
        rows.push((verdict, *subject, 0));
        rows.extend(detail.map(|detail| ("", detail.as_str(), 1)));
    }
    let has_bpf = CHECKS.iter().zip(&outcomes).any(|(check, it)| check.0 == BPF && it.is_ok());
    let source = if has_bpf { "BPF programs" } else { "perf events, since BPF cannot be used" };
    let system = rustix::system::uname();
    let checks = Table::of("Checks", rows)
        .column("Verdict", Text, |(verdict, ..)| verdict)
        .column("Check", Name, |(_, text, _)| text)
        .tree(|(.., depth)| depth);
    let machine = format!(
        "Linux {} on {}, user {}, kernel.perf_event_paranoid = {}",
        system.release().to_string_lossy(),
        system.machine().to_string_lossy(),
        rustix::process::geteuid().as_raw(),
        sysctl("perf_event_paranoid").as_deref().unwrap_or("(missing)"),
    );
    let mut layout = Layout::default();
    layout.line(machine).gap().table(checks.headless().finish());
    table::print(layout.gap().line(format!("The scheduler's events will come from {source}.")))?;
    Ok(if outcomes[0].is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        match error {
            Error::Denied { remedy, .. } => Self::Denied(remedy),
            Error::LockLimit { .. } => Self::Denied(
                "run with sudo, or allow it: sudo sysctl kernel.perf_event_mlock_kb=4100".into(),
            ),
            Error::Unsupported { reason, .. } => Self::Absent(reason),
            other => Self::Absent(other.to_string()),
        }
    }
}

fn sysctl(name: &str) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().to_owned())
}

fn this_task() -> Scope<'static> {
    Scope::Task { tid: process::id(), inherit: false }
}

fn opens(event: &str, scope: Scope) -> Result<(), Obstacle> {
    Schema::from_name(event)?.open(scope, CpuSet::online()?.iter().next())?;
    Ok(())
}

fn own_commands() -> Result<(), Obstacle> {
    opens("cpu-clock:u", this_task())
}

fn kernel_mode() -> Result<(), Obstacle> {
    opens("cpu-clock", this_task())
}

fn all_tasks() -> Result<(), Obstacle> {
    opens("cpu-clock", Scope::AllTasks)
}

fn tracefs_access() -> Result<(), Obstacle> {
    list_events(EventKind::Tracepoint)?;
    Ok(())
}

fn tracepoints() -> Result<(), Obstacle> {
    if tracefs_access().is_err() {
        let remedy = "needs tracefs, and: sudo sysctl kernel.perf_event_paranoid=-1";
        return Err(Obstacle::Denied(remedy.into()));
    }
    opens("sched:sched_switch", Scope::AllTasks)
}

fn bpf() -> Result<(), Obstacle> {
    // The programs are of no use without perf events, which name the tasks.
    own_commands()?;
    let settings = ringscope_bpf::Settings {
        cpus: &CpuSet::online()?,
        ring_bytes: 0,
        waits: None,
        target: None,
    };
    ringscope_bpf::Programs::load(&settings).map(drop).map_err(|error| match error {
        ringscope_bpf::Error::Denied => Obstacle::Denied(format!("{error}; run with sudo")),
        ringscope_bpf::Error::Forbidden => Obstacle::Denied(error.to_string()),
        _ => Obstacle::Absent(error.to_string()),
    })
}

fn kernel_symbols() -> Result<(), Obstacle> {
    let symbols = File::open("/proc/kallsyms")
        .map_err(|error| Obstacle::Absent(format!("cannot read /proc/kallsyms: {error}")))?;
    let mut lines = BufReader::new(symbols).lines().map_while(Result::ok);
    let function = lines.find(|line| line.contains(" T ")).unwrap_or_default();
    match function.trim_start_matches('0').starts_with(' ') {
        false => Ok(()),
        true if rustix::process::geteuid().is_root() => {
            Err(Obstacle::Denied("sudo sysctl kernel.kptr_restrict=1".into()))
        }
        true => Err(Obstacle::Denied(
            "run with sudo, or allow it: \
             sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
                .into(),
        )),
    }
}

fn dynamic_events(kind: &str) -> Result<(), Obstacle> {
    if !fs::exists(format!("/sys/bus/event_source/devices/{kind}")).unwrap_or(true) {
        let option = format!("CONFIG_{}_EVENTS", kind.to_uppercase());
        return Err(Obstacle::Absent(format!("the kernel was built without {option}")));
    }
    let definitions = tracefs::root().ok().map(|root| root.join(format!("{kind}_events")));
    definitions
        .and_then(|path| accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS).ok())
        .ok_or_else(|| Obstacle::Denied("run with sudo".into()))
}

fn hardware() -> Result<(), Obstacle> {
    own_commands()?;
    match list_events(EventKind::Hardware)?.is_empty() {
        false => Ok(()),
        true => {
            Err(Obstacle::Absent("most virtual machines have none; cpu-clock stands in".into()))
        }
    }
}

fn schedstats() -> Result<(), Obstacle> {
    match sysctl("sched_schedstats").as_deref() {
        None => Err(Obstacle::Absent("the kernel was built without CONFIG_SCHEDSTATS".into())),
        Some("0") => Err(Obstacle::Denied("sudo sysctl kernel.sched_schedstats=1".into())),
        Some(_) => tracepoints(),
    }
}

fn exact_losses() -> Result<(), Obstacle> {
    match Schema::dummy("dummy").open(this_task(), None)?.read()?.lost {
        Some(_) => Ok(()),
        None => Err(Obstacle::Absent("before Linux 6.0, the count is a lower bound".into())),
    }
}

fn large_rings() -> Result<(), Obstacle> {
    let cpus = CpuSet::online()?;
    // The limit is on their sum, so all are held at once.
    let _rings: Vec<Ring> =
        cpus.iter().map(|cpu| Ring::on_cpu(cpu, 4 << 20)).collect::<Result<_, _>>()?;
    Ok(())
}
