//! What running a program costs.

use crate::process::Run;
use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

pub struct Cost {
    pub wall_s: f64,
    /// Of all the program's threads, but not of its children: a recorder without its load.
    pub own_cpu_s: f64,
    pub peak_memory_bytes: u64,
    /// Its stdout and stderr.
    pub output: String,
}

pub fn measure(command: &mut Command) -> Result<Cost> {
    // A file, since reading a pipe would make this process part of what is recorded.
    let log = tempfile::NamedTempFile::new()?;
    let file = log.as_file();
    command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?);

    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot run `{}`", command.line()))?;
    // Until it is reaped, /proc tells its own time apart from its children's.
    waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)?;
    let wall_s = start.elapsed().as_secs_f64();
    let own_cpu_s = own_cpu_s(child.id())?;
    let ended = child.wait4()?;

    let output = String::from_utf8_lossy(&fs::read(log.path())?).into_owned();
    ensure!(ended.status.success(), "`{}` failed: {}\n{output}", command.line(), ended.status);
    Ok(Cost { wall_s, own_cpu_s, peak_memory_bytes: ended.rusage.maxrss, output })
}

fn own_cpu_s(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(") ").context("unexpected /proc/PID/stat")?;
    let user_and_system = after_name.split(' ').skip(11).take(2);
    let ticks: u64 = user_and_system.map(str::parse::<u64>).sum::<Result<_, _>>()?;
    Ok(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
}
