//! Each process's mappings over time, so that a sample that is read late still meets its own.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use ringscope_protocol::perf::{Mapping, SideRecord};
use rustc_hash::FxHashMap;

use crate::files::{Files, Origin};
use crate::jit::JitCode;
use crate::jvm::{Jvm, TableSymbols};
use crate::maps::parse_maps_line;
use crate::python_layout::Interpreter;
use crate::space::{AddressSpace, Code, Region};

/// A thread still runs for a moment after its exit was reported, and is sampled then.
const LINGER_NS: u64 = 1_000_000_000;

pub struct Processes {
    files: Files,
    by_pid: FxHashMap<u32, Process>,
    empty: Arc<AddressSpace>,
}

#[derive(Default)]
struct Process {
    /// Each state with the time at which it began, oldest first.
    history: VecDeque<(u64, Arc<AddressSpace>)>,
    parent_pid: Option<u32>,
    jit: Option<Arc<JitCode>>,
    /// The threads that are known to live. Those from before the recording may be missing.
    tids: Vec<u32>,
    ended_ns: Option<u64>,
}

impl Processes {
    pub fn new(files: Files) -> Self {
        Self { files, by_pid: FxHashMap::default(), empty: Arc::default() }
    }

    /// Takes in a mapping, an exec, a fork or an exit, in the order of their times. Files are
    /// opened here, so during a recording this should follow the event closely.
    pub fn apply(&mut self, time_ns: u64, record: &SideRecord<'_>) {
        match *record {
            SideRecord::Mmap(mapping) if mapping.executable && mapping.pid != u32::MAX => {
                self.map(time_ns, &mapping, Some(time_ns));
            }
            SideRecord::Comm { pid, exec: true, .. } => {
                self.begin(pid, time_ns, self.empty.clone())
            }
            SideRecord::Fork(change) if change.pid != change.parent_pid => {
                self.begin(change.pid, time_ns, self.space(change.parent_pid, time_ns).clone());
                self.by_pid.entry(change.pid).or_default().parent_pid = Some(change.parent_pid);
            }
            SideRecord::Fork(change) => self.add_thread(change.pid, change.tid),
            SideRecord::Comm { pid, tid, .. } => self.add_thread(pid, tid),
            SideRecord::Exit(change) => {
                if let Some(process) = self.by_pid.get_mut(&change.pid) {
                    process.tids.retain(|&tid| tid != change.tid);
                    process.ended_ns = process.tids.is_empty().then_some(time_ns);
                    process
                        .jit
                        .iter()
                        .filter(|_| process.tids.is_empty())
                        .for_each(|jit| jit.let_go());
                }
            }
            _ => {}
        }
    }

    /// Adds what a running process has mapped, from the text of its `/proc/PID/maps`.
    pub fn add_existing(&mut self, pid: u32, maps: &[u8], tids: &[u32]) {
        let latest = self.by_pid.get(&pid).and_then(|process| process.history.back());
        let time_ns = latest.map_or(0, |(time_ns, _)| *time_ns);
        for mut mapping in maps.split(|&byte| byte == b'\n').filter_map(parse_maps_line) {
            mapping.pid = pid;
            self.map(time_ns, &mapping, None);
        }
        if let Some(process) = self.by_pid.get_mut(&pid) {
            process.tids = tids.to_vec();
        }
    }

    /// What the text of a `/proc/PID/maps` amounts to, for a process that is not followed.
    pub fn space_from_maps(&mut self, pid: u32, maps: &[u8]) -> Arc<AddressSpace> {
        let followed = self.by_pid.remove(&pid);
        self.add_existing(pid, maps, &[]);
        let space = self.space(pid, u64::MAX).clone();
        self.by_pid.remove(&pid);
        self.by_pid.extend(followed.map(|process| (pid, process)));
        space
    }

    /// Empty for a process that is not known.
    pub fn space(&self, pid: u32, time_ns: u64) -> &Arc<AddressSpace> {
        let history = self.by_pid.get(&pid).map(|process| &process.history);
        let state = history.and_then(|history| history.iter().rfind(|state| state.0 <= time_ns));
        state.map_or(&self.empty, |(_, space)| space)
    }

    /// No sample older than `time_ns` will be unwound. It looks at every process.
    pub fn forget_before(&mut self, time_ns: u64) {
        self.by_pid.retain(|_, process| {
            while process.history.get(1).is_some_and(|next| next.0 <= time_ns) {
                process.history.pop_front();
            }
            process.ended_ns.is_none_or(|ended_ns| time_ns.saturating_sub(ended_ns) < LINGER_NS)
        });
        self.files.release_unused();
    }

