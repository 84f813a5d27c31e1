//! The processes that run Python, and where the frames of each of their stacks come from.

use std::io::ErrorKind;
use std::path::Path;

use ringscope_bpf::{PythonRecord, PythonRing};
use ringscope_perf::now_ns;
use ringscope_stacks::{
    AddressSpace, Interpreter, Memory, PythonCode, PythonFrame, PythonReader, PythonStack,
};
use rustc_hash::FxHashMap;

use super::captures::Captures;
use super::readings::Readings;
use crate::kernel::ProgramTaker;
use crate::profile::waited_for::HOLD_NS;
use crate::waits::ThreadIds;

/// How long after its time a stack may be unwound, unless it is held for a thread outside the target.
const LATE_NS: u64 = 3_000_000_000;
/// Without BPF, a process that has had no sample for this long is no longer read.
const IDLE_NS: u64 = 2_000_000_000;

const WITHOUT_BPF: &str = "without BPF, Python's frames are read just before and after each sample, \
    so calls of a few milliseconds show as [unseen Python calls]; record with sudo and without -e for all";
const DENIED: &str = "Python's frames are left out, since this user may not read the process's memory; \
    record with sudo, or let ringscope start the program";
const TOO_MANY: &str =
    "over 4,096 processes run Python, and the stacks of the rest lack its frames";

#[derive(Default)]
pub struct PythonProcesses {
    ring: Option<PythonRing>,
    sample_events: Vec<ProgramTaker>,
    by_pid: FxHashMap<u32, Process>,
    /// By BPF's key, with the time at which it came.
    codes: FxHashMap<u64, (u64, PythonCode)>,
    captures: Captures,
    /// For the user, who has heard the first `told_notes`.
    notes: Vec<String>,
    told_notes: usize,
}

struct Process {
    interpreter: Interpreter,
    reader: Option<PythonReader>,
    readings: Readings,
    sampled_ns: u64,
    ended_ns: Option<u64>,
}

impl PythonProcesses {
    pub fn new(ring: Option<PythonRing>) -> Self {
        Self { ring, ..Self::default() }
    }

    pub fn has_bpf(&self) -> bool {
        self.ring.is_some()
    }

    fn note(&mut self, text: &str) {
        if !self.notes.iter().any(|it| it == text) {
            self.notes.push(text.to_owned());
        }
    }

    pub fn new_notes(&mut self) -> Vec<String> {
        self.notes[std::mem::replace(&mut self.told_notes, self.notes.len())..].to_vec()
    }

    /// Comes again when there are more.
    pub fn set_sample_events(&mut self, events: Vec<ProgramTaker>) {
        self.sample_events = events;
        if !self.by_pid.is_empty() {
            self.join_sample_events();
        }
    }

    /// Until a process runs Python, samples run no program.
    fn join_sample_events(&self) {
        if let Some(ring) = &self.ring {
            self.sample_events.iter().for_each(|take| take(ring.sample_program()));
        }
    }

    /// The process has `space` now.
    pub fn follow(&mut self, pid: u32, space: &AddressSpace) {
        let interpreter = match space.python() {
            Some(Ok(interpreter)) => interpreter,
            Some(Err(minor)) => {
                return self.note(&format!(
                    "Python's frames are read for 3.9 to 3.15, and not for 3.{minor}"
                ));
            }
            None => return,
        };
        let is_known = |it: &Process| it.interpreter == interpreter && it.ended_ns.is_none();
        if self.by_pid.get(&pid).is_some_and(is_known) {
            return;
        }
        let memory = Memory::open(pid);
        let is_denied = memory.as_ref().is_err_and(|it| it.kind() == ErrorKind::PermissionDenied);
        if memory.is_err() && !is_denied {
            return;
        }
        let note = match &mut self.ring {
            Some(ring) => (!ring.follow(pid, &interpreter.to_bytes())).then_some(TOO_MANY),
            None => is_denied.then_some(DENIED),
        };
        note.into_iter().for_each(|note| self.note(note));
        if self.by_pid.is_empty() {
            self.join_sample_events();
        }
        let reader = memory.ok().map(|memory| PythonReader::new(memory, interpreter));
        let (readings, sampled_ns) = (Readings::default(), now_ns());
        self.by_pid
            .insert(pid, Process { interpreter, reader, readings, sampled_ns, ended_ns: None });
    }

    /// The process has ended, or runs another program.
    pub fn end(&mut self, pid: u32, time_ns: u64) {
        if let Some(process) = self.by_pid.get_mut(&pid).filter(|it| it.ended_ns.is_none()) {
            (process.ended_ns, process.reader) = (Some(time_ns), None);
            self.ring.iter_mut().for_each(|ring| ring.forget(pid));
        }
    }

