//! Decides which perf events a recording opens.

use std::sync::Arc;

use ringscope_bpf::{TargetSettings, WaitSettings};
use ringscope_perf::{self as perf, CpuSet, Event, Schema, Scope, parse_events, sys};

use super::bpf::BpfEvents;
use super::tap::{Handover, Tap};
use crate::batch::Receive;
use crate::error::Error;
use crate::host;
use crate::notice::Notifier;
use crate::options::{EventRequest, Options};
use crate::target::{Target, Who};
use crate::task_news::TaskListener;

/// Without the first of these, the others are not tried.
const SCHEDULER: [&str; 4] =
    ["sched:sched_switch", "sched:sched_waking", "sched:sched_wakeup", "sched:sched_wakeup_new"];
const INTERRUPTS: [&str; 4] =
    ["irq:irq_handler_entry", "irq:irq_handler_exit", "irq:softirq_entry", "irq:softirq_exit"];
/// The interrupts that x86 does not report as handlers. The kernel lets nobody sample `irq_work_exit`.
const X86_VECTORS: [&str; 4] =
    ["local_timer", "reschedule", "call_function", "call_function_single"];
/// What tells on which CPU a task waited, and that a sleep was a wait for a disk.
const WAIT_EVIDENCE: [&str; 2] = ["sched:sched_migrate_task", "block:block_rq_complete"];
/// Evidence of waiting for I/O. It fires only with the sysctl `kernel.sched_schedstats`.
const IO_WAIT: &str = "sched:sched_stat_iowait";

pub struct Plan {
    pub events: Vec<Planned>,
    /// The programs that record the scheduler and interrupts, instead of perf events.
    pub bpf: Option<BpfEvents>,
    /// Why they do, or do not.
    pub bpf_reason: String,
    /// The size of each ring of samples, unless the user chose one.
    pub sample_ring_bytes: Option<usize>,
    /// Takes the records of the event rings, instead of the file.
    pub event_tap: Option<Arc<dyn Tap>>,
    /// The same for the rings of samples.
    pub sample_tap: Option<Arc<dyn Tap>>,
    /// Hears of the target's processes from the rings of mappings.
    pub task_listener: Option<TaskListener>,
    /// Events opened as a trial. They stay open for now, since closing a tracepoint is slow.
    pub(super) trials: Vec<Event>,
}

pub struct Planned {
    pub schema: Schema,
    /// It covers all tasks, whatever the target.
    pub all_tasks: bool,
    /// It is opened on whole CPUs, which costs a switch nothing, and its tap picks the target's records.
    pub is_shared: bool,
    /// For the two clocks of which the [pacer](super::pacer) enables one.
    pub pace: Option<Pace>,
    pub ring: RingKind,
    /// Events with the same number are one group, which the first of them leads.
    pub group: Option<usize>,
    /// If it cannot be opened, it is left out with a note.
    pub optional: bool,
    /// Each of its samples starts a new part.
    pub triggers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Full,
    Slow,
}

/// The samples of one ring have their time at one offset, which an instruction address moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingKind {
    Events,
    /// No perf event writes to it.
    Bpf,
    Samples,
    /// No stream: the [tap](Tap::connect) of the samples reads it, as soon as it has a record.
    Mappings,
}

impl Planned {
    /// An event of the target.
    pub fn new(schema: Schema) -> Self {
        let has_address = schema.attr().sample_type & u64::from(sys::PERF_SAMPLE_IP) != 0;
        let ring = if has_address { RingKind::Samples } else { RingKind::Events };
        Self {
            optional: schema.is_from_glob(),
            schema,
            all_tasks: false,
            is_shared: false,
            pace: None,
            ring,
            group: None,
            triggers: false,
        }
    }

    /// Whether it only describes tasks or mappings. Such an event stays on while recording is off.
    pub fn is_side(&self) -> bool {
        let attr = self.schema.attr();
        attr.type_ == sys::PERF_TYPE_SOFTWARE
            && attr.config == u64::from(sys::PERF_COUNT_SW_DUMMY)
            && attr.context_switch() == 0
    }
}

