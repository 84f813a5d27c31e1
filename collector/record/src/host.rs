//! What a recording says about the machine and the recorder.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use procfs::sys::kernel::random;
use ringscope_perf::{CpuSet, now_ns};
use ringscope_protocol::payload::{ClockPair, Header, Host, HostCpu};
use rustix::thread::{CapabilitySet, capabilities};

/// The kernel gives the first pid namespace this fixed inode number.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;

/// The fields of a header that all files of a recording share.
pub fn header() -> Header {
    let random_id = random::uuid();
    let namespace = std::fs::metadata("/proc/self/ns/pid");
    table!(Header {
        recording_id: random_id.unwrap_or_else(|_| format!("{}-{}", std::process::id(), now_ns())),
        boot_id: random::boot_id().unwrap_or_default(),
        writer: concat!("ringscope ", env!("CARGO_PKG_VERSION")).to_owned(),
        command_line: command_line(),
        host: Box::new(host()),
        recorder_pid: std::process::id(),
        pid_namespace: namespace.is_ok_and(|namespace| namespace.ino() != INITIAL_PID_NAMESPACE),
    })
}

/// Both clocks at one moment: the best of a few tries, since any one can be preempted.
pub fn clock_pair() -> ClockPair {
    let try_once = |_| {
        let (before_ns, wall, after_ns) = (now_ns(), SystemTime::now(), now_ns());
        let wall_ns = wall.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        (after_ns - before_ns, before_ns.midpoint(after_ns), wall_ns)
    };
    let (_, monotonic_ns, wall_ns) = (0..3).map(try_once).min().unwrap_or_default();
    ClockPair { monotonic_ns, wall_ns }
}

pub fn memory_bytes() -> u64 {
    let info = rustix::system::sysinfo();
    info.totalram as u64 * u64::from(info.mem_unit)
}

fn command_line() -> Vec<String> {
    let mut arguments: Vec<String> =
        std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
    crate::scrub::command_line(&mut arguments);
    arguments
}

fn host() -> Host {
    let uname = rustix::system::uname();
    let cpu = |id| {
        let number = |file| {
            let text = read_line(&format!("/sys/devices/system/cpu/cpu{id}/topology/{file}"));
            text.and_then(|text| text.parse().ok())
        };
        let (core, socket) = (number("core_id"), number("physical_package_id"));
        HostCpu {
            id,
            core: core.unwrap_or(id),
            socket: socket.unwrap_or(0),
            node: CpuSet::node_of(id),
        }
    };
    table!(Host {
        name: uname.nodename().to_string_lossy().into_owned(),
        kernel: uname.release().to_string_lossy().into_owned(),
        arch: uname.machine().to_string_lossy().into_owned(),
        cpu_model: value_of("/proc/cpuinfo", &["model name", "Model", "uarch"]).unwrap_or_default(),
        memory_bytes: memory_bytes(),
        cpus: CpuSet::online().unwrap_or_default().iter().map(cpu).collect(),
    })
}

/// The first `key: value` line with one of `keys`. It reads no further: `cpuinfo` is slow.
fn value_of(path: &str, keys: &[&str]) -> Option<String> {
    BufReader::new(File::open(path).ok()?).lines().map_while(Result::ok).find_map(|line| {
        let (key, value) = line.split_once(':')?;
        keys.contains(&key.trim()).then(|| value.trim().to_owned())
    })
}

pub fn read_line(path: &str) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}

/// Whether the limit on locked memory, which rings count against, leaves this process alone.
pub fn may_lock_memory() -> bool {
    rustix::process::geteuid().is_root()
        || capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK))
}
