//! Merges the calls of all CPUs by time, names them, and sends them as frames.

use std::io;
use std::path::Path;

use ringscope_perf::now_ns;
use ringscope_protocol::payload::{KernelCallLoss, KernelCallSite, KernelCalls};
use ringscope_stacks::KernelSymbols;
use rustc_hash::FxHashMap;

use super::buffer::Buffer;
use super::page::{Call, Layout};
use crate::source::Emitter;

/// A frame is overwritten whole in a flight recorder, and a larger one compresses no better.
const CALLS_PER_FRAME: usize = 32 << 10;
/// A call gets its time a moment before it can be read, so the newest wait for those of other CPUs.
const SETTLE_NS: u64 = 5_000_000;

pub struct Collector {
    layout: Layout,
    buffers: Vec<Buffer>,
    symbols: KernelSymbols,
    calls: Vec<Call>,
    losses: Vec<KernelCallLoss>,
    drained_ns: u64,
    frames: u64,
}

impl Collector {
    pub fn new(layout: Layout, buffers: Vec<Buffer>) -> Self {
        let mut symbols = KernelSymbols::open(Path::new("/proc/kallsyms"));
        // This reads the whole list, which would later hold up the buffers.
        symbols.find(u64::MAX);
        let (calls, losses) = Default::default();
        Self { layout, buffers, symbols, calls, losses, drained_ns: 0, frames: 0 }
    }

    pub fn drain(&mut self) -> io::Result<()> {
        self.drained_ns = now_ns();
        for buffer in &mut self.buffers {
            self.losses.extend(buffer.drain(&self.layout, self.drained_ns, &mut self.calls)?);
        }
        Ok(())
    }

    /// Counts the losses that no page has told of, which may lie anywhere after `start_ns`.
    pub fn settle_losses(&mut self, start_ns: u64) -> io::Result<()> {
        for buffer in &mut self.buffers {
            self.losses.extend(buffer.take_loss(start_ns, self.drained_ns)?);
        }
        Ok(())
    }

    pub fn has_full_frame(&self) -> bool {
        self.calls.len() >= CALLS_PER_FRAME
    }

    pub fn emit_settled(&mut self, emitter: &mut Emitter) {
        self.emit_until(self.drained_ns.saturating_sub(SETTLE_NS), emitter);
    }

    pub fn emit_all(&mut self, emitter: &mut Emitter) {
        self.emit_until(self.drained_ns, emitter);
    }

    fn emit_until(&mut self, until_ns: u64, emitter: &mut Emitter) {
        let mut calls = std::mem::take(&mut self.calls);
        calls.sort_by_key(|call| call.time_ns);
        let count = calls.partition_point(|call| call.time_ns <= until_ns);
        let only_losses = (count == 0 && !self.losses.is_empty()).then_some(&[][..]);
        for calls in calls[..count].chunks(CALLS_PER_FRAME).chain(only_losses) {
            let time_ns = |call: Option<&Call>| call.map_or(until_ns, |call| call.time_ns);
            let (first_ns, last_ns) = (time_ns(calls.first()), time_ns(calls.last()));
            let frame = self.frame(first_ns, calls);
            emitter.count_lost(frame.losses.iter().map(|loss| loss.count).sum());
            emitter.emit(&frame, first_ns..=last_ns, calls.len() as u64);
        }
        calls.drain(..count);
        self.calls = calls;
    }

    fn frame(&mut self, start_ns: u64, calls: &[Call]) -> KernelCalls {
        let losses = std::mem::take(&mut self.losses);
        let mut frame =
            table!(KernelCalls { index: self.frames, start_ns: start_ns, losses: losses });
        self.frames += 1;
        let (mut site_indexes, mut before_ns) = (FxHashMap::default(), start_ns);
        for call in calls {
            let site =
                site_indexes.entry((call.address, call.return_address)).or_insert_with(|| {
                    frame.sites.push(self.site(call));
                    frame.sites.len() as u32 - 1
                });
            frame.site_indexes.push(*site);
            frame.deltas_ns.push(call.time_ns - std::mem::replace(&mut before_ns, call.time_ns));
            frame.tids.push(call.tid);
            frame.cpus.push(call.cpu);
            frame.in_interrupt.push(call.in_interrupt);
        }
        frame
    }

    fn site(&mut self, call: &Call) -> KernelCallSite {
        let mut name = |address| {
            let symbol = self.symbols.find(address);
            let module = symbol.and_then(|it| it.module).unwrap_or("[kernel]").to_owned();
            (symbol.map_or_else(|| format!("{address:#x}"), |it| it.name.to_owned()), module)
        };
        let (function, module) = name(call.address);
        // A call may be the last instruction of its function.
        let (caller, caller_module) = name(call.return_address.saturating_sub(1));
        table!(KernelCallSite {
            function: function,
            module: module,
            caller: caller,
            caller_module: caller_module,
        })
    }
}