impl Plan {
    pub fn new(
        options: &Options,
        target: &Target,
        notifier: &Notifier,
        waits: Option<&WaitSettings>,
        of_target: Option<&TargetSettings>,
    ) -> Result<Self, Error> {
        let (bpf, bpf_reason) = match BpfEvents::load(options, target, waits, of_target)? {
            Ok(bpf) => (Some(bpf), "they cost least".to_owned()),
            Err(reason) => (None, reason),
        };
        let (events, trials) = Default::default();
        let mut plan = Self {
            events,
            bpf,
            bpf_reason,
            sample_ring_bytes: None,
            event_tap: None,
            sample_tap: None,
            task_listener: None,
            trials,
        };
        if options.events.is_empty()
            && (plan.bpf.is_some() || plan.add_switches(target, notifier)?)
        {
            plan.add_rest_of_default_set(notifier);
        }
        for request in options.events.iter().chain(&options.added_events) {
            plan.add_request(request, options, notifier)?;
        }
        if options.switch_events
            && !plan.events.iter().any(|e| e.schema.attr().context_switch() == 1)
        {
            plan.events.push(Planned::new(switch_records()));
        }
        for schema in options
            .switch_event
            .as_deref()
            .map(parse_events)
            .transpose()?
            .into_iter()
            .flatten()
            .flatten()
        {
            if plan.bpf.as_mut().is_some_and(|bpf| bpf.trigger_on(schema.name())) {
                continue;
            }
            match plan.events.iter_mut().find(|event| event.schema.name() == schema.name()) {
                Some(recorded) => recorded.triggers = true,
                None => plan.events.push(Planned { triggers: true, ..Planned::new(schema) }),
            }
        }
        let needs_schedstats = |event: &Planned| {
            let statistic = event.schema.name().strip_prefix("sched:sched_stat_");
            statistic.is_some_and(|statistic| statistic != "runtime")
        };
        if plan.events.iter().any(needs_schedstats) && !has_schedstats() {
            notifier
                .say("sched_stat events stay silent until: sudo sysctl kernel.sched_schedstats=1");
        }
        // Tasks move between cgroups, so a cgroup's own records would not name them all.
        let all_tasks = !target.is_tasks()
            || plan.bpf.is_some()
            || plan.events.iter().any(|event| event.all_tasks);
        plan.events.push(Planned { all_tasks, ..Planned::new(task_records()) });
        Ok(plan)
    }

    /// Gives all records to `receive`, and stores none.
    pub fn hand_over_all(&mut self, receive: Receive) {
        self.event_tap = Some(Arc::new(Handover::new(receive)));
        self.sample_tap.clone_from(&self.event_tap);
    }

    /// Whether the default set has the tracepoint of this name.
    fn records_for_all(&self, name: &str) -> bool {
        self.bpf.as_ref().is_some_and(|bpf| bpf.find(name).is_some())
            || self.events.iter().any(|event| event.all_tasks && event.schema.name() == name)
    }

    fn add_request(
        &mut self,
        request: &EventRequest,
        options: &Options,
        notifier: &Notifier,
    ) -> Result<(), Error> {
        for members in parse_events(&request.names)? {
            let group = (members.len() > 1).then_some(self.events.len());
            for mut schema in members {
                if group.is_none() && self.records_for_all(schema.name()) {
                    if request.filter.is_some() {
                        notifier.say(format!(
                            "{} is in the default set, which takes no --filter",
                            schema.name()
                        ));
                    }
                    continue;
                }
                if let Some(filter) = &request.filter {
                    schema.set_filter(filter);
                }
                set_rate(&mut schema, options, notifier);
                // A glob and a name often overlap, and nobody wants each hit twice.
                let is_same = |event: &&mut Planned| {
                    let other = &event.schema;
                    group.is_none()
                        && other.cpus() == schema.cpus()
                        && other.describe() == schema.describe()
                };
                match self.events.iter_mut().find(is_same) {
                    Some(earlier) => earlier.optional &= schema.is_from_glob(),
                    None => self.events.push(Planned { group, ..Planned::new(schema) }),
                }
            }
        }
        Ok(())
    }

