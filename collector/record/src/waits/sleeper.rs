//! What `/proc` tells of a thread while it sleeps. Nothing here stops or wakes it.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::Process;
use ringscope_protocol::waits::{Resource, ResourceKind, SocketRole};
use ringscope_stacks::{RawStack, UserRegisters};
use rustc_hash::FxHashMap;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use super::calls::{Call, Subject, polled_operation};
use super::evidence::{Evidence, ThreadIds};
use super::resource;

const STACK_BYTES: usize = 32 << 10;
const PATH_BYTES: usize = 512;
const KEPT_SOCKETS: usize = 4096;

/// Connected and listening sockets by inode. Listing a namespace's sockets takes milliseconds.
#[derive(Default)]
pub struct Sockets(FxHashMap<u64, Resource>);

/// `None` if the thread is not asleep. What this user may not read is left out.
pub fn describe(thread: ThreadIds, sockets: &mut Sockets) -> Option<Evidence> {
    let dir = format!("/proc/{}/task/{}", thread.pid, thread.tid);
    let read = |file: &str| fs::read_to_string(format!("{dir}/{file}")).ok();
    let stat = fs::read(format!("{dir}/stat")).ok()?;
    let state = stat.rsplit(|&byte| byte == b')').next()?.get(1)?;
    if !b"SDTt".contains(state) {
        return None;
    }
    let mut evidence = Evidence { thread, is_asked_for: true, ..Evidence::default() };
    evidence.kernel_functions = match read("stack") {
        Some(stack) => stack.lines().filter_map(function_in_stack).collect(),
        None => read("wchan").filter(|function| function != "0").into_iter().collect(),
    };
    let is_in = |function| evidence.kernel_functions.iter().any(|it| it == function);
    let is_frozen = ["__refrigerator", "do_freezer_trap"].map(is_in);
    if is_frozen.contains(&true) {
        *evidence.details.resource = resource::freezer(thread.pid, is_frozen[0]);
        return Some(evidence);
    }
    let Some((call, registers)) = read("syscall").as_deref().and_then(parse_syscall) else {
        return Some(evidence);
    };
    let sleeper = Sleeper { memory: File::open(format!("{dir}/mem")).ok(), dir };
    let bytes = sleeper.read_memory(registers.sp, STACK_BYTES);
    let is_cut_off = bytes.len() == STACK_BYTES;
    evidence.stack =
        Some(Arc::new(RawStack { kernel: Vec::new(), user: Some(registers), bytes, is_cut_off }));
    // A stopped thread has left its call, and a 32-bit one numbers them differently.
    if let Some(call) = call.filter(|_| b"SD".contains(state) && registers.sp > u32::MAX.into()) {
        let details = &mut evidence.details;
        (details.syscall, details.operation) = (call.name(), call.operation().to_owned());
        let polled = sleeper.only_polled(&call);
        if let Some((_, events)) = polled {
            details.operation = polled_operation(events).to_owned();
        }
        let resource = match (polled, call.subject()) {
            (Some((fd, _)), _) => sleeper.descriptor(fd, sockets),
            (_, Subject::Descriptor | Subject::Epoll) => {
                sleeper.descriptor(call.arguments[0] as u32, sockets)
            }
            (_, Subject::PathFirst) => sleeper.path(call.arguments[0]),
            (_, Subject::PathSecond) => sleeper.path(call.arguments[1]),
            (_, Subject::Futex) => Some(resource::futex(call.arguments[0])),
            (_, Subject::Child) => Some(resource::child(call.child())),
            _ => None,
        };
        *details.resource = resource.unwrap_or_default();
    }
    Some(evidence)
}

struct Sleeper {
    dir: String,
    memory: Option<File>,
}

impl Sleeper {
    /// As much of it as is mapped.
    fn read_memory(&self, address: u64, len_bytes: usize) -> Vec<u8> {
        let mut bytes = vec![0; len_bytes];
        let read = self.memory.as_ref().and_then(|file| file.read_at(&mut bytes, address).ok());
        bytes.truncate(read.unwrap_or(0));
        bytes
    }

    fn path(&self, address: u64) -> Option<Resource> {
        let bytes = self.read_memory(address, PATH_BYTES);
        let path = bytes.split(|&byte| byte == 0).next().filter(|path| !path.is_empty())?;
        Some(resource::named(ResourceKind::File, String::from_utf8_lossy(path), 0))
    }

    /// The descriptor and its mask, if the call polls just one.
    fn only_polled(&self, call: &Call) -> Option<(u32, u32)> {
        /// `select` takes no higher descriptor from most programs.
        const SET_BITS: u64 = 1024;
        let [first, second, third, _] = call.arguments;
        let polled: Vec<(u32, u32)> = match call.subject() {
            Subject::Poll if second == 1 => {
                let entry = u64::from_le_bytes(self.read_memory(first, 8).try_into().ok()?);
                vec![(entry as u32, (entry >> 32) as u16 as u32)]
            }
            Subject::Select => {
                let sets = [(second, libc::POLLIN as u32), (third, libc::POLLOUT as u32)];
                let bits = first.min(SET_BITS) as usize;
                let members = |(address, events)| {
                    let set = self.read_memory(address, bits.div_ceil(8));
                    let fds = (0..bits.min(set.len() * 8))
                        .filter(move |fd| set[fd / 8] >> (fd % 8) & 1 != 0);
                    fds.map(move |fd| (fd as u32, events))
                };
                sets.into_iter().flat_map(members).collect()
            }
            Subject::Epoll => {
                let info = File::open(format!("{}/fdinfo/{first}", self.dir)).ok()?;
                let lines = std::io::BufRead::lines(std::io::BufReader::new(info));
                lines.map_while(Result::ok).filter_map(epoll_member).take(2).collect()
            }
            _ => return None,
        };
        <[_; 1]>::try_from(polled).ok().map(|[only]| only)
    }

