//! Bundles of ftrace events, each of one CPU, with switches and wakings in compact columns.

use bytemuck::{Pod, Zeroable};
use ringscope_model::limits::MAX_CPUS;
use ringscope_model::store::{BlobId, Blobs, Sortable, Sorter, Store};
use ringscope_model::{Model, StrId};
use ringscope_protocol::perf::TaskChange;
use ringscope_protocol::tracepoint::TaskState;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ftrace_events::{self, NEW_TASK, SWITCH};
use super::processes::Processes;
use crate::import::kernel_text::{Columns, KernelText};
use crate::import::protobuf::{Fields, Value, fields};
use crate::kernel::{Action, EventSubject, IrqContext};

/// No field of `FtraceEvent` that holds an event has these numbers.
const COMPACT_SWITCH: u32 = 1;
const COMPACT_WAKING: u32 = 2;
const LOSS: u32 = 5;
const NO_FLAGS: u16 = u16::MAX;
const CLONE_THREAD: u64 = 0x1_0000;
/// Switches and wakings repeat, and this many distinct ones share their details.
const MAX_SHARED_DETAILS: usize = 1 << 17;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct PendingEvent {
    time_ns: i64,
    /// The state that a switch leaves, the CPU of a waking, or else the code of a `BlobId`.
    value: u64,
    kind: u32,
    /// The task that a compact event is about, or the one that caused any other.
    tid: u32,
    name: StrId,
    priority: i32,
    cpu: u16,
    flags: u16,
    padding: u32,
}

impl Sortable for PendingEvent {
    type Key = i64;

    fn key(&self) -> i64 {
        self.time_ns
    }
}

/// A tid, its priority and its name.
type Task = (u32, i32, StrId);

pub(super) struct FtraceEvents {
    events: Sorter<PendingEvent>,
    bodies: Blobs,
    cpus: FxHashSet<u16>,
    pub first_ns: Option<i64>,
}

impl FtraceEvents {
    pub fn new(store: &Store) -> Self {
        let bodies = Blobs::new(store.clone());
        Self { events: Sorter::new(store), bodies, cpus: FxHashSet::default(), first_ns: None }
    }

    /// `to_trace_ns` takes the time since boot.
    pub fn add_bundle(
        &mut self,
        model: &mut Model,
        bundle: &Fields<'_>,
        mut to_trace_ns: impl FnMut(u64) -> i64,
    ) {
        let cpu = bundle.number(1).min(MAX_CPUS.into()) as u16;
        // Where ftrace had another clock, the bundle has a reading of both.
        let skew_ns = bundle.number(7).wrapping_sub(bundle.number(6));
        let mut first_ns = None;
        let mut push = |time: u64, event: PendingEvent| {
            let time_ns = to_trace_ns(time.wrapping_add(skew_ns));
            first_ns = Some(first_ns.map_or(time_ns, |first: i64| first.min(time_ns)));
            self.events.push(PendingEvent { time_ns, cpu, ..event });
        };
        for event in bundle.all(2).map(Value::fields) {
            let Some((kind, body)) =
                event.clone().find(|it| matches!(it, (3 | 4 | 6.., Value::Bytes(_))))
            else {
                continue;
            };
            let value = BlobId::code(Some(self.bodies.add(&[body.bytes()])));
            let flags = event.get(5).map_or(NO_FLAGS, |it| it.number() as u8 as u16);
            push(
                event.number(1),
                PendingEvent {
                    value,
                    kind,
                    tid: event.number(2) as u32,
                    flags,
                    ..PendingEvent::default()
                },
            );
        }
        for compact in bundle.all(4).map(Value::fields) {
            let names: Vec<StrId> =
                compact.all(5).map(|it| model.strings.intern_bytes(it.bytes())).collect();
            for (kind, numbers) in
                [(COMPACT_SWITCH, [1, 2, 3, 4, 6, 0]), (COMPACT_WAKING, [7, 9, 8, 10, 11, 12])]
            {
                let [steps, values, tids, priorities, name_indices, flags] =
                    numbers.map(|it| compact.varints(it).collect::<Vec<_>>());
                let mut time = 0u64;
                for (index, &step) in steps.iter().enumerate() {
                    let (Some(&value), Some(&tid)) = (values.get(index), tids.get(index)) else {
                        break;
                    };
                    let name = name_indices.get(index).and_then(|&it| names.get(it as usize));
                    time = time.wrapping_add(step);
                    push(
                        time,
                        PendingEvent {
                            value,
                            kind,
                            tid: tid as u32,
                            name: name.copied().unwrap_or_default(),
                            priority: priorities.get(index).map_or(0, |&it| it as i32),
                            flags: flags.get(index).map_or(NO_FLAGS, |&it| it as u8 as u16),
                            ..PendingEvent::default()
                        },
                    );
                }
            }
        }
        let Some(first_ns) = first_ns else { return };
        self.first_ns = Some(self.first_ns.map_or(first_ns, |first| first.min(first_ns)));
        // What was lost before a CPU's first bundle was not part of the trace.
        if !self.cpus.insert(cpu) && bundle.number(3) != 0 {
            self.events.push(PendingEvent {
                time_ns: first_ns.saturating_sub(1),
                kind: LOSS,
                cpu,
                ..PendingEvent::default()
            });
        }
    }

