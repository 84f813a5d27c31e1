//! Decides what is sampled, and how much of the stack each sample takes.

use ringscope_perf::{self as perf, CpuSet, Schema, Scope, parse_events, sys};
use ringscope_protocol::profile::{MAX_STACK_BYTES, STACK_TWIN_PREFIX};
use ringscope_stacks::Arch;
use rustix::process::{Resource, getrlimit};

use super::sampled::OFF_CPU;
use crate::error::Error;
use crate::kernel::{Pace, PaceRule, Plan, Planned, RingKind, set_rate, switch_records};
use crate::options::{CallGraph, Options};
use crate::source::Setup;

/// Of the default set: cheap beside a latency hunt, and out of step with millisecond timers.
const DEFAULT_HZ: u64 = 999;
/// Enough for most programs. Half of it is taken where rings are small for the rate.
const DEFAULT_STACK_BYTES: usize = 32 << 10;
/// A smaller copy unwinds too little to be worth it.
const MIN_STACK_BYTES: usize = 2 << 10;
/// A ring should hold the samples of this part of a second, and at least this many.
const RING_SECONDS_DIVISOR: usize = 20;
const RING_SAMPLES: usize = 16;
/// For each CPU and for all of them, as root.
const RING_BYTES: usize = 16 << 20;
const ALL_RINGS_BYTES: usize = 512 << 20;
/// What the kernel lets any user lock for each CPU.
const MODEST_RING_BYTES: usize = 512 << 10;

/// Adds to the plan what a profile needs. Returns false if nothing is sampled.
pub fn plan(setup: &Setup<'_>, plan: &mut Plan, has_bpf_waits: bool) -> Result<bool, Error> {
    let options = setup.options;
    // A clock or a counter that was added by name takes the place of the default one.
    let is_default = |it: &Planned| matches!(it.schema.name(), "cpu-clock" | "cycles");
    let has_default_event = options.events.is_empty() && !plan.events.iter().any(is_default);
    if has_default_event {
        add_default_event(setup, plan);
    }
    if options.off_cpu && options.call_graph == Some(CallGraph::None) {
        return Err(Error::refused("--off-cpu records stacks, so leave out --call-graph none"));
    }
    if options.off_cpu && !has_bpf_waits {
        add_off_cpu(plan)?;
    }
    let events = &mut plan.events;
    if options.call_graph.is_some_and(|call_graph| call_graph != CallGraph::None) {
        let is_asked_for = |event: &&Planned| event.schema.format().is_some() && !event.all_tasks;
        let twins: Vec<Planned> = events.iter().filter(is_asked_for).map(stack_twin).collect();
        events.extend(twins);
    }
    if !events.iter().any(|event| event.ring == RingKind::Samples) {
        return Ok(false);
    }
    let asked_bytes = options.ring_bytes.filter(|_| !options.overwrite);
    let ring_bytes = asked_bytes.unwrap_or(affordable_ring_bytes(CpuSet::present()?.len()));
    for event in events.iter_mut().filter(|event| event.ring == RingKind::Samples) {
        if ask_for_stacks(&mut event.schema, options, ring_bytes)? {
            plan.sample_ring_bytes = Some(ring_bytes);
        }
    }
    // An event that follows a task is stopped and started at each switch, and begins a new period
    // in each new process, so that one which lives for a moment is never sampled.
    let is_shared = setup.target.is_tasks() && may_watch_cpus();
    for event in events.iter_mut().filter(|event| samples_by_time(event)) {
        event.is_shared = is_shared;
    }
    let has_own_rate = options.frequency_hz.or(options.period).is_some();
    // Another sampled event shares the clock's rings, whose samples are counted.
    let is_alone = events.iter().filter(|event| event.ring == RingKind::Samples).count() == 1;
    let follows_tasks = setup.target.is_tasks() && !is_shared;
    if has_default_event && !has_own_rate && (is_alone || follows_tasks) {
        add_slow_clock(events, if follows_tasks { &PaceRule::OF_TASKS } else { &PaceRule::OF_CPU });
    }
    let all_tasks = !setup.target.is_tasks();
    events.push(Planned {
        all_tasks,
        is_shared,
        ring: RingKind::Mappings,
        ..Planned::new(mapping_records())
    });
    Ok(true)
}