    /// Takes in what BPF has read until now.
    pub fn catch_up(&mut self) {
        let Self { ring: Some(ring), by_pid, codes, captures, .. } = self else { return };
        ring.read(|record| match record {
            PythonRecord::Code { pid, key, address, first_line, name, file, lines } => {
                let Some(process) = by_pid.get(&pid) else { return };
                // BPF cannot wait for a page, and leaves the longest tables to us.
                let is_whole = name.and(file).and(lines).is_some();
                let read = process.reader.as_ref().filter(|_| !is_whole);
                let sent = || {
                    Some(PythonCode::new(&process.interpreter, [name?, file?], first_line, lines))
                };
                let code = read.and_then(|reader| reader.code(address)).or_else(sent);
                codes.extend(code.map(|code| (key, (now_ns(), code))));
            }
            PythonRecord::Stack { tid, time_ns, sp, frames, .. } => {
                let frame = |&(key, position): &(u64, i32)| match codes.get(&key) {
                    _ if position == PythonRing::ENTRY => Some(PythonFrame::Entry(key)),
                    Some((_, code)) => code.frame(position),
                    None => Some(PythonFrame::unseen()),
                };
                let more = (frames.len() == PythonRing::MAX_FRAMES).then(PythonFrame::unseen);
                let stack = PythonStack(frames.iter().filter_map(frame).chain(more).collect());
                captures.add(tid, time_ns, sp, stack);
            }
        });
    }

    /// Without BPF: reads the processes that have been running. Returns whether there were any.
    pub fn read_running(&mut self) -> bool {
        let (mut has_any, since_ns) = (false, now_ns().saturating_sub(IDLE_NS));
        for (&pid, process) in self.by_pid.iter_mut().filter(|_| self.ring.is_none()) {
            if let Some(reader) = process.reader.as_mut().filter(|_| process.sampled_ns > since_ns)
            {
                process.readings.read(pid, reader);
                has_any = true;
            }
        }
        has_any
    }

    /// The thread sleeps now, with this stack pointer.
    pub fn read_sleeper(&mut self, ThreadIds { pid, tid }: ThreadIds, sp: u64) {
        // Captures are kept in the order of their times.
        self.catch_up();
        let Some(reader) = self.by_pid.get_mut(&pid).and_then(|it| it.reader.as_mut()) else {
            return;
        };
        let threads = reader.threads();
        let owner = threads.owner(sp, tid == pid);
        let stack = owner.and_then(|id| threads.of(id).find_map(|&state| reader.stack(state)));
        self.captures.add(tid, now_ns(), Some(sp), stack.unwrap_or_default());
    }

    /// `sp` is not known where the kernel followed frame pointers.
    pub fn of_sample(
        &mut self,
        thread: ThreadIds,
        time_ns: u64,
        sp: Option<u64>,
    ) -> Option<PythonStack> {
        if self.ring.is_some() {
            return self.captures.take_for_sample(thread.tid, time_ns);
        }
        let process = self.by_pid.get_mut(&thread.pid)?;
        process.sampled_ns = process.sampled_ns.max(time_ns);
        if let Some(reader) =
            process.reader.as_mut().filter(|_| process.readings.latest_ns() < time_ns)
        {
            process.readings.read(thread.pid, reader);
        }
        if process.readings.latest_ns() == 0 {
            return None;
        }
        let stack = process.readings.around(time_ns, sp.unwrap_or(0), thread.pid == thread.tid);
        self.note(WITHOUT_BPF);
        Some(stack)
    }

    /// For a native stack that was taken at or after `time_ns`.
    pub fn of_wait(&self, tid: u32, time_ns: u64, sp: u64) -> Option<PythonStack> {
        self.captures.for_wait(tid, time_ns, sp)
    }

    pub fn forget_before(&mut self, time_ns: u64) {
        self.catch_up();
        let (late_ns, held_ns) = (time_ns.saturating_sub(LATE_NS), time_ns.saturating_sub(HOLD_NS));
        self.captures.forget_before(held_ns, |tid| Path::new(&format!("/proc/{tid}")).exists());
        self.codes.retain(|_, (came_ns, _)| *came_ns + PythonRing::KEY_LIFETIME_NS >= late_ns);
        self.by_pid.retain(|_, process| {
            process.readings.forget_before(late_ns);
            process.ended_ns.is_none_or(|ended_ns| ended_ns >= late_ns)
        });
    }
}
