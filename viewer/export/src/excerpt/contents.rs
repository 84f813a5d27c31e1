//! What rows say, as entries of the lists of a frame's `RowContents`.

use ringscope_model::store::{Class, Row};
use ringscope_model::{
    CpuRun, Details, Event, FieldValue, Left, Resource, ThreadState, Wait, WaitDetails,
    WaitEvidence, WaitReason, Waker,
};
use ringscope_protocol::excerpt::{
    Departure, DetailColumns, FieldKind, RowKind, SavedCpuRun, SavedField, SavedSample, SavedSpan,
    SavedState, SavedWait, SavedWaitEvidence, StateKind, WaitEvidenceKind,
};
use ringscope_protocol::table;
use ringscope_protocol::varint::zigzag_from_signed;

use super::definitions::{Definer, TABLE_BYTES};

/// Adds what `row` holds, having defined all that it refers to. Returns its place, counted from 1,
/// or `None` for unknown time.
pub fn add_content(definer: &mut Definer<'_>, kind: RowKind, row: &Row) -> Option<usize> {
    definer.len_bytes += TABLE_BYTES / 2;
    Some(match kind {
        RowKind::CpuRuns => {
            let CpuRun { thread, priority } = CpuRun::from_row(row)?;
            let saved = table!(SavedCpuRun { thread: definer.thread(thread), priority });
            push(&mut definer.excerpt.contents.cpu_runs, saved)
        }
        RowKind::States => {
            let saved = state(definer, ThreadState::from_row(row));
            push(&mut definer.excerpt.contents.states, saved)
        }
        RowKind::Spans => {
            let label = definer.label(row.label()?);
            let details =
                row.details().and_then(|id| definer.model.details.get(id)).map(|details| {
                    definer.label(details.label);
                    add_details(&mut definer.excerpt.contents.span_details, &details)
                });
            let saved =
                table!(SavedSpan { label, details, is_unclosed: row.class == Class::Unclosed });
            push(&mut definer.excerpt.contents.spans, saved)
        }
        RowKind::Numbers => push(&mut definer.excerpt.contents.numbers, row.number()),
        RowKind::Samples => {
            let saved = SavedSample { stack: definer.stack(row.stack()), weight: row.aux };
            push(&mut definer.excerpt.contents.samples, saved)
        }
        RowKind::WaitEvidence => push(
            &mut definer.excerpt.contents.wait_evidence,
            wait_evidence(WaitEvidence::from_row(row)),
        ),
        RowKind::Events => {
            let event = Event::from_row(row)?;
            let details = definer.model.details.get(event.details)?;
            definer.label(details.label);
            let thread = event.thread.map_or(0, |thread| definer.thread(thread) + 1);
            add_details(&mut definer.excerpt.contents.event_details, &details);
            push(&mut definer.excerpt.contents.event_threads, thread)
        }
        RowKind::Waits => {
            let saved = wait(definer, definer.model.waits.read(row));
            push(&mut definer.excerpt.contents.waits, saved)
        }
        _ => unreachable!("no lane is written with {kind:?}"),
    })
}

fn push<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len()
}

fn state(definer: &mut Definer<'_>, state: ThreadState) -> SavedState {
    match state {
        ThreadState::Running { cpu, priority, left } => {
            let departure = match left {
                None => Departure::NotSeen,
                Some(Left::Voluntarily) => Departure::Voluntarily,
                Some(Left::Preempted) => Departure::Preempted,
            };
            table!(SavedState { kind: StateKind::Running, cpu: Some(cpu.0), priority, departure })
        }
        ThreadState::Waiting { cpu, reason, is_whole } => {
            let cpu = cpu.map(|cpu| cpu.0);
            let mut saved = table!(SavedState { kind: StateKind::Woken, cpu, is_whole });
            match reason {
                WaitReason::Preempted => saved.kind = StateKind::Preempted,
                WaitReason::Woken(None) => {}
                WaitReason::Woken(Some(Waker::Thread(thread))) => {
                    saved.waker_thread = Some(definer.thread(thread));
                }
                WaitReason::Woken(Some(Waker::Interrupt { label, cpu })) => {
                    (saved.waker_interrupt, saved.waker_cpu) = (Some(definer.label(label)), cpu.0);
                }
            }
            saved
        }
        ThreadState::Sleeping => table!(SavedState { kind: StateKind::Sleeping }),
        ThreadState::Uninterruptible => table!(SavedState { kind: StateKind::Uninterruptible }),
        ThreadState::Unknown => table!(SavedState { kind: StateKind::Unknown }),
    }
}

fn wait_evidence(evidence: WaitEvidence) -> SavedWaitEvidence {
    match evidence {
        WaitEvidence::Migrated { from, to } => {
            let kind = WaitEvidenceKind::Migrated;
            table!(SavedWaitEvidence { kind, from_cpu: from.0, to_cpu: to.0 })
        }
        WaitEvidence::Io { device } => {
            table!(SavedWaitEvidence { kind: WaitEvidenceKind::Io, device })
        }
        WaitEvidence::WakeupSent => {
            table!(SavedWaitEvidence { kind: WaitEvidenceKind::WakeupSent })
        }
    }
}

fn wait(definer: &mut Definer<'_>, wait: Wait) -> SavedWait {
    // Every field is named, so that a new one cannot be forgotten.
    let Wait { range: _, result, waker, details } = wait;
    let WaitDetails {
        syscall,
        operation,
        resource,
        ending,
        stack,
        stack_is_borrowed,
        waker_stack,
        condition,
    } = details;
    let Resource { kind, name, id, role, local_address, peer_address } = resource;
    table!(SavedWait {
        result,
        waker: waker.map(|waker| definer.thread(waker)),
        syscall: definer.text(syscall),
        operation: definer.text(operation),
        ending: ending.0,
        stack: definer.stack(stack),
        stack_is_borrowed,
        waker_stack: definer.stack(waker_stack),
        resource_kind: kind.0,
        resource_name: definer.text(name),
        resource_id: id,
        socket_role: role.0,
        local_address: definer.text(local_address),
        peer_address: definer.text(peer_address),
        condition: condition.0,
    })
}

fn add_details(columns: &mut DetailColumns, details: &Details) -> u32 {
    details.fields.iter().for_each(|(name, value)| add_field(columns, name, value));
    columns.push(details.label.0, details.cpu, details.fields.len())
}

fn add_field(columns: &mut DetailColumns, name: &str, value: &FieldValue) {
    let (kind, number, text) = match value {
        FieldValue::Signed(number) => (FieldKind::Signed, zigzag_from_signed(*number), ""),
        FieldValue::Unsigned(number) => (FieldKind::Unsigned, *number, ""),
        FieldValue::Float(number) => (FieldKind::Float, number.to_bits(), ""),
        FieldValue::Address(address) => (FieldKind::Address, *address, ""),
        FieldValue::Named(number, text) => {
            (FieldKind::Named, zigzag_from_signed(*number), &text[..])
        }
        FieldValue::Text(text) => (FieldKind::Text, 0, &text[..]),
        FieldValue::List(items) => (FieldKind::List, items.len() as u64, ""),
    };
    columns.push_field(SavedField { name, kind, number, text });
    if let FieldValue::List(items) = value {
        items.iter().for_each(|item| add_field(columns, "", item));
    }
}
