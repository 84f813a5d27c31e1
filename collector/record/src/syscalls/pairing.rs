//! Pairs each thread's entries and returns, and gives them the names of their files.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ringscope_bpf::{CALL_NUMBERS, CallRecord, FILE_KEYS, TargetRing};
use ringscope_perf::now_ns;
use ringscope_protocol::spans::{ERROR_FIELD, RESOURCE_FIELD, SpanRow, SpanSite};
use rustc_hash::FxHashMap;

use super::{errors, table};
use crate::notice::Notifier;
use crate::source::Context;
use crate::span_writer::{SpanWriter, text_field};
use crate::worker::Collect;
use crate::{procfs, waits};

/// Records that are read before the lock is let go.
const BATCH_RECORDS: usize = 1 << 16;
const MAX_ERRNO: u64 = 4095;
/// How often the threads that ended unseen are forgotten.
const TIDY_NS: u64 = 10_000_000_000;

/// A call's number, its error or 0, and its resource.
type Site = (u16, u16, Option<Arc<str>>);

/// A key and its name.
type KnownFile = (u64, Arc<str>);

pub struct CallPairing {
    ring: TargetRing,
    calls: Calls,
    notifier: Notifier,
    lost_returns: u64,
    skipped_runs: u64,
    collected_ns: u64,
    tidied_ns: u64,
}

struct Calls {
    writer: SpanWriter<Site>,
    /// By tid.
    open: FxHashMap<u32, OpenCall>,
    /// At the index that the programs give a key: its file, and the one before.
    files: Vec<[Option<KnownFile>; 2]>,
    /// By number.
    roles: Vec<Role>,
    /// Until its `exec`, the command runs the recorder's code.
    held_command: Option<u32>,
    switched_ns: Arc<AtomicU64>,
    /// Each thread's newest count of the ring's losses, once there are any.
    losses_seen: FxHashMap<u32, u32>,
    /// Returns that arrived, but may not be those of the entries before them.
    unpaired: u64,
}

struct OpenCall {
    entry: CallRecord,
    resource: Option<Arc<str>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Ordinary,
    /// It never returns.
    Exit,
    Exec,
    UnwantedExec,
    /// It also returns in the child.
    Fork,
    GivesAddress,
}

impl CallPairing {
    pub fn new(
        ring: TargetRing,
        held_command: Option<u32>,
        keeps_execve: bool,
        switched_ns: Arc<AtomicU64>,
        context: &Context,
    ) -> Self {
        let role = |number| match table::name(number).as_str() {
            "exit" | "exit_group" => Role::Exit,
            "execve" if !keeps_execve => Role::UnwantedExec,
            "execve" | "execveat" => Role::Exec,
            "fork" | "vfork" | "clone" | "clone3" => Role::Fork,
            name if table::result_name(name).is_none() => Role::GivesAddress,
            _ => Role::Ordinary,
        };
        let calls = Calls {
            writer: SpanWriter::new(context.open_stream(), true),
            open: FxHashMap::default(),
            files: vec![[None, None]; FILE_KEYS],
            roles: (0..CALL_NUMBERS as u16).map(role).collect(),
            held_command,
            switched_ns,
            losses_seen: FxHashMap::default(),
            unpaired: 0,
        };
        let (notifier, start_ns) = (context.notifier.clone(), context.start_ns);
        Self {
            ring,
            calls,
            notifier,
            lost_returns: 0,
            skipped_runs: 0,
            collected_ns: start_ns,
            tidied_ns: start_ns,
        }
    }
}

impl Collect for CallPairing {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.ring.as_fd()]
    }

    fn collect(&mut self) -> Option<Duration> {
        let has_more = self.ring.read(BATCH_RECORDS, |bytes| _ = self.calls.take(bytes));
        let (lost_returns, since_ns) = (self.ring.lost() >> 32, self.collected_ns);
        let lost =
            lost_returns.wrapping_sub(std::mem::replace(&mut self.lost_returns, lost_returns));
        let lost = u64::from(lost as u32) + std::mem::take(&mut self.calls.unpaired);
        self.collected_ns = now_ns();
        self.calls.writer.count_lost(lost, since_ns..self.collected_ns);
        has_more.then_some(Duration::ZERO)
    }

    fn emit(&mut self) {
        self.calls.writer.emit();
        if self.collected_ns >= self.tidied_ns + TIDY_NS && procfs::is_ours() {
            let since_ns = std::mem::replace(&mut self.tidied_ns, self.collected_ns);
            let exists = |tid: u32| std::path::Path::new(&format!("/proc/{tid}")).exists();
            self.calls.open.retain(|&tid, call| call.entry.time_ns > since_ns || exists(tid));
            self.calls.losses_seen.retain(|&tid, _| exists(tid));
        }
    }

    fn deliver_all(&mut self) {
        let until_ns = now_ns();
        while self.collect().is_some() && self.calls.writer.latest_ns() < until_ns {}
        let skipped_runs = self.ring.skipped_runs();
        if std::mem::replace(&mut self.skipped_runs, skipped_runs) == 0 && skipped_runs > 0 {
            self.notifier.say(format!(
                "up to {skipped_runs} system calls may be missing: the kernel skipped their BPF program while it was preempted"
            ));
        }
        let Calls { writer, open, switched_ns, held_command, .. } = &mut self.calls;
        let (since_ns, losses) = (switched_ns.load(Ordering::Relaxed), self.ring.lost() as u32);
        writer.emit_with_open(|writer| {
            let mut calls: Vec<_> = open.values().collect();
            calls.sort_unstable_by_key(|call| (call.entry.time_ns, call.entry.tid));
            for OpenCall { entry, resource } in calls {
                if entry.time_ns > since_ns
                    && entry.losses == losses
                    && Some(entry.pid) != *held_command
                {
                    let (start_ns, end_ns) = (entry.time_ns, entry.time_ns);
                    let row = SpanRow { start_ns, end_ns, is_unclosed: true, ..SpanRow::default() };
                    let site = (entry.number, 0, resource.clone());
                    writer.add((entry.pid, entry.tid, 0), site, describe, row);
                }
            }
        });
    }
}

