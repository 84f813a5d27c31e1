//! Opens the planned events on every CPU and task, and keeps them by the ring that they write to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ringscope_perf::{self as perf, CpuSet, Event, Scope};
use ringscope_protocol::payload::Loss;
use ringscope_protocol::perf::{RecordKind, Records};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::plan::{Plan, Planned};
use super::tap::ProgramTaker;
use crate::error::Error;
use crate::notice::Notifier;
use crate::target::{Target, Who};
use crate::threads::lock;

/// How often to attach anew to a process that starts threads meanwhile.
const ATTACH_ATTEMPTS: usize = 20;

pub struct OpenEvent {
    pub event: Event,
    /// Its place in the plan.
    pub schema: usize,
    /// A group's other members follow their leader, and are never switched themselves.
    pub leads: bool,
    /// It dies when its CPU goes offline.
    pub is_cpu_wide: bool,
    triggers: bool,
    reported_lost: u64,
}

/// The events that write to one ring. The coordinator switches them, and the packer reads them.
#[derive(Clone, Default)]
pub struct RingEvents(pub Arc<Mutex<Vec<OpenEvent>>>);

impl RingEvents {
    /// What was lost since the last call; `None` if the kernel does not count it.
    pub fn new_losses(&self, stream: u32) -> Option<Vec<Loss>> {
        let mut losses: Vec<Loss> = Vec::new();
        for open in lock(&self.0).iter_mut() {
            let Ok(totals) = open.event.read() else { continue };
            let count = totals.lost?.saturating_sub(open.reported_lost);
            open.reported_lost += count;
            match losses.iter_mut().find(|loss| loss.schema == open.schema as u32) {
                Some(loss) => loss.count += count,
                None if count > 0 => {
                    losses.push(Loss { count, stream, schema: open.schema as u32 })
                }
                None => {}
            }
        }
        Some(losses)
    }

    /// Gives those that watch whole CPUs a program, for as long as they are open. One that has it
    /// already refuses.
    pub fn program_taker(&self) -> ProgramTaker {
        let events = Arc::downgrade(&self.0);
        Box::new(move |program| {
            let Some(events) = events.upgrade() else { return };
            for open in lock(&events).iter().filter(|open| open.is_cpu_wide) {
                let _ = open.event.run_program(program);
            }
        })
    }

    pub fn has_trigger_in(&self, bytes: &[u8]) -> bool {
        let ids: Vec<_> =
            lock(&self.0).iter().filter(|open| open.triggers).map(|open| open.event.id()).collect();
        let mut samples = Records::new(bytes).filter(|record| record.kind() == RecordKind::SAMPLE);
        !ids.is_empty()
            && samples.any(|sample| sample.identifier().is_some_and(|id| ids.contains(&id)))
    }
}

/// Opens each event once. What this user may not have in full is narrowed, left out or an error.
pub fn vet(plan: &mut Plan, target: &Target, notifier: &Notifier) -> Result<(), Error> {
    let online = CpuSet::online()?;
    let threads = target.threads();
    let (mut narrowed, mut left_out) = (Vec::new(), Vec::new());
    for mut planned in std::mem::take(&mut plan.events) {
        let Some(cpu) = online.iter().find(|&cpu| runs_on(&planned, cpu, target)) else {
            // A hybrid machine has an event for each kind of core, and `-C` may name only one kind.
            left_out.push((planned.schema.name().to_owned(), "no recorded CPU has it".to_owned()));
            continue;
        };
        let scopes = match cpu_wide_scope(&planned, target) {
            Some(scope) => vec![scope],
            None => threads.iter().map(|&(_, tid)| task_scope(tid)).collect(),
        };
        let open = |planned: &Planned| {
            let trials = scopes.iter().map(|&scope| planned.schema.open(scope, Some(cpu)));
            trials.into_iter().find(|trial| !matches!(trial, Err(perf::Error::NoSuchTask(_))))
        };
        let mut trial = open(&planned);
        if matches!(trial, Some(Err(perf::Error::Denied { .. })))
            && planned.schema.restrict_to_user_mode()
            && let Some(Ok(event)) = open(&planned)
        {
            narrowed.push(planned.schema.name().to_owned());
            trial = Some(Ok(event));
        }
        match trial.ok_or_else(|| Error::refused("the target has ended"))? {
            Ok(event) => {
                plan.trials.push(event);
                plan.events.push(planned);
            }
            Err(error) if planned.optional => {
                left_out.push((planned.schema.name().to_owned(), error.to_string()))
            }
            Err(error) => return Err(error.into()),
        }
    }
    if let Some((name, reason)) = left_out.first() {
        let names: Vec<_> = left_out.iter().map(|(name, _)| name.as_str()).take(8).collect();
        if plan.bpf.is_none() && plan.events.iter().all(Planned::is_side) {
            return Err(Error::refused(format!("{name} cannot be recorded: {reason}")));
        }
        let more = if left_out.len() > names.len() { ", ..." } else { "" };
        notifier.say(format!("left out {}{more}: {reason}", names.join(", ")));
    }
    if !narrowed.is_empty() {
        notifier.say(format!(
            "recording {} in user mode only; sudo adds the kernel",
            narrowed.join(", ")
        ));
    }
    Ok(())
}

