//! Perf records to [`KernelEvent`]s, by the names of events and of their fields.

use ringscope_model::{FieldValue, FormatId, LabelId, LabelKind, Model};
use ringscope_protocol::perf::{EventDecoder, Record, RecordKind, Sample, SampleId, SideRecord};
use ringscope_protocol::tracepoint::{Field, SchedSwitchDecoder, TracepointFormat};
use rustc_hash::FxHashMap;

use super::{Action, KernelEvent, Origin, Subject, names};

/// What context-switch records are called where their event has no name of its own.
const SWITCH_RECORDS_NAME: &str = "context_switch";

/// The hard and the soft interrupt bit of `common_flags`.
const IN_INTERRUPT_FLAGS: i64 = 0x08 | 0x10;

/// Decodes the records of one perf event.
pub(crate) struct RecordDecoder {
    pub event: EventDecoder,
    label: LabelId,
    format: Option<FormatId>,
    common_pid: Option<Field>,
    common_flags: Option<Field>,
    meaning: Meaning,
    /// The labels of system calls and interrupts, by number.
    numbered: FxHashMap<i64, LabelId>,
}

enum Meaning {
    Switch(Box<SchedSwitchDecoder>),
    Waking(Box<WakeFields>),
    Wakeup { fields: Box<WakeFields>, is_new: bool },
    Migrate { fields: Box<WakeFields>, from: Field, to: Field },
    IoWait(Box<WakeFields>),
    BlockDone { device: Field },
    IrqEnter { number: Field, name: Field },
    SoftIrqEnter { number: Field },
    SyscallEnter { number: Field, arch: String },
    Always(Action),
}

struct WakeFields {
    comm: Field,
    pid: Field,
    prio: Option<Field>,
    target_cpu: Option<Field>,
}

impl RecordDecoder {
    /// `arch` is as `uname -m` prints it, and names the system calls.
    pub fn new(mut event: EventDecoder, arch: &str, model: &mut Model) -> Self {
        if event.name == "dummy" {
            event.name = SWITCH_RECORDS_NAME.to_owned();
        }
        let format = event.format.as_ref();
        let (system, name) =
            event.name.split_once(':').filter(|_| format.is_some()).unwrap_or(("", &event.name));
        let meaning = format.and_then(|format| meaning(system, name, format, arch, model));
        let field = |name: &str| format?.field(name).ok().cloned();
        Self {
            label: model.label(LabelKind::Event, system, name),
            format: format.map(|format| model.formats.push(format.clone())),
            common_pid: field("common_pid"),
            common_flags: field("common_flags"),
            meaning: meaning.unwrap_or(Meaning::Always(Action::Instant)),
            numbered: FxHashMap::default(),
            event,
        }
    }

    /// `None` if the record is too short, or of a kind that says nothing about tasks or events.
    pub fn decode(
        &mut self,
        record: Record<'_>,
        cpu: Option<u32>,
        model: &mut Model,
    ) -> Option<KernelEvent> {
        if record.kind() == RecordKind::SAMPLE {
            let sample = self.event.sample(record)?;
            return self.decode_sample(&sample, cpu, model);
        }
        let action = match SideRecord::parse(record)? {
            SideRecord::Switch { out: false, .. } => Action::Arrive,
            SideRecord::Switch { out: true, preempted } => Action::Depart { preempted },
            SideRecord::Comm { pid, tid, name, exec } => {
                Action::Rename { pid, tid, name: model.strings.intern_bytes(name), exec }
            }
            SideRecord::Fork(change) => Action::Fork(change),
            SideRecord::Exit(change) => Action::Exit(change),
            _ => return None,
        };
        let direction = match action {
            Action::Arrive => Some("in"),
            Action::Depart { preempted } => Some(if preempted { "preempted" } else { "out" }),
            _ => None,
        };
        let details = direction.filter(|_| model.keeps_events).map(|direction| {
            model.add_details(self.label, cpu, &[("switch", FieldValue::Text(direction.into()))])
        });
        let origin = origin_from_ids(&SampleId::parse_trailer(record, &self.event.attr)?);
        Some(KernelEvent { origin, action, label: direction.map(|_| self.label), details })
    }

    fn decode_sample(
        &mut self,
        sample: &Sample<'_>,
        cpu: Option<u32>,
        model: &mut Model,
    ) -> Option<KernelEvent> {
        let raw = sample.raw;
        let number = |field: &Option<Field>| field.as_ref()?.number(raw);
        let origin = Origin {
            kernel_tid: number(&self.common_pid).map(|tid| tid as u32),
            in_interrupt: number(&self.common_flags)
                .is_some_and(|flags| flags & IN_INTERRUPT_FLAGS != 0),
            ..origin_from_ids(&sample.origin)
        };
        let action = if raw.is_empty() { Action::Instant } else { self.action(raw, model)? };
        let details = model.keeps_events.then(|| match self.format.filter(|_| !raw.is_empty()) {
            Some(format) => model.add_raw_details(self.label, cpu, format, raw),
            None => model.add_details(self.label, cpu, &sample_fields(sample)),
        });
        Some(KernelEvent { origin, action, label: Some(self.label), details })
    }

