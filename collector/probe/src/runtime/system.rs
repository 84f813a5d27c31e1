//! Calling the system without the program noticing.

use core::ffi::{CStr, c_int};
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};

/// Descriptors are moved up here, so that the program's own get the numbers they would have had.
const FIRST_DESCRIPTOR: c_int = 200;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}
const PTHREAD_CANCEL_DISABLE: c_int = 1;

/// Runs `work`, which may call the C library, free of signals and cancellation. Leaves errno and
/// the vector registers as they were.
#[cold]
#[inline(never)]
pub fn unnoticed<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(all(feature = "sdk", target_arch = "x86_64"))]
    return super::registers::keeping_vectors(|| undisturbed(work));
    #[cfg(not(all(feature = "sdk", target_arch = "x86_64")))]
    undisturbed(work)
}

#[inline(never)]
fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut mask) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let mut cancel_state = 0;
    // SAFETY: each pointer is valid, and each set is filled before it is read.
    unsafe {
        let saved_errno = errno();
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), mask.as_mut_ptr());
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut cancel_state);
        let result = work();
        pthread_setcancelstate(cancel_state, &mut cancel_state);
        libc::pthread_sigmask(libc::SIG_SETMASK, mask.as_ptr(), ptr::null_mut());
        *libc::__errno_location() = saved_errno;
        result
    }
}

pub fn errno() -> c_int {
    // SAFETY: the C library gives the address of this thread's errno.
    unsafe { *libc::__errno_location() }
}

/// A variable of the environment, unless it is empty or the program is set-uid.
pub fn variable(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: `name` is a C string, and so is a result that is not null. It is used at once.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        let trusted = libc::getauxval(libc::AT_SECURE) == 0;
        (trusted && !value.is_null() && *value != 0).then(|| CStr::from_ptr(value))
    }
}

pub fn pid() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::getpid() as u32 }
}

pub fn tid() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn has_thread_ended(tid: u32) -> bool {
    // SAFETY: signal 0 only asks whether the thread exists.
    unsafe { libc::syscall(libc::SYS_tgkill, pid(), tid, 0) != 0 && errno() == libc::ESRCH }
}

/// The calling thread's name, padded with zeros.
pub fn thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// Within [`unnoticed`]. A closed pipe or a file at its size limit must not end the program.
pub fn write_without_signal(fd: c_int, bytes: &[u8]) {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `bytes` is valid for its length, and the set is filled before it is read.
    unsafe {
        if libc::write(fd, bytes.as_ptr().cast(), bytes.len()) >= 0 {
            return;
        }
        let raised = match errno() {
            libc::EPIPE => libc::SIGPIPE,
            libc::EFBIG => libc::SIGXFSZ,
            _ => return,
        };
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), raised);
        libc::sigtimedwait(set.as_ptr(), ptr::null_mut(), &libc::timespec::default());
    }
}

pub fn sleep_ns(duration_ns: u32) {
    let duration = libc::timespec { tv_nsec: duration_ns as _, ..Default::default() };
    // SAFETY: `duration` is valid, and the remainder is not asked for.
    unsafe { libc::nanosleep(&duration, ptr::null_mut()) };
}

/// Zeroed private memory that is never given back, or at `at` in place of what was there.
pub fn map_private(at: *mut u8, len_bytes: usize) -> Option<*mut u8> {
    map(at, len_bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0)
}

/// `at` is null, or a mapping of this library that is to be replaced.
pub fn map(at: *mut u8, len: usize, flags: c_int, fd: c_int, offset: u64) -> Option<*mut u8> {
    let flags = if at.is_null() { flags } else { flags | libc::MAP_FIXED };
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: only the library's own mappings are replaced, whose types take any content.
    let area = unsafe { libc::mmap(at.cast(), len, access, flags, fd, offset.try_into().ok()?) };
    (area != libc::MAP_FAILED).then_some(area.cast())
}

/// A descriptor that is closed when this is dropped.
pub struct Descriptor(pub c_int);

impl Descriptor {
    /// Takes over what a system call returned.
    pub fn new(result: c_int) -> Option<Self> {
        (result >= 0).then(|| Self(result))
    }

    pub fn open(path: &CStr, flags: c_int) -> Option<Self> {
        // SAFETY: `path` is a C string.
        Self::new(unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC, 0o666) })
    }

    /// The next bytes of the file; none at its end or after an error.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        // SAFETY: `buffer` is valid for its length.
        let len = unsafe { libc::read(self.0, buffer.as_mut_ptr().cast(), buffer.len()) };
        &buffer[..len.max(0) as usize]
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is owned.
        unsafe { libc::close(self.0) };
    }
}

/// A descriptor that stays open. The program may close it and get its number for another file,
/// so it is checked before each use.
pub struct KeptDescriptor {
    fd: AtomicI32,
    identity: [AtomicU64; 2],
}

impl KeptDescriptor {
    pub const fn none() -> Self {
        Self { fd: AtomicI32::new(-1), identity: [const { AtomicU64::new(0) }; 2] }
    }

    /// Keeps a duplicate of `fd`, and closes the descriptor that was kept before.
    pub fn keep(&self, fd: c_int) {
        self.close();
        // SAFETY: duplicating a descriptor touches no memory.
        let duplicate = |least: c_int| unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, least) };
        let kept = Some(duplicate(FIRST_DESCRIPTOR)).filter(|&kept| kept >= 0);
        let kept = kept.unwrap_or_else(|| duplicate(3));
        if let Some(identity) = file_identity(kept) {
            self.identity.iter().zip(identity).for_each(|(to, part)| to.store(part, Relaxed));
            self.fd.store(kept, Relaxed);
        }
    }

    pub fn get(&self) -> Option<c_int> {
        let fd = self.fd.load(Relaxed);
        let identity = self.identity.each_ref().map(|part| part.load(Relaxed));
        (fd >= 0 && file_identity(fd)? == identity).then_some(fd)
    }

    pub fn close(&self) {
        drop(self.get().map(Descriptor));
        self.fd.store(-1, Relaxed);
    }
}

fn file_identity(fd: c_int) -> Option<[u64; 2]> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` is read only after the call has filled it.
    let status =
        unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    Some([status.st_dev as _, status.st_ino as _])
}

/// The range of the alternate signal stack, if the thread is running on it.
pub fn signal_stack() -> Option<(usize, usize)> {
    unnoticed(|| {
        let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
        // SAFETY: it only reads the setting, into a value that is valid when zero.
        let stack = unsafe {
            libc::sigaltstack(ptr::null(), stack.as_mut_ptr());
            stack.assume_init()
        };
        let start = stack.ss_sp.addr();
        (stack.ss_flags & libc::SS_ONSTACK != 0).then_some((start, start + stack.ss_size))
    })
}
