//! Gathers what the model holds about a sleep, and finds its cause.

use ringscope_model::store::{Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    CpuId, CpuRun, LabelId, LabelKind, Model, ResourceKind, SocketRole, ThreadId, ThreadState,
    Wait, WaitCondition, WaitDetails, WaitEnding, WaitEvidence, WaitReason, Waker,
};
use rustc_hash::FxHashMap;

use super::cause::{Cause, Mechanism, Purpose, Resource, WakerRole};
use super::mechanisms::{self, woken};
use super::rows::RowCache;
use super::sleep::Sleep;
use super::{frames, interrupts};

/// Shorter sleeps have no system call or stack, so none is looked for.
const MIN_WAIT_NS: i64 = 500_000;

/// From this length on, every sleep has them.
pub(crate) const LONG_WAIT_NS: i64 = 1_000_000;

/// How far a sampled sleep speaks for its neighbours.
const SAMPLE_REACH_NS: i64 = 40_000_000;

/// What looking a wait up costs, counted in lookups of rows.
const WAIT_WORK: u64 = 64;

/// A device's soft interrupt begins at most this long after its hard one.
const DEVICE_LEAD_NS: i64 = 50_000;

const HANDOVER_NS: i64 = 300_000;

/// The rows that are searched for the start of a burst of work.
pub(crate) const MAX_BURST_ROWS: u64 = 16;

/// A thread that tries again runs for less than this in between.
const MAX_RETRY_NS: i64 = 1_000_000;
/// The same with its waits for a CPU.
const MAX_REPEAT_NS: i64 = 10_000_000;
const MAX_RETRY_ROWS: u64 = 4096;

pub(crate) struct SleepReader<'a> {
    pub model: &'a Model,
    pub rows: RowCache,
    mechanisms: FxHashMap<SleepKey, &'static Mechanism>,
    /// By thread: a series of its timed waits, and who ended the last.
    retries: FxHashMap<ThreadId, (TimeRange, Option<ThreadId>)>,
}

/// All of a sleep that decides its mechanism.
type SleepKey = (Option<WaitDetails>, Option<LabelId>, [bool; 5]);

pub(crate) struct Wakeup {
    /// When the waker was done. The rest of the sleep is the wakeup's way to the thread's CPU.
    pub sent: TimeNs,
    pub cpu: Option<CpuId>,
}

