//! The entries of a frame's `RowContents`, as rows without times.

use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::{
    CpuRun, Event, FieldValue, Left, Model, Resource, ResourceKind, SocketRole, Strings,
    ThreadState, Wait, WaitCondition, WaitDetails, WaitEnding, WaitEvidence, WaitReason, Waker,
};
use ringscope_protocol::excerpt::{
    Departure, DetailColumns, FieldKind, RowContents, RowKind, SavedField, SavedSpan, SavedState,
    SavedWait, SavedWaitEvidence, StateKind, WaitEvidenceKind,
};
use ringscope_protocol::varint::signed_from_zigzag;

use super::ids::ExcerptIds;

/// No reader makes lists within lists, and a file must not exhaust the stack with them.
const MAX_LIST_DEPTH: u32 = 8;

/// What the rows of one kind say, by their place. `None` for an entry that cannot be read.
pub fn rows_by_place(
    contents: &RowContents,
    kind: RowKind,
    ids: &ExcerptIds,
    model: &mut Model,
) -> Vec<Option<Row>> {
    let has_gaps = matches!(kind, RowKind::CpuRuns | RowKind::Spans | RowKind::Events);
    let mut rows = vec![has_gaps.then(|| Row { class: Class::Unknown, ..Row::default() })];
    match kind {
        RowKind::CpuRuns => rows.extend(contents.cpu_runs.iter().map(|run| {
            Some(CpuRun { thread: ids.threads.get(run.thread)?, priority: run.priority }.row_at(0))
        })),
        RowKind::States => {
            rows.extend(contents.states.iter().map(|it| Some(state(it, ids)?.row(0, 0))))
        }
        RowKind::Spans => {
            let details = add_details(&contents.span_details, ids, model);
            rows.extend(contents.spans.iter().map(|saved| span(saved, &details, ids)));
        }
        RowKind::Numbers => rows.extend(
            contents
                .numbers
                .iter()
                .map(|it| it.is_finite().then(|| Row::instant(0, it.to_bits(), 0))),
        ),
        RowKind::Samples => {
            rows.extend(contents.samples.iter().map(|sample| {
                Some(Row::instant(0, ids.stack(sample.stack)?.0.into(), sample.weight))
            }))
        }
        RowKind::WaitEvidence => rows.extend(
            contents.wait_evidence.iter().map(|saved| Some(wait_evidence(saved, ids)?.row_at(0))),
        ),
        RowKind::Events if !model.events.are_kept() => {
            rows.extend(contents.event_threads.iter().map(|_| Some(Row::default())));
        }
        RowKind::Events => {
            let details = add_details(&contents.event_details, ids, model);
            rows.extend(contents.event_threads.iter().zip(details).map(|(thread, details)| {
                let thread = thread.checked_sub(1).and_then(|thread| ids.threads.get(thread));
                Some(Event { time: 0, thread, details: details? }.row())
            }));
        }
        RowKind::Waits => rows.extend(contents.waits.iter().map(|saved| {
            let wait = wait(saved, ids, &mut model.strings)?;
            Some(model.waits.row(&wait))
        })),
        _ => {}
    }
    rows
}

fn state(saved: &SavedState, ids: &ExcerptIds) -> Option<ThreadState> {
    let cpu = match saved.cpu {
        Some(cpu) => Some(ids.cpus.get(cpu)?),
        None => None,
    };
    let waiting = |reason| ThreadState::Waiting { cpu, reason, is_whole: saved.is_whole };
    Some(match saved.kind {
        StateKind::Running => {
            let left = match saved.departure {
                Departure::Voluntarily => Some(Left::Voluntarily),
                Departure::Preempted => Some(Left::Preempted),
                _ => None,
            };
            ThreadState::Running { cpu: cpu?, priority: saved.priority, left }
        }
        StateKind::Woken => {
            waiting(WaitReason::Woken(match (saved.waker_thread, saved.waker_interrupt) {
                (Some(thread), _) => Some(Waker::Thread(ids.threads.get(thread)?)),
                (_, Some(label)) => Some(Waker::Interrupt {
                    label: ids.labels.get(label)?,
                    cpu: ids.cpus.get(saved.waker_cpu)?,
                }),
                _ => None,
            }))
        }
        StateKind::Preempted => waiting(WaitReason::Preempted),
        StateKind::Sleeping => ThreadState::Sleeping,
        StateKind::Uninterruptible => ThreadState::Uninterruptible,
        StateKind::Unknown => ThreadState::Unknown,
        _ => return None,
    })
}