fn may_watch_cpus() -> bool {
    let cpu = CpuSet::online().ok().and_then(|online| online.iter().next());
    mapping_records().open(Scope::AllTasks, cpu).is_ok()
}

/// With a fixed period, the samples of a counter are expected after that many of the target's own.
fn samples_by_time(event: &Planned) -> bool {
    let attr = event.schema.attr();
    let is_timed = match attr.type_ {
        sys::PERF_TYPE_SOFTWARE => attr.config == u64::from(sys::PERF_COUNT_SW_CPU_CLOCK),
        sys::PERF_TYPE_HARDWARE => attr.freq() == 1,
        _ => false,
    };
    is_timed && event.group.is_none() && !event.triggers
}

fn add_slow_clock(events: &mut Vec<Planned>, rule: &PaceRule) {
    if let Some(full) = events.iter_mut().find(|it| samples_by_time(it) && is_clock(&it.schema)) {
        full.pace = Some(Pace::Full);
        let (mut schema, is_shared) = (full.schema.clone(), full.is_shared);
        schema.set_frequency(rule.slow_hz);
        let pace = Some(Pace::Slow);
        events.push(Planned { pace, is_shared, optional: true, ..Planned::new(schema) });
    }
}

/// Cycles if the processor can sample them, or else the clock.
fn add_default_event(setup: &Setup<'_>, plan: &mut Plan) {
    let sampled = |name: &str| {
        let mut schemas = parse_events(name).ok()?.concat();
        for schema in &mut schemas {
            // A hybrid machine has an event for each kind of core.
            schema.set_name(name);
            set_rate(schema, setup.options, setup.notifier);
            if !schema.has_own_rate() {
                schema.set_frequency(DEFAULT_HZ);
                set_rate(schema, setup.options, setup.notifier);
            }
            if is_clock(schema) {
                schema.attr_mut().set_exclude_idle(1);
            }
            if matches!(try_open(schema), Err(perf::Error::Denied { .. })) {
                schema.restrict_to_user_mode();
            }
        }
        Some(schemas)
    };
    let cycles = || sampled("cycles").filter(|all| all.iter().all(|s| try_open(s).is_ok()));
    let has_pmu =
        parse_events("cycles:u").is_ok_and(|all| all.concat().iter().any(|s| try_open(s).is_ok()));
    let schemas = has_pmu.then(cycles).flatten().or_else(|| sampled("cpu-clock"));
    let planned = |schema| Planned { optional: true, ..Planned::new(schema) };
    plan.events.extend(schemas.into_iter().flatten().map(planned));
}

fn add_off_cpu(plan: &mut Plan) -> Result<(), Error> {
    let mut schema = Schema::from_name("context-switches")?;
    schema.set_name(OFF_CPU);
    if let Err(perf::Error::Denied { .. }) = try_open(&schema) {
        return Err(Error::refused(
            "--off-cpu takes its stacks inside the kernel, which this user may not observe; \
             run with sudo, or allow it: sudo sysctl kernel.perf_event_paranoid=1",
        ));
    }
    let events = &mut plan.events;
    // The time off a CPU comes from the thread's states.
    let shows_arrivals = |event: &Planned| {
        event.schema.attr().context_switch() == 1
            || (event.all_tasks && event.schema.name() == "sched:sched_switch")
    };
    if plan.bpf.is_none() && !events.iter().any(shows_arrivals) {
        events.push(Planned::new(switch_records()));
    }
    events.push(Planned::new(schema));
    Ok(())
}

/// A tracepoint's fields are stored as they are, so its stacks come from a second event.
fn stack_twin(tracepoint: &Planned) -> Planned {
    let mut schema = tracepoint.schema.clone();
    schema.set_name(&format!("{STACK_TWIN_PREFIX}{}", schema.name()));
    let attr = schema.attr_mut();
    attr.sample_type &= !u64::from(sys::PERF_SAMPLE_RAW);
    attr.sample_type |= u64::from(sys::PERF_SAMPLE_IP);
    Planned::new(schema)
}

