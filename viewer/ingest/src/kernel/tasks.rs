//! Thread ids to lifetimes.
//!
//! Perf's own fields give ids in the recorder's pid namespace ("local"), and tracepoint fields
//! give the kernel's. Outside a container they are the same. Inside one, an event that has both
//! for its task joins the two.

use ringscope_model::time::TimeNs;
use ringscope_model::{Id, Model, ProcessId, SourceId, StrId, ThreadId};
use ringscope_protocol::perf::TaskChange;
use rustc_hash::FxHashMap;

use super::event::{EventOrigin, EventSubject};
use super::tids::Tids;

pub(crate) struct TaskTracker {
    source: SourceId,
    pub in_namespace: bool,
    recorder_pid: Option<u32>,
    /// The newest thread with each id.
    by_local_tid: Tids,
    /// Only filled in a namespace.
    by_kernel_tid: Tids,
    by_pid: FxHashMap<u32, ProcessId>,
    /// For each process, how many threads have not exited and the XOR of their ids: enough to
    /// name the last one.
    survivors: FxHashMap<ProcessId, (u32, u32)>,
    facts: Vec<Facts>,
    idle: Option<ThreadId>,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// Until then it stands in a process of its own.
    knows_process: bool,
    /// Only a list of tasks has named it, which may have been written after its fork.
    is_only_listed: bool,
    /// It has begun to exit, and may still run for a while.
    exited: bool,
    /// The thread that had its id before.
    predecessor: Option<ThreadId>,
    newest_child: Option<ThreadId>,
}

impl TaskTracker {
    pub fn new(source: SourceId, in_namespace: bool, recorder_pid: Option<u32>) -> Self {
        Self {
            source,
            in_namespace,
            recorder_pid,
            by_local_tid: Tids::default(),
            by_kernel_tid: Tids::default(),
            by_pid: FxHashMap::default(),
            survivors: FxHashMap::default(),
            facts: Vec::new(),
            idle: None,
        }
    }

    /// Takes in an entry of a list of existing tasks. It never overrules what events said.
    pub fn list(&mut self, model: &mut Model, task: &ringscope_protocol::payload::Task) {
        let is_new = self.by_local_tid.get(task.tid).is_none();
        let thread = self.local(model, task.pid, task.tid);
        self.facts[thread.index()].is_only_listed |= is_new;
        if model.tasks[thread].died.is_some() {
            return;
        }
        if model.tasks[thread].name == StrId::default() {
            let name = model.strings.intern(&task.name);
            set_name(model, thread, name);
        }
        let process = model.tasks[thread].process;
        let parent = self.by_pid.get(&task.parent_pid).copied().filter(|&parent| parent < process);
        let process = &mut model.tasks[process];
        process.is_target |= task.target;
        process.parent = process.parent.or(parent);
    }

    /// The thread that had these local ids at `time`, made if none is known.
    pub fn thread_at(&mut self, model: &mut Model, pid: u32, tid: u32, time: TimeNs) -> ThreadId {
        let newest = self.local(model, pid, tid);
        self.holder_at(model, newest, time)
    }

    /// The process that had this local id at `time`, if one is known.
    pub fn process_at(&mut self, model: &Model, pid: u32, time: TimeNs) -> Option<ProcessId> {
        let newest = self.by_local_tid.get(pid)?;
        let process = model.tasks[self.holder_at(model, newest, time)].process;
        (model.tasks[process].pid == pid).then_some(process)
    }

    /// As [`thread_at`](Self::thread_at), for the kernel's id alone.
    pub fn kernel_thread_at(&mut self, model: &mut Model, tid: u32, time: TimeNs) -> ThreadId {
        let newest = self.kernel(model, tid);
        self.holder_at(model, newest, time)
    }

    fn holder_at(&self, model: &Model, mut thread: ThreadId, time: TimeNs) -> ThreadId {
        while let Some(earlier) = self.facts[thread.index()].predecessor
            && model.tasks[thread].born.is_some_and(|born| time < born)
        {
            thread = earlier;
        }
        thread
    }

    /// The thread in whose context an event happened; `None` for the idle task.
    #[inline(always)]
    pub fn origin(&mut self, model: &mut Model, origin: &EventOrigin) -> Option<ThreadId> {
        let thread = match (origin.local, origin.kernel_tid) {
            (Some((pid, tid)), Some(kernel_tid)) if self.in_namespace => {
                self.join(model, pid, tid, kernel_tid)
            }
            (Some((pid, tid)), _) => self.local(model, pid, tid),
            (None, None | Some(0)) => return None,
            (None, Some(kernel_tid)) => self.kernel(model, kernel_tid),
        };
        self.facts[thread.index()].is_only_listed = false;
        Some(thread)
    }

