//! Evidence for long waits: the system call and its resource, the stacks, the result and the waker.
//!
//! With BPF, the kernel describes each such wait as it ends, and `/proc` is read only for those that
//! have not ended. Without it, the target's threads are looked at in `/proc` all the time.

mod calls;
mod collector;
mod evidence;
mod joiner;
mod poller;
mod resource;
mod sleeper;
mod tcp;

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use ringscope_bpf::{WaitRing, WaitSettings};

use crate::error::Error;
use crate::source::{Context, Setup, Source};
use crate::target::Who;
use crate::threads::{self, Bell, lock};
pub use calls::{Subject, subject};
use collector::{Collector, LONG_WAIT};
pub use evidence::{Departure, Evidence, Findings, Recipient, ThreadIds};
pub use joiner::resource_of_file;

/// What BPF is to do for this recording. A thread that is seen on some CPUs only would seem to sleep
/// while it is on the others.
pub fn bpf_settings(setup: &Setup<'_>) -> Option<WaitSettings> {
    let own_pid = std::process::id();
    let is_target =
        matches!(&setup.target.who, Who::Attached(all) if all.iter().any(|it| it.pid == own_pid));
    setup.options.cpus.is_none().then(|| WaitSettings {
        long_wait_ns: LONG_WAIT.as_nanos() as u64,
        samples_departures: setup.options.off_cpu,
        has_results: setup.options.wait_results,
        ignored_pid: if is_target { 0 } else { own_pid },
        syscall_subjects: std::array::from_fn(|number| calls::subject(number as u32) as u8),
    })
}

pub fn prepare(
    setup: &Setup<'_>,
    ring: Option<WaitRing>,
    recipient: Arc<dyn Recipient>,
) -> Result<Box<dyn Source>, Error> {
    let collector = Arc::new(Mutex::new(Collector::new(setup.options, ring, recipient)));
    Ok(Box::new(Waits { collector, stop: Bell::new()?, thread: None, end_ns: u64::MAX }))
}

struct Waits {
    collector: Arc<Mutex<Collector>>,
    stop: Bell,
    thread: Option<JoinHandle<()>>,
    end_ns: u64,
}

impl Source for Waits {
    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let collector = self.collector.clone();
        let wakeups = lock(&collector).wakeups(&self.stop);
        let wakeups = wakeups.map_err(|cause| Error::io("make an epoll instance", cause))?;
        let (start_ns, interval) = (context.start_ns, context.flush_interval);
        let run = move || Collector::run(&collector, start_ns, interval, &wakeups);
        self.thread = Some(threads::spawn("waits", run)?);
        Ok(())
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        lock(&self.collector).set_enabled(enabled);
        Ok(())
    }

    fn flush(&mut self) {
        let mut collector = lock(&self.collector);
        collector.look();
        collector.deliver_all(u64::MAX);
    }

    fn stop(&mut self) {
        self.stop.ring();
        lock(&self.collector).look();
    }

    fn close_streams(&mut self, end_ns: u64) {
        self.end_ns = end_ns;
    }

    fn finish(&mut self) {
        self.thread.take().into_iter().for_each(threads::join);
        lock(&self.collector).deliver_all(self.end_ns);
    }
}

impl Drop for Waits {
    fn drop(&mut self) {
        self.stop.ring();
    }
}
