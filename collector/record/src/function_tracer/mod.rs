//! Calls of kernel functions, from the kernel's function tracer in a tracefs instance of our own.
//!
//! The tracer is a perf event too, `ftrace:function`, but inherited or on all CPUs that one hooks
//! functions outside its filter.

mod buffer;
mod collector;
mod instance;
mod page;
mod setup;

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ringscope_perf::{CpuSet, tracefs};

use crate::error::Error;
use crate::source::{Context, Emitter, Setup, Source};
use crate::target::{Target, Who};
use crate::threads;
use buffer::Buffer;
use collector::Collector;
use instance::{Instance, needs_root};
use page::Layout;

/// With the default buffer, this keeps up with five million calls a second on one CPU.
const DRAIN_INTERVAL: Duration = Duration::from_millis(25);
const DEFAULT_BUFFER_BYTES: usize = 4 << 20;
/// The default for all CPUs of a large machine together.
const DEFAULT_MAX_BYTES: usize = 256 << 20;

pub fn prepare(setup: &mut Setup<'_>) -> Result<Option<Box<dyn Source>>, Error> {
    let Setup { options, target, .. } = *setup;
    if options.kernel_functions.is_empty() {
        return Ok(None);
    }
    options.kernel_functions.iter().try_for_each(|glob| setup::check_glob(glob))?;
    if matches!(target.who, Who::Cgroup { .. }) {
        return Err(Error::Conflict(
            "the kernel's function tracer cannot follow a cgroup; name its processes with -p, or use -a",
        ));
    }
    setup::check_machine(tracefs::root().map_err(|error| match error {
        ringscope_perf::Error::Denied { .. } => needs_root(),
        error => error.into(),
    })?)?;
    let default_bytes =
        DEFAULT_BUFFER_BYTES.min(DEFAULT_MAX_BYTES / CpuSet::present()?.iter().count());
    Ok(Some(Box::new(FunctionTracer {
        globs: options.kernel_functions.clone(),
        buffer_bytes: options.ring_bytes.filter(|_| !options.overwrite).unwrap_or(default_bytes),
        start_disabled: options.start_disabled,
        collector: None,
        reader: None,
        instance: None,
    })))
}

struct FunctionTracer {
    globs: Vec<String>,
    buffer_bytes: usize,
    start_disabled: bool,
    /// Until the reader takes it.
    collector: Option<Collector>,
    /// It ends when the sender is dropped.
    reader: Option<(mpsc::Sender<Flush>, JoinHandle<()>)>,
    /// Last, so that it is dropped after the collector's files.
    instance: Option<Instance>,
}

/// Asks the reader to emit all that it has, and then to drop this.
type Flush = mpsc::Sender<()>;

impl Source for FunctionTracer {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        let tracefs = tracefs::root()?;
        let instance = self.instance.insert(Instance::create(tracefs)?);
        setup::configure(instance, &self.globs, target, self.buffer_bytes)?;
        let buffers = target.cpus.iter().map(|cpu| Buffer::open(instance, cpu));
        let buffers = buffers.collect::<Result<_, _>>()?;
        self.collector = Some(Collector::new(Layout::read(tracefs)?, buffers));
        Ok(())
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let mut collector = self.collector.take().expect("`attach` comes first");
        let (mut emitter, context) = (context.open_stream(), context.clone());
        let (sender, flushes) = mpsc::channel();
        let thread = threads::spawn("functions", move || {
            if let Err(error) = read(&mut collector, &mut emitter, &context, &flushes) {
                context.notifier.say(format!("kernel functions are no longer recorded: {error}"));
            }
            collector.emit_all(&mut emitter);
        })?;
        self.reader = Some((sender, thread));
        self.switch(!self.start_disabled)
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        self.switch(enabled)
    }

    fn flush(&mut self) {
        let (flush, done) = mpsc::channel();
        if self.reader.as_ref().is_some_and(|(reader, _)| reader.send(flush).is_ok()) {
            // The output may stall, and the caller must not wait for that.
            let _ = done.recv_timeout(Duration::from_secs(1));
        }
    }

    fn finish(&mut self) {
        if let Some((sender, thread)) = self.reader.take() {
            // If this fails, the tracer stops when its instance is removed.
            let _ = self.switch(false);
            drop(sender);
            threads::join(thread);
        }
    }
}

impl FunctionTracer {
    fn switch(&self, on: bool) -> Result<(), Error> {
        self.instance.iter().try_for_each(|it| it.write("tracing_on", if on { "1" } else { "0" }))
    }
}

impl Drop for FunctionTracer {
    fn drop(&mut self) {
        self.finish();
    }
}

/// While the output is behind this waits, and the kernel counts what it overwrites meanwhile.
fn read(
    collector: &mut Collector,
    emitter: &mut Emitter,
    context: &Context,
    flushes: &mpsc::Receiver<Flush>,
) -> io::Result<()> {
    let mut emitted = Instant::now();
    let mut rest = DRAIN_INTERVAL;
    loop {
        let request = flushes.recv_timeout(rest);
        let began = Instant::now();
        collector.drain()?;
        match request {
            Err(RecvTimeoutError::Disconnected) => {
                return collector.settle_losses(context.start_ns);
            }
            Ok(_flush) => collector.emit_all(emitter),
            Err(_) if collector.has_full_frame() || emitted.elapsed() >= context.flush_interval => {
                collector.emit_settled(emitter);
                emitted = began;
            }
            Err(_) => {}
        }
        rest = DRAIN_INTERVAL.saturating_sub(began.elapsed());
    }
}
