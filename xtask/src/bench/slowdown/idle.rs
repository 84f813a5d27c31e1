//! A flight recording of a server that has nothing to do.

use super::loads::{free_port, redis_server};
use crate::bench::round::{Round, number_after};
use crate::bench::table::{Table, Target, Unit};
use anyhow::{Result, ensure};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

const WARM_UP: Duration = Duration::from_secs(5);
const MEASURED: Duration = Duration::from_secs(15);

pub fn server(round: &Round, table: &mut Table) -> Result<()> {
    let server =
        Background::start(&mut round.command("redis-server", &redis_server(free_port()?)?))?;
    let arguments = format!("record --overwrite -p {}", server.0.id());
    let mut recorder = Background::start(&mut round.ringscope(&arguments))?;
    thread::sleep(WARM_UP);
    let before = (recorder.cpu_ns()?, recorder.resident_bytes()?);
    thread::sleep(MEASURED);
    ensure!(recorder.0.try_wait()?.is_none(), "the recorder has ended");

    let percent = (recorder.cpu_ns()? - before.0) * 100.0 / MEASURED.as_nanos() as f64;
    table.add_alone("Recorder CPU", Unit::Percent, Target::AtMost(1.0), percent);
    let resident = recorder.resident_bytes()?;
    table.add_alone("Resident memory", Unit::Bytes, Target::None, resident);
    table.add_alone("Its growth in 15 s", Unit::Bytes, Target::AtMost(1e6), resident - before.1);
    Ok(())
}

/// Killed when it is dropped.
struct Background(Child);

impl Background {
    fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }

    /// Clock ticks would be too coarse.
    fn cpu_ns(&self) -> Result<f64> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0.id()))?;
        let cpu_ns = |thread: std::io::Result<fs::DirEntry>| {
            number_after("", &fs::read_to_string(thread?.path().join("schedstat"))?)
        };
        threads.map(cpu_ns).sum()
    }

    fn resident_bytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        Ok(number_after("VmRSS:", &status)? * 1024.0)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
