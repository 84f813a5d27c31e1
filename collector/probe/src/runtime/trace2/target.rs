//! The files that Trace2 goes to, and the session id.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::fmt::Write;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::format::{self, Event, Origin, Session};
use super::line::{Calendar, Line, Plain};
use crate::runtime::names;
use crate::runtime::system::{self, Descriptor, KeptDescriptor};
use crate::shared::clock::now_ns;

/// Holds the longest line: a command line or two names and a sid, with every byte escaped.
const LINE_BYTES: usize = 8192;
const SID_BYTES: usize = 512;

static TARGETS: [Target; 2] = [
    Target::new(c"RINGSCOPE_TRACE2_EVENT", format::write_event),
    Target::new(c"RINGSCOPE_TRACE2_PERF", format::write_perf),
];
static IS_ON: AtomicBool = AtomicBool::new(false);
static PROCESS: Process = Process(UnsafeCell::new((Line::new(), 0, 0)));

/// The sid, the start by CLOCK_MONOTONIC and the offset of local time in seconds.
struct Process(UnsafeCell<(Line<SID_BYTES>, u64, i64)>);

// SAFETY: it is written only while the library starts and in a forked child, when no other thread
// can be writing Trace2.
unsafe impl Sync for Process {}

struct Target {
    variable: &'static CStr,
    file: KeptDescriptor,
    format: format::Format,
}

impl Target {
    const fn new(variable: &'static CStr, format: format::Format) -> Self {
        Self { variable, file: KeptDescriptor::none(), format }
    }

    /// As in Git, a digit is a descriptor and a directory gets a file for each process.
    fn open(&self, sid: &[u8]) -> Option<()> {
        let value = system::variable(self.variable)?;
        let flags = libc::O_WRONLY | libc::O_APPEND | libc::O_CREAT;
        match value.to_bytes() {
            b"0" | b"false" => return None,
            b"1" | b"true" => self.file.keep(libc::STDERR_FILENO),
            &[digit @ b'2'..=b'9'] => self.file.keep((digit - b'0').into()),
            path => {
                let file = Descriptor::open(value, flags).or_else(|| {
                    let mut inside = Line::<{ libc::PATH_MAX as usize }>::new();
                    let own_sid = sid.rsplit(|&byte| byte == b'/').next()?;
                    [path, b"/", own_sid, b"\0"].iter().for_each(|part| inside.put(part));
                    Descriptor::open(CStr::from_bytes_with_nul(inside.bytes()).ok()?, flags)
                });
                self.file.keep(file.or_else(|| self.complain(path))?.0);
            }
        }
        Some(())
    }

    fn complain<T>(&self, path: &[u8]) -> Option<T> {
        let mut line = Line::<LINE_BYTES>::new();
        let (variable, path) = (Plain(self.variable.to_bytes()), Plain(path));
        let _ = writeln!(line, "ringscope: {variable}: cannot write to {path}");
        system::write_without_signal(libc::STDERR_FILENO, line.bytes());
        None
    }
}

pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub fn start() {
    if TARGETS.iter().all(|target| system::variable(target.variable).is_none()) {
        return;
    }
    // SAFETY: see `Process`.
    let (sid, started_ns, utc_offset_s) = unsafe { &mut *PROCESS.0.get() };
    if let Some(parent) = system::variable(c"GIT_TRACE2_PARENT_SID") {
        sid.put(parent.to_bytes());
    }
    extend_sid(sid);
    (*started_ns, *utc_offset_s) = (now_ns(libc::CLOCK_MONOTONIC), local_offset_s());
    let opened = TARGETS.iter().filter_map(|target| target.open(sid.bytes())).count();
    IS_ON.store(opened > 0, Relaxed);
}

/// The child goes on in the same files, under a sid below its parent's.
pub fn restart_in_child() {
    if is_on() {
        // SAFETY: see `Process`.
        let (sid, started_ns, _) = unsafe { &mut *PROCESS.0.get() };
        extend_sid(sid);
        *started_ns = now_ns(libc::CLOCK_MONOTONIC);
    }
}

pub fn emit(origin: &Origin, event: &Event) {
    // SAFETY: see `Process`.
    let (sid, started_ns, utc_offset_s) = unsafe { &*PROCESS.0.get() };
    let session = Session {
        sid: sid.bytes(),
        unix_ns: now_ns(libc::CLOCK_REALTIME),
        utc_offset_s: *utc_offset_s,
        elapsed_ns: now_ns(libc::CLOCK_MONOTONIC).saturating_sub(*started_ns),
    };
    for target in &TARGETS {
        if let Some(fd) = target.file.get() {
            let mut line = Line::<LINE_BYTES>::new();
            let _ = (target.format)(&mut line, &session, origin, event);
            system::write_without_signal(fd, line.bytes());
        }
    }
}

fn extend_sid(sid: &mut Line<SID_BYTES>) {
    const COMPONENT_BYTES: usize = "/20261225T084016.221815Z-H0a7c9cdf-P00003503".len();
    match sid.bytes().len() {
        0 => {}
        len if len + COMPONENT_BYTES > SID_BYTES => *sid = Line::new(),
        _ => sid.put(b"/"),
    }
    let mut host = [0_u8; 256];
    // SAFETY: `host` is valid for its length.
    unsafe { libc::gethostname(host.as_mut_ptr().cast(), host.len()) };
    let host = host.iter().fold(0, |hash, &byte| names::mix(hash, byte.into())) >> 32;
    let Calendar { date: [year, month, day], time: [hour, minute, second], microsecond } =
        Calendar::from_unix_ns(now_ns(libc::CLOCK_REALTIME));
    let _ = write!(sid, "{year}{month:02}{day:02}T{hour:02}{minute:02}{second:02}");
    let _ = write!(sid, ".{microsecond:06}Z-H{host:08x}-P{:08x}", system::pid());
}

fn local_offset_s() -> i64 {
    let now = (now_ns(libc::CLOCK_REALTIME) / 1_000_000_000) as _;
    let mut local = MaybeUninit::<libc::tm>::zeroed();
    // SAFETY: both pointers are valid, and `tm` is valid when zero.
    unsafe {
        libc::localtime_r(&now, local.as_mut_ptr());
        local.assume_init().tm_gmtoff as _
    }
}