    fn descriptor(&self, fd: u32, sockets: &mut Sockets) -> Option<Resource> {
        let link = format!("{}/fd/{fd}", self.dir);
        let name = fs::read_link(&link).ok()?.to_string_lossy().into_owned();
        if name.starts_with("socket:") {
            return Some(sockets.find(&self.dir, fs::metadata(&link).ok()?.ino()));
        }
        // The file's server may be the very thing that hangs.
        let wanted = StatxFlags::TYPE | StatxFlags::INO;
        let status = statx(CWD, &link, AtFlags::STATX_DONT_SYNC, wanted).ok()?;
        Some(resource::file(name, status.stx_mode.into(), status.stx_ino))
    }
}

impl Sockets {
    fn find(&mut self, dir: &str, inode: u64) -> Resource {
        if self.0.len() >= KEPT_SOCKETS {
            self.0.clear();
        }
        let find = || {
            let process = Process::new_with_root(dir.into()).ok()?;
            unix(&process, inode).or_else(|| tcp(&process, inode)).or_else(|| udp(&process, inode))
        };
        let found = || find().unwrap_or_else(|| resource::other_socket(inode));
        self.0.entry(inode).or_insert_with(found).clone()
    }
}

fn tcp(process: &Process, inode: u64) -> Option<Resource> {
    let all: Vec<_> = [process.tcp(), process.tcp6()].into_iter().flatten().flatten().collect();
    let socket = all.iter().find(|socket| socket.inode == inode)?;
    let is_its_listener = |other: &TcpNetEntry| {
        other.state == TcpState::Listen && other.local_address.port() == socket.local_address.port()
    };
    let role = match socket.state {
        TcpState::Listen => SocketRole::Listening,
        _ if all.iter().any(is_its_listener) => SocketRole::Accepted,
        _ => SocketRole::Connected,
    };
    let addresses = [socket.local_address, socket.remote_address];
    Some(resource::inet_socket(ResourceKind::Tcp, role, addresses, inode))
}

fn udp(process: &Process, inode: u64) -> Option<Resource> {
    let mut all = [process.udp(), process.udp6()].into_iter().flatten().flatten();
    let socket = all.find(|socket| socket.inode == inode)?;
    let is_connected = socket.remote_address.port() != 0;
    let role = if is_connected { SocketRole::Connected } else { SocketRole::Unknown };
    let addresses = [socket.local_address, socket.remote_address];
    Some(resource::inet_socket(ResourceKind::Udp, role, addresses, inode))
}

fn unix(process: &Process, inode: u64) -> Option<Resource> {
    let socket = process.unix().ok()?.into_iter().find(|socket| socket.inode == inode)?;
    let is_connected = socket.state == procfs::net::UnixState::CONNECTED;
    let role = match &socket.path {
        Some(_) if i32::from(socket.socket_type) == libc::SOCK_DGRAM => SocketRole::Unknown,
        Some(_) if is_connected => SocketRole::Accepted,
        Some(_) => SocketRole::Listening,
        None => SocketRole::Unknown,
    };
    let text = |path: &Path| String::from_utf8_lossy(path.as_os_str().as_bytes()).into_owned();
    let local = socket.path.as_deref().map(text).unwrap_or_default();
    Some(resource::unix_socket(role, [local, String::new()], inode))
}

/// From `[<0>] pipe_read+0x2e0/0x420`.
fn function_in_stack(line: &str) -> Option<String> {
    Some(line.split_once("] ")?.1.split_once('+')?.0.to_owned())
}

/// From `tfd: 5 events: 19 data: ...`.
fn epoll_member(line: String) -> Option<(u32, u32)> {
    let mut words = line.strip_prefix("tfd:")?.split_ascii_whitespace();
    Some((words.next()?.parse().ok()?, u32::from_str_radix(words.nth(1)?, 16).ok()?))
}

/// From `NUMBER ARGUMENT... SP IP`, or `-1 SP IP` outside a call.
fn parse_syscall(text: &str) -> Option<(Option<Call>, UserRegisters)> {
    let mut words = text.split_ascii_whitespace();
    let number = words.next()?.parse().ok();
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let values: Vec<u64> = words.map(hex).collect::<Option<_>>()?;
    let (arguments, &[sp, ip]) = values.split_last_chunk()?;
    let call = number.zip(arguments.first_chunk());
    let call = call.map(|(number, &arguments)| Call { number, arguments });
    (ip != 0).then_some((call, UserRegisters { ip, sp, ..UserRegisters::default() }))
}
