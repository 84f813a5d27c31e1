//! A flight recording of a server that has nothing to do.

use super::loads::{free_port, redis_server};
use crate::bench::round::{Round, number_after};
use crate::bench::table::{Table, Target, Unit};
use crate::browser::Background;
use anyhow::Result;
use std::time::Duration;
use std::{fs, thread};

/// Longer than the ten seconds for which other threads' samples and waits are held.
const WARM_UP: Duration = Duration::from_secs(15);
const MEASURED: Duration = Duration::from_secs(15);

pub fn server(round: &Round, table: &mut Table) -> Result<()> {
    let server =
        Background::silent(&mut round.command("redis-server", &redis_server(free_port()?)?))?;
    let arguments = format!("record --overwrite -p {}", server.pid());
    let recorder = Background::silent(&mut round.ringscope(&arguments))?;
    thread::sleep(WARM_UP);
    let before = (cpu_ns(recorder.pid())?, resident_bytes(recorder.pid())?);
    thread::sleep(MEASURED);

    let percent = (cpu_ns(recorder.pid())? - before.0) * 100.0 / MEASURED.as_nanos() as f64;
    table.add_alone("Recorder CPU", Unit::Percent, Target::AtMost(1.0), percent);
    let resident = resident_bytes(recorder.pid())?;
    table.add_alone("Resident memory", Unit::Bytes, Target::None, resident);
    table.add_alone("Its growth in 15 s", Unit::Bytes, Target::AtMost(1e6), resident - before.1);
    Ok(())
}

/// Clock ticks would be too coarse.
fn cpu_ns(pid: u32) -> Result<f64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?;
    threads.map(|it| number_after("", &fs::read_to_string(it?.path().join("schedstat"))?)).sum()
}

fn resident_bytes(pid: u32) -> Result<f64> {
    Ok(number_after("VmRSS:", &fs::read_to_string(format!("/proc/{pid}/status"))?)? * 1024.0)
}
