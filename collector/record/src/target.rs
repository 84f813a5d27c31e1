//! Whose activity is recorded, and on which CPUs.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ringscope_perf::{self as perf, CpuSet, Schema, Scope};
use ringscope_protocol::payload::Task;

use crate::error::Error;
use crate::options::Options;
use crate::process_tree::ProcessTree;
use crate::procfs::{self, TaskStat};
use crate::threads::lock;

pub struct Target {
    pub who: Who,
    /// The CPUs to record, including those that are offline now.
    pub cpus: CpuSet,
    /// The launched command, once it is forked. It need not be what is recorded.
    pub command_pid: Option<u32>,
    /// The processes that were attached to, with their descendants.
    tree: Mutex<ProcessTree>,
}

pub enum Who {
    AllTasks,
    Cgroup { dir: File, path: PathBuf },
    Command,
    Attached(Vec<Attached>),
}

/// A process or a thread that was running already.
pub struct Attached {
    pub pid: u32,
    /// `None` for all threads of the process and of its descendants.
    pub tid: Option<u32>,
    start_time: u64,
}

impl Target {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let is_attaching = !options.pids.is_empty() || !options.tids.is_empty();
        let who = match &options.cgroup {
            _ if is_attaching && (options.all_tasks || options.cgroup.is_some()) => {
                return Err(Error::Conflict(
                    "choose one target: all tasks, a cgroup, or processes",
                ));
            }
            Some(name) => open_cgroup(name)?,
            None if is_attaching => {
                let processes = options.pids.iter().map(|&pid| Attached::find(pid, false));
                let threads = options.tids.iter().map(|&tid| Attached::find(tid, true));
                Who::Attached(processes.chain(threads).collect::<Result<_, _>>()?)
            }
            None if options.all_tasks || options.cpus.is_some() => Who::AllTasks,
            None if options.command.is_empty() => Who::AllTasks,
            None => Who::Command,
        };
        let present = CpuSet::present()?;
        let cpus = options.cpus.clone().unwrap_or_else(|| present.clone());
        if let Some(cpu) = cpus.iter().find(|&cpu| !present.contains(cpu)) {
            return Err(Error::refused(format!(
                "there is no CPU {cpu}; this machine has {present}"
            )));
        }
        let online = CpuSet::online()?;
        if !cpus.iter().any(|cpu| online.contains(cpu)) {
            return Err(Error::refused(format!("none of those CPUs is online; {online} are")));
        }
        let tree = Mutex::new(ProcessTree::new(
            options.pids.iter().copied().filter_map(procfs::process_of),
        ));
        Ok(Self { who, cpus, command_pid: None, tree })
    }

    /// Whether events are opened on tasks, not on whole CPUs.
    pub fn is_tasks(&self) -> bool {
        matches!(self.who, Who::Command | Who::Attached(_))
    }

    /// The process and thread id of each thread that the user asked for, as of now.
    pub fn threads(&self) -> BTreeSet<(u32, u32)> {
        let mut threads = BTreeSet::new();
        match &self.who {
            Who::AllTasks | Who::Command => threads.extend(self.command_pid.map(|pid| (pid, pid))),
            Who::Cgroup { path, .. } => {
                let tids = threads_in_cgroup(path).into_iter();
                threads.extend(tids.filter_map(|tid| Some((procfs::process_of(tid)?, tid))));
            }
            Who::Attached(attached) => {
                threads.extend(attached.iter().filter_map(|it| Some((it.pid, it.tid?))));
                for pid in self.descendants().into_iter().filter(|&pid| !self.is_left_out(pid)) {
                    threads.extend(procfs::threads_of(pid).into_iter().map(|tid| (pid, tid)));
                }
            }
        }
        threads
    }

    /// The processes of [`threads`](Self::threads).
    pub fn processes(&self) -> BTreeSet<u32> {
        self.threads().into_iter().map(|(pid, _)| pid).collect()
    }

    /// What to tell the user of descendants that they may not record.
    pub fn left_out(&self) -> Option<String> {
        let pids = self.descendants().into_iter().filter(|&pid| self.is_left_out(pid));
        let pids: Vec<_> = pids.map(|pid| pid.to_string()).collect();
        let more = if pids.len() > 8 { ", ..." } else { "" };
        let listed = pids.chunks(8).next()?.join(", ");
        Some(format!("left out the child processes {listed}{more}, which only root may record"))
    }

    /// The processes that `-p` named and all below them, but for the command.
    fn descendants(&self) -> BTreeSet<u32> {
        let mut pids = lock(&self.tree).scan();
        pids.retain(|&pid| Some(pid) != self.command_pid);
        pids
    }

    /// A process that the user named is never left out, so that its refusal is an error.
    fn is_left_out(&self, pid: u32) -> bool {
        let is_named =
            matches!(&self.who, Who::Attached(all) if all.iter().any(|it| it.pid == pid));
        // Whoever may read the link may record the process, and the link is far cheaper to try.
        let is_foreign = || std::fs::read_link(format!("/proc/{pid}/exe")).is_err();
        let open = || Schema::dummy("dummy").open(Scope::Task { tid: pid, inherit: false }, None);
        !is_named && is_foreign() && matches!(open(), Err(perf::Error::Denied { .. }))
    }

    /// Whether everything that was attached to has ended.
    pub fn has_ended(&self) -> bool {
        matches!(&self.who, Who::Attached(attached) if attached.iter().all(Attached::has_ended))
    }

    /// The threads that exist now: the target's, or everybody's with the target's marked.
    pub fn tasks(&self, everybody: bool, program: Option<&Path>) -> Vec<Task> {
        let marked = self.threads();
        let mut threads = BTreeSet::new();
        if procfs::is_ours() {
            threads.clone_from(&marked);
            for pid in everybody.then(procfs::processes).into_iter().flatten() {
                threads.extend(procfs::threads_of(pid).into_iter().map(|tid| (pid, tid)));
            }
        }
        let task = |pid, tid, parent_pid, name| {
            let target = marked.contains(&(pid, tid));
            table!(Task { pid: pid, tid: tid, parent_pid: parent_pid, name: name, target: target })
        };
        let mut tasks = Vec::new();
        for (pid, tid) in threads.into_iter().filter(|&(pid, _)| Some(pid) != self.command_pid) {
            let stat = TaskStat::read(pid, tid).filter(|stat| !stat.has_exited);
            tasks.extend(stat.map(|stat| task(pid, tid, stat.parent_pid, stat.name)));
        }
        // The command still bears the recorder's name, which it is about to lose.
        if let Some((pid, name)) = self.command_pid.zip(program.and_then(Path::file_name)) {
            let name = String::from_utf8_lossy(name.as_encoded_bytes()).chars().take(15).collect();
            tasks.push(task(pid, pid, std::process::id(), name));
        }
        tasks
    }
}

