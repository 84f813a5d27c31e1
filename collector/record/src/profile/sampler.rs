//! Picks the samples and waits that belong in the file, and unwinds them on the thread that brought
//! them, so that no copy of a stack goes any further.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ringscope_perf::Ring;
use ringscope_protocol::payload::Schema;
use ringscope_protocol::perf::{Record, Records, Sample};
use ringscope_protocol::profile::StackSample;
use ringscope_stacks::{Arch, Ending, PythonStack, RawStack, Unwinder};

use super::mappings::Mappings;
use super::sampled::{Sampled, SampledEvents};
use super::waited_for::{HeldSample, Released, WaitedFor};
use super::work::{Stack, UnwoundSample, UnwoundWait, Work};
use crate::entry::Cut;
use crate::kernel::{ProgramTaker, Tap};
use crate::queue;
use crate::return_addresses::ReturnAddresses;
use crate::threads::lock;
use crate::waits::{Departure, Evidence, Findings, Recipient, ThreadIds};

thread_local! {
    static UNWINDER: RefCell<Unwinder> =
        RefCell::new(Unwinder::new(Arch::from_name(std::env::consts::ARCH)));
}

pub struct Sampler {
    mappings: Arc<Mappings>,
    namer: queue::Sender<Work>,
    /// The names of the events that also sample tasks outside the target.
    shared_events: Vec<String>,
    events: Mutex<Arc<SampledEvents>>,
    /// `None` if nothing tells whom the target waits for.
    waited_for: Option<Mutex<WaitedFor>>,
    has_departures: bool,
    has_bpf: bool,
    /// By CPU.
    watermarks_ns: Mutex<HashMap<u32, u64>>,
    lost_waits: AtomicU64,
    returns: Arc<ReturnAddresses>,
}

impl Sampler {
    pub fn new(
        mappings: Arc<Mappings>,
        namer: queue::Sender<Work>,
        shared_events: Vec<String>,
        knows_wakers: bool,
        has_departures: bool,
        returns: Arc<ReturnAddresses>,
    ) -> Self {
        let (events, watermarks_ns, lost_waits) = Default::default();
        let waited_for = knows_wakers.then(Mutex::default);
        let has_bpf = lock(&mappings.python).has_bpf();
        Self {
            has_bpf,
            mappings,
            namer,
            shared_events,
            events,
            waited_for,
            has_departures,
            watermarks_ns,
            lost_waits,
            returns,
        }
    }

    fn unwind_sample(&self, sample: &Sample<'_>, event: &Sampled, cpu: u32) -> UnwoundSample {
        let mut row = StackSample::default();
        let (thread, time_ns) = origin(sample);
        (row.pid, row.tid, row.time_ns) = (thread.pid, thread.tid, time_ns);
        (row.event_index, row.cpu) = (event.index, cpu);
        row.weight = sample.period.unwrap_or(event.attr.period);
        let user_address = sample.ip.filter(|ip| ip >> 63 == 0);
        let space = self.mappings.space(row.pid, row.time_ns, user_address);
        let sp = x86_stack_pointer(sample, event.attr.sample_regs_user);
        let restored =
            sp.and_then(|sp| self.returns.restore(row.pid, time_ns, sp, sample.user_stack));
        let sample = &mut { *sample };
        sample.user_stack = restored.as_deref().unwrap_or(sample.user_stack);
        let mut places = Vec::new();
        let ending = UNWINDER
            .with_borrow_mut(|unwinder| unwinder.unwind(sample, &event.attr, &space, &mut places));
        let python = space.python().and_then(|_| {
            let sp = UNWINDER.with_borrow(|it| it.stack_pointers().first().copied());
            lock(&self.mappings.python).of_sample(thread, time_ns, sp)
        });
        if python.is_some() && !self.has_bpf {
            self.mappings.python_bell.ring();
        }
        UnwoundSample { row, stack: with_python(Stack { places, ending }, python) }
    }

