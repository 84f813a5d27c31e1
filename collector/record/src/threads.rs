//! The recorder's own threads: starting, waking and joining them.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use ringscope_perf::cpu_time::of_own_thread_ns;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use crate::error::Error;

/// Steps of niceness, for root. Among fifty runnable tasks an ordinary thread waits for longer than a
/// ring lasts. Readers run for microseconds at a time; the threads behind them have queues.
pub const READER_PRIORITY: i32 = 20;
pub const WORKER_PRIORITY: i32 = 12;

/// Starts a thread named `rs-NAME`, by which it can be told from the program in a trace.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    let builder = std::thread::Builder::new().name(format!("rs-{name}"));
    let metered = || {
        let _counted = Counted::begin();
        work()
    };
    builder.spawn(metered).map_err(|cause| Error::io("start a thread", cause))
}

/// The CPU time of all threads that [`spawn`] has started.
pub fn cpu_time_ns() -> u64 {
    let (running, ended_ns) = &*lock(&STARTED);
    ended_ns + running.iter().copied().filter_map(of_own_thread_ns).sum::<u64>()
}

/// The ids of the threads that run, and the CPU time of those that have ended.
static STARTED: Mutex<(Vec<i32>, u64)> = Mutex::new((Vec::new(), 0));

/// Keeps its thread in [`STARTED`].
struct Counted(i32);

impl Counted {
    fn begin() -> Self {
        let tid = rustix::thread::gettid().as_raw_pid();
        lock(&STARTED).0.push(tid);
        Self(tid)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let (running, ended_ns) = &mut *lock(&STARTED);
        running.retain(|&tid| tid != self.0);
        *ended_ns += of_own_thread_ns(self.0).unwrap_or(0);
    }
}

/// Waits for a thread, and passes its panic on.
pub fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Ignores poison: the panic that caused it is passed on when its thread is joined.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends another thread's `poll`.
#[derive(Clone)]
pub struct Bell(Arc<OwnedFd>);

impl Bell {
    pub fn new() -> Result<Self, Error> {
        let fd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        Ok(Self(Arc::new(fd.map_err(|cause| Error::io("make an eventfd", cause))?)))
    }

    pub fn ring(&self) {
        let _ = rustix::io::write(self, &1u64.to_ne_bytes());
    }

    pub fn silence(&self) {
        let _ = rustix::io::read(self, &mut [0; 8]);
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A thread that calls a function whenever a descriptor is readable, until this is dropped.
pub struct Watcher {
    stop: Bell,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    pub fn new<F: AsFd + Send + 'static>(
        name: &str,
        fd: F,
        mut on_ready: impl FnMut(&F) + Send + 'static,
    ) -> Result<Self, Error> {
        let stop = Bell::new()?;
        let bell = stop.clone();
        let thread = spawn(name, move || {
            loop {
                let mut fds = [PollFd::new(&bell, PollFlags::IN), PollFd::new(&fd, PollFlags::IN)];
                match poll(&mut fds, None) {
                    Ok(_) if fds[0].revents().is_empty() => on_ready(&fd),
                    Err(rustix::io::Errno::INTR) => {}
                    _ => return,
                }
            }
        })?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop.ring();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