impl<'a> SleepReader<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            rows: RowCache::default(),
            mechanisms: FxHashMap::default(),
            retries: FxHashMap::default(),
        }
    }

    /// What a thread's states would have for `wait`, if they had anything.
    pub fn row_of(wait: &Wait) -> Row {
        Row { end: wait.range.end, class: Class::Sleeping, ..Row::instant(wait.range.start, 0, 0) }
    }

    /// `row` is one of the thread's states.
    pub fn read(&mut self, thread: ThreadId, row: &Row) -> (Sleep<'a>, Wakeup) {
        let model = self.model;
        let next = model.states(thread).and_then(|states| {
            self.rows.starting_from(states, row.end).first().map(ThreadState::from_row)
        });
        let (cpu, waker) = match next {
            Some(ThreadState::Waiting { cpu, reason: WaitReason::Woken(by), .. }) => (cpu, by),
            _ => (None, None),
        };
        let wait = self.wait(thread, row).or_else(|| self.sampled_wait(thread, row));
        let is_uninterruptible = row.class == Class::Uninterruptible;
        let (interrupt, is_io, device) = (None, false, None);
        let mut sleep = Sleep {
            model,
            wait,
            is_uninterruptible,
            waker: wait.and_then(|it| it.waker),
            interrupt,
            is_io,
            device,
        };
        let mut wakeup = Wakeup { sent: row.end, cpu };
        for (time, evidence) in self.wait_evidence(thread, row) {
            match evidence {
                WaitEvidence::Io { device } => {
                    (sleep.is_io, sleep.device) = (true, sleep.device.or(device))
                }
                WaitEvidence::WakeupSent => wakeup.sent = time,
                WaitEvidence::Migrated { .. } => {}
            }
        }
        match waker {
            _ if [WaitCondition::StopSignal, WaitCondition::LockRetry]
                .contains(&sleep.condition()) => {}
            Some(Waker::Thread(waker)) => sleep.waker = Some(waker),
            Some(Waker::Interrupt { label, cpu }) if sleep.waker.is_none() => {
                // A wait's own evidence knows better whether the packet came over loopback.
                sleep.waker = self.sender(label, cpu, wakeup.sent).filter(|_| wait.is_none());
                sleep.interrupt = sleep.waker.is_none().then_some(label);
            }
            _ => {}
        }
        if sleep.is_unfinished()
            && sleep.socket_role() == SocketRole::Connected
            && sleep.is_on_this_machine()
        {
            sleep.waker = sleep.waker.or_else(|| self.asked_peer(thread, row));
        }
        (sleep, wakeup)
    }

    /// Who owes the reply that has not come: the thread that the request woke. A server that was
    /// busy is not woken, but has ended the client's previous sleep with its previous reply.
    fn asked_peer(&mut self, thread: ThreadId, sleep: &Row) -> Option<ThreadId> {
        let (model, states) = (self.model, self.model.states(thread)?);
        self.rows.work += model.tasks.threads().len() as u64;
        let woken_by = |row: &Row| match ThreadState::from_row(row) {
            ThreadState::Waiting { reason: WaitReason::Woken(Some(Waker::Thread(by))), .. } => {
                Some(by)
            }
            _ => None,
        };
        let index = states.index_at(sleep.start);
        let before = states.rows_by_index(index.saturating_sub(MAX_BURST_ROWS)..index).rev();
        let burst = before.take_while(|row| row.class != Class::Sleeping).last()?;
        let is_other =
            |other: &ThreadId| model.tasks[*other].process != model.tasks[thread].process;
        let others = model.tasks.threads().iter().map(|(other, _)| other).filter(is_other);
        let since =
            TimeRange::new(burst.start.max(sleep.start - LONG_WAIT_NS), sleep.start + HANDOVER_NS);
        let woken = others.filter_map(|other| {
            let mut rows = model.states(other)?.rows(since).filter(|row| row.start >= since.start);
            Some((rows.rfind(|row| woken_by(row) == Some(thread))?.start, other))
        });
        woken.max().map(|(_, other)| other).or(woken_by(&burst).filter(is_other))
    }

    pub fn wait(&mut self, thread: ThreadId, sleep: &Row) -> Option<Wait> {
        let is_long = sleep.len_ns() >= MIN_WAIT_NS;
        let wait = is_long.then(|| self.model.waits.during(thread, sleep.range()))??;
        self.rows.work += WAIT_WORK;
        Some(self.with_whole_stack(thread, sleep.start, wait))
    }

    /// `/proc` lacks the registers to unwind all of an unfinished wait's stack. A wait that only
    /// repeats the one just before, after a timeout, has the rest of that one's.
    fn with_whole_stack(&self, thread: ThreadId, start: TimeNs, mut wait: Wait) -> Wait {
        let model = self.model;
        let names = |wait: &Wait| Vec::from_iter(frames::user_functions(model, wait.details.stack));
        if wait.details.ending == WaitEnding::Unfinished
            && let Some(earlier) =
                model.waits.during(thread, TimeRange::new(start - MAX_REPEAT_NS, start))
            && earlier.waker.is_none()
            && earlier.details.syscall == wait.details.syscall
            && !names(&wait).is_empty()
            && names(&earlier).starts_with(&names(&wait))
        {
            wait.details.stack = earlier.details.stack;
        }
        wait
    }

    /// Of short uninterruptible sleeps, only some have evidence. The others take the nearest one's.
    fn sampled_wait(&mut self, thread: ThreadId, sleep: &Row) -> Option<Wait> {
        if sleep.class != Class::Uninterruptible || sleep.len_ns() >= LONG_WAIT_NS {
            return None;
        }
        let lane = self.model.waits.lane(thread)?;
        let near = self.rows.starting_from(lane, sleep.start - SAMPLE_REACH_NS).iter();
        let near = near.take_while(|row| row.start < sleep.end + SAMPLE_REACH_NS);
        let short = near.filter(|row| row.len_ns() < LONG_WAIT_NS);
        let nearest = short.min_by_key(|row| row.start.abs_diff(sleep.start))?;
        Some(Wait { range: sleep.range(), waker: None, ..self.model.waits.read(nearest) })
    }

    pub fn cause(&mut self, sleep: &Sleep<'_>) -> Cause {
        let details = sleep.wait.map(|wait| wait.details);
        let flags = [
            sleep.is_uninterruptible,
            sleep.is_io,
            sleep.waker.is_some(),
            sleep.has_timed_out(),
            sleep.has_length_of_delayed_ack(),
        ];
        let known = self.mechanisms.entry((details, sleep.interrupt, flags));
        let mechanism = *known.or_insert_with(|| mechanisms::of_sleep(sleep));
        let WaitDetails { syscall, operation, resource, stack, .. } = details.unwrap_or_default();
        // No member of the set ended such a wait.
        let (operation, resource) =
            match mechanism.purpose == Purpose::Timer && sleep.syscall().starts_with("epoll") {
                true => Default::default(),
                false => (operation, resource),
            };
        let resource = match sleep.interrupt {
            // Such a descriptor is only how a lock's waiter is woken.
            _ if resource.kind == ResourceKind::Anonymous && mechanism.is_repeated => {
                Resource::Unknown
            }
            _ if !self.model.strings[resource.name].is_empty() => Resource::Named(resource.name),
            Some(label) if *mechanism == woken::BY_INTERRUPT => Resource::Interrupt(label),
            _ => Resource::Unknown,
        };
        let holder = sleep.waker.filter(|_| mechanism.waker != WakerRole::None);
        Cause { mechanism, resource, holder, device: sleep.device, syscall, operation, stack }
    }

    /// That of the thread's last sleep that ended by `time`, if it has evidence, and its end.
    pub fn last_cause_before(&mut self, thread: ThreadId, time: TimeNs) -> Option<(Cause, TimeNs)> {
        let states = self.model.states(thread)?;
        let index = states.index_at(time);
        self.rows.work += WAIT_WORK;
        let mut before = states.rows_by_index(index.saturating_sub(MAX_BURST_ROWS)..index).rev();
        let row = before.find(|row| row.class == Class::Sleeping)?;
        let sleep = self.read(thread, &row).0;
        sleep.is_polling().then(|| (self.cause(&sleep), row.end))
    }

    /// For a `sleep` on a lock that timed out and was repeated: who ended the last of the series.
    pub fn releaser(&mut self, thread: ThreadId, sleep: &Row) -> Option<ThreadId> {
        if let Some((_, found)) = self.retries.get(&thread).filter(|it| it.0.contains(sleep.start))
        {
            return *found;
        }
        let states = self.model.states(thread)?;
        let (first, mut series, mut found) = (states.index_at(sleep.start), sleep.range(), None);
        for row in states.rows_by_index(first..first + MAX_RETRY_ROWS) {
            self.rows.work += 1;
            match ThreadState::from_row(&row) {
                ThreadState::Waiting {
                    reason: WaitReason::Woken(Some(Waker::Thread(by))), ..
                } => {
                    found = Some(by);
                    break;
                }
                ThreadState::Running { .. } if row.len_ns() > MAX_RETRY_NS => break,
                _ => series.end = row.end,
            }
        }
        self.retries.insert(thread, (series, found));
        found
    }

    pub fn wait_evidence(
        &mut self,
        thread: ThreadId,
        wait: &Row,
    ) -> impl Iterator<Item = (TimeNs, WaitEvidence)> {
        let lane = self.model.wait_evidence.of(thread);
        let rows = lane.map_or(&[][..], |lane| self.rows.starting_from(lane, wait.start));
        let end = wait.end;
        let inside = rows.iter().take_while(move |row| row.start < end);
        inside.map(|row| (row.start, WaitEvidence::from_row(row)))
    }

    /// A packet over loopback is received in a soft interrupt of its sender's own making: one that
    /// follows no hard interrupt, on top of a task that is not there to run it.
    fn sender(&mut self, label: LabelId, cpu: CpuId, time: TimeNs) -> Option<ThreadId> {
        let model = self.model;
        if model.labels[label].kind != LabelKind::SoftIrq || model.label_name(label) != "NET_RX" {
            return None;
        }
        let interrupts = model.tracks[model.cpus[cpu].interrupts?].lane();
        // A thread on another CPU is woken a moment after that interrupt has ended.
        let lately = self.rows.starting_from(interrupts, time - HANDOVER_NS).iter();
        let lately =
            lately.take_while(|row| row.start <= time).filter(|row| row.label() == Some(label));
        let start = lately.last().copied().or_else(|| self.rows.at(interrupts, time).0)?.start;
        let before = interrupts.rows(TimeRange::new(start - DEVICE_LEAD_NS, start));
        let is_hard = |label| model.labels[label].kind == LabelKind::HardIrq;
        let mut hard = before.filter_map(|row| row.label()).filter(|&label| is_hard(label));
        let run = self.rows.at(model.tracks[model.cpus[cpu].runs?].lane(), start).0?;
        let thread = CpuRun::from_row(&run)?.thread;
        let is_from_device = hard.any(|label| interrupts::number(model, label).is_some());
        (!is_from_device && !interrupts::is_served_by(model, thread)).then_some(thread)
    }
}
