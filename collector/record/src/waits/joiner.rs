//! Joins the records that BPF writes at the several moments of a wait.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ringscope_bpf::{FileFacts, WaitHead, WaitRecord};
use ringscope_protocol::waits::{Resource, ResourceKind, SocketRole, WaitCondition, WaitEnding};
use ringscope_stacks::{RawStack, UserRegisters};
use rustc_hash::FxHashMap;
use rustix::fs::FileType;

use super::calls::{Call, Subject, polled_operation};
use super::evidence::{Departure, Evidence, Findings, ThreadIds};
use super::{resource, tcp};

/// How long a wait is kept back for the result of its system call.
const RETURN_NS: u64 = 2_000_000_000;
/// The same for the file of a page fault. A fault that was not a major one never tells it.
const FAULT_NS: u64 = 100_000_000;
/// Stacks from before a sleep that are kept for its end.
const MAX_DEPARTURES: usize = 512;
const PIPEFS_MAGIC: u32 = 0x5049_5045;
const ANON_INODE_FS_MAGIC: u32 = 0x0904_1934;
const TCP_ESTABLISHED: u16 = 1;
const TCP_LISTEN: u16 = 10;

#[derive(Default)]
pub struct Joiner {
    /// No wait is known from before this time.
    pub since_ns: u64,
    /// Whether departures are samples, besides giving stacks to the sleeps outside system calls.
    pub keeps_departures: bool,
    /// By the sleeper's tid, with the time of the wakeup.
    wakers: FxHashMap<u32, (u64, RawStack)>,
    /// By tid, with the time at which it left.
    departures: FxHashMap<u32, (u64, Arc<RawStack>)>,
    /// The waits of each thread's present system call.
    unreturned: FxHashMap<u32, Vec<(WaitHead, Evidence)>>,
}

impl Joiner {
    pub fn add(&mut self, record: WaitRecord<'_>, findings: &mut Findings) {
        let head = record.head;
        match head.kind {
            WaitHead::WAKER => drop(self.wakers.insert(head.tid, (head.end_ns, stack_of(record)))),
            WaitHead::WOKEN => self.add_woken(record, findings),
            WaitHead::RETURNED => {
                for (woken, mut wait) in self.unreturned.remove(&head.tid).unwrap_or_default() {
                    // `exec` returns to another program.
                    if (woken.syscall, woken.registers) == (head.syscall, head.registers) {
                        add_return(&mut wait, &woken, &record);
                    }
                    findings.waits.push(wait);
                }
            }
            _ => self.add_departure(record, findings),
        }
    }

    /// Gives up on the results of the calls that take long after a wait, or with `u64::MAX` of all.
    pub fn expire(&mut self, now_ns: u64, findings: &mut Findings) {
        let is_old = |waits: &mut Vec<(WaitHead, _)>| {
            let first: &WaitHead = &waits[0].0;
            first.end_ns + if first.syscall < 0 { FAULT_NS } else { RETURN_NS } < now_ns
        };
        let old = self.unreturned.extract_if(|_, waits| is_old(waits));
        findings.waits.extend(old.flat_map(|(_, waits)| waits).map(|(_, wait)| wait));
    }

