//! Measures what perf events add to a task on this machine, in a few milliseconds.
//!
//! Hardware, mitigations and a hypervisor each change these figures severalfold.

use rustix::mm::{Advice, MapFlags, ProtFlags};
use rustix::thread::{CpuSet as Mask, gettid, sched_getcpu, sched_setaffinity};

use crate::{Error, Event, Ring, Schema, Scope, now_ns};

const RING_BYTES: usize = 256 << 10;
/// Each figure is the median of this many trials, since any one can be preempted.
const TRIALS: usize = 15;
const FAULTS_PER_TRIAL: usize = 8;
const SAMPLE_PERIOD_NS: u64 = 100_000;
/// Two readings of the clock that are further apart had an interrupt between them.
const MIN_INTERRUPT_NS: u64 = 400;

/// The time that each thing takes from the task to which it happens.
#[derive(Clone, Copy, Debug, Default)]
pub struct UnitCosts {
    /// Writing one small record.
    pub record_ns: u64,
    /// The interrupt that takes one sample.
    pub sample_ns: u64,
    /// Stopping and starting the timer of a clock that follows a task, as each switch does.
    pub timer_ns: u64,
}

impl UnitCosts {
    /// `sampled` is an event whose samples are like those in question, if any are taken.
    pub fn measure(sampled: Option<&Schema>) -> Result<Self, Error> {
        let measure = || {
            let cpu = sched_getcpu();
            let mut mask = Mask::new();
            mask.set(cpu);
            sched_setaffinity(None, &mask).map_err(|cause| Error::io("stay on a CPU", cause))?;
            let ring = Ring::on_cpu(cpu as u32, RING_BYTES)?;
            let open = |schema: &Schema| {
                let tid = gettid().as_raw_pid() as u32;
                let event = schema.open(Scope::Task { tid, inherit: false }, Some(cpu as u32))?;
                event.write_to(&ring).map(|()| event)
            };
            let record_ns = record_ns(&open(&Schema::from_name("page-faults:u")?)?)?;
            let Some(sampled) = sampled else { return Ok(Self { record_ns, ..Self::default() }) };
            let clock = open(&clock_like(sampled)?)?;
            let (sample_ns, timer_ns) = (sample_ns(&clock, &ring)?, timer_ns(&clock)?);
            Ok(Self { record_ns, sample_ns, timer_ns })
        };
        // On a thread of its own, which may be pinned.
        let outcome = std::thread::scope(|scope| scope.spawn(measure).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn clock_like(sampled: &Schema) -> Result<Schema, Error> {
    let mut clock = Schema::from_name("cpu-clock:u")?;
    clock.set_period(SAMPLE_PERIOD_NS);
    let (attr, like) = (clock.attr_mut(), sampled.attr());
    attr.sample_type = like.sample_type;
    (attr.sample_regs_user, attr.sample_stack_user) =
        (like.sample_regs_user, like.sample_stack_user);
    attr.set_exclude_callchain_user(like.exclude_callchain_user());
    Ok(clock)
}

/// How much longer a page fault takes if it is recorded.
fn record_ns(faults: &Event) -> Result<u64, Error> {
    let page_bytes = rustix::param::page_size();
    let len = FAULTS_PER_TRIAL * page_bytes;
    // SAFETY: the kernel chooses the address, so the mapping replaces no other.
    let pages = unsafe {
        rustix::mm::mmap_anonymous(std::ptr::null_mut(), len, ProtFlags::READ, MapFlags::PRIVATE)
    };
    let pages = pages.map_err(|cause| Error::io("map memory", cause))?;
    let fault_ns = || {
        // SAFETY: the pages are this function's own, and hold nothing.
        let _ = unsafe { rustix::mm::madvise(pages, len, Advice::LinuxDontNeed) };
        let start_ns = now_ns();
        for offset in (0..len).step_by(page_bytes) {
            // SAFETY: the byte lies within the mapping.
            unsafe { pages.cast::<u8>().add(offset).read_volatile() };
        }
        (now_ns() - start_ns) / FAULTS_PER_TRIAL as u64
    };
    let added_ns = median(|| {
        let plain_ns = fault_ns();
        faults.enable()?;
        let recorded_ns = fault_ns();
        faults.disable().map(|()| recorded_ns.saturating_sub(plain_ns))
    });
    // SAFETY: this is the mapping from above, which is not used again.
    let _ = unsafe { rustix::mm::munmap(pages, len) };
    added_ns
}

/// The pauses of a loop that only reads the time.
fn sample_ns(clock: &Event, ring: &Ring) -> Result<u64, Error> {
    let mut samples = Vec::new();
    clock.enable()?;
    let pause_ns = median(|| {
        samples.clear();
        ring.read(&mut samples);
        let start_ns = now_ns();
        let mut before_ns = start_ns;
        loop {
            let pause_ns = now_ns() - before_ns;
            before_ns += pause_ns;
            if pause_ns >= MIN_INTERRUPT_NS || before_ns - start_ns > 2 * SAMPLE_PERIOD_NS {
                return Ok(pause_ns);
            }
        }
    });
    clock.disable().and(pause_ns)
}

fn timer_ns(clock: &Event) -> Result<u64, Error> {
    median(|| {
        let start_ns = now_ns();
        clock.enable()?;
        clock.disable()?;
        // The same two system calls, with nothing to do.
        let middle_ns = now_ns();
        clock.disable()?;
        clock.disable()?;
        Ok((middle_ns - start_ns).saturating_sub(now_ns() - middle_ns))
    })
}

fn median(mut trial: impl FnMut() -> Result<u64, Error>) -> Result<u64, Error> {
    let mut results = (0..TRIALS).map(|_| trial()).collect::<Result<Vec<_>, _>>()?;
    Ok(*results.select_nth_unstable(TRIALS / 2).1)
}