/// Returns whether the samples now carry copies of the stack.
fn ask_for_stacks(
    schema: &mut Schema,
    options: &Options,
    ring_bytes: usize,
) -> Result<bool, Error> {
    let hz = (schema.attr().freq() == 1).then_some(schema.attr().sample_freq as usize);
    // An event that is recorded at every hit is too frequent to get stacks unasked.
    let is_every_hit = hz.is_none() && schema.attr().sample_period == 1 && schema.name() != OFF_CPU;
    let default =
        if is_every_hit { CallGraph::None } else { CallGraph::Dwarf { stack_bytes: None } };
    let stack_bytes = match options.call_graph.unwrap_or(default) {
        CallGraph::None => return Ok(false),
        CallGraph::FramePointers => None,
        CallGraph::Dwarf { stack_bytes: None } => default_stack_bytes(ring_bytes, hz),
        CallGraph::Dwarf { stack_bytes: Some(bytes) } if bytes.get() as usize >= ring_bytes => {
            return Err(Error::refused(format!(
                "a ring of {ring_bytes} bytes cannot hold {bytes} bytes of stack; raise -m"
            )));
        }
        CallGraph::Dwarf { stack_bytes: Some(bytes) } => {
            Some(bytes.get().min(MAX_STACK_BYTES).next_multiple_of(8))
        }
    };
    let attr = schema.attr_mut();
    attr.sample_type |= u64::from(sys::PERF_SAMPLE_CALLCHAIN);
    let Some((arch, stack_bytes)) = Arch::from_name(std::env::consts::ARCH).zip(stack_bytes) else {
        return Ok(false);
    };
    attr.sample_type |= u64::from(sys::PERF_SAMPLE_REGS_USER | sys::PERF_SAMPLE_STACK_USER);
    attr.set_exclude_callchain_user(1);
    (attr.sample_regs_user, attr.sample_stack_user) = (arch.register_mask(), stack_bytes);
    Ok(true)
}

/// `None` if the ring is so small that frame pointers have to do.
fn default_stack_bytes(ring_bytes: usize, hz: Option<usize>) -> Option<u32> {
    let is_tight =
        hz.is_some_and(|hz| hz / RING_SECONDS_DIVISOR > ring_bytes / DEFAULT_STACK_BYTES);
    let bytes = (DEFAULT_STACK_BYTES >> u32::from(is_tight)).min(ring_bytes / RING_SAMPLES) & !7;
    (bytes >= MIN_STACK_BYTES).then_some(bytes as u32)
}

fn affordable_ring_bytes(cpu_count: usize) -> usize {
    // The other rings need some of the limit too.
    let limit_bytes =
        getrlimit(Resource::Memlock).current.filter(|_| !crate::host::may_lock_memory());
    let all_bytes = limit_bytes.map_or(ALL_RINGS_BYTES, |bytes| {
        usize::try_from(bytes / 4 * 3).unwrap_or(usize::MAX).min(ALL_RINGS_BYTES)
    });
    1 << (all_bytes / cpu_count).clamp(MODEST_RING_BYTES, RING_BYTES).ilog2()
}

fn is_clock(schema: &Schema) -> bool {
    schema.attr().type_ == sys::PERF_TYPE_SOFTWARE
}

fn try_open(schema: &Schema) -> Result<(), perf::Error> {
    schema.open(Scope::Task { tid: std::process::id(), inherit: false }, None).map(drop)
}

/// It asks for no build ids: some kernels then garble the records of other tools that run meanwhile.
fn mapping_records() -> Schema {
    let mut schema = Schema::dummy("mappings");
    let attr = schema.attr_mut();
    attr.set_mmap(1);
    attr.set_mmap2(1);
    attr.set_comm(1);
    attr.set_comm_exec(1);
    attr.set_task(1);
    schema
}