    fn add_woken(&mut self, record: WaitRecord<'_>, findings: &mut Findings) {
        let head = record.head;
        let waker = ThreadIds { pid: head.waker_pid, tid: head.waker_tid };
        let waker_stack = self.wakers.remove(&head.tid).filter(|(ns, _)| *ns == head.end_ns);
        let departure = self.departures.remove(&head.tid).filter(|(ns, _)| *ns == head.start_ns);
        let mut wait = Evidence {
            thread: ThreadIds { pid: head.pid, tid: head.tid },
            asleep_ns: head.start_ns.max(self.since_ns).min(head.end_ns)..head.end_ns,
            site: Some(head.site),
            waker: Some(waker).filter(|waker| waker.tid != 0),
            waker_stack: waker_stack.map(|(_, stack)| stack),
            ..Evidence::default()
        };
        wait.details.ending = match head.has(WaitHead::BY_INTERRUPT) {
            _ if head.has(WaitHead::UNSEEN_WAKER) => WaitEnding::Unseen,
            true => WaitEnding::Interrupt,
            false => WaitEnding::Thread,
        };
        if let Some(call) = call_of(&head) {
            wait.details.syscall = call.name();
            wait.details.operation = call.operation().to_owned();
            match call.subject() {
                Subject::Futex => *wait.details.resource = resource::futex(call.arguments[0]),
                Subject::Child => {
                    let child = call.child().or(wait.waker.map(|waker| waker.pid));
                    *wait.details.resource = resource::child(child);
                }
                _ => add_file(&mut wait, &record),
            }
        }
        add_circumstances(&mut wait, &record);
        if head.flags & WaitHead::HAS_STACKS != 0 {
            let mut stack = stack_of(record);
            if let Some((_, before)) = departure {
                (stack.bytes, stack.is_cut_off) = (before.bytes.clone(), before.is_cut_off);
            }
            wait.stack = Some(Arc::new(stack));
        }
        if head.flags & WaitHead::WILL_RETURN != 0 {
            let waits = self.unreturned.entry(head.tid).or_default();
            if waits.first().is_some_and(|(first, _)| first.registers != head.registers) {
                findings.waits.extend(waits.drain(..).map(|(_, wait)| wait));
            }
            waits.push((head, wait));
        } else {
            // A page fault can come in the middle of a call, whose waits then keep their order.
            match self.unreturned.get_mut(&head.tid) {
                Some(waits) => waits.push((head, wait)),
                None => findings.waits.push(wait),
            }
        }
    }

    fn add_departure(&mut self, record: WaitRecord<'_>, findings: &mut Findings) {
        let WaitHead { pid, tid, cpu, start_ns: time_ns, result, .. } = record.head;
        let stack = Arc::new(stack_of(record));
        if self.departures.len() >= MAX_DEPARTURES {
            let mut times_ns: Vec<u64> = self.departures.values().map(|(ns, _)| *ns).collect();
            let median_ns = *times_ns.select_nth_unstable(MAX_DEPARTURES / 2).1;
            self.departures.retain(|_, (ns, _)| *ns > median_ns);
        }
        self.departures.insert(tid, (time_ns, stack.clone()));
        if self.keeps_departures {
            let (thread, weight) = (ThreadIds { pid, tid }, result as u64);
            findings.departures.push(Departure { thread, time_ns, cpu, weight, stack });
        }
    }
}

fn add_circumstances(wait: &mut Evidence, record: &WaitRecord<'_>) {
    let (head, details) = (&record.head, &mut wait.details);
    if head.has(WaitHead::FROZEN_V1 | WaitHead::FROZEN_V2) {
        *details.resource = resource::freezer(head.pid, head.has(WaitHead::FROZEN_V1));
    } else if head.has(WaitHead::STOPPED_BY_SIGNAL) {
        (details.condition, wait.waker_stack) = (WaitCondition::StopSignal, None);
        let signal = match head.result as i32 {
            libc::SIGTSTP => "SIGTSTP",
            libc::SIGTTIN => "SIGTTIN",
            libc::SIGTTOU => "SIGTTOU",
            _ => "SIGSTOP",
        };
        details.operation = signal.to_owned();
    } else if head.has(WaitHead::RETRIES_LOCK) {
        (details.condition, wait.waker_stack) = (WaitCondition::LockRetry, None);
        add_file(wait, record);
    }
}

fn add_return(wait: &mut Evidence, woken: &WaitHead, returned: &WaitRecord<'_>) {
    let head = &returned.head;
    (wait.result, wait.details.has_result) = (head.result, head.has(WaitHead::HAS_RESULT));
    let stack = wait.stack.as_mut().filter(|_| !returned.user_stack.is_empty());
    if let Some(stack) = stack.and_then(Arc::get_mut) {
        stack.bytes = returned.user_stack.to_vec();
        stack.is_cut_off = head.flags & WaitHead::COPY_IS_FULL != 0;
    }
    match call_of(woken).map(|call| call.subject()) {
        _ if wait.details.resource.kind == ResourceKind::Cgroup => {}
        Some(Subject::PathFirst | Subject::PathSecond) if returned.name.len() > 1 => {
            let path = String::from_utf8_lossy(until_nul(returned.name));
            *wait.details.resource = resource::named(ResourceKind::File, path, 0);
        }
        _ => add_file(wait, returned),
    }
}

