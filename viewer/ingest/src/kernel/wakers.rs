//! Who is behind a wakeup: an interrupt, or the thread that was on the CPU.

use ringscope_model::store::Row;
use ringscope_model::{CpuId, LabelId, LabelKind, Model, ThreadId, Waker};
use rustc_hash::FxHashSet;

use super::event::{EventOrigin, IrqContext};
use super::interrupts;

#[derive(Default)]
pub(super) struct Wakers {
    has_timer_interrupts: bool,
    /// Each thread of the target with each other thread that it has woken, where flags are missing.
    peers: FxHashSet<(ThreadId, ThreadId)>,
}

pub(super) struct Wakeup<'a> {
    pub cpu: CpuId,
    /// Who was on that CPU.
    pub current: Option<ThreadId>,
    pub origin: &'a EventOrigin,
    pub woken: ThreadId,
    /// The number of the CPU on which it fell asleep.
    pub last_cpu: Option<u32>,
}

impl Wakers {
    #[inline]
    pub fn note_interrupt(&mut self, model: &Model, label: LabelId, context: IrqContext) {
        self.has_timer_interrupts |=
            context == IrqContext::Unknown && model.label_name(label).contains("timer");
    }

    #[inline]
    pub fn waker(&mut self, model: &mut Model, wakeup: &Wakeup<'_>) -> Option<Waker> {
        let Wakeup { cpu, current, origin, .. } = *wakeup;
        let span = interrupts::current(model, cpu, origin.context).and_then(Row::label);
        let label = match (span, origin.context) {
            (Some(label), _) => label,
            (None, IrqContext::Task) => return current.map(Waker::Thread),
            (None, IrqContext::Unknown) if !self.looks_interrupted(model, wakeup) => {
                return current.map(Waker::Thread);
            }
            // Timers that wake programs expire in a hard interrupt, or on PREEMPT_RT in these threads.
            (None, IrqContext::SoftIrq) if current.is_some_and(|it| !runs_timers(model, it)) => {
                model.label(LabelKind::SoftIrq, "softirq", "a soft interrupt")
            }
            (None, _) => model.label(LabelKind::HardIrq, "irq", "an interrupt"),
        };
        Some(Waker::Interrupt { label, cpu })
    }

    /// For an event without flags. The idle task wakes nobody by itself. And a timer fires on the
    /// CPU where it was set, so a program that has had no dealings with the target, and seems to wake
    /// it just there, only happened to be running.
    #[cold]
    fn looks_interrupted(&mut self, model: &Model, wakeup: &Wakeup<'_>) -> bool {
        let Wakeup { cpu, current, origin, woken, last_cpu } = *wakeup;
        let Some(current) = current else { return origin.kernel_tid == Some(0) };
        let [from_target, to_target] =
            [current, woken].map(|it| model.tasks.process_of(it).is_target);
        if from_target && !to_target {
            self.peers.insert((current, woken));
        }
        let is_kernel_thread = model.thread_name(current).contains('/');
        let is_stranger =
            !from_target && !is_kernel_thread && !self.peers.contains(&(woken, current));
        let is_where_it_slept = last_cpu.is_none_or(|last| last == model.cpus[cpu].number);
        to_target && is_stranger && is_where_it_slept && !self.has_timer_interrupts
    }
}

fn runs_timers(model: &Model, thread: ThreadId) -> bool {
    ["ktimer", "ksoftirqd/"].iter().any(|name| model.thread_name(thread).starts_with(name))
}
