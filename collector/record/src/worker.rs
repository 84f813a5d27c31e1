//! A source's thread, which collects now and then and whenever a ring fills up.

use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ringscope_perf::urgency;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};

use crate::error::Error;
use crate::threads::{self, Bell, WORKER_PRIORITY, lock};

const STOP: u64 = 0;

pub trait Collect: Send + 'static {
    /// Their edges end a pause.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;

    /// Takes in what has happened. Returns how long it can be left alone, if not for any time.
    fn collect(&mut self) -> Option<Duration>;

    /// Emits what is complete.
    fn emit(&mut self);

    /// Emits all that is known, because a snapshot, a new part or the end follows.
    fn deliver_all(&mut self);
}

pub struct Worker<C> {
    collector: Arc<Mutex<C>>,
    stop: Bell,
    thread: Option<JoinHandle<()>>,
}

impl<C: Collect> Worker<C> {
    pub fn start(name: &str, collector: C, flush_interval: Duration) -> Result<Self, Error> {
        let stop = Bell::new()?;
        let watch = || {
            let wakeups = epoll::create(epoll::CreateFlags::CLOEXEC)?;
            epoll::add(&wakeups, &stop, EventData::new_u64(STOP), EventFlags::IN)?;
            for fd in collector.descriptors() {
                epoll::add(
                    &wakeups,
                    fd,
                    EventData::new_u64(!STOP),
                    EventFlags::IN | EventFlags::ET,
                )?;
            }
            rustix::io::Result::Ok(wakeups)
        };
        let wakeups = watch().map_err(|cause| Error::io("make an epoll instance", cause))?;
        let collector = Arc::new(Mutex::new(collector));
        let shared = collector.clone();
        let thread = threads::spawn(name, move || {
            urgency::raise_priority(WORKER_PRIORITY);
            let mut emit_at = Instant::now() + flush_interval;
            loop {
                let mut collector = lock(&shared);
                let pause = collector.collect().unwrap_or(Duration::MAX);
                if Instant::now() >= emit_at {
                    collector.emit();
                    emit_at = Instant::now() + flush_interval;
                }
                drop(collector);
                let pause = pause.min(emit_at.saturating_duration_since(Instant::now()));
                let mut events = [MaybeUninit::uninit(); 16];
                let ready =
                    epoll::wait(&wakeups, &mut events, Timespec::try_from(pause).ok().as_ref());
                if ready.is_ok_and(|(events, _)| events.iter().any(|it| { it.data }.u64() == STOP))
                {
                    return;
                }
            }
        })?;
        Ok(Self { collector, stop, thread: Some(thread) })
    }

    /// A function that collects at once, on the thread that calls it.
    pub fn prompter(&self) -> impl Fn() + Send + Sync + use<C> {
        let collector = Arc::downgrade(&self.collector);
        move || collector.upgrade().into_iter().for_each(|it| _ = lock(&it).collect())
    }

    pub fn flush(&self) {
        lock(&self.collector).deliver_all();
    }

    pub fn finish(mut self) {
        self.stop.ring();
        self.thread.take().into_iter().for_each(threads::join);
        self.flush();
    }
}

impl<C> Drop for Worker<C> {
    fn drop(&mut self) {
        self.stop.ring();
    }
}
