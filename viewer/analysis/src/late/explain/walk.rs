//! Cuts a stretch of a thread's time into pieces that have one cause each.
//!
//! Each step takes the time from the cursor on and moves the cursor past it, so the pieces come in
//! order and tile the stretch. A sleep that another thread ended is replaced by that thread's time.

use std::cell::OnceCell;

use ringscope_model::limits::MAX_WAKER_CHAIN;
use ringscope_model::store::{Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    CpuId, CpuRun, LabelKind, Model, Priority, ThreadId, ThreadState, WaitEvidence, WaitReason,
};

use super::children::Children;
use super::stacks::SampleLanes;
use crate::evidence::mechanisms::{
    idle_cpu, interrupted, preempted, quota, running, runtime, timer, unknown, woken,
};
use crate::evidence::{
    Cause, CauseKind, Chain, Purpose, Resource, SleepReader, WakerRole, interrupts,
};

/// The lookups after which a walk takes the rest from the lane's sums: some tenths of a second.
const MAX_WORK: u64 = 4_000_000;

/// The same for each further walk, once all together have done that much.
const MAX_LATER_WORK: u64 = 100_000;

#[derive(Clone, Copy)]
pub(in crate::late) struct Piece {
    pub range: TimeRange,
    pub cause: Cause,
    pub cpu: Option<CpuId>,
    /// Of the task that was on the CPU.
    pub priority: Option<Priority>,
    /// It waited for a CPU after a wakeup, not after a preemption.
    pub is_queued: bool,
}

impl Piece {
    fn new(range: TimeRange, cause: Cause) -> Self {
        Self { range, cause, cpu: None, priority: None, is_queued: false }
    }
}

enum Step {
    Take(Piece),
    /// Up to `until`, the cause lies with the holder. It answers at `needed_at`, which is later
    /// for an event loop that wakes for others meanwhile.
    Follow {
        link: Cause,
        until: TimeNs,
        needed_at: TimeNs,
    },
}

impl Step {
    /// For a wait of which nothing is known but for whom.
    fn follow(thread: ThreadId, until: TimeNs) -> Self {
        Self::Follow {
            link: Cause::new(&woken::BY_THREAD).with_holder(thread),
            until,
            needed_at: until,
        }
    }
}

pub(in crate::late) struct Walker<'a> {
    pub model: &'a Model,
    pub(super) samples: SampleLanes<'a>,
    sleeps: SleepReader<'a>,
    children: OnceCell<Children>,
}