fn call_of(head: &WaitHead) -> Option<Call> {
    Some(Call { number: head.syscall.try_into().ok()?, arguments: head.arguments })
}

fn stack_of(record: WaitRecord<'_>) -> RawStack {
    let [ip, sp, fp, lr] = record.head.registers;
    RawStack {
        kernel: record.kernel_stack,
        user: (ip != 0).then_some(UserRegisters { ip, sp, fp, lr }),
        bytes: record.user_stack.to_vec(),
        is_cut_off: record.head.flags & WaitHead::COPY_IS_FULL != 0,
    }
}

fn add_file(wait: &mut Evidence, record: &WaitRecord<'_>) {
    let file = &record.head.file;
    if file.mode == 0 {
        return;
    }
    if file.polled_events != 0 {
        wait.details.operation = polled_operation(file.polled_events).to_owned();
    }
    *wait.details.resource = resource_of_file(file, record.name);
    if let Some(call) = call_of(&record.head)
        && wait.details.resource.kind == ResourceKind::Tcp
    {
        tcp::diagnose(wait, call.subject(), file);
    }
}

/// `name` is that of a [`WaitRecord`].
pub fn resource_of_file(file: &FileFacts, name: &[u8]) -> Resource {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let name = match file.filesystem {
        _ if FileType::from_raw_mode(file.mode) == FileType::Socket => return socket(file, name),
        PIPEFS_MAGIC => format!("pipe:[{}]", file.inode),
        ANON_INODE_FS_MAGIC => format!("anon_inode:{}", text(until_nul(name))),
        _ => {
            let start = if file.is_path_whole != 0 { "" } else { "..." };
            let parts = name.rsplit(|&byte| byte == 0).filter(|part| !part.is_empty());
            let path: String = parts.map(|part| format!("/{}", text(part))).collect();
            format!("{start}{}", if path.is_empty() { "/" } else { &path })
        }
    };
    resource::file(name, file.mode, file.inode)
}

fn socket(file: &FileFacts, name: &[u8]) -> Resource {
    let role = |has_peer: bool| match file.backlog {
        _ if file.socket_state == TCP_LISTEN => SocketRole::Listening,
        _ if !has_peer => SocketRole::Unknown,
        0 => SocketRole::Connected,
        _ => SocketRole::Accepted,
    };
    let kind = match (file.family.into(), file.protocol.into()) {
        (libc::AF_UNIX, _) => {
            let (local, peer) = name.split_at(name.len() / 2);
            let [local, peer] = [local, peer].map(unix_address);
            // Every Unix socket has a backlog, but one that was accepted has its listener's address.
            let role = match (local.is_empty(), peer.is_empty()) {
                _ if file.socket_state == TCP_LISTEN => SocketRole::Listening,
                (true, false) => SocketRole::Connected,
                (false, true) if file.socket_state == TCP_ESTABLISHED => SocketRole::Accepted,
                _ => SocketRole::Unknown,
            };
            return resource::unix_socket(role, [local, peer], file.inode);
        }
        (libc::AF_INET | libc::AF_INET6, libc::IPPROTO_TCP | libc::IPPROTO_MPTCP) => {
            ResourceKind::Tcp
        }
        (libc::AF_INET | libc::AF_INET6, libc::IPPROTO_UDP) => ResourceKind::Udp,
        _ => return resource::other_socket(file.inode),
    };
    let address = |bytes: [u8; 16], port| match (file.family.into(), bytes) {
        (libc::AF_INET, [a, b, c, d, ..]) => SocketAddr::new(IpAddr::from([a, b, c, d]), port),
        _ => SocketAddr::new(IpAddr::from(bytes), port),
    };
    let local = address(file.local_address, file.local_port);
    let peer = address(file.peer_address, u16::from_be(file.peer_port));
    resource::inet_socket(kind, role(peer.port() != 0), [local, peer], file.inode)
}

fn unix_address(bytes: &[u8]) -> String {
    match bytes {
        [0, name @ ..] if !until_nul(name).is_empty() => {
            format!("@{}", String::from_utf8_lossy(until_nul(name)))
        }
        path => String::from_utf8_lossy(until_nul(path)).into_owned(),
    }
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
