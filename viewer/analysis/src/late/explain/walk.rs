//! Cuts a stretch of a thread's time into pieces that have one cause each.
//!
//! Each step takes the time from the cursor on and moves the cursor past it, so the pieces come in
//! order and tile the stretch. A sleep that another thread ended is replaced by that thread's time.

use std::cell::OnceCell;

use ringscope_model::limits::MAX_WAKER_CHAIN;
use ringscope_model::store::{Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    Clue, CpuId, CpuRun, LabelId, LabelKind, Model, Priority, ThreadId, ThreadState, WaitReason,
    Waker,
};

use super::children::Children;
use super::reader::Reader;
use super::stacks::SampleLanes;
use crate::late::CauseKind;
use crate::late::interrupts::{self, Role};

/// The lookups after which a walk takes the rest from the lane's sums: some tenths of a second.
const MAX_WORK: u64 = 4_000_000;

/// The same for each further walk, once all together have done that much.
const MAX_LATER_WORK: u64 = 100_000;

/// Who or what took a piece of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::late) enum Culprit {
    /// The thread at the end of the chain.
    Itself,
    Thread(ThreadId),
    Interrupt(LabelId),
    Timer,
    Disk(Option<u32>),
    IdleCpu,
    /// The recording does not say.
    Unrecorded,
    LostEvents,
    /// The stretch has too many rows to follow them all.
    Unexamined,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::late) struct Piece {
    pub range: TimeRange,
    pub kind: CauseKind,
    pub culprit: Culprit,
    pub cpu: Option<CpuId>,
    /// Of the task that was on the CPU.
    pub priority: Option<Priority>,
    /// It waited for a CPU after a wakeup, not after a preemption.
    pub is_queued: bool,
}

impl Piece {
    fn new(range: TimeRange, kind: CauseKind, culprit: Culprit) -> Self {
        Self { range, kind, culprit, cpu: None, priority: None, is_queued: false }
    }
}

enum Step {
    Take(Piece),
    /// Up to this time, the cause lies with that thread.
    Follow(ThreadId, TimeNs),
}

pub(in crate::late) struct Walker<'a> {
    pub model: &'a Model,
    pub(super) samples: SampleLanes<'a>,
    reader: Reader,
    children: OnceCell<Children>,
}