    fn action(&mut self, raw: &[u8], model: &mut Model) -> Option<Action> {
        Some(match &self.meaning {
            Meaning::Switch(decoder) => {
                let switch = decoder.decode(raw)?;
                Action::Switch {
                    prev: Subject::new(
                        switch.prev_pid,
                        Some(switch.prev_prio.into()),
                        switch.prev_comm,
                    ),
                    prev_state: switch.prev_state,
                    next: Subject::new(
                        switch.next_pid,
                        Some(switch.next_prio.into()),
                        switch.next_comm,
                    ),
                }
            }
            Meaning::Waking(fields) => Action::Waking(fields.subject(raw)?),
            Meaning::Wakeup { fields, is_new } => {
                let cpu =
                    fields.target_cpu.as_ref().and_then(|cpu| cpu.number(raw)?.try_into().ok());
                Action::Wakeup { task: fields.subject(raw)?, cpu, is_new: *is_new }
            }
            Meaning::Migrate { fields, from, to } => Action::Migrate {
                task: fields.subject(raw)?,
                from: from.number(raw)? as u32,
                to: to.number(raw)? as u32,
            },
            Meaning::IoWait(fields) => Action::IoWait(fields.subject(raw)?),
            Meaning::BlockDone { device } => Action::BlockDone(device.number(raw)? as u32),
            Meaning::IrqEnter { number, name } => {
                let name = String::from_utf8_lossy(name.text(raw)?);
                Action::InterruptEnter(names::irq_label(number.number(raw)?, &name, model))
            }
            Meaning::SoftIrqEnter { number: field } => {
                let number = field.number(raw)?;
                let label = self.numbered.entry(number);
                Action::InterruptEnter(
                    *label.or_insert_with(|| {
                        names::softirq_label(number, field.symbol(number), model)
                    }),
                )
            }
            Meaning::SyscallEnter { number, arch } => {
                let number = number.number(raw)?;
                let label = self.numbered.entry(number);
                Action::SyscallEnter(
                    *label.or_insert_with(|| names::syscall_label(number, arch, model)),
                )
            }
            Meaning::Always(action) => *action,
        })
    }
}

/// `None` for a tracepoint with no special meaning, or without the fields that it needs for one.
fn meaning(
    system: &str,
    name: &str,
    format: &TracepointFormat,
    arch: &str,
    model: &mut Model,
) -> Option<Meaning> {
    let field = |name: &str| format.field(name).ok().cloned();
    let wake_fields = || {
        let (prio, target_cpu) = (field("prio"), field("target_cpu"));
        Some(Box::new(WakeFields { comm: field("comm")?, pid: field("pid")?, prio, target_cpu }))
    };
    Some(match (system, name) {
        ("sched", "sched_switch") => {
            Meaning::Switch(Box::new(SchedSwitchDecoder::new(format).ok()?))
        }
        ("sched", "sched_waking") => Meaning::Waking(wake_fields()?),
        ("sched", "sched_wakeup") => Meaning::Wakeup { fields: wake_fields()?, is_new: false },
        ("sched", "sched_wakeup_new") => Meaning::Wakeup { fields: wake_fields()?, is_new: true },
        ("sched", "sched_migrate_task") => Meaning::Migrate {
            fields: wake_fields()?,
            from: field("orig_cpu")?,
            to: field("dest_cpu")?,
        },
        ("sched", "sched_stat_iowait") => Meaning::IoWait(wake_fields()?),
        ("block", "block_rq_complete") => Meaning::BlockDone { device: field("dev")? },
        ("irq", "irq_handler_entry") => {
            Meaning::IrqEnter { number: field("irq")?, name: field("name")? }
        }
        ("irq", "softirq_entry") => Meaning::SoftIrqEnter { number: field("vec")? },
        ("raw_syscalls", "sys_enter") => {
            Meaning::SyscallEnter { number: field("id")?, arch: arch.to_owned() }
        }
        _ => Meaning::Always(names::action_from_name(system, name, model)?),
    })
}

impl WakeFields {
    fn subject(&self, raw: &[u8]) -> Option<Subject> {
        let priority = self.prio.as_ref().and_then(|prio| prio.number(raw));
        Some(Subject::new(self.pid.number(raw)? as u32, priority, self.comm.text(raw)?))
    }
}

fn origin_from_ids(ids: &SampleId) -> Origin {
    let is_real = |id: &u32| *id != 0 && *id != u32::MAX;
    Origin { local: ids.pid.filter(is_real).zip(ids.tid.filter(is_real)), ..Origin::default() }
}

fn sample_fields(sample: &Sample<'_>) -> Vec<(&'static str, FieldValue)> {
    let fields = [
        ("ip", sample.ip.map(FieldValue::Address)),
        ("addr", sample.addr.map(FieldValue::Address)),
        ("period", sample.period.map(FieldValue::Unsigned)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
