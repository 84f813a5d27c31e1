//! `jit-PID.dump`, in which a runtime gives each function's time, address, name and lines.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::functions::{Function, Functions};
use crate::memory::field;

const MAGIC: u64 = 0x4a69_5444;
const HEADER_BYTES: usize = 40;
/// The times are those of the processor's counter.
const HAS_OWN_CLOCK: u64 = 1;
const LOAD: u64 = 0;
const MOVE: u64 = 1;
const LINES: u64 = 2;
const RECORD_HEAD_BYTES: u64 = 16;
/// Of a load, this much has the name. The code follows.
const LOAD_BYTES: u64 = 2048;
const MAX_LINES_BYTES: u64 = 4 << 20;
/// V8 adds the header of the file that `perf inject` would make to the addresses of lines.
const V8_LINE_SHIFT: u64 = 0x40;

#[derive(Default)]
pub(super) struct DumpReader {
    read_bytes: u64,
    has_times: bool,
    /// The address of the next function, and the addresses and numbers of its lines.
    lines: (u64, Vec<(u64, u32)>),
}

impl DumpReader {
    /// Reads the whole records that were added since the last time.
    pub fn read(&mut self, file: &File, functions: &mut Functions) -> Option<()> {
        let len_bytes = file.metadata().ok()?.len();
        let read = |at: u64, len: u64| {
            let mut bytes = vec![0; len as usize];
            file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
        };
        if self.read_bytes == 0 {
            let header = read(0, HEADER_BYTES as u64).filter(|it| field::<4>(it, 0u8) == MAGIC)?;
            self.has_times = field::<8>(&header, 32u8) & HAS_OWN_CLOCK == 0;
            self.read_bytes = field::<4>(&header, 8u8);
        }
        loop {
            let head = read(self.read_bytes, RECORD_HEAD_BYTES)?;
            let (kind, size) = (field::<4>(&head, 0u8), field::<4>(&head, 4u8));
            if size < RECORD_HEAD_BYTES || self.read_bytes + size > len_bytes {
                return None;
            }
            let wanted = (size - RECORD_HEAD_BYTES).min(if kind == LINES {
                MAX_LINES_BYTES
            } else {
                LOAD_BYTES
            });
            let body = read(self.read_bytes + RECORD_HEAD_BYTES, wanted)?;
            let since_ns = if self.has_times { field::<8>(&head, 8u8) } else { 0 };
            self.apply(kind, since_ns, &body, functions);
            self.read_bytes += size;
        }
    }

    fn apply(&mut self, kind: u64, since_ns: u64, body: &[u8], functions: &mut Functions) {
        let word = |offset: u8| field::<8>(body, offset);
        match kind {
            LOAD => {
                let (start, len_bytes) = (word(16), word(24));
                let name = body.get(40..).unwrap_or_default().split(|&it| it == 0).next();
                let name = String::from_utf8_lossy(name.unwrap_or_default());
                let base =
                    start.wrapping_add(if name.starts_with("JS:") { V8_LINE_SHIFT } else { 0 });
                let (owner, lines) = std::mem::take(&mut self.lines);
                let lines = lines.into_iter().filter(|_| owner == start);
                let lines =
                    lines.map(|(at, line)| (at.saturating_sub(base) as u32, line)).collect();
                functions.add(start, Function { len_bytes, since_ns, name: name.into(), lines });
            }
            MOVE if let Some(old) = functions.latest(word(16)) => {
                let (name, lines) = (old.name.clone(), old.lines.clone());
                functions.add(word(24), Function { len_bytes: word(32), since_ns, name, lines });
            }
            LINES => {
                let mut rest = body.get(16..).unwrap_or_default();
                let entries = std::iter::from_fn(|| {
                    let (entry, file) = rest.split_at_checked(16)?;
                    rest = &file[memchr::memchr(0, file)? + 1..];
                    Some((field::<8>(entry, 0u8), field::<4>(entry, 8u8) as u32))
                });
                self.lines = (word(0), entries.take(word(8) as usize).collect());
            }
            _ => {}
        }
    }
}