/// Opens the events that cover one whole CPU, or a cgroup on it.
pub fn on_cpu(
    events: &[Planned],
    target: &Target,
    cpu: u32,
) -> Result<Vec<OpenEvent>, perf::Error> {
    open_together(events, target, cpu, |planned| cpu_wide_scope(planned, target))
}

/// Opens the events that follow tasks, on every thread of the target. Returns them by CPU.
///
/// A thread that is born meanwhile may have inherited all, some or none of its parent's events, and
/// opening them again would record it twice. So this starts over until no such thread turns up.
pub fn on_tasks(
    events: &[Planned],
    target: &Target,
    cpus: &CpuSet,
    notifier: &Notifier,
) -> Result<Vec<(u32, Vec<OpenEvent>)>, Error> {
    let mut opened = Vec::new();
    if events.iter().all(|planned| cpu_wide_scope(planned, target).is_some()) {
        return Ok(opened);
    }
    for _ in 0..ATTACH_ATTEMPTS {
        opened.clear();
        let threads = target.threads();
        allow_descriptors(threads.len() * cpus.len() * events.len());
        for &(_, tid) in &threads {
            let scope = |planned: &Planned| {
                cpu_wide_scope(planned, target).is_none().then(|| task_scope(tid))
            };
            for cpu in cpus.iter() {
                match open_together(events, target, cpu, scope) {
                    Ok(events) => opened.push((cpu, events)),
                    Err(perf::Error::NoSuchTask(_) | perf::Error::CpuOffline(_)) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        if target.threads().is_subset(&threads) {
            return Ok(opened);
        }
    }
    notifier.say(
        "the target kept starting threads while ringscope attached; some of those may be missing",
    );
    Ok(opened)
}

/// Raises the soft limit on open files, if `count` more could reach it. The command is forked by now.
pub fn allow_descriptors(count: usize) {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| count as u64 > current / 4) {
        limit.current = limit.maximum;
        // If this fails, so does opening an event, with advice.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

fn open_together<'a>(
    events: &[Planned],
    target: &Target,
    cpu: u32,
    scope_of: impl Fn(&Planned) -> Option<Scope<'a>>,
) -> Result<Vec<OpenEvent>, perf::Error> {
    let mut opened: Vec<OpenEvent> = Vec::new();
    let mut leader_of_group = HashMap::new();
    for (schema, planned) in events.iter().enumerate().filter(|(_, e)| runs_on(e, cpu, target)) {
        let Some(scope) = scope_of(planned) else { continue };
        let leader =
            planned.group.map(|group| *leader_of_group.entry(group).or_insert(opened.len()));
        let (event, leads) = match leader.and_then(|leader| opened.get_mut(leader)) {
            Some(leader) => {
                (planned.schema.open_in_group(scope, Some(cpu), &mut leader.event)?, false)
            }
            None => (planned.schema.open(scope, Some(cpu))?, true),
        };
        let is_cpu_wide = !matches!(scope, Scope::Task { .. });
        opened.push(OpenEvent {
            event,
            schema,
            leads,
            is_cpu_wide,
            triggers: planned.triggers,
            reported_lost: 0,
        });
    }
    Ok(opened)
}

/// A task can get its name on any CPU, so side events run even on those that are not recorded.
pub fn runs_on(planned: &Planned, cpu: u32, target: &Target) -> bool {
    (planned.is_side() || target.cpus.contains(cpu))
        && planned.schema.cpus().is_none_or(|cpus| cpus.contains(cpu))
}

/// `None` for an event that follows the target's tasks.
pub fn cpu_wide_scope<'a>(planned: &Planned, target: &'a Target) -> Option<Scope<'a>> {
    match &target.who {
        _ if planned.all_tasks || planned.is_shared => Some(Scope::AllTasks),
        Who::AllTasks => Some(Scope::AllTasks),
        Who::Cgroup { dir, .. } => Some(Scope::Cgroup(dir)),
        Who::Command | Who::Attached(_) => None,
    }
}

fn task_scope(tid: u32) -> Scope<'static> {
    Scope::Task { tid, inherit: true }
}
