//! One process, through all the programs that it runs.

use std::os::fd::OwnedFd;

use ringscope_perf::now_ns;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};

use super::outbox::Outbox;
use super::program::{Program, Reading};
use super::totals::Totals;

/// Copies of the library in one process. Each costs us a descriptor.
const MAX_PROGRAMS: usize = 64;

pub struct Process {
    pid: Option<Pid>,
    pidfd: Option<OwnedFd>,
    /// Each with the inode of its memory. There are several if the library was loaded twice.
    programs: Vec<(u64, Program)>,
    totals: Totals,
}

impl Process {
    pub fn new(pid: u32, id: u64) -> Self {
        let totals = Totals::new(pid, id);
        let pid = Pid::from_raw(pid as i32);
        let pidfd = pid.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        Self { pid, pidfd, programs: Vec::new(), totals }
    }

    pub fn has(&self, inode: u64) -> bool {
        self.programs.iter().any(|&(known, _)| known == inode)
    }

    /// Adds a program, and ends those that it has replaced by exec.
    pub fn add(&mut self, inode: u64, program: Program, outbox: &mut Outbox) {
        let is_full = self.programs.len() >= MAX_PROGRAMS;
        let is_replaced = |(_, old): &mut (u64, Program)| is_full || old.image != program.image;
        for (_, old) in self.programs.extract_if(.., is_replaced) {
            old.end(program.created_ns, &mut self.totals, outbox);
        }
        self.programs.push((inode, program));
    }

    /// A zombie is dead, which only a pidfd can tell.
    pub fn is_dead(&self) -> bool {
        match &self.pidfd {
            Some(pidfd) => {
                poll(&mut [PollFd::new(pidfd, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
            }
            None => self.pid.is_none_or(|pid| test_kill_process(pid) == Err(Errno::SRCH)),
        }
    }

    /// Returns how many records there were.
    pub fn read(&mut self, reading: Reading, outbox: &mut Outbox) -> u64 {
        let programs = self.programs.iter_mut();
        let records = programs.map(|(_, it)| it.read(reading, &mut self.totals, outbox)).sum();
        if reading != Reading::Rings {
            self.totals.plot(now_ns(), outbox.is_enabled);
        }
        if self.totals.is_full() {
            self.totals.send(outbox);
        }
        records
    }

    pub fn switch(&mut self, enabled: bool, now_ns: u64, outbox: &mut Outbox) {
        let streams = self.programs.iter_mut().flat_map(|(_, program)| program.streams());
        streams.for_each(|stream| stream.switch(enabled, now_ns, outbox));
    }

    /// Passes on all that was read.
    pub fn send(&mut self, outbox: &mut Outbox) {
        let streams = self.programs.iter_mut().flat_map(|(_, program)| program.streams());
        streams.for_each(|stream| stream.send(outbox));
        self.totals.send(outbox);
    }

    /// Reads the rest, and lets go of the process if it is still running.
    pub fn end(mut self, outbox: &mut Outbox) {
        let exited_ns = self.programs.iter().filter_map(|(_, program)| program.exited_ns()).max();
        let end_ns = exited_ns.unwrap_or(u64::MAX).min(now_ns());
        for (_, program) in self.programs {
            program.end(end_ns, &mut self.totals, outbox);
        }
        self.totals.plot(end_ns, outbox.is_enabled);
        self.totals.end(outbox);
    }
}