    /// The stack was taken at the start of `times_ns` or later, and holds at its end.
    fn unwind(&self, stack: &RawStack, thread: Option<ThreadIds>, times_ns: Range<u64>) -> Stack {
        let (user, time_ns) = (thread.zip(stack.user), times_ns.end);
        let restored = user
            .and_then(|(it, user)| self.returns.restore(it.pid, time_ns, user.sp, &stack.bytes));
        let restored =
            restored.map(|bytes| RawStack { bytes, kernel: stack.kernel.clone(), ..*stack });
        let stack = restored.as_ref().unwrap_or(stack);
        let space = user.map(|(it, user)| self.mappings.space(it.pid, time_ns, Some(user.ip)));
        let (space, mut places) = (space.unwrap_or_default(), Vec::new());
        let ending = UNWINDER.with_borrow_mut(|it| it.unwind_raw(stack, &space, &mut places));
        let python = user.filter(|_| space.python().is_some() && !stack.bytes.is_empty());
        let python = python.and_then(|(thread, user)| {
            lock(&self.mappings.python).of_wait(thread.tid, times_ns.start, user.sp)
        });
        with_python(Stack { places, ending }, python)
    }

    fn unwind_wait(&self, mut wait: Evidence) -> UnwoundWait {
        let Range { start, end } = wait.asleep_ns;
        let stack = wait.stack.take().map(|it| self.unwind(&it, Some(wait.thread), start..end));
        let waker_stack = wait.waker_stack.take().map(|it| self.unwind(&it, wait.waker, end..end));
        UnwoundWait { wait, stack, waker_stack }
    }

    fn unwind_departure(&self, departure: &Departure, event_index: u32) -> UnwoundSample {
        let mut row = StackSample::default();
        (row.pid, row.tid) = (departure.thread.pid, departure.thread.tid);
        (row.time_ns, row.cpu) = (departure.time_ns, departure.cpu);
        (row.event_index, row.weight) = (event_index, departure.weight);
        let stack = self.unwind(&departure.stack, Some(departure.thread), row.time_ns..row.time_ns);
        UnwoundSample { row, stack }
    }

    fn unwind_released(&self, released: Released, mut samples: Vec<UnwoundSample>) -> Work {
        let events = lock(&self.events).clone();
        for held in &released.samples {
            if let Some((event, sample)) = Record::parse(&held.bytes).and_then(|r| events.parse(r))
                && let Some(index) = event.waited_for_index
            {
                samples.push(self.unwind_sample(&sample, &Sampled { index, ..*event }, held.cpu));
            }
        }
        let waits = released.waits.into_iter().map(|wait| self.unwind_wait(wait)).collect();
        Work::Unwound { samples, waits, lost_waits: self.lost_waits.swap(0, Ordering::Relaxed) }
    }
}

impl Tap for Sampler {
    fn connect(&self, cpus: &[u32], mapping_rings: Vec<Arc<Ring>>) {
        lock(&self.watermarks_ns).extend(cpus.iter().map(|&cpu| (cpu, 0)));
        self.mappings.set_rings(mapping_rings);
    }

    fn offer_events(&self, events: Vec<ProgramTaker>) {
        lock(&self.mappings.python).set_sample_events(events);
    }

    fn describe(&self, schemas: &[Schema]) {
        let has_others = self.waited_for.is_some();
        let events =
            SampledEvents::new(schemas, &self.shared_events, has_others, self.has_departures);
        self.namer.send_now(Work::Events(events.described.clone()), 0);
        *lock(&self.events) = Arc::new(events);
    }

    fn copy(&self, pieces: [&[u8]; 2], bytes: &mut Vec<u8>) {
        let events = lock(&self.events).clone();
        events.copy_without_padding(pieces, bytes);
    }

    fn records(&self, cpu: u32, bytes: &[u8]) {
        self.mappings.catch_up();
        let events = lock(&self.events).clone();
        let (mut samples, mut released) = (Vec::new(), Released::default());
        for record in Records::new(bytes) {
            let Some((event, sample)) = events.parse(record) else { continue };
            let (thread, time_ns) = origin(&sample);
            if !event.is_shared || self.mappings.is_member(thread, time_ns) {
                samples.push(self.unwind_sample(&sample, event, cpu));
            } else if let Some(waited_for) = &self.waited_for
                && !self.mappings.is_held_command(thread.pid, time_ns)
            {
                let held = HeldSample { time_ns, cpu, bytes: record.bytes().to_vec() };
                lock(waited_for).offer_sample(thread, held, &mut released);
            }
        }
        let work = self.unwind_released(released, samples);
        let len_bytes = work.len_bytes();
        self.namer.send(work, len_bytes);
    }

