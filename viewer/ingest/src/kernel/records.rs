//! Perf records to [`KernelEvent`]s.

use ringscope_model::{FieldValue, FormatId, LabelId, LabelKind, Model};
use ringscope_protocol::perf::{
    AttrFlag, EventDecoder, Record, RecordKind, Sample, SampleId, SideRecord,
};
use ringscope_protocol::tracepoint::Field;

use super::coverage::{Coverage, TaskScope};
use super::event::{Action, EventOrigin, IrqContext, KernelEvent};
use super::tracepoints::TracepointDecoder;

/// What context-switch records are called where their event has no name of its own.
const SWITCH_RECORDS_NAME: &str = "context_switch";

/// Decodes the records of one perf event.
pub(crate) struct RecordDecoder {
    pub event: EventDecoder,
    label: LabelId,
    format: Option<FormatId>,
    common_pid: Option<Field>,
    common_flags: Option<Field>,
    tracepoint: Option<TracepointDecoder>,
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
        let field = |name: &str| format?.field(name).ok().cloned();
        Self {
            label: model.label(LabelKind::Event, system, name),
            format: format.map(|format| model.details.add_format(format.clone())),
            common_pid: field("common_pid"),
            common_flags: field("common_flags"),
            tracepoint: format.and_then(|format| {
                Some(TracepointDecoder::new(system, name, arch)?.with_format(format))
            }),
            event,
        }
    }

    /// States that its event was recorded for these tasks.
    pub fn add_to(&self, coverage: &mut Coverage, scope: TaskScope) {
        if self.format.is_some() {
            coverage.add_event(&self.event.name, self.label, scope);
        }
        if self.event.attr.has(AttrFlag::ContextSwitch) {
            coverage.add_switch_records(scope);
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
        let details = direction.filter(|_| model.events.are_kept()).map(|direction| {
            model.details.add(self.label, cpu, &[("switch", FieldValue::Text(direction.into()))])
        });
        let origin = EventOrigin::from_ids(&SampleId::parse_trailer(record, &self.event.attr)?);
        Some(KernelEvent { origin, action, label: direction.map(|_| self.label), details })
    }

    #[inline]
    pub fn decode_sample(
        &mut self,
        sample: &Sample<'_>,
        cpu: Option<u32>,
        model: &mut Model,
    ) -> Option<KernelEvent> {
        let raw = sample.raw;
        let number = |field: &Option<Field>| field.as_ref()?.number(raw);
        let origin = EventOrigin {
            kernel_tid: number(&self.common_pid).map(|tid| tid as u32),
            context: number(&self.common_flags).map_or(IrqContext::Unknown, IrqContext::from_flags),
            ..EventOrigin::from_ids(&sample.origin)
        };
        let format = self.format.filter(|_| !raw.is_empty());
        let action = match &mut self.tracepoint {
            Some(tracepoint) if format.is_some() => tracepoint.read_bytes(model, raw)?,
            _ => Action::Instant,
        };
        let is_left_to_analyses = format.is_some() && self.tracepoint.is_none();
        let details = (model.events.are_kept() || is_left_to_analyses).then(|| match format {
            Some(format) => model.details.add_raw(self.label, cpu, format, raw),
            None => model.details.add(self.label, cpu, &sample_fields(sample)),
        });
        Some(KernelEvent { origin, action, label: Some(self.label), details })
    }
}

fn sample_fields(sample: &Sample<'_>) -> Vec<(&'static str, FieldValue)> {
    let fields = [
        ("ip", sample.ip.map(FieldValue::Address)),
        ("addr", sample.addr.map(FieldValue::Address)),
        ("period", sample.period.map(FieldValue::Unsigned)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