impl<'a> Walker<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            samples: SampleLanes::new(model),
            sleeps: SleepReader::new(model),
            children: OnceCell::new(),
        }
    }

    /// Goes on after walks that did `work` lookups together.
    pub fn after(model: &'a Model, work: u64) -> Self {
        let mut walker = Self::new(model);
        walker.sleeps.rows.work = work;
        walker
    }

    pub fn work(&self) -> u64 {
        self.sleeps.rows.work
    }

    /// How much of the work that one walk may do all walks have done together.
    pub fn spent_share(&self) -> f64 {
        self.sleeps.rows.work as f64 / MAX_WORK as f64
    }

    /// Gives `take` each piece of `range`, with the chain from `victim` to the thread it befell.
    pub fn walk(
        &mut self,
        victim: ThreadId,
        range: TimeRange,
        mut take: impl FnMut(&Piece, &Chain),
    ) {
        let work_limit = MAX_WORK.max(self.sleeps.rows.work + MAX_LATER_WORK);
        let (mut chain, mut ends) =
            (Chain { victim, links: Vec::new() }, vec![(range.end, range.end)]);
        let mut time = range.start;
        while let Some(&(end, needed_at)) = ends.last() {
            if time >= end {
                chain.links.pop();
                ends.pop();
            } else if self.sleeps.rows.work > work_limit {
                let rest = TimeRange { start: time, end: range.end };
                chain.links.clear();
                return self.sum_up(victim, rest).for_each(|piece| take(&piece, &chain));
            } else {
                match self.step(&chain, TimeRange { start: time, end }, needed_at) {
                    Step::Take(piece) => {
                        time = piece.range.end;
                        take(&piece, &chain);
                    }
                    Step::Follow { link, until, needed_at } => {
                        chain.links.push(link);
                        ends.push((until, needed_at));
                    }
                }
            }
        }
    }

    fn step(&mut self, chain: &Chain, rest: TimeRange, needed_at: TimeNs) -> Step {
        let thread = chain.last();
        let (row, until) = match self.model.states(thread) {
            Some(states) => self.sleeps.rows.at(states, rest.start),
            None => (None, rest.end),
        };
        let mut rest = up_to(rest, until);
        if row.is_none_or(|row| row.class == Class::Unknown)
            && let Some(wait) =
                self.model.waits.of(thread, rest).find(|it| it.range.end > rest.start)
        {
            // The evidence of a wait vouches for a sleep whose beginning was not recorded.
            if wait.range.start <= rest.start {
                let sleep = SleepReader::row_of(&wait);
                return self.asleep(chain, &sleep, up_to(rest, sleep.end), needed_at);
            }
            rest = up_to(rest, wait.range.start);
        }
        let Some(row) = row else { return self.unseen(chain, rest) };
        match ThreadState::from_row(&row) {
            ThreadState::Running { cpu, priority, .. } => {
                let running = Piece::new(rest, Cause::new(&running::RUNNING));
                Step::Take(self.less_interrupts(Piece { cpu: Some(cpu), priority, ..running }))
            }
            ThreadState::Waiting { cpu, reason, .. } => {
                let (cpu, rest) = self.queue(thread, &row, cpu, rest);
                let mut piece = self.waiting(thread, cpu, rest, reason != WaitReason::Preempted);
                let is_cpu_idle = *piece.cause.mechanism == idle_cpu::IDLE_CPU;
                if let Some(cause) = quota::cause(self.model, thread, row.range(), is_cpu_idle) {
                    (piece.cause, piece.priority) = (cause, None);
                }
                Step::Take(piece)
            }
            ThreadState::Sleeping | ThreadState::Uninterruptible => {
                self.asleep(chain, &row, rest, needed_at)
            }
            ThreadState::Unknown => match self.announced_child(thread, rest.start) {
                Some((died, child)) if may_follow(chain, child) => {
                    Step::follow(child, died.min(rest.end))
                }
                _ => Step::Take(self.unknown(rest)),
            },
        }
    }

    /// Time for which the thread has no state.
    fn unseen(&mut self, chain: &Chain, rest: TimeRange) -> Step {
        let thread = &self.model.tasks[chain.last()];
        match (thread.born, thread.creator) {
            // Until a waker exists, the wait is for whoever is about to start it.
            (Some(born), Some(creator))
                if rest.start < born && !chain.links.is_empty() && may_follow(chain, creator) =>
            {
                Step::follow(creator, born.min(rest.end))
            }
            _ => Step::Take(self.unknown(rest)),
        }
    }

    fn unknown(&mut self, rest: TimeRange) -> Piece {
        self.sleeps.rows.work += self.model.gaps.len() as u64 / 16;
        let is_lost = self.model.gaps.iter().any(|gap| !gap.range.clip(rest).is_empty());
        Piece::new(rest, Cause::new(if is_lost { &unknown::LOST_EVENTS } else { &unknown::STATE }))
    }

    /// The CPU on whose queue the thread is when `rest` starts, and how long it stays there.
    fn queue(
        &mut self,
        thread: ThreadId,
        wait: &Row,
        mut cpu: Option<CpuId>,
        rest: TimeRange,
    ) -> (Option<CpuId>, TimeRange) {
        for (time, evidence) in self.sleeps.wait_evidence(thread, wait) {
            match evidence {
                WaitEvidence::Migrated { from, .. } if time > rest.start => {
                    return (Some(from), up_to(rest, time));
                }
                WaitEvidence::Migrated { to, .. } => cpu = Some(to),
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
            Piece { cpu, is_queued, ..Piece::new(rest, Cause::new(&unknown::RIVAL)) };
        let Some((cpu, runs)) = cpu.and_then(|cpu| Some((cpu, model.cpus[cpu].runs?))) else {
            return behind_somebody;
        };
        let (row, until) = self.sleeps.rows.at(model.tracks[runs].lane(), rest.start);
        let piece = Piece { range: up_to(rest, until), ..behind_somebody };
        match row.map(|row| CpuRun::from_row(&row)) {
            Some(Some(run)) if run.thread != thread => {
                let cause = Cause::new(&preempted::PREEMPTED).with_holder(run.thread);
                let piece = Piece { cause, priority: run.priority, ..piece };
                if interrupts::is_served_by(model, run.thread) {
                    piece
                } else {
                    self.less_interrupts(piece)
                }
            }
            Some(_) if model.cpus[cpu].sees_all_tasks => self.unknown(piece.range),
            None if model.cpus[cpu].sees_all_tasks => {
                self.less_interrupts(Piece { cause: Cause::new(&idle_cpu::IDLE_CPU), ..piece })
            }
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
            let (row, until) = self.sleeps.rows.at(lane, piece.range.start);
            piece.range = up_to(piece.range, until);
            let whole = row.filter(|row| row.class != Class::Unclosed);
            let Some(label) = whole.and_then(|row| row.label()) else { break };
            let is_soft = model.labels[label].kind == LabelKind::SoftIrq;
            let cause = Cause::new(if is_soft { &interrupted::SOFT } else { &interrupted::HARD });
            piece.cause = Cause { resource: Resource::Interrupt(label), ..cause };
            piece.priority = None;
        }
        piece
    }

    /// The thread before it in the chain waits until `needed_at`.
    fn asleep(&mut self, chain: &Chain, row: &Row, rest: TimeRange, needed_at: TimeNs) -> Step {
        let thread = chain.last();
        let (mut sleep, wakeup) = self.sleeps.read(thread, row);
        if wakeup.sent <= rest.start {
            return Step::Take(self.waiting(thread, wakeup.cpu, rest, true));
        }
        let rest = up_to(rest, wakeup.sent);
        sleep.is_io |= self.samples.slept_for_io(&mut self.sleeps.rows, thread, row);
        let (mut cause, mut answered_at) = (self.sleeps.cause(&sleep), rest.end);
        // An event loop serves others meanwhile. What the reply needed is what woke it last.
        if sleep.is_polling()
            && matches!(cause.mechanism.purpose, Purpose::Work | Purpose::Timer)
            && chain.links.last().is_some_and(|link| link.mechanism.purpose == Purpose::Reply)
            && let Some(last) = self.sleeps.last_cause_before(thread, needed_at)
        {
            (cause, answered_at) = last;
        }
        if cause.mechanism.is_repeated && cause.holder.is_none() {
            cause.holder = self.sleeps.releaser(thread, row);
        }
        if *cause.mechanism == runtime::GIL {
            cause.holder = self.running_sibling(thread, cause.holder, rest.start).or(cause.holder);
        }
        // A parent that polls for its child is woken by timers, and a recording may have no wakers.
        let has_no_waker = sleep.waker.is_none() && sleep.interrupt.is_none();
        if (has_no_waker || *cause.mechanism == timer::TIMER)
            && cause.mechanism.kind == CauseKind::Blocked
            && let Some((died, child)) = self.awaited_child(thread, row, has_no_waker, rest.start)
            && rest.start < died
            && may_follow(chain, child)
        {
            return Step::follow(child, died.min(rest.end));
        }
        match cause
            .holder
            .filter(|&it| cause.mechanism.waker == WakerRole::Followed && may_follow(chain, it))
        {
            Some(_) => Step::Follow { link: cause, until: rest.end, needed_at: answered_at },
            None => Step::Take(Piece::new(rest, cause)),
        }
    }

    /// Another thread of the process that is on a CPU at `time`: `likely`, if that is one. The GIL
    /// passes from waiter to waiter, so the one that hands it over need not have kept it long.
    fn running_sibling(
        &mut self,
        thread: ThreadId,
        likely: Option<ThreadId>,
        time: TimeNs,
    ) -> Option<ThreadId> {
        let model = self.model;
        let lanes = model.cpus.values().filter_map(|cpu| Some(model.tracks[cpu.runs?].lane()));
        let runs = lanes.filter_map(|lane| self.sleeps.rows.at(lane, time).0);
        let running = runs.filter_map(|row| Some((CpuRun::from_row(&row)?.thread, row.len_ns())));
        let siblings =
            running.filter(|&(it, _)| model.tasks[it].process == model.tasks[thread].process);
        siblings.max_by_key(|&(it, ns)| (Some(it) == likely, ns)).map(|(it, _)| it)
    }

    fn awaited_child(
        &mut self,
        thread: ThreadId,
        sleep: &Row,
        has_no_waker: bool,
        time: TimeNs,
    ) -> Option<(TimeNs, ThreadId)> {
        let announced = self.announced_child(thread, time);
        announced.or(self.children.get()?.ending(thread, sleep).filter(|_| has_no_waker))
    }

    fn announced_child(&mut self, thread: ThreadId, time: TimeNs) -> Option<(TimeNs, ThreadId)> {
        let children = self.children.get_or_init(|| Children::new(self.model));
        children.announced(self.model, &mut self.sleeps.rows, thread, time)
    }

    /// Pieces that are right in length but not in place, and name nobody.
    fn sum_up(&self, thread: ThreadId, rest: TimeRange) -> impl Iterator<Item = Piece> {
        let totals = self.model.states(thread).map(|states| states.totals(rest));
        let ns = |class| totals.map_or(0, |totals| totals.ns(class));
        let parts = [
            ns(Class::Running),
            ns(Class::Runnable) + ns(Class::Preempted),
            ns(Class::Sleeping) + ns(Class::Uninterruptible),
            rest.len_ns(),
        ];
        let mut time = rest.start;
        unknown::UNEXAMINED.iter().zip(parts).filter_map(move |(mechanism, ns)| {
            let range = TimeRange { start: time, end: time + ns.min(rest.end - time) };
            time = range.end;
            (!range.is_empty()).then(|| Piece::new(range, Cause::new(mechanism)))
        })
    }
}

fn up_to(range: TimeRange, end: TimeNs) -> TimeRange {
    TimeRange { start: range.start, end: range.end.min(end) }
}

fn may_follow(chain: &Chain, thread: ThreadId) -> bool {
    chain.links.len() < MAX_WAKER_CHAIN && !chain.contains(thread)
}
