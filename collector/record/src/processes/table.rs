//! What each living process runs, and the frames that say so.
//!
//! The changes of a process that has ended share a frame with many others. A living process has a
//! definition of its own, so that every part and snapshot can name it.

use std::collections::BTreeMap;
use std::io::Read;

use ringscope_bpf::MAX_ARGUMENT_BYTES;
use ringscope_protocol::processes::{ProcessChange, ProcessChangeKind as Kind, ProcessChanges};

use crate::source::Emitter;

/// A frame of ended processes is emitted once their arguments have this many bytes.
const FRAME_BYTES: usize = 1 << 20;

pub struct ProcessTable {
    emitter: Emitter,
    living: BTreeMap<u32, Living>,
    ended: ProcessChanges,
    ended_bytes: usize,
    /// Of ended processes, the keys of the definitions.
    obsolete: Vec<u32>,
    last_in_turn: u32,
}

#[derive(Default)]
struct Living {
    /// The last fork or exec that was emitted, and then what was not.
    changes: Vec<ProcessChange>,
    emitted: usize,
    /// The newest command line or title, and its time.
    words: Vec<String>,
    since_ns: u64,
    was_missing: bool,
}

impl ProcessTable {
    pub fn new(emitter: Emitter) -> Self {
        let (living, ended, ended_bytes, obsolete, last_in_turn) = Default::default();
        Self { emitter, living, ended, ended_bytes, obsolete, last_in_turn }
    }

    /// A process that ran before. Its line may be a title.
    pub fn found(&mut self, time_ns: u64, pid: u32, line: &[u8]) {
        if !title(line).is_empty() {
            self.change(time_ns, pid, Kind::Executed, title(line));
        }
    }

    pub fn forked(&mut self, time_ns: u64, pid: u32, parent: u32) {
        self.remove(pid);
        let words = self.living.get(&parent).map(|it| it.words.clone()).unwrap_or_default();
        self.change(time_ns, pid, Kind::Forked, words);
    }

    pub fn executed(&mut self, time_ns: u64, pid: u32, line: &[u8]) {
        let process = self.living.entry(pid).or_default();
        if process.emitted == 0 {
            process.changes.retain(|change| change.kind != Kind::Forked);
        }
        self.change(time_ns, pid, Kind::Executed, words(line));
    }

    pub fn titled(&mut self, time_ns: u64, pid: u32, line: &[u8]) {
        let title = title(line);
        if let Some(process) = self.living.get(&pid)
            && process.since_ns < time_ns
            && !title.is_empty()
            && !title.iter().map(|it| it.trim_end()).eq(without_padding(&process.words))
        {
            self.change(time_ns, pid, Kind::Titled, title);
        }
    }

    pub fn exited(&mut self, time_ns: u64, pid: u32, status: i32) {
        let exit =
            ringscope_protocol::table!(ProcessChange { time_ns, pid, kind: Kind::Exited, status });
        self.living.entry(pid).or_default().changes.push(exit);
        self.remove(pid);
    }

    /// The second time, its exit is not just on its way.
    pub fn found_missing(&mut self, pid: u32) {
        if self.living.get_mut(&pid).is_some_and(|it| std::mem::replace(&mut it.was_missing, true))
        {
            self.remove(pid);
        }
    }

    pub fn count_lost(&mut self, changes: u64) {
        self.ended.lost += changes;
    }

    /// Up to `count` living processes, after those of the last call.
    pub fn next_in_turn(&mut self, count: usize) -> Vec<u32> {
        let (after, before) =
            (self.living.range(self.last_in_turn + 1..), self.living.range(..=self.last_in_turn));
        let pids: Vec<u32> = after.chain(before).map(|(&pid, _)| pid).take(count).collect();
        self.last_in_turn = pids.last().copied().unwrap_or(0);
        pids
    }

    pub fn emit(&mut self) {
        self.emit_ended();
        for (&pid, process) in
            self.living.iter_mut().filter(|(_, it)| it.changes.len() > it.emitted)
        {
            let mut frame = ringscope_protocol::table!(ProcessChanges {
                changes: std::mem::take(&mut process.changes)
            });
            self.emitter.define(pid.into(), &frame);
            let program = frame.changes.drain(..).rfind(|change| change.kind != Kind::Titled);
            process.changes.extend(program);
            process.emitted = process.changes.len();
        }
    }

    fn change(&mut self, time_ns: u64, pid: u32, kind: Kind, arguments: Vec<String>) {
        let process = self.living.entry(pid).or_default();
        (process.words, process.since_ns) = (arguments.clone(), time_ns);
        process.changes.push(ringscope_protocol::table!(ProcessChange {
            time_ns,
            pid,
            kind,
            arguments
        }));
    }

    fn remove(&mut self, pid: u32) {
        let Some(mut process) = self.living.remove(&pid) else { return };
        self.obsolete.extend((process.emitted > 0).then_some(pid));
        for change in process.changes.drain(process.emitted..) {
            let text_bytes: usize =
                change.arguments.iter().map(|it| it.len() + size_of_val(it)).sum();
            self.ended_bytes += size_of_val(&change) + text_bytes;
            self.ended.changes.push(change);
        }
        if self.ended_bytes >= FRAME_BYTES {
            self.emit_ended();
        }
    }

    fn emit_ended(&mut self) {
        let frame = std::mem::take(&mut self.ended);
        if !frame.changes.is_empty() || frame.lost > 0 {
            let last_ns = frame.changes.iter().map(|change| change.time_ns).max().unwrap_or(0);
            self.emitter.emit(&frame, last_ns..=last_ns, 0);
        }
        self.obsolete.drain(..).for_each(|pid| self.emitter.forget(pid.into()));
        self.ended_bytes = 0;
    }
}

/// `None` if there is no such process. It is empty for a zombie, and in the middle of an `exec`.
pub fn read_command_line(pid: u32) -> Option<Vec<u8>> {
    let (file, mut line) =
        (std::fs::File::open(format!("/proc/{pid}/cmdline")).ok()?, Vec::with_capacity(4096));
    file.take(MAX_ARGUMENT_BYTES as u64).read_to_end(&mut line).ok()?;
    Some(line)
}

fn words(line: &[u8]) -> Vec<String> {
    let words =
        line.split_inclusive(|&byte| byte == 0).map(|it| it.strip_suffix(&[0]).unwrap_or(it));
    words.map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// A title is padded with spaces or NULs to the length of the arguments that it replaces.
fn title(line: &[u8]) -> Vec<String> {
    let len = line.iter().rposition(|byte| !b"\0 ".contains(byte)).map_or(0, |last| last + 1);
    words(&line[..len])
}

fn without_padding(words: &[String]) -> impl Iterator<Item = &str> {
    let len = words.iter().rposition(|word| !word.trim_end().is_empty()).map_or(0, |last| last + 1);
    words[..len].iter().map(|word| word.trim_end())
}
