//! What this process was started with, and the runtime or the recorder has changed since.
//!
//! Before `main`, Rust ignores SIGPIPE and opens `/dev/null` in place of closed standard descriptors.
//! The C library takes two signals for its threads, handlers replace ignored signals, and a recorder
//! raises its limit on open files. A command must inherit none of that.

use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::null;
use std::sync::OnceLock;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const SIGNALS: std::ops::RangeInclusive<i32> = 1..=64;
const SIGNAL_SET_BYTES: usize = size_of::<u64>();
const STANDARD_FDS: [RawFd; 3] = [0, 1, 2];

static AT_START: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn capture() {
        AT_START.get_or_init(Inherited::now);
    }
    capture
};

struct Inherited {
    /// Signal N is bit N - 1.
    ignored: u64,
    blocked: u64,
    is_closed: [bool; 3],
    open_files: Option<u64>,
}

impl Inherited {
    fn now() -> Self {
        let ignored = SIGNALS.filter(|&signal| swap_handler(signal, None) == libc::SIG_IGN);
        Self {
            ignored: ignored.fold(0, |set, signal| set | 1 << (signal - 1)),
            blocked: block(0),
            // SAFETY: the request only reads flags, of any number.
            is_closed: STANDARD_FDS.map(|fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } < 0),
            open_files: getrlimit(Resource::Nofile).current,
        }
    }
}

/// Undoes those changes in a forked child. It only makes system calls.
pub(crate) fn restore() {
    let Some(at_start) = AT_START.get() else { return };
    for signal in SIGNALS.filter(|signal| at_start.ignored >> (signal - 1) & 1 == 1) {
        // `Command` has reset SIGPIPE. Any other that is at its default was put there on purpose.
        if signal == libc::SIGPIPE || swap_handler(signal, None) != libc::SIG_DFL {
            swap_handler(signal, Some(libc::SIG_IGN));
        }
    }
    block(at_start.blocked);
    for (fd, _) in STANDARD_FDS.into_iter().zip(at_start.is_closed).filter(|&(_, closed)| closed) {
        // SAFETY: the runtime has opened the descriptor, and it is borrowed for two calls.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        if rustix::fs::fstat(fd).is_ok_and(|file| file.st_rdev == rustix::fs::makedev(1, 3)) {
            let _ = fcntl_setfd(fd, FdFlags::CLOEXEC);
        }
    }
    let limit = getrlimit(Resource::Nofile);
    if limit.current == limit.maximum {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: at_start.open_files, ..limit });
    }
}

// The C library's wrappers of these two calls hide the signals that it keeps for itself.

/// Returns the handler that the signal had.
fn swap_handler(signal: i32, new: Option<libc::sighandler_t>) -> libc::sighandler_t {
    /// Room for the kernel's `struct sigaction`, which begins with the handler.
    type Action = [usize; 8];

    let new: Option<Action> = new.map(|handler| [handler, 0, 0, 0, 0, 0, 0, 0]);
    let (new, mut old) = (new.as_ref().map_or(null(), |new| new.as_ptr()), Action::default());
    // SAFETY: both actions are large enough, and callers install no function.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, new, &raw mut old, SIGNAL_SET_BYTES) };
    old[0]
}

/// Blocks `signals` too, and returns those that were blocked.
fn block(signals: u64) -> u64 {
    let (mut old, how) = (0_u64, libc::SIG_BLOCK);
    // SAFETY: both sets have the size that is given.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            how,
            &raw const signals,
            &raw mut old,
            SIGNAL_SET_BYTES,
        )
    };
    old
}
