//! What was read of one process's `/tmp/perf-PID.map` and jitdump so far.
//!
//! A map has no times. Its last line is as old as the file, and the other new ones are taken to
//! follow the look before: an address is given anew only when its old code has stopped running.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use ringscope_perf::now_ns;

use super::code::JitCode;
use super::dump::DumpReader;
use super::functions::{Function, Functions};
use crate::named_code::NamedLine;

const MAX_MAP_BYTES: u64 = 256 << 20;
/// This much at the start and the end of what was read tells a longer map from another one.
const EDGE_BYTES: u64 = 512;

#[derive(Default)]
pub(crate) struct JitMap {
    /// The files may have grown.
    pub is_stale: bool,
    functions: Functions,
    dump: DumpReader,
    read_bytes: u64,
    edges: Vec<u8>,
    /// The map's length and time at the last look, and when that was.
    seen: Option<(u64, SystemTime)>,
    looked_ns: u64,
}

impl JitMap {
    pub fn new() -> Self {
        Self { is_stale: true, ..Self::default() }
    }

    pub fn name(&mut self, code: &JitCode, address: u64, time_ns: u64) -> Option<NamedLine> {
        if std::mem::take(&mut self.is_stale) {
            let looked_ns = if code.is_running { now_ns() } else { 0 };
            code.open_map().and_then(|file| self.read_map(file, looked_ns));
            code.open_dump().and_then(|file| self.dump.read(&file, &mut self.functions));
            self.looked_ns = looked_ns;
        }
        self.functions.at(address, time_ns)
    }

    fn read_map(&mut self, mut file: File, now_ns: u64) -> Option<()> {
        let metadata = file.metadata().ok()?;
        let (len_bytes, written) = (metadata.len(), metadata.modified().ok()?);
        let before = self.seen.replace((len_bytes, written));
        if before == self.seen {
            return None;
        }
        let is_rewritten = before.is_some_and(|(old_len, _)| len_bytes <= old_len)
            || edges(&file, self.read_bytes).as_ref() != Some(&self.edges);
        if is_rewritten {
            self.read_bytes = 0;
        }
        let age_ns = written.elapsed().map_or(0, |age| age.as_nanos() as u64);
        let written_ns = now_ns.saturating_sub(age_ns);
        file.seek(SeekFrom::Start(self.read_bytes)).ok()?;
        let mut reader =
            BufReader::new((&file).take(len_bytes.min(MAX_MAP_BYTES) - self.read_bytes));
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.read_bytes += line.len() as u64;
            let is_last = self.read_bytes == len_bytes && !is_rewritten;
            let since_ns = if is_last { written_ns.max(self.looked_ns) } else { self.looked_ns };
            if let Some((start, len_bytes, name)) = parse_line(&String::from_utf8_lossy(&line)) {
                let is_same = |old: &Function| old.len_bytes == len_bytes && *old.name == *name;
                if !(is_rewritten && self.functions.latest(start).is_some_and(is_same)) {
                    let (name, lines) = (name.into(), Vec::new());
                    self.functions.add(start, Function { len_bytes, since_ns, name, lines });
                }
            }
            line.clear();
        }
        self.edges = edges(&file, self.read_bytes)?;
        Some(())
    }
}

fn edges(file: &File, end: u64) -> Option<Vec<u8>> {
    let len_bytes = end.min(EDGE_BYTES);
    let mut bytes = vec![0; 2 * len_bytes as usize];
    let (head, tail) = bytes.split_at_mut(len_bytes as usize);
    file.read_exact_at(head, 0).and_then(|()| file.read_exact_at(tail, end - len_bytes)).ok()?;
    Some(bytes)
}

/// `ADDRESS LENGTH name`, with both numbers in hexadecimal.
fn parse_line(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (address, rest) = line.trim().split_once(' ')?;
    let (len_bytes, name) = rest.trim_start().split_once(' ')?;
    Some((hex(address)?, hex(len_bytes)?, name.trim_start()))
}