impl Attached {
    fn find(id: u32, is_thread: bool) -> Result<Self, Error> {
        let missing = || {
            let kind = if is_thread { "thread" } else { "process" };
            Error::refused(format!("there is no {kind} {id}"))
        };
        let pid = procfs::process_of(id).ok_or_else(missing)?;
        let tid = is_thread.then_some(id);
        let stat = TaskStat::read(pid, tid.unwrap_or(pid)).ok_or_else(missing)?;
        Ok(Self { pid, tid, start_time: stat.start_time })
    }

    fn has_ended(&self) -> bool {
        TaskStat::read(self.pid, self.tid.unwrap_or(self.pid)).is_none_or(|stat| {
            // A process can outlive its first thread.
            let others_run = self.tid.is_none() && stat.thread_count > 1;
            stat.start_time != self.start_time || (stat.has_exited && !others_run)
        })
    }
}

/// Finds a cgroup by its directory, or by its path in the hierarchy that perf events use.
fn open_cgroup(name: &Path) -> Result<Who, Error> {
    let hierarchy = crate::cgroup::Hierarchy::with("perf_event").ok_or_else(|| {
        Error::refused("no cgroup hierarchy that supports perf events is mounted")
    })?;
    let root = hierarchy.mount_point();
    let within = root.join(name.strip_prefix("/").unwrap_or(name));
    let path = [within, name.to_owned()].into_iter().find(|dir| dir.join("cgroup.procs").exists());
    let path = path.ok_or_else(|| {
        Error::refused(format!("there is no cgroup {} in {}", name.display(), root.display()))
    })?;
    let dir = File::open(&path).map_err(|e| Error::io(format!("open {}", path.display()), e))?;
    Ok(Who::Cgroup { dir, path })
}

pub fn threads_in_cgroup(path: &Path) -> Vec<u32> {
    let (mut tids, mut dirs) = (Vec::new(), vec![path.to_owned()]);
    while let Some(dir) = dirs.pop() {
        let read = |file| std::fs::read_to_string(dir.join(file));
        let list = read("cgroup.threads").or_else(|_| read("tasks")).unwrap_or_default();
        tids.extend(list.lines().filter_map(|tid| tid.parse::<u32>().ok()));
        let entries = std::fs::read_dir(&dir).into_iter().flatten().flatten();
        dirs.extend(entries.map(|entry| entry.path()).filter(|path| path.is_dir()));
    }
    tids
}