fn span(saved: &SavedSpan, details: &[Option<BlobId>], ids: &ExcerptIds) -> Option<Row> {
    let details = saved.details.and_then(|index| *details.get(index as usize)?);
    let row = Row::instant(0, ids.labels.get(saved.label)?.0.into(), BlobId::code(details));
    Some(if saved.is_unclosed { Row { class: Class::Unclosed, ..row } } else { row })
}

fn wait_evidence(saved: &SavedWaitEvidence, ids: &ExcerptIds) -> Option<WaitEvidence> {
    Some(match saved.kind {
        WaitEvidenceKind::Migrated => WaitEvidence::Migrated {
            from: ids.cpus.get(saved.from_cpu)?,
            to: ids.cpus.get(saved.to_cpu)?,
        },
        WaitEvidenceKind::Io => WaitEvidence::Io { device: saved.device },
        WaitEvidenceKind::WakeupSent => WaitEvidence::WakeupSent,
        _ => return None,
    })
}

fn wait(saved: &SavedWait, ids: &ExcerptIds, strings: &mut Strings) -> Option<Wait> {
    let resource = Resource {
        kind: ResourceKind(saved.resource_kind),
        name: strings.intern(&saved.resource_name),
        id: saved.resource_id,
        role: SocketRole(saved.socket_role),
        local_address: strings.intern(&saved.local_address),
        peer_address: strings.intern(&saved.peer_address),
    };
    let details = WaitDetails {
        syscall: strings.intern(&saved.syscall),
        operation: strings.intern(&saved.operation),
        resource,
        ending: WaitEnding(saved.ending),
        stack: ids.stack(saved.stack)?,
        stack_is_borrowed: saved.stack_is_borrowed,
        waker_stack: ids.stack(saved.waker_stack)?,
        condition: WaitCondition(saved.condition),
    };
    let waker = saved.waker.and_then(|waker| ids.threads.get(waker));
    Some(Wait { range: Default::default(), result: saved.result, waker, details })
}

fn add_details(
    columns: &DetailColumns,
    ids: &ExcerptIds,
    model: &mut Model,
) -> Vec<Option<BlobId>> {
    let mut rest = columns.fields();
    let add = |(label, cpu, count): (u32, _, u32)| {
        let fields = take_fields(&mut rest, count.into(), 0)?;
        Some(model.details.add(ids.labels.get(label)?, cpu, &fields))
    };
    columns.entries().map(add).collect()
}

/// A field of a newer kind is left out.
fn take_fields<'a>(
    rest: &mut impl Iterator<Item = SavedField<'a>>,
    count: u64,
    depth: u32,
) -> Option<Vec<(&'a str, FieldValue)>> {
    let mut fields = Vec::new();
    for _ in 0..count {
        let SavedField { name, kind, number, text } = rest.next()?;
        let value = match kind {
            FieldKind::Signed => FieldValue::Signed(signed_from_zigzag(number)),
            FieldKind::Unsigned => FieldValue::Unsigned(number),
            FieldKind::Float => FieldValue::Float(f64::from_bits(number)),
            FieldKind::Address => FieldValue::Address(number),
            FieldKind::Named => FieldValue::Named(signed_from_zigzag(number), text.to_owned()),
            FieldKind::Text => FieldValue::Text(text.to_owned()),
            FieldKind::List if depth == MAX_LIST_DEPTH => return None,
            FieldKind::List => {
                let items = take_fields(rest, number, depth + 1)?;
                FieldValue::List(items.into_iter().map(|(_, item)| item).collect())
            }
            _ => continue,
        };
        fields.push((name, value));
    }
    Some(fields)
}