impl Calls {
    fn take(&mut self, bytes: &[u8]) -> Option<()> {
        let (record, rest) = CallRecord::parse(bytes)?;
        let path = || rest.split_last().map(|(_nul, path)| String::from_utf8_lossy(path).into());
        match record.edge {
            CallRecord::ENTERED if self.role(record.number) == Role::Exit => {
                _ = self.open.remove(&record.tid)
            }
            CallRecord::ENTERED => {
                let resource = path().or_else(|| self.file(record.value));
                self.open.insert(record.tid, OpenCall { entry: record, resource });
            }
            CallRecord::RETURNED => self.finish_call(&record, path()),
            _ => {
                let (file, name) = CallRecord::parse_file(rest).filter(|(it, _)| it.mode != 0)?;
                let name = waits::resource_of_file(&file, name).name.into();
                if record.value == 0 {
                    self.open.get_mut(&record.tid)?.resource = Some(name);
                } else {
                    let [newer, older] = &mut self.files[file_index(record.value)];
                    *older = newer.replace((record.value, name));
                }
            }
        }
        Some(())
    }

    fn finish_call(&mut self, end: &CallRecord, path: Option<Arc<str>>) {
        let role = self.role(end.number);
        let mut call = self.open.remove(&end.tid);
        if matches!(role, Role::Exec | Role::UnwantedExec) && end.value == 0 {
            // It ended the other threads, and its caller has taken the id of the first.
            let others = self.open.extract_if(|_, it| it.entry.pid == end.pid).map(|(_, it)| it);
            call = call.into_iter().chain(others).filter(|it| it.entry.number == end.number).last();
            self.held_command.take_if(|pid| *pid == end.pid);
        }
        let follows_loss =
            end.losses != 0 && self.losses_seen.insert(end.tid, end.losses) != Some(end.losses);
        if Some(end.pid) == self.held_command {
            // A loss may have taken its `exec`.
            self.held_command.take_if(|_| follows_loss);
            return;
        }
        if role == Role::UnwantedExec {
            return;
        }
        let is_its_entry = |it: &OpenCall| {
            it.entry.losses == end.losses
                && [it.entry.number, CallRecord::FORGOTTEN].contains(&end.number)
        };
        let Some(OpenCall { entry, resource }) = call.filter(is_its_entry) else {
            let is_birth = role == Role::Fork && end.value == 0;
            self.unpaired += u64::from(follows_loss && !is_birth);
            return;
        };
        if (entry.time_ns..end.time_ns).contains(&self.switched_ns.load(Ordering::Relaxed)) {
            return;
        }
        let error = Some(end.value.wrapping_neg()).filter(|&errno| errno <= MAX_ERRNO).unwrap_or(0);
        let has_result = error == 0 && self.role(entry.number) != Role::GivesAddress;
        let result = if has_result { end.value as i64 } else { 0 };
        let row =
            SpanRow { start_ns: entry.time_ns, end_ns: end.time_ns, result, ..SpanRow::default() };
        let site = (entry.number, error as u16, path.or(resource));
        self.writer.add((end.pid, end.tid, 0), site, describe, row);
    }

    fn role(&self, number: u16) -> Role {
        self.roles.get(usize::from(number)).copied().unwrap_or(Role::Ordinary)
    }

    fn file(&self, key: u64) -> Option<Arc<str>> {
        let mut known = self.files[file_index(key)].iter().flatten();
        known.find(|(it, _)| *it == key).map(|(_, name)| name.clone())
    }
}

fn file_index(key: u64) -> usize {
    (key >> 32) as usize % FILE_KEYS
}

fn describe((number, error, resource): &Site) -> SpanSite {
    let mut site = SpanSite::default();
    (site.category, site.name) = ("syscall".to_owned(), table::name(*number));
    site.fields.extend(resource.as_ref().map(|name| text_field(RESOURCE_FIELD, name)));
    match error {
        0 => site.result_name = table::result_name(&site.name).map(str::to_owned),
        _ => site.fields.push(text_field(ERROR_FIELD, &errors::name(*error))),
    }
    site
}