    /// The living thread that a scheduler event names; `None` for the idle task.
    #[inline(always)]
    pub fn subject(&mut self, model: &mut Model, subject: &EventSubject) -> Option<ThreadId> {
        if subject.kernel_tid == 0 {
            return None;
        }
        let mut thread = self.kernel(model, subject.kernel_tid);
        let known = &model.tasks[thread];
        if known.died.is_some() || known.name == StrId::default() {
            thread = self.renew(model, thread, subject);
        }
        self.facts[thread.index()].is_only_listed = false;
        Some(thread)
    }

    /// Replaces a thread that has died, and names one that has no name.
    #[cold]
    fn renew(
        &mut self,
        model: &mut Model,
        mut thread: ThreadId,
        subject: &EventSubject,
    ) -> ThreadId {
        if model.tasks[thread].died.is_some() {
            thread = self
                .take_over_from_leader(model, thread)
                .unwrap_or_else(|| self.add(model, subject.kernel_tid));
            self.kernel_map().insert(subject.kernel_tid, thread);
        }
        if model.tasks[thread].name == StrId::default() {
            let name = model.strings.intern_bytes(subject.name());
            set_name(model, thread, name);
        }
        thread
    }

    /// The stand-in for the idle task, which has no thread, for what must belong to one.
    pub fn idle_thread(&mut self, model: &mut Model) -> ThreadId {
        *self.idle.get_or_insert_with(|| {
            let process = model.add_process(self.source, 0, "swapper");
            model.add_thread(process, 0, "swapper")
        })
    }

    /// A first wakeup follows its fork in the same parent, which gives the child's kernel id.
    /// Where forks are not recorded, it stands for the fork.
    pub fn note_first_wakeup(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        parent: ThreadId,
        task: &EventSubject,
    ) {
        match self.facts[parent.index()].newest_child.take() {
            Some(child) if self.in_namespace => {
                _ = self.by_kernel_tid.insert(task.kernel_tid, child)
            }
            Some(_) => {}
            None => {
                if let Some(child) = self.subject(model, task).filter(|&child| child != parent)
                    && model.tasks[child].born.is_none()
                    && model.tasks[child].states.is_none()
                {
                    model.tasks[child].born = Some(time);
                    inherit(model, parent, child);
                }
            }
        }
    }

    /// Returns the new thread, and the one that had its id if that was not seen to die.
    pub fn fork(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        change: &TaskChange,
    ) -> (ThreadId, Option<ThreadId>) {
        let parent = (change.parent_tid != 0)
            .then(|| self.local(model, change.parent_pid, change.parent_tid));
        let holder = self.by_local_tid.get(change.tid);
        let listed = holder.filter(|holder| self.facts[holder.index()].is_only_listed);
        let predecessor = holder.filter(|_| listed.is_none());
        if predecessor.is_some() {
            self.by_local_tid.remove(change.tid);
        }
        if change.pid == change.tid && listed.is_none() {
            self.by_pid.remove(&change.pid);
        }
        let child = self.local(model, change.pid, change.tid);
        let facts = &mut self.facts[child.index()];
        (facts.is_only_listed, facts.predecessor) = (false, predecessor);
        model.tasks[child].born = Some(time);
        if let Some(parent) = parent.filter(|&parent| parent != child) {
            self.facts[parent.index()].newest_child = Some(child);
            inherit(model, parent, child);
        }
        (child, predecessor.filter(|&old| model.tasks[old].died.is_none()))
    }

    pub fn rename(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        (pid, tid): (u32, u32),
        name: StrId,
        exec: bool,
    ) -> ThreadId {
        let mut thread = self.local(model, pid, tid);
        if exec && self.facts[thread.index()].exited {
            thread = self.take_over_from_leader(model, thread).unwrap_or(thread);
        }
        Self::change_name(model, time, thread, name);
        thread
    }

    pub fn change_name(model: &mut Model, time: TimeNs, thread: ThreadId, name: StrId) {
        let entry = &mut model.tasks[thread];
        if entry.name != name && entry.name != StrId::default() {
            entry.earlier_names.push((time, entry.name));
        }
        set_name(model, thread, name);
    }

    pub fn exit(&mut self, model: &mut Model, change: &TaskChange) -> ThreadId {
        let thread = self.local(model, change.pid, change.tid);
        self.mark_exited(model, thread);
        thread
    }

    pub fn mark_exited(&mut self, model: &Model, thread: ThreadId) {
        let facts = &mut self.facts[thread.index()];
        if !std::mem::replace(&mut facts.exited, true) && facts.knows_process {
            self.count_survivor(model.tasks[thread].process, thread, -1);
        }
    }

    /// A thread that calls exec outlives its process's leader, and takes its id.
    fn take_over_from_leader(&mut self, model: &mut Model, leader: ThreadId) -> Option<ThreadId> {
        let (tid, process) = (model.tasks[leader].tid, model.tasks[leader].process);
        let &(1, heir) = self.survivors.get(&process)? else { return None };
        let heir = ThreadId(heir);
        if tid != model.tasks[process].pid || model.tasks.threads().get(heir)?.process != process {
            return None;
        }
        self.by_local_tid.remove(std::mem::replace(&mut model.tasks[heir].tid, tid));
        self.by_local_tid.insert(tid, heir);
        Some(heir)
    }

