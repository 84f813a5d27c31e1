//! The mappings of the processes outside the target, as text.
//!
//! Any of them may turn out to be one that the target waited for, perhaps after it has ended. Until
//! then none of its files is opened.

use std::io::Write;
use std::sync::Arc;

use ringscope_protocol::perf::SideRecord;
use ringscope_stacks::{AddressSpace, Processes};
use rustc_hash::FxHashMap;

use super::waited_for::HOLD_NS;

/// A compiler at run time reports its memory again and again.
const MAX_TEXT_BYTES: usize = 256 << 10;
/// How long its files stay open after they were last needed.
const OPEN_NS: u64 = 2_000_000_000;

#[derive(Default)]
pub struct OtherMaps(FxHashMap<u32, Process>);

#[derive(Default)]
struct Process {
    /// The executable lines of its `/proc/PID/maps`. A later one covers an earlier one.
    text: Arc<Vec<u8>>,
    is_whole: bool,
    /// While it is not whole: the process that has, or had, the rest.
    ancestor: Option<u32>,
    /// With the time for which it was last used.
    space: Option<(Arc<AddressSpace>, u64)>,
    ended_ns: Option<u64>,
}

impl OtherMaps {
    pub fn apply(&mut self, time_ns: u64, record: &SideRecord<'_>) {
        match *record {
            SideRecord::Mmap(mapping) if mapping.executable && !mapping.path.contains(&b'\n') => {
                let process = self.0.entry(mapping.pid).or_default();
                if process.text.len() > MAX_TEXT_BYTES {
                    *process = Process::default();
                }
                let (start, offset, inode) = (mapping.address, mapping.file_offset, mapping.inode);
                let end = start.saturating_add(mapping.len_bytes);
                let text = Arc::make_mut(&mut process.text);
                let _ = write!(text, "{start:x}-{end:x} r-xp {offset:x} 0:0 {inode} ");
                text.extend(mapping.path.iter().chain(b"\n"));
                process.space = None;
            }
            SideRecord::Comm { pid, exec: true, .. } => {
                self.0.insert(pid, Process { is_whole: true, ..Process::default() });
            }
            SideRecord::Fork(change) if change.pid != change.parent_pid => {
                let parent = self.0.get(&change.parent_pid);
                let child = Process {
                    text: parent.map(|it| it.text.clone()).unwrap_or_default(),
                    is_whole: parent.is_some_and(|it| it.is_whole),
                    ancestor: parent.and_then(|it| it.ancestor).or(Some(change.parent_pid)),
                    ..Process::default()
                };
                self.0.insert(change.pid, child);
            }
            SideRecord::Exit(change) if change.pid == change.tid => {
                self.0.entry(change.pid).and_modify(|process| process.ended_ns = Some(time_ns));
            }
            _ => {}
        }
    }

    /// Reads what a process mapped before the recording, if it still runs.
    pub fn complete(&mut self, pid: u32) {
        if self.0.get(&pid).is_some_and(|process| process.is_whole) {
            return;
        }
        let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        let is_executable = |line: &&[u8]| {
            line.split(|&byte| byte == b' ').nth(1).is_some_and(|access| access.contains(&b'x'))
        };
        let lines = maps.split_inclusive(|&byte| byte == b'\n').filter(is_executable);
        let text: Vec<u8> = lines.flatten().copied().collect();
        if !text.is_empty() {
            self.0.insert(pid, Process { text: text.into(), is_whole: true, ..Process::default() });
        }
    }

    /// Opens the files of the process.
    pub fn space(&mut self, pid: u32, time_ns: u64, opener: &mut Processes) -> Arc<AddressSpace> {
        self.complete(pid);
        if let Some(ancestor) =
            self.0.get(&pid).filter(|it| !it.is_whole).and_then(|it| it.ancestor)
        {
            self.complete(ancestor);
            let older = self.0.get(&ancestor).map(|it| it.text.clone()).unwrap_or_default();
            self.0.entry(pid).and_modify(|process| {
                (process.text, process.is_whole) =
                    ([&older[..], &process.text].concat().into(), true);
            });
        }
        let Some(process) = self.0.get_mut(&pid) else { return Arc::default() };
        let space = process.space.take().map(|(space, _)| space);
        let space = space.unwrap_or_else(|| opener.space_from_maps(pid, &process.text));
        process.space = Some((space.clone(), time_ns));
        space
    }

    pub fn forget_before(&mut self, time_ns: u64) {
        self.0.retain(|_, process| {
            process.space.take_if(|(_, used_ns)| *used_ns + OPEN_NS < time_ns);
            process.ended_ns.is_none_or(|ended_ns| ended_ns + HOLD_NS >= time_ns)
        });
    }
}
