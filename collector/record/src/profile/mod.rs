//! Samples and waits, with their stacks unwound and named while the recording runs.
//!
//! One thread follows mappings as they happen, so that files are opened while they are still there.
//! Each packer unwinds the samples of its own rings. One more thread names and stores them.

mod events;
mod kernel_code;
mod mappings;
mod members;
mod namer;
mod other_maps;
mod postponement;
mod python;
mod sampled;
mod sampler;
mod tables;
mod wait_frames;
mod waited_for;
mod work;

use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use rustix::process::{Pid, getpriority_process, setpriority_process};

use crate::error::Error;
use crate::kernel::Plan;
use crate::queue;
use crate::return_addresses::ReturnAddresses;
use crate::source::{Context, Setup, Source};
use crate::target::Target;
use crate::threads::{self, Bell};
use crate::waits::Recipient;
use mappings::Mappings;
use members::Members;
use namer::Namer;
use python::PythonProcesses;
use sampler::Sampler;
use work::Work;

/// Unwound stacks that may wait for their names: seconds' worth, for reading a large debug file.
const NAMER_QUEUE_BYTES: usize = 64 << 20;

/// The source, and what takes the evidence of waits into its stream.
type Prepared = (Box<dyn Source>, Arc<dyn Recipient>);

/// With `has_bpf_waits`, BPF tells whom the target waits for, and takes the stacks of `--off-cpu`.
pub fn prepare(
    setup: &Setup<'_>,
    plan: &mut Plan,
    has_bpf_waits: bool,
    returns: Arc<ReturnAddresses>,
) -> Result<Option<Prepared>, Error> {
    // A program that takes the records itself gets them as the kernel wrote them.
    if plan.sample_tap.is_some() || !events::plan(setup, plan, has_bpf_waits)? {
        return Ok(None);
    }
    let (namer, work) = queue::bounded(NAMER_QUEUE_BYTES);
    let python =
        PythonProcesses::new(plan.bpf.as_mut().and_then(|bpf| bpf.programs.take_python().ok()));
    let mappings =
        Arc::new(Mappings::new(has_bpf_waits, plan.task_listener.take(), python, Bell::new()?));
    let shared = plan.events.iter().filter(|event| event.is_shared);
    let shared = shared.map(|event| event.schema.name().to_owned()).collect();
    let has_departures = has_bpf_waits && setup.options.off_cpu;
    let sampler = Sampler::new(
        mappings.clone(),
        namer.clone(),
        shared,
        has_bpf_waits,
        has_departures,
        returns,
    );
    let sampler = Arc::new(sampler);
    plan.sample_tap = Some(sampler.clone());
    let (work, stop) = (Some(work), Bell::new()?);
    let (namer_tid, threads) = Default::default();
    Ok(Some((Box::new(Profile { mappings, namer, work, namer_tid, stop, threads }), sampler)))
}

struct Profile {
    mappings: Arc<Mappings>,
    namer: queue::Sender<Work>,
    work: Option<queue::Receiver<Work>>,
    namer_tid: Arc<OnceLock<Pid>>,
    stop: Bell,
    threads: Vec<JoinHandle<()>>,
}

impl Source for Profile {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        self.mappings.expect(Members::new(target));
        Ok(())
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let (mappings, stop, notifier) =
            (self.mappings.clone(), self.stop.clone(), context.notifier.clone());
        self.threads.push(threads::spawn("mappings", move || mappings.follow(&stop, &notifier))?);
        let work = self.work.take().expect("a source is started once");
        let (emitter, context) = (context.open_stream(), context.clone());
        let namer_tid = self.namer_tid.clone();
        self.threads.push(threads::spawn("namer", move || {
            namer_tid.get_or_init(rustix::thread::gettid);
            Namer::new(emitter, context).run(work);
        })?);
        Ok(())
    }

    /// The user waits for the namer from here on, so it stops giving way. That takes privilege.
    fn stop(&mut self) {
        if let (Some(&tid), Ok(priority)) = (self.namer_tid.get(), getpriority_process(None)) {
            let _ = setpriority_process(Some(tid), priority);
        }
    }

    fn finish(&mut self) {
        self.stop.ring();
        self.namer.send_now(Work::Finish, 0);
        self.threads.drain(..).for_each(threads::join);
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        self.stop.ring();
        self.namer.send_now(Work::Finish, 0);
    }
}
