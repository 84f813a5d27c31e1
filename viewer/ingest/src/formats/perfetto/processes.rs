//! What process trees and track descriptors say of processes and threads.

use ringscope_model::{Model, SourceId, StrId};
use rustc_hash::FxHashMap;

use crate::import::file::base_name;
use crate::import::protobuf::{Fields, Value};

#[derive(Default)]
pub(super) struct Processes {
    /// By tid.
    pub pids: FxHashMap<u32, u32>,
    thread_names: FxHashMap<u32, StrId>,
    names: FxHashMap<u32, StrId>,
    parents: FxHashMap<u32, u32>,
}

impl Processes {
    pub fn add_tree(&mut self, model: &mut Model, tree: &Fields<'_>) {
        for process in tree.all(1).map(Value::fields) {
            let pid = process.number(1) as u32;
            self.add_process(model, pid, program(&process, 3));
            self.parents.insert(pid, process.number(2) as u32);
        }
        for thread in tree.all(2).map(Value::fields) {
            self.add_thread(
                model,
                (thread.number(3) as u32, thread.number(1) as u32),
                thread.bytes(2),
            );
        }
    }

    pub fn add_process(&mut self, model: &mut Model, pid: u32, name: &[u8]) {
        self.pids.insert(pid, pid);
        self.names.extend((!name.is_empty()).then(|| (pid, model.strings.intern_bytes(name))));
    }

    pub fn add_thread(&mut self, model: &mut Model, (pid, tid): (u32, u32), name: &[u8]) {
        self.pids.insert(tid, pid);
        self.thread_names
            .extend((!name.is_empty()).then(|| (tid, model.strings.intern_bytes(name))));
    }

    /// Gives the tasks of `source` their names and parents. A thread keeps the name that the scheduler had.
    pub fn describe(&self, model: &mut Model, source: SourceId) {
        let processes = model.tasks.processes().iter().filter(|(_, it)| it.source == source);
        let processes: Vec<_> = processes.map(|(id, it)| (it.pid, id)).collect();
        let by_pid: FxHashMap<_, _> = processes.iter().copied().collect();
        for (pid, id) in processes {
            let parent =
                self.parents.get(&pid).and_then(|it| by_pid.get(it)).filter(|&&it| it < id);
            let process = &mut model.tasks[id];
            process.name = self.names.get(&pid).copied().unwrap_or(process.name);
            process.parent = process.parent.or(parent.copied());
        }
        let is_nameless = |name: StrId| matches!(&model.strings[name], "" | "thread");
        let threads = model.tasks.threads().iter();
        let named: Vec<_> = threads
            .filter(|(_, it)| model.tasks[it.process].source == source && is_nameless(it.name))
            .filter_map(|(id, it)| {
                Some((id, *self.thread_names.get(&it.tid).or(self.names.get(&it.tid))?))
            })
            .collect();
        named.into_iter().for_each(|(id, name)| model.tasks[id].name = name);
    }
}

/// The first word of the command line in this field, without its directory.
pub(super) fn program<'a>(process: &Fields<'a>, number: u32) -> &'a [u8] {
    let first = process.all(number).next().map_or(&[][..], Value::bytes);
    let path = str::from_utf8(first).ok().filter(|it| it.starts_with('/'));
    path.map_or(first, |path| base_name(path.split(' ').next().unwrap_or(path)).as_bytes())
}