    fn begin(&mut self, pid: u32, time_ns: u64, space: Arc<AddressSpace>) {
        let process = self.by_pid.entry(pid).or_default();
        process.history.push_back((time_ns, space));
        process.jit.take().inspect(|jit| jit.let_go());
        (process.tids, process.ended_ns) = (vec![pid], None);
    }

    fn add_thread(&mut self, pid: u32, tid: u32) {
        if let Some(process) = self.by_pid.get_mut(&pid).filter(|p| !p.tids.contains(&tid)) {
            process.tids.push(tid);
            process.ended_ns = None;
        }
    }

    fn map(&mut self, time_ns: u64, mapping: &Mapping<'_>, mapped_ns: Option<u64>) {
        let addresses = mapping.address..mapping.address.saturating_add(mapping.len_bytes);
        let process = self.by_pid.entry(mapping.pid).or_default();
        if process.history.is_empty() {
            process.tids.push(mapping.pid);
        }
        let latest = process.history.back().map_or(&self.empty, |(_, space)| space);
        let path = Path::new(OsStr::from_bytes(mapping.path));
        // A runtime maps its jitdump only to tell where that is.
        if is_jitdump(path) {
            let jit = process.jit.get_or_insert_with(|| Arc::new(self.files.jit(mapping.pid)));
            jit.dump.get_or_init(|| self.files.ways_to(mapping.pid, path));
            return;
        }
        let region = if is_jit(mapping.path) {
            // A compiler reports its region again each time that it makes a page executable.
            let is_known = latest.region(addresses.start).is_some_and(|old| {
                matches!(old.code, Code::Jit(_)) && old.addresses.end >= addresses.end
            });
            if is_known {
                return;
            }
            let jit = process.jit.get_or_insert_with(|| Arc::new(self.files.jit(mapping.pid)));
            Region { offset: addresses.start, addresses, code: Code::Jit(jit.clone()) }
        } else {
            let origin = Origin { mapping, parent_pid: process.parent_pid, mapped_ns };
            let code = Code::Binary(self.files.binary(&origin));
            Region { addresses, offset: mapping.file_offset, code }
        };
        if process.history.back().is_none_or(|state| state.0 < time_ns) {
            process.history.push_back((time_ns, latest.clone()));
        }
        if let Some((_, space)) = process.history.back_mut() {
            let space = Arc::make_mut(space);
            if self.files.are_running() {
                note_runtime(space, &region, mapping.pid);
            }
            space.map(region);
        }
    }
}

/// Notes an interpreter or a JVM in the region's file.
fn note_runtime(space: &mut AddressSpace, region: &Region, pid: u32) -> Option<()> {
    let Code::Binary(binary) = &region.code else { return None };
    let (elf, addresses) = (binary.elf.as_ref()?, &region.addresses);
    let offsets = region.offset..region.offset.checked_add(addresses.end - addresses.start)?;
    let bias = elf.bias(addresses.start, offsets)?;
    if let Some(build) = &elf.python {
        let loaded = |it: Interpreter| Interpreter { head: it.head.wrapping_add(bias), ..it };
        space.python = Some((build.minor, build.interpreter.map(loaded)));
    }
    if let Some(tables) = elf.jvm.filter(|_| cfg!(target_arch = "x86_64") && space.jvm.is_none()) {
        let [fields, types] = [tables.fields, tables.types].map(|it| it.wrapping_add(bias));
        space.jvm = Jvm::new(pid, TableSymbols { fields, types }).map(Arc::new);
    }
    Some(())
}

fn is_jitdump(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.starts_with(b"jit-") && name.ends_with(b".dump")
}

fn is_jit(path: &[u8]) -> bool {
    const PREFIXES: [&[u8]; 7] =
        [b"//anon", b"/dev/zero", b"/anon_hugepage", b"/SYSV", b"[anon", b"[heap", b"[stack"];
    // Runtimes that never let code be writable map one shared file twice.
    let is_shared_code = path.starts_with(b"/memfd:")
        && [&b"jit"[..], b"doublemapper"]
            .iter()
            .any(|word| memchr::memmem::find(path, word).is_some());
    path.is_empty() || is_shared_code || PREFIXES.iter().any(|prefix| path.starts_with(prefix))
}
