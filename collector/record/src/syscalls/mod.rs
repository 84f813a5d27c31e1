//! The target's system calls, as spans with their resources and results.

mod errors;
mod pairing;
mod table;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ringscope_bpf::{TargetMembers, TargetRing};
use ringscope_perf::now_ns;

use crate::error::Error;
use crate::source::{Context, Setup, Source};
use crate::target::{Target, Who};
use crate::worker::Worker;
use pairing::CallPairing;
pub use table::settings;

pub fn prepare(setup: &Setup<'_>, ring: TargetRing, members: TargetMembers) -> Box<dyn Source> {
    let (held_command, switched_ns, worker) = Default::default();
    let is_enabled = !setup.options.start_disabled;
    let keeps_execve = table::keeps_execve(setup.options);
    Box::new(Syscalls {
        ring: Some(ring),
        members,
        keeps_execve,
        is_enabled,
        held_command,
        switched_ns,
        worker,
    })
}

struct Syscalls {
    ring: Option<TargetRing>,
    members: TargetMembers,
    keeps_execve: bool,
    is_enabled: bool,
    held_command: Option<u32>,
    /// When recording was last switched off.
    switched_ns: Arc<AtomicU64>,
    worker: Option<Worker<CallPairing>>,
}

impl Source for Syscalls {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        let is_recorded = matches!(target.who, Who::Command | Who::AllTasks) && self.is_enabled;
        self.held_command = target.command_pid.filter(|_| is_recorded);
        Ok(())
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let ring = self.ring.take().expect("a source is started once");
        let pairing = CallPairing::new(
            ring,
            self.held_command,
            self.keeps_execve,
            self.switched_ns.clone(),
            context,
        );
        self.worker = Some(Worker::start("syscalls", pairing, context.flush_interval)?);
        self.members.record_calls(self.is_enabled);
        Ok(())
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        self.members.record_calls(enabled);
        if !enabled {
            self.switched_ns.store(now_ns(), Ordering::Relaxed);
        }
        Ok(())
    }

    fn flush(&mut self) {
        self.worker.iter().for_each(Worker::flush);
    }

    fn stop(&mut self) {
        self.members.record_calls(false);
    }

    fn finish(&mut self) {
        self.worker.take().into_iter().for_each(Worker::finish);
    }
}