    fn watermark(&self, cpu: u32, time_ns: u64) {
        let mut watermarks_ns = lock(&self.watermarks_ns);
        let lowest = |all: &HashMap<u32, u64>| all.values().copied().min().unwrap_or(0);
        let before_ns = lowest(&watermarks_ns);
        watermarks_ns.insert(cpu, time_ns);
        let lowest_ns = lowest(&watermarks_ns);
        drop(watermarks_ns);
        if lowest_ns > before_ns {
            self.namer.send(Work::Watermark(lowest_ns), 0);
            if self.mappings.forget_before(lowest_ns)
                && let Some(waited_for) = &self.waited_for
            {
                lock(waited_for).forget_before(lowest_ns);
            }
        }
    }

    fn pass_on(&self, cut: &Cut) {
        self.namer.send_now(Work::Cut(cut.clone()), 0);
    }

    fn stores_events(&self) -> bool {
        true
    }
}

impl Recipient for Sampler {
    fn threads(&self) -> Vec<ThreadIds> {
        let mut threads = self.mappings.living_members();
        threads.extend(self.waited_for.iter().flat_map(|it| Vec::from_iter(lock(it).threads())));
        threads.sort_unstable();
        threads.dedup();
        threads
    }

    fn note_sleeper(&self, wait: &Evidence) {
        if let Some(user) = wait.stack.as_ref().and_then(|stack| stack.user) {
            lock(&self.mappings.python).read_sleeper(wait.thread, user.sp);
        }
    }

    fn take(&self, Findings { waits, departures, lost }: Findings) {
        self.lost_waits.fetch_add(lost, Ordering::Relaxed);
        if self.namer.is_full() {
            self.lost_waits.fetch_add(waits.len() as u64, Ordering::Relaxed);
            return;
        }
        self.mappings.catch_up();
        let mut released = Released::default();
        for mut wait in waits {
            if self.mappings.is_held_command(wait.thread.pid, wait.asleep_ns.end) {
                continue;
            }
            let end_ns = wait.asleep_ns.end;
            let is_member = |thread| self.mappings.is_member(thread, end_ns);
            let is_wanted = is_member(wait.thread) || wait.is_asked_for;
            // The recorder lets the command go, and takes what it sends.
            if wait.waker.is_some_and(|it| it.pid == std::process::id() && !is_member(it)) {
                if !is_wanted {
                    continue;
                }
                (wait.waker, wait.waker_stack) = (None, None);
            }
            match (self.waited_for.as_ref().map(lock), is_wanted) {
                (Some(mut others), true) => others.follow(&wait, &mut released),
                (Some(mut others), false) if wait.waker.is_some_and(is_member) => {
                    others.offer_client(wait, &mut released);
                    continue;
                }
                (Some(mut others), false) => {
                    others.offer_wait(wait, &mut released);
                    continue;
                }
                (None, _) => {}
            }
            released.waits.push(wait);
        }
        let off_cpu_index = lock(&self.events).off_cpu_index;
        let departures =
            departures.iter().filter(|it| self.mappings.is_member(it.thread, it.time_ns));
        let samples = departures.filter_map(|it| Some(self.unwind_departure(it, off_cpu_index?)));
        let work = self.unwind_released(released, samples.collect());
        let len_bytes = work.len_bytes();
        if len_bytes > 0 {
            self.namer.send_now(work, len_bytes);
        }
    }
}

/// Only that architecture gets return probes.
fn x86_stack_pointer(sample: &Sample<'_>, register_mask: u64) -> Option<u64> {
    const SP_BIT: u64 = 1 << 7;
    sample.user_regs.iter().nth((register_mask & (SP_BIT - 1)).count_ones() as usize)
}

/// Follows the unwinding of `stack` on this thread.
fn with_python(mut stack: Stack, python: Option<PythonStack>) -> Stack {
    if let Some(python) = python {
        let is_whole = stack.ending == Ending::Whole;
        UNWINDER
            .with_borrow(|it| python.interleave(&mut stack.places, it.stack_pointers(), is_whole));
    }
    stack
}

fn origin(sample: &Sample<'_>) -> (ThreadIds, u64) {
    let origin = sample.origin;
    let thread = ThreadIds { pid: origin.pid.unwrap_or(0), tid: origin.tid.unwrap_or(0) };
    (thread, origin.time_ns.unwrap_or(0))
}