    pub fn replay(self, model: &mut Model, text: &mut KernelText, processes: &mut Processes) {
        let mut running: FxHashMap<u16, Task> = FxHashMap::default();
        let mut details = FxHashMap::default();
        for event in self.events.into_sorted() {
            let current = running.get(&event.cpu).copied();
            let is_compact = matches!(event.kind, COMPACT_SWITCH | COMPACT_WAKING);
            let tid = if is_compact { current.map(|it| it.0) } else { Some(event.tid) };
            let columns = Columns {
                task_name: "",
                pid: tid.and_then(|tid| processes.pids.get(&tid).copied()),
                tid,
                cpu: Some(event.cpu.into()),
                time_ns: event.time_ns,
                context: match event.flags {
                    NO_FLAGS => IrqContext::Unknown,
                    flags => IrqContext::from_flags(flags.into()),
                },
            };
            let task = (event.tid, event.priority, event.name);
            if is_compact {
                // Who left is known only from the switch before. Without that, it counts as idle.
                let prev = (event.kind == COMPACT_SWITCH)
                    .then(|| running.insert(event.cpu, task).unwrap_or_default());
                if details.len() >= MAX_SHARED_DETAILS {
                    details.clear();
                }
                let key = (event.cpu, prev, task, event.value);
                let (name, action) = compact_action(model, prev, task, event.value);
                text.add_action(model, &columns, name, action, |model, label| {
                    let add = || {
                        let printed = print_compact(model, prev, task, event.value);
                        model.details.add_printed(label, columns.cpu, &printed)
                    };
                    *details.entry(key).or_insert_with(add)
                });
                continue;
            }
            let body = BlobId::from_code(event.value)
                .and_then(|id| self.bodies.read(id, |it| Some(it.to_vec())));
            let Some(body) = body.as_deref().map(fields) else {
                running.remove(&event.cpu);
                text.add_loss(model, columns.cpu, 1);
                continue;
            };
            if event.kind == SWITCH {
                let next = (
                    body.number(6) as u32,
                    body.number(7) as i32,
                    model.strings.intern_bytes(body.bytes(5)),
                );
                running.insert(event.cpu, next);
            } else if event.kind == NEW_TASK && event.tid != 0 {
                let (tid, parent_pid) = (body.number(1) as u32, columns.pid.unwrap_or(event.tid));
                let pid = if body.number(3) & CLONE_THREAD == 0 { tid } else { parent_pid };
                processes.pids.insert(tid, pid);
                text.add_record(
                    model,
                    &columns,
                    Action::Fork(TaskChange { pid, parent_pid, tid, parent_tid: event.tid }),
                );
            }
            let (name, body) = ftrace_events::print(event.kind, &body);
            text.add(model, &columns, &name, &body);
        }
    }
}

/// With `prev` a switch, and otherwise a waking.
fn compact_action(
    model: &Model,
    prev: Option<Task>,
    task: Task,
    value: u64,
) -> (&'static str, Action) {
    let subject = |(tid, priority, name): Task| {
        EventSubject::new(tid, Some(priority.into()), model.strings[name].as_bytes())
    };
    match prev {
        Some(prev) => {
            let prev_state = TaskState::from_bits(value as i64);
            (
                "sched_switch",
                Action::Switch { prev: subject(prev), prev_state, next: subject(task) },
            )
        }
        None => (
            "sched_waking",
            Action::Waking { task: subject(task), last_cpu: value.try_into().ok() },
        ),
    }
}

fn print_compact(model: &Model, prev: Option<Task>, task: Task, value: u64) -> String {
    let print = |prefix: &str, (tid, priority, name): Task| {
        format!("{prefix}comm={} {prefix}pid={tid} {prefix}prio={priority}", &model.strings[name])
    };
    match prev {
        Some(prev) => {
            format!("{} prev_state={value} {}", print("prev_", prev), print("next_", task))
        }
        None => format!("{} target_cpu={value}", print("", task)),
    }
}
