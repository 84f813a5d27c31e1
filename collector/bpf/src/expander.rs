//! Turns the programs' records into the perf records that their schemas describe.

use ringscope_perf::sys::{PERF_RECORD_LOST, PERF_RECORD_MISC_KERNEL, PERF_RECORD_SAMPLE};

use crate::layout::{KIND_LOST, RECORD_BYTES, Record, Switch};
use crate::tracepoint::{Fields, Tracepoint};

/// A sample's header, id, pid and tid, time, the size of its raw data, and the common fields.
const SAMPLE_HEAD_BYTES: usize = 44;
const MAX_SAMPLE_BYTES: usize = 96;

/// The kernel's task states that a switch reports as they are.
const REPORTED_STATES: u16 = 0x7f;
const UNINTERRUPTIBLE: u16 = 0x02;
const IDLE: u16 = 0x400 | UNINTERRUPTIBLE;
/// Waiting for a spinlock under PREEMPT_RT, and frozen.
const LIKE_UNINTERRUPTIBLE: u16 = 0x1000 | 0x8000;
const REPORTED_IDLE: u32 = 0x80;
const REPORTED_PREEMPTED: u32 = 0x100;

/// Expands the records of one ring, in their order.
#[derive(Default)]
pub struct Expander {
    /// What the LOST records so far add up to.
    lost: u64,
}

impl Expander {
    /// Appends a perf record to `out` for each record that [`Ring::read`](crate::Ring::read) gave.
    pub fn expand(&mut self, records: &[u8], out: &mut Vec<u8>) {
        for bytes in records.as_chunks::<RECORD_BYTES>().0 {
            let record: Record = bytemuck::pod_read_unaligned(bytes);
            match Tracepoint::of_kind(record.kind) {
                Some(tracepoint) => put_event(&record, tracepoint, out),
                None => self.put_loss(&record, out),
            }
        }
    }

    fn put_loss(&mut self, record: &Record, out: &mut Vec<u8>) {
        assert_eq!(record.kind, KIND_LOST);
        let total: u64 = bytemuck::pod_read_unaligned(&record.body[0]);
        // A program that was interrupted may repeat what the interrupt's has said.
        if total > self.lost {
            let id = Tracepoint::all().next().map_or(0, Tracepoint::event_id);
            let header = header(PERF_RECORD_LOST, 0, 48);
            let words = [header, id, total - self.lost, 0, record.time_ns, id];
            out.extend_from_slice(bytemuck::bytes_of(&words));
            self.lost = total;
        }
    }
}

fn put_event(record: &Record, tracepoint: Tracepoint, out: &mut Vec<u8>) {
    let (body, start) = (record.body.as_flattened(), out.len());
    out.extend_from_slice(&[0; MAX_SAMPLE_BYTES]);
    let sample = out.last_chunk_mut::<MAX_SAMPLE_BYTES>().expect("it was just added");
    let (head, fields) = sample.split_at_mut(SAMPLE_HEAD_BYTES);
    let mut len_bytes = 0;
    let mut put = |bytes: &[u8]| {
        fields[len_bytes..][..bytes.len()].copy_from_slice(bytes);
        len_bytes += bytes.len();
    };
    match tracepoint.fields() {
        Fields::Switch => {
            let switch: Switch = bytemuck::pod_read_unaligned(body);
            let priority = |stored: u8| (i32::from(stored) - 1).to_le_bytes();
            put(&switch.prev_name);
            put(&record.kernel_tid.to_le_bytes());
            put(&priority(switch.prev_priority));
            put(&reported_state(switch.prev_state, record.preempts != 0).to_le_bytes());
            put(&switch.next_name);
            put(&switch.next_tid.to_le_bytes());
            put(&priority(switch.next_priority));
        }
        Fields::Wakeup => put(&body[..28]),
        Fields::Migration => put(&body[..32]),
        Fields::HandlerEntry => {
            put(&body[..4]);
            // What follows the name's end is left from an earlier lap.
            let name = body[8..].split(|&byte| byte == 0).next().unwrap_or_default();
            put(name);
            put(&[0; 32][name.len()..]);
        }
        Fields::HandlerExit => put(&body[..8]),
        Fields::SoftIrq | Fields::Vector => put(&body[..4]),
    }
    let len_bytes = (SAMPLE_HEAD_BYTES + len_bytes).next_multiple_of(8);
    let words = [
        header(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, len_bytes),
        tracepoint.event_id(),
        u64::from(record.tid) << 32 | u64::from(record.pid),
        record.time_ns,
    ];
    head[..32].copy_from_slice(bytemuck::bytes_of(&words));
    head[32..36].copy_from_slice(&(len_bytes as u32 - 36).to_le_bytes());
    head[36..40].copy_from_slice(&[record.kind, 0, record.context, 0]);
    head[40..].copy_from_slice(&record.kernel_tid.to_le_bytes());
    out.truncate(start + len_bytes);
}

fn header(kind: u32, misc: u32, len_bytes: usize) -> u64 {
    u64::from(kind) | u64::from(misc) << 32 | (len_bytes as u64) << 48
}

/// The `prev_state` that the kernel's own tracepoint would give.
fn reported_state(state: u16, is_preempted: bool) -> u32 {
    if is_preempted {
        REPORTED_PREEMPTED
    } else if state & LIKE_UNINTERRUPTIBLE != 0 {
        UNINTERRUPTIBLE.into()
    } else if state & IDLE == IDLE {
        REPORTED_IDLE
    } else {
        (state & REPORTED_STATES).checked_ilog2().map_or(0, |highest| 1 << highest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_are_reported_as_the_kernel_does() {
        let (killable, idle, dead, frozen, stopped) = (0x102, 0x402, 0x80 | 0x20, 0x8000, 0x104);
        let states = [0, 0x2001, killable, idle, dead, frozen, stopped];
        assert_eq!(states.map(|state| reported_state(state, false)), [0, 1, 2, 0x80, 0x20, 2, 4]);
        assert_eq!(reported_state(1, true), 0x100);
    }
}
