//! Samples, with their stacks unwound and named while the recording runs.
//!
//! One thread follows mappings as they happen, so that files are opened while they are still there.
//! Each packer unwinds the samples of its own rings. One more thread names and stores them.

mod events;
mod mappings;
mod namer;
mod sampler;
mod tables;

use std::sync::Arc;
use std::thread::JoinHandle;

use crate::error::Error;
use crate::kernel::Plan;
use crate::queue;
use crate::source::{Context, Setup, Source};
use crate::target::{Target, Who};
use crate::threads::{self, Bell};
use mappings::{Existing, Mappings};
use namer::{Namer, Work};
use sampler::Sampler;

/// Unwound stacks that may wait for their names: seconds' worth, for reading a large debug file.
const NAMER_QUEUE_BYTES: usize = 64 << 20;

pub fn prepare(setup: &Setup<'_>, plan: &mut Plan) -> Result<Option<Box<dyn Source>>, Error> {
    // A program that takes the records itself gets them as the kernel wrote them.
    if plan.sample_tap.is_some() || !events::plan(setup, plan)? {
        return Ok(None);
    }
    let (namer, work) = queue::bounded(NAMER_QUEUE_BYTES);
    let mappings = Arc::new(Mappings::default());
    plan.sample_tap = Some(Arc::new(Sampler::new(mappings.clone(), namer.clone())));
    let (work, stop) = (Some(work), Bell::new()?);
    Ok(Some(Box::new(Profile { mappings, namer, work, stop, threads: Vec::new() })))
}

struct Profile {
    mappings: Arc<Mappings>,
    namer: queue::Sender<Work>,
    work: Option<queue::Receiver<Work>>,
    stop: Bell,
    threads: Vec<JoinHandle<()>>,
}

impl Source for Profile {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        self.mappings.expect(match &target.who {
            Who::Command => return Ok(()),
            Who::Attached(_) => Existing::These(target.processes().into_iter().collect()),
            Who::AllTasks | Who::Cgroup { .. } => Existing::All,
        });
        Ok(())
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let (mappings, stop, notifier) =
            (self.mappings.clone(), self.stop.clone(), context.notifier.clone());
        self.threads.push(threads::spawn("mappings", move || mappings.follow(&stop, &notifier))?);
        let work = self.work.take().expect("a source is started once");
        let (emitter, context) = (context.open_stream(), context.clone());
        self.threads.push(threads::spawn("namer", move || Namer::new(emitter, context).run(work))?);
        Ok(())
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
