//! One CPU's buffer in the instance.
//!
//! A full one overwrites its oldest pages, because only then does the kernel say where calls are missing.

use std::fs::File;
use std::io;

use ringscope_protocol::payload::KernelCallLoss;

use super::instance::{Instance, read_at_once};
use super::page::{Call, Layout};
use crate::error::Error;

/// The lines of `stats` that count lost calls.
const LOSSES: [&str; 3] = ["overrun", "commit overrun", "dropped events"];

pub struct Buffer {
    cpu: u32,
    pages: File,
    stats: File,
    page: Vec<u8>,
    /// All calls up to this time were read.
    read_to_ns: u64,
    lost: u64,
}

impl Buffer {
    pub fn open(instance: &Instance, cpu: u32) -> Result<Self, Error> {
        Ok(Self {
            cpu,
            pages: instance.open(&format!("per_cpu/cpu{cpu}/trace_pipe_raw"))?,
            stats: instance.open(&format!("per_cpu/cpu{cpu}/stats"))?,
            page: vec![0; rustix::param::page_size()],
            read_to_ns: ringscope_perf::now_ns(),
            lost: 0,
        })
    }

    /// Appends the calls up to `until_ns`, and a few more. Reading can itself make calls, so the
    /// buffer might never be empty.
    pub fn drain(
        &mut self,
        layout: &Layout,
        until_ns: u64,
        calls: &mut Vec<Call>,
    ) -> io::Result<Option<KernelCallLoss>> {
        let mut gap = None;
        while self.read_to_ns < until_ns && self.read_page()? {
            let known = calls.len();
            layout.read_calls(&self.page, self.cpu, calls).ok_or(io::ErrorKind::InvalidData)?;
            let Some((first, last)) = calls.get(known).zip(calls.last()) else { continue };
            if layout.follows_loss(&self.page) {
                gap = Some((gap.map_or(self.read_to_ns, |(from_ns, _)| from_ns), first.time_ns));
            }
            self.read_to_ns = last.time_ns;
        }
        self.read_to_ns = self.read_to_ns.max(until_ns);
        gap.map_or(Ok(None), |(from_ns, to_ns)| self.take_loss(from_ns, to_ns))
    }

    /// The calls that were lost since the last time.
    pub fn take_loss(&mut self, from_ns: u64, to_ns: u64) -> io::Result<Option<KernelCallLoss>> {
        let stats = read_at_once(&self.stats)?;
        let lines = stats.lines().filter_map(|line| line.split_once(": "));
        let counts = lines.filter(|(name, _)| LOSSES.contains(name));
        let lost: u64 = counts.filter_map(|(_, count)| count.parse::<u64>().ok()).sum();
        let count = lost.saturating_sub(std::mem::replace(&mut self.lost, lost));
        Ok((count > 0).then_some(KernelCallLoss { count, from_ns, to_ns, cpu: self.cpu }))
    }

    fn read_page(&mut self) -> io::Result<bool> {
        use rustix::io::{Errno, read, retry_on_intr};
        match retry_on_intr(|| read(&self.pages, &mut self.page[..])) {
            Ok(len_bytes) => Ok(len_bytes > 0),
            // A CPU has no buffer until it first comes online.
            Err(Errno::AGAIN | Errno::NODEV) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
