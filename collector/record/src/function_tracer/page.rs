//! The pages of a tracefs ring buffer, as `trace_pipe_raw` gives them.

use std::fs::File;
use std::path::Path;

use ringscope_protocol::tracepoint::{Field, FormatError, TracepointFormat};

use super::instance::read_at_once;
use crate::error::Error;

/// In a page's `commit`: older pages were overwritten before they were read.
const MISSED_EVENTS: i64 = 1 << 31;
const COMMIT_LENGTH: i64 = (1 << 30) - 1;

/// A record begins with a word of these bits for its kind, and the rest for the time since the last.
const KIND_BITS: u32 = 5;
/// The next word is its length. The kinds from here to `PADDING` are lengths in words.
const LONG: u32 = 0;
const PADDING: u32 = 29;
const TIME_EXTEND: u32 = 30;
const TIME_STAMP: u32 = 31;

/// In `common_flags`: a hard, soft or non-maskable interrupt.
const IN_INTERRUPT: i64 = 0x08 | 0x10 | 0x40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub time_ns: u64,
    pub address: u64,
    pub return_address: u64,
    pub tid: u32,
    pub cpu: u32,
    pub in_interrupt: bool,
}

/// Where this kernel keeps the fields of a page and of a call.
pub struct Layout {
    timestamp: Field,
    commit: Field,
    data: Field,
    call_id: u64,
    id: Field,
    flags: Field,
    tid: Field,
    ip: Field,
    parent_ip: Field,
}

impl Layout {
    pub fn read(tracefs: &Path) -> Result<Self, Error> {
        let read = |file| {
            let path = tracefs.join("events").join(file);
            File::open(&path)
                .and_then(|file| read_at_once(&file))
                .map_err(|cause| Error::io(format!("read {}", path.display()), cause))
        };
        Self::parse(&read("header_page")?, &read("ftrace/function/format")?).map_err(|error| {
            Error::refused(format!("cannot read this kernel's function tracer: {error}"))
        })
    }

    fn parse(page: &str, call: &str) -> Result<Self, FormatError> {
        let page = TracepointFormat::parse(&format!("name: header_page\nID: 0\n{page}"))?;
        let call = TracepointFormat::parse(call)?;
        Ok(Self {
            timestamp: page.field("timestamp")?.clone(),
            commit: page.field("commit")?.clone(),
            data: page.field("data")?.clone(),
            call_id: call.id(),
            id: call.field("common_type")?.clone(),
            flags: call.field("common_flags")?.clone(),
            tid: call.field("common_pid")?.clone(),
            ip: call.field("ip")?.clone(),
            parent_ip: call.field("parent_ip")?.clone(),
        })
    }

    /// Whether calls were lost just before this page.
    pub fn follows_loss(&self, page: &[u8]) -> bool {
        self.commit.number(page).is_some_and(|commit| commit & MISSED_EVENTS != 0)
    }

    /// Appends the calls in `page`. `None` if it is malformed from some record on.
    pub fn read_calls(&self, page: &[u8], cpu: u32, calls: &mut Vec<Call>) -> Option<()> {
        let mut time_ns = self.timestamp.number(page)? as u64;
        let len_bytes = (self.commit.number(page)? & COMMIT_LENGTH) as usize;
        let mut rest = self.data.bytes(page)?.get(..len_bytes)?;
        while let Some(header) = take_word(&mut rest) {
            let (kind, delta_ns) = (header % (1 << KIND_BITS), u64::from(header >> KIND_BITS));
            let len_bytes = match kind {
                PADDING if delta_ns == 0 => break,
                TIME_EXTEND | TIME_STAMP => {
                    let high = u64::from(take_word(&mut rest)?) << (u32::BITS - KIND_BITS);
                    time_ns = if kind == TIME_EXTEND { time_ns } else { 0 } + high + delta_ns;
                    continue;
                }
                LONG | PADDING => take_word(&mut rest)?.checked_sub(4)?,
                words => 4 * words,
            };
            let record = rest.split_off(..len_bytes as usize)?;
            if kind != PADDING {
                time_ns += delta_ns;
                calls.extend(self.call(record, time_ns, cpu));
            }
        }
        Some(())
    }

    fn call(&self, record: &[u8], time_ns: u64, cpu: u32) -> Option<Call> {
        self.id.number(record).filter(|&id| id as u64 == self.call_id)?;
        Some(Call {
            time_ns,
            address: self.ip.number(record)? as u64,
            return_address: self.parent_ip.number(record)? as u64,
            tid: self.tid.number(record)? as u32,
            cpu,
            in_interrupt: self.flags.number(record)? & IN_INTERRUPT != 0,
        })
    }
}

fn take_word(bytes: &mut &[u8]) -> Option<u32> {
    let (word, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u32::from_ne_bytes(*word))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "field: u64 timestamp; offset:0; size:8; signed:0;
        field: local_t commit; offset:8; size:8; signed:1;
        field: char data; offset:16; size:4080; signed:0;";
    const CALL: &str = "name: function\nID: 1
        field:unsigned short common_type; offset:0; size:2; signed:0;
        field:unsigned char common_flags; offset:2; size:1; signed:0;
        field:int common_pid; offset:4; size:4; signed:1;
        field:unsigned long ip; offset:8; size:8; signed:0;
        field:unsigned long parent_ip; offset:16; size:8; signed:0;";

    #[test]
    fn every_kind_of_record_moves_the_time_as_in_the_kernel() {
        let header = |kind: u32, delta: u32| delta << KIND_BITS | kind;
        let call = |flags: u32, tid| [flags << 16 | 1, tid, 0xa, 0, 0xb, 0];
        let records = [
            &[header(6, 5)][..],
            &call(0, 70),
            &[header(TIME_EXTEND, 1), 2, header(PADDING, 1), 8, 0, header(LONG, 0), 28],
            &call(0x08, 71),
            &[header(TIME_STAMP, 3), 4, header(1, 10), 99, header(6, 0)],
            &call(0, 72),
        ]
        .concat();
        let start = [1000, 0, (4 * records.len() as u32) | 1 << 31, u32::MAX];
        let mut page: Vec<u8> =
            start.iter().chain(&records).flat_map(|word| word.to_ne_bytes()).collect();
        page.resize(4096, 0xff);

        let (layout, mut calls) = (Layout::parse(PAGE, CALL).unwrap(), Vec::new());
        layout.read_calls(&page, 3, &mut calls).unwrap();
        let seen: Vec<_> = calls.iter().map(|it| (it.time_ns, it.tid, it.in_interrupt)).collect();
        let expected =
            [(1005, 70, false), (1006 + (2 << 27), 71, true), (13 + (4 << 27), 72, false)];
        assert_eq!(seen, expected);
        assert_eq!((calls[0].address, calls[0].return_address), (0xa, 0xb));
        assert!(layout.follows_loss(&page));
    }
}