    #[inline(always)]
    fn local(&mut self, model: &mut Model, pid: u32, tid: u32) -> ThreadId {
        match self.by_local_tid.get(tid) {
            Some(thread) if self.facts[thread.index()].knows_process => thread,
            found => self.place_in_process(model, found, pid, tid),
        }
    }

    #[cold]
    fn place_in_process(
        &mut self,
        model: &mut Model,
        thread: Option<ThreadId>,
        pid: u32,
        tid: u32,
    ) -> ThreadId {
        let process = *self.by_pid.entry(pid).or_insert_with(|| match thread {
            Some(thread) => model.tasks[thread].process,
            None => model.add_process(self.source, pid, ""),
        });
        model.tasks[process].pid = pid;
        model.tasks[process].is_recorder = self.recorder_pid == Some(pid);
        let thread = thread.unwrap_or_else(|| self.add_to(model, process, tid));
        (model.tasks[thread].process, model.tasks[thread].tid) = (process, tid);
        set_name(model, thread, model.tasks[thread].name);
        self.by_local_tid.insert(tid, thread);
        self.facts[thread.index()].knows_process = true;
        if !self.facts[thread.index()].exited {
            self.count_survivor(process, thread, 1);
        }
        thread
    }

    #[inline(always)]
    fn kernel(&mut self, model: &mut Model, kernel_tid: u32) -> ThreadId {
        match self.kernel_map().get(kernel_tid) {
            Some(thread) => thread,
            None => self.add_stranger(model, kernel_tid),
        }
    }

    #[cold]
    fn add_stranger(&mut self, model: &mut Model, kernel_tid: u32) -> ThreadId {
        let thread = self.add(model, kernel_tid);
        self.kernel_map().insert(kernel_tid, thread);
        thread
    }

    #[inline(always)]
    fn kernel_map(&mut self) -> &mut Tids {
        if self.in_namespace { &mut self.by_kernel_tid } else { &mut self.by_local_tid }
    }

    /// Makes one thread of a local and a kernel id.
    fn join(&mut self, model: &mut Model, pid: u32, tid: u32, kernel_tid: u32) -> ThreadId {
        let local = self.local(model, pid, tid);
        let known = self.by_kernel_tid.insert(kernel_tid, local);
        let is_stranger = |known: &ThreadId| {
            !self.facts[known.index()].knows_process && model.tasks[*known].died.is_none()
        };
        let Some(known) = known.filter(is_stranger) else { return local };
        // The scheduler's rows already point to the stranger, so that one takes on the identity.
        let (name, born, creator) =
            (model.tasks[local].name, model.tasks[local].born, model.tasks[local].creator);
        self.facts[known.index()].newest_child = self.facts[local.index()].newest_child;
        self.mark_exited(model, local);
        let start = model.range().start;
        (model.tasks[local].born, model.tasks[local].died) = (Some(start), Some(start));
        let entry = &mut model.tasks[known];
        (entry.born, entry.creator) = (born, creator);
        if name != StrId::default() {
            entry.name = name;
        }
        self.by_kernel_tid.insert(kernel_tid, known);
        self.place_in_process(model, Some(known), pid, tid)
    }

    /// A thread whose process is not known yet.
    #[cold]
    fn add(&mut self, model: &mut Model, tid: u32) -> ThreadId {
        let process = model.add_process(self.source, tid, "");
        self.add_to(model, process, tid)
    }

    fn add_to(&mut self, model: &mut Model, process: ProcessId, tid: u32) -> ThreadId {
        let thread = model.add_thread(process, tid, "");
        self.facts.resize(thread.index() + 1, Facts::default());
        thread
    }

    fn count_survivor(&mut self, process: ProcessId, thread: ThreadId, change: i32) {
        let (count, ids) = self.survivors.entry(process).or_default();
        (*count, *ids) = (count.wrapping_add_signed(change), *ids ^ thread.0);
    }
}

/// A process is named after its leader, or after any thread while the leader is not known.
fn set_name(model: &mut Model, thread: ThreadId, name: StrId) {
    let thread = &mut model.tasks[thread];
    thread.name = name;
    let (tid, process) = (thread.tid, thread.process);
    let process = &mut model.tasks[process];
    if name != StrId::default() && (process.pid == tid || process.name == StrId::default()) {
        process.name = name;
    }
}

fn inherit(model: &mut Model, parent: ThreadId, child: ThreadId) {
    model.tasks[child].creator = Some(parent);
    set_name(model, child, model.tasks[parent].name);
    let (from, to) = (model.tasks[parent].process, model.tasks[child].process);
    if from != to {
        model.tasks[to].parent = Some(from).filter(|&from| from < to);
        model.tasks[to].is_target |= model.tasks[from].is_target;
    }
}