impl<'a> Walker<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            samples: SampleLanes::new(model),
            reader: Reader::default(),
            children: OnceCell::new(),
        }
    }

    /// Goes on after walks that did `work` lookups together.
    pub fn after(model: &'a Model, work: u64) -> Self {
        let mut walker = Self::new(model);
        walker.reader.work = work;
        walker
    }

    pub fn work(&self) -> u64 {
        self.reader.work
    }

    /// How much of the work that one walk may do all walks have done together.
    pub fn spent_share(&self) -> f64 {
        self.reader.work as f64 / MAX_WORK as f64
    }

    /// Gives `take` each piece of `range`, with the chain from `victim` to the thread it befell.
    pub fn walk(
        &mut self,
        victim: ThreadId,
        range: TimeRange,
        mut take: impl FnMut(&Piece, &[ThreadId]),
    ) {
        let work_limit = MAX_WORK.max(self.reader.work + MAX_LATER_WORK);
        let (mut chain, mut ends) = (vec![victim], vec![range.end]);
        let mut time = range.start;
        while let Some(&end) = ends.last() {
            if time >= end {
                chain.pop();
                ends.pop();
            } else if self.reader.work > work_limit {
                let rest = TimeRange { start: time, end: range.end };
                return self.sum_up(victim, rest).for_each(|piece| take(&piece, &[victim]));
            } else {
                match self.step(&chain, TimeRange { start: time, end }) {
                    Step::Take(piece) => {
                        time = piece.range.end;
                        take(&piece, &chain);
                    }
                    Step::Follow(thread, until) => {
                        chain.push(thread);
                        ends.push(until);
                    }
                }
            }
        }
    }

    fn step(&mut self, chain: &[ThreadId], rest: TimeRange) -> Step {
        let thread = chain[chain.len() - 1];
        let (row, until) = match self.model.states(thread) {
            Some(states) => self.reader.at(states, rest.start),
            None => (None, rest.end),
        };
        let rest = up_to(rest, until);
        let Some(row) = row else { return self.unseen(chain, rest) };
        match ThreadState::from_row(&row) {
            ThreadState::Running { cpu, priority, .. } => {
                let running = Piece::new(rest, CauseKind::Running, Culprit::Itself);
                Step::Take(self.less_interrupts(Piece { cpu: Some(cpu), priority, ..running }))
            }
            ThreadState::Waiting { cpu, reason, .. } => {
                let (cpu, rest) = self.queue(thread, &row, cpu, rest);
                Step::Take(self.waiting(thread, cpu, rest, reason != WaitReason::Preempted))
            }
            ThreadState::Sleeping | ThreadState::Uninterruptible => self.asleep(chain, &row, rest),
            ThreadState::Unknown => match self.announced_child(thread, rest.start) {
                Some((died, child)) if may_follow(chain, child) => {
                    Step::Follow(child, died.min(rest.end))
                }
                _ => Step::Take(self.unknown(rest)),
            },
        }
    }

    /// Time for which the thread has no state.
    fn unseen(&mut self, chain: &[ThreadId], rest: TimeRange) -> Step {
        let thread = &self.model.threads[chain[chain.len() - 1]];
        match (thread.born, thread.creator) {
            // Until a waker exists, the wait is for whoever is about to start it.
            (Some(born), Some(creator))
                if rest.start < born && chain.len() > 1 && may_follow(chain, creator) =>
            {
                Step::Follow(creator, born.min(rest.end))
            }
            _ => Step::Take(self.unknown(rest)),
        }
    }

    fn unknown(&mut self, rest: TimeRange) -> Piece {
        self.reader.work += self.model.gaps.len() as u64 / 16;
        let is_lost = self.model.gaps.iter().any(|gap| !gap.range.clip(rest).is_empty());
        let culprit = if is_lost { Culprit::LostEvents } else { Culprit::Unrecorded };
        Piece::new(rest, CauseKind::Unknown, culprit)
    }

    /// The CPU on whose queue the thread is when `rest` starts, and how long it stays there.
    fn queue(
        &mut self,
        thread: ThreadId,
        wait: &Row,
        mut cpu: Option<CpuId>,
        rest: TimeRange,
    ) -> (Option<CpuId>, TimeRange) {
        for (time, clue) in self.clues(thread, wait) {
            match clue {
                Clue::Migrated { from, .. } if time > rest.start => {
                    return (Some(from), up_to(rest, time));
                }
                Clue::Migrated { to, .. } => cpu = Some(to),
                _ => {}
            }
        }
        (cpu, rest)
    }

    fn waiting(
        &mut self,
        thread: ThreadId,
        cpu: Option<CpuId>,
        rest: TimeRange,
        is_queued: bool,
    ) -> Piece {
        let model = self.model;
        let behind_somebody =
            Piece { cpu, is_queued, ..Piece::new(rest, CauseKind::Preempted, Culprit::Unrecorded) };
        let Some((cpu, runs)) = cpu.and_then(|cpu| Some((cpu, model.cpus[cpu].runs?))) else {
            return behind_somebody;
        };
        let (row, until) = self.reader.at(model.tracks[runs].lane(), rest.start);
        let piece = Piece { range: up_to(rest, until), ..behind_somebody };
        match row.map(|row| CpuRun::from_row(&row)) {
            Some(Some(run)) if run.thread != thread => {
                let piece =
                    Piece { culprit: Culprit::Thread(run.thread), priority: run.priority, ..piece };
                // This task exists to run soft interrupts, and competes like any other.
                let is_ksoftirqd = model.thread_name(run.thread).starts_with("ksoftirqd/");
                if is_ksoftirqd { piece } else { self.less_interrupts(piece) }
            }
            Some(_) if model.cpus[cpu].sees_all_tasks => self.unknown(piece.range),
            None if model.cpus[cpu].sees_all_tasks => self.less_interrupts(Piece {
                kind: CauseKind::CpuIdle,
                culprit: Culprit::IdleCpu,
                ..piece
            }),
            _ => piece,
        }
    }

    /// The part of `piece` before the next interrupt on its CPU, or the interrupt that it starts in.
    fn less_interrupts(&mut self, mut piece: Piece) -> Piece {
        let model = self.model;
        let Some(track) = piece.cpu.and_then(|cpu| model.cpus[cpu].interrupts) else {
            return piece;
        };
        for lane in model.tracks[track].lanes() {
            let (row, until) = self.reader.at(lane, piece.range.start);
            piece.range = up_to(piece.range, until);
            let whole = row.filter(|row| row.class != Class::Unclosed);
            let Some(label) = whole.and_then(|row| row.label()) else { break };
            let is_soft = model.labels[label].kind == LabelKind::SoftIrq;
            piece.kind = if is_soft { CauseKind::Softirq } else { CauseKind::Irq };
            (piece.culprit, piece.priority) = (Culprit::Interrupt(label), None);
        }
        piece
    }

    fn asleep(&mut self, chain: &[ThreadId], sleep: &Row, mut rest: TimeRange) -> Step {
        let (model, thread) = (self.model, chain[chain.len() - 1]);
        let next = model.states(thread).and_then(|states| {
            self.reader.starting_from(states, sleep.end).first().map(ThreadState::from_row)
        });
        let (cpu, waker) = match next {
            Some(ThreadState::Waiting { cpu, reason: WaitReason::Woken(waker), .. }) => {
                (cpu, waker)
            }
            _ => (None, None),
        };
        let mut is_io = self.samples.slept_for_io(&mut self.reader, thread, sleep);
        let (mut device, mut sent) = (None, sleep.end);
        for (time, clue) in self.clues(thread, sleep) {
            match clue {
                Clue::Io { device: known } => (is_io, device) = (true, device.or(known)),
                Clue::WakeupSent => sent = time,
                Clue::Migrated { .. } => {}
            }
        }
        if sent <= rest.start {
            return Step::Take(self.waiting(thread, cpu, rest, true));
        }
        rest = up_to(rest, sent);
        if let Some((died, child)) = self.awaited_child(thread, sleep, waker, rest.start)
            && !is_io
            && rest.start < died
            && may_follow(chain, child)
        {
            return Step::Follow(child, died.min(rest.end));
        }
        let (kind, culprit) = match waker {
            _ if is_io => (CauseKind::Io, Culprit::Disk(device)),
            Some(Waker::Thread(waker)) if may_follow(chain, waker) => {
                return Step::Follow(waker, rest.end);
            }
            Some(Waker::Thread(waker)) => (CauseKind::Blocked, Culprit::Thread(waker)),
            Some(Waker::Interrupt { label, .. }) => match interrupts::role(model, label) {
                Role::Timer => (CauseKind::Blocked, Culprit::Timer),
                Role::Disk => (CauseKind::Io, Culprit::Disk(None)),
                Role::Unnamed | Role::Other => (CauseKind::Blocked, Culprit::Interrupt(label)),
            },
            None => (CauseKind::Blocked, Culprit::Unrecorded),
        };
        Step::Take(Piece::new(rest, kind, culprit))
    }

    /// A parent that polls for its child is woken by timers, and a recording may have no wakers.
    fn awaited_child(
        &mut self,
        thread: ThreadId,
        sleep: &Row,
        waker: Option<Waker>,
        time: TimeNs,
    ) -> Option<(TimeNs, ThreadId)> {
        let model = self.model;
        let is_timer = |label| interrupts::role(model, label) == Role::Timer;
        if waker.is_some_and(
            |waker| !matches!(waker, Waker::Interrupt { label, .. } if is_timer(label)),
        ) {
            return None;
        }
        let announced = self.announced_child(thread, time);
        announced.or(self.children.get()?.ending(thread, sleep).filter(|_| waker.is_none()))
    }

    fn announced_child(&mut self, thread: ThreadId, time: TimeNs) -> Option<(TimeNs, ThreadId)> {
        let children = self.children.get_or_init(|| Children::new(self.model));
        children.announced(self.model, &mut self.reader, thread, time)
    }

    fn clues(&mut self, thread: ThreadId, wait: &Row) -> impl Iterator<Item = (TimeNs, Clue)> {
        let lane = self.model.clues(thread);
        let rows = lane.map_or(&[][..], |lane| self.reader.starting_from(lane, wait.start));
        let end = wait.end;
        rows.iter()
            .take_while(move |row| row.start < end)
            .map(|row| (row.start, Clue::from_row(row)))
    }

    /// Pieces that are right in length but not in place, and name nobody.
    fn sum_up(&self, thread: ThreadId, rest: TimeRange) -> impl Iterator<Item = Piece> {
        let totals = self.model.states(thread).map(|states| states.totals(rest));
        let ns = |class| totals.map_or(0, |totals| totals.ns(class));
        let parts = [
            (CauseKind::Running, ns(Class::Running)),
            (CauseKind::Preempted, ns(Class::Runnable) + ns(Class::Preempted)),
            (CauseKind::Blocked, ns(Class::Sleeping) + ns(Class::Uninterruptible)),
            (CauseKind::Unknown, rest.len_ns()),
        ];
        let mut time = rest.start;
        parts.into_iter().filter_map(move |(kind, ns)| {
            let range = TimeRange { start: time, end: time + ns.min(rest.end - time) };
            time = range.end;
            (!range.is_empty()).then(|| Piece::new(range, kind, Culprit::Unexamined))
        })
    }
}

fn up_to(range: TimeRange, end: TimeNs) -> TimeRange {
    TimeRange { start: range.start, end: range.end.min(end) }
}

fn may_follow(chain: &[ThreadId], thread: ThreadId) -> bool {
    chain.len() <= MAX_WAKER_CHAIN && !chain.contains(&thread)
}