    /// Switches on all CPUs, or as many as this user may see. Returns whether tracepoints work.
    fn add_switches(&mut self, target: &Target, notifier: &Notifier) -> Result<bool, Error> {
        let cpu = CpuSet::online()?.iter().next();
        let mut try_on_all = |schema: Schema| {
            self.trials.push(schema.open(Scope::AllTasks, cpu)?);
            Ok::<_, perf::Error>(Planned { all_tasks: true, ..Planned::new(schema) })
        };
        match Schema::from_name(SCHEDULER[0]).and_then(&mut try_on_all) {
            Ok(switch) => self.events.push(switch),
            Err(refusal) => {
                let (switches, missing) = match try_on_all(switch_records()) {
                    Ok(switches) => (switches, "wakeups or interrupts"),
                    Err(error) if matches!(target.who, Who::AllTasks | Who::Cgroup { .. }) => {
                        return Err(error.into());
                    }
                    Err(_) => {
                        (Planned::new(switch_records()), "wakeups, interrupts or other tasks")
                    }
                };
                self.events.push(switches);
                let reason = match refusal {
                    perf::Error::Denied { .. } => {
                        "run with sudo for those, or see `ringscope doctor`".to_owned()
                    }
                    other => other.to_string(),
                };
                notifier.say(format!("recording context switches, but no {missing}: {reason}"));
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Adds the tracepoints of the default set that no BPF program records.
    fn add_rest_of_default_set(&mut self, notifier: &Notifier) {
        let mut names: Vec<_> = SCHEDULER[1..]
            .iter()
            .chain(&INTERRUPTS)
            .chain(&WAIT_EVIDENCE)
            .map(|&name| name.to_owned())
            .collect();
        if cfg!(target_arch = "x86_64") {
            let pair =
                |vector| ["entry", "exit"].map(|edge| format!("irq_vectors:{vector}_{edge}"));
            names.extend(X86_VECTORS.into_iter().flat_map(pair));
        }
        if has_schedstats() {
            names.push(IO_WAIT.to_owned());
        }
        names.retain(|name| self.bpf.as_ref().is_none_or(|bpf| bpf.find(name).is_none()));
        let (mut lacking, mut reason) = (Vec::new(), "this kernel lacks them");
        for name in names {
            match Schema::from_name(&name) {
                Ok(schema) => self.events.push(Planned {
                    all_tasks: true,
                    optional: true,
                    ..Planned::new(schema)
                }),
                Err(error) => {
                    if matches!(error, perf::Error::Denied { .. }) {
                        reason = "this user may not read tracefs";
                    }
                    lacking.push(name);
                }
            }
        }
        if !lacking.is_empty() {
            notifier.say(format!("left out, as {reason}: {}", lacking.join(", ")));
        }
    }
}

/// Applies `-c` and `-F` to an event that has no rate of its own, within the kernel's limit.
pub fn set_rate(schema: &mut Schema, options: &Options, notifier: &Notifier) {
    match (options.period, options.frequency_hz) {
        _ if schema.has_own_rate() => {}
        (Some(period), _) => schema.set_period(period.get()),
        (_, Some(hz)) if schema.format().is_none() => schema.set_frequency(hz.get()),
        _ => {}
    }
    if schema.attr().freq() == 1
        && let Some(text) = host::read_line("/proc/sys/kernel/perf_event_max_sample_rate")
        && let Ok(max_hz) = text.parse::<u64>()
        && schema.attr().sample_freq > max_hz
    {
        schema.set_frequency(max_hz);
        notifier.say(format!(
            "sampling {} at {max_hz} Hz, the most that the sysctl kernel.perf_event_max_sample_rate allows",
            schema.name()
        ));
    }
}

fn task_records() -> Schema {
    let mut schema = Schema::dummy("task-records");
    schema.attr_mut().set_comm(1);
    schema.attr_mut().set_comm_exec(1);
    schema.attr_mut().set_task(1);
    schema
}

fn has_schedstats() -> bool {
    host::read_line("/proc/sys/kernel/sched_schedstats").is_some_and(|on| on == "1")
}

/// An event of its own, so that lost switches are counted apart from lost task records.
pub fn switch_records() -> Schema {
    let mut schema = Schema::dummy("context-switch");
    schema.attr_mut().set_context_switch(1);
    schema
}
