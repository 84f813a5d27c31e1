//! The reading end of one CPU's ring.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::layout::{Cpu, RECORD_BYTES, Slot};
use crate::mapping::Mapping;
use crate::tracepoint::Tracepoint;

/// The rings of all CPUs.
pub struct Memory {
    /// By CPU number.
    pub cpus: Mapping<Cpu>,
    pub slots: Mapping<Slot>,
    pub slot_bits: u32,
    /// What the kernel takes to call a program.
    pub call_ns: u64,
}

/// One CPU's records. When it is full, the programs drop new ones and count them.
#[derive(Clone)]
pub struct Ring {
    pub(crate) memory: Arc<Memory>,
    pub(crate) cpu: u32,
}

impl Ring {
    /// How many bytes of records it can hold.
    pub fn len_bytes(&self) -> usize {
        RECORD_BYTES << self.memory.slot_bits
    }

    /// Moves all whole records to the end of `bytes`, for an [`Expander`](crate::Expander), and
    /// returns how many bytes that was. One thread at a time may call it.
    pub fn read(&self, bytes: &mut Vec<u8>) -> usize {
        let (cpu, slot_bits) = (self.state(), self.memory.slot_bits);
        let slots = &self.memory.slots[cpu.first_slot.load(Relaxed) as usize..][..1 << slot_bits];
        let (mut tail, head) = (cpu.tail.load(Relaxed), cpu.head.load(Acquire));
        let before_bytes = bytes.len();
        bytes.reserve((head - tail) as usize * RECORD_BYTES);
        while tail < head {
            let Slot(words) = &slots[tail as usize & (slots.len() - 1)];
            let lap = (words[1].load(Acquire) >> 24) as u8;
            if lap != ((tail >> slot_bits) + 1) as u8 {
                break;
            }
            let record = words.each_ref().map(|word| word.load(Relaxed));
            bytes.extend_from_slice(bytemuck::bytes_of(&record));
            tail += 1;
        }
        cpu.tail.store(tail, Release);
        bytes.len() - before_bytes
    }

    /// How many events of `tracepoint` have found it full.
    pub fn lost(&self, tracepoint: Tracepoint) -> u64 {
        self.state().lost_by_kind[usize::from(tracepoint.kind())].load(Relaxed)
    }

    /// An estimate of the time that the programs have taken on its CPU so far.
    pub fn cost_ns(&self) -> u64 {
        let cpu = self.state();
        let lost: u64 = cpu.lost_by_kind.iter().map(|count| count.load(Relaxed)).sum();
        let events = cpu.head.load(Relaxed) + lost;
        let run_ns = cpu.timed_ns.load(Relaxed).checked_div(cpu.timed_runs.load(Relaxed));
        // The hook on system calls also sends each of them down the kernel's slower path.
        let calls = events + cpu.silent_runs.load(Relaxed) + 2 * cpu.system_calls.load(Relaxed);
        events * run_ns.unwrap_or(0) + calls * self.memory.call_ns
    }

    fn state(&self) -> &Cpu {
        &self.memory.cpus[self.cpu as usize]
    }
}
