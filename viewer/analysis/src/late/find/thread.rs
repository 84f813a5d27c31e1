//! Watches one thread's states for long delays, missed periods and missed deadlines.

use ringscope_model::store::{Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    Model, Priority, ResourceKind, ThreadId, ThreadState, Wait, WaitReason, Waker,
};

use super::period::{ANY_WAKEUPS, Cycle, PeriodWatch, TIMERS};
use super::worst::{Longest, Score};
use crate::evidence::interrupts::{self, Role};
use crate::evidence::{Purpose, SleepReader};
use crate::late::Deadline;
use crate::late::candidate::{Anomaly, Candidate};
use crate::words;

/// From how long a delay or an overrun is a finding. Ordinary threads wait for a time slice now
/// and then even on a quiet machine, so they get more room than those that keep time.
const REAL_TIME_NS: i64 = 1_000_000;
const PERIODIC_NS: i64 = 2_000_000;
const ORDINARY_NS: i64 = 5_000_000;
/// For a thread outside the recorded command, unless it has asked to run last.
const BYSTANDER_NS: i64 = 20_000_000;

/// A thread is starved if delays of `REAL_TIME_NS` or more add up to this, and to a tenth of the
/// time in which they happen. Then each of them is a finding.
const STARVED_NS: i64 = 25_000_000;

pub(super) struct ThreadWatch {
    thread: ThreadId,
    /// Delays below this are of no interest.
    floor_ns: i64,
    delays: Longest,
    long_delays_ns: i64,
    long_delays_span: Option<TimeRange>,
    pub longest_delay_ns: i64,
    priority: Option<Priority>,
    real_time_since: Option<TimeNs>,
    last: Option<Row>,
    /// Cycles from timer to timer, with any other waits inside them.
    timed: Series,
    /// Cycles from any wakeup to the next.
    woken: Series,
    /// When the thread first slept after the last timer.
    first_sleep: Option<TimeNs>,
    /// The index and the limit of each deadline that names the thread.
    deadlines: Vec<(usize, i64)>,
}

struct Series {
    woke: Option<TimeNs>,
    last_cycle: Option<Cycle>,
    /// Within the present cycle.
    wakeups: u64,
    period: PeriodWatch,
    /// One for each of the thread's deadlines.
    scores: Vec<Score>,
}

impl ThreadWatch {
    pub fn new(thread: ThreadId, deadlines: Vec<(usize, i64)>, min_delay_ns: Option<i64>) -> Self {
        let series = |regularity| Series {
            woke: None,
            last_cycle: None,
            wakeups: 0,
            period: PeriodWatch::new(regularity),
            scores: vec![Score::default(); deadlines.len()],
        };
        Self {
            thread,
            floor_ns: min_delay_ns.map_or(REAL_TIME_NS, |ns| ns.min(REAL_TIME_NS)),
            delays: Longest::default(),
            long_delays_ns: 0,
            long_delays_span: None,
            longest_delay_ns: 0,
            priority: None,
            real_time_since: None,
            last: None,
            timed: series(&TIMERS),
            woken: series(&ANY_WAKEUPS),
            first_sleep: None,
            deadlines,
        }
    }

    /// The deadlines that name a thread now. They change if it is renamed.
    pub fn deadlines_of(model: &Model, thread: ThreadId, all: &[Deadline]) -> Vec<(usize, i64)> {
        let named =
            all.iter().enumerate().filter(|(_, deadline)| deadline.names_thread(model, thread));
        named.map(|(index, deadline)| (index, deadline.limit_ns)).collect()
    }

    pub fn has_deadlines(&self, deadlines: &[(usize, i64)]) -> bool {
        self.deadlines == deadlines
    }

    #[inline]
    pub fn take(&mut self, model: &Model, row: Row) {
        let state = ThreadState::from_row(&row);
        match state {
            ThreadState::Running { priority: Some(priority), .. } => {
                self.priority = Some(priority);
                // It had this priority during the wait that the run ends.
                let since = self.real_time_since.or(self.last.map(|wait| wait.start));
                self.real_time_since =
                    since.filter(|_| words::is_real_time(priority)).or(self.real_time_since);
            }
            ThreadState::Waiting { is_whole: true, .. } => self.take_delay(row.range()),
            ThreadState::Sleeping => self.first_sleep = self.first_sleep.or(Some(row.start)),
            ThreadState::Unknown => self.break_off(row.range()),
            _ => {}
        }
        let last = self.last.replace(row);
        let slept = last.filter(|last| last.class == Class::Sleeping).map(|last| last.start);
        let waker = match state {
            ThreadState::Waiting { reason: WaitReason::Woken(waker), .. }
                if slept.is_some() || self.woken.woke.is_none() =>
            {
                waker
            }
            ThreadState::Running { .. } if slept.is_some() || self.woken.woke.is_none() => None,
            _ => return,
        };
        let by_timer = matches!(waker, Some(Waker::Interrupt { label, .. })
            if matches!(interrupts::role(model, label), Role::Timer | Role::Unnamed));
        self.woken.wake(self.thread, &self.deadlines, slept, row.start, by_timer);
        if by_timer {
            self.timed.wake(self.thread, &self.deadlines, slept, row.start, by_timer);
            self.first_sleep = None;
        } else if waker.is_none() {
            // The wakeup that is missing may have been the timer's.
            self.timed.woke = None;
        } else {
            self.timed.wakeups += 1;
        }
    }

    #[inline]
    fn take_delay(&mut self, range: TimeRange) {
        self.longest_delay_ns = self.longest_delay_ns.max(range.len_ns());
        if range.len_ns() >= self.floor_ns {
            self.delays.add(Candidate {
                thread: self.thread,
                range,
                anomaly: Anomaly::Delay { period_ns: None },
            });
        }
        if range.len_ns() >= REAL_TIME_NS {
            self.long_delays_ns += range.len_ns();
            self.long_delays_span =
                Some(self.long_delays_span.map_or(range, |span| span.hull(range)));
        }
    }

    /// Nothing is known of `gap`, so the cycles under way end there if it could hide their end.
    fn break_off(&mut self, gap: TimeRange) {
        let was_awake = self.last.is_some_and(|last| last.class != Class::Sleeping);
        for is_timed in [false, true] {
            let cut = self.cut_cycle(is_timed, false);
            let series = if is_timed { &mut self.timed } else { &mut self.woken };
            if was_awake && series.spans(gap) {
                continue;
            }
            if let Some((range, is_whole)) = cut {
                check(&mut series.scores, self.thread, &self.deadlines, range, is_whole);
                series.period.add_cut(self.thread, range, is_timed, series.wakeups);
            }
            series.woke = None;
        }
    }

    /// The work of the cycle that is under way after the last row, and whether it was seen to end.
    fn cut_cycle(&self, is_timed: bool, has_died: bool) -> Option<(TimeRange, bool)> {
        let (last, series) = (self.last?, if is_timed { &self.timed } else { &self.woken });
        let (end, is_whole) = match (ThreadState::from_row(&last), self.first_sleep) {
            // After its last cycle a thread may wait for others to end, which is no part of it.
            (_, Some(slept)) if is_timed && has_died => (slept, true),
            (ThreadState::Sleeping, _) => (last.start, true),
            (ThreadState::Running { .. }, _) => (last.end, has_died),
            // Such a row lasts until the recording ends, which may be long after its last event.
            _ => (last.start, false),
        };
        Some((TimeRange::new(series.woke?, end), is_whole))
    }

    /// Adds what was found to `candidates`, and to the `scores` of all deadlines. In a program that
    /// serves requests, a delay must reach `serving_floor_ns` unless the thread keeps time.
    pub fn conclude(
        &self,
        model: &Model,
        (is_bystander, serving_floor_ns): (bool, i64),
        min_delay_ns: Option<i64>,
        candidates: &mut Vec<Candidate>,
        scores: &mut [Score],
    ) {
        let timed = self.timed.period.conclude(self.thread);
        let is_timed = timed.is_regular();
        self.add_scores(model, is_timed, scores);
        let findings = if is_timed { timed } else { self.woken.period.conclude(self.thread) };
        let is_starved = self
            .long_delays_span
            .is_some_and(|span| self.long_delays_ns >= STARVED_NS.max(span.len_ns() / 10));
        let is_niced = self.priority.is_some_and(|priority| priority > words::DEFAULT_PRIORITY);
        let threshold_ns = |candidate: &Candidate| {
            let is_after =
                |since: Option<TimeNs>| since.is_some_and(|since| since <= candidate.range.start);
            if is_bystander {
                if is_niced { i64::MAX } else { BYSTANDER_NS }
            } else if is_starved || is_after(self.real_time_since) {
                REAL_TIME_NS
            } else if is_after(findings.since) {
                PERIODIC_NS
            } else {
                ORDINARY_NS
            }
        };
        let period_ns = self.timed.last_cycle.map_or(i64::MAX, |it| it.next - it.woke);
        let keeps_time = self.real_time_since.is_some() || (is_timed && period_ns <= BYSTANDER_NS);
        let floor_ns = if keeps_time { 0 } else { serving_floor_ns };
        let is_long = |delay: &Candidate| {
            delay.len_ns() >= min_delay_ns.unwrap_or_else(|| threshold_ns(delay).max(floor_ns))
        };
        candidates.extend(self.delays.longest().into_iter().filter(is_long));
        // Daemons, kernel threads and the housekeeping of a server fall into a rhythm and out of it
        // for reasons of their own.
        if (!is_bystander && floor_ns == 0) || (self.real_time_since.is_some() && is_timed) {
            let missed = findings.missed.longest().into_iter();
            candidates.extend(missed.filter(|miss| miss.len_ns() >= threshold_ns(miss)));
        }
    }

    fn add_scores(&self, model: &Model, is_timed: bool, all: &mut [Score]) {
        let mut scores = if is_timed { &self.timed } else { &self.woken }.scores.clone();
        let has_died = model.tasks[self.thread].died.is_some();
        let cut = self.cut_cycle(is_timed, has_died);
        if let Some((mut range, is_whole)) = cut {
            if is_timed && let Some(end) = end_of_needed_waits(model, self.thread, range.end) {
                range.end = end;
            }
            check(&mut scores, self.thread, &self.deadlines, range, is_whole);
        }
        for (score, &(index, _)) in scores.iter().zip(&self.deadlines) {
            all[index].add(score);
        }
    }
}

impl Series {
    /// Whether `gap` is too short for a sleep, or the smaller part of a cycle that has overrun.
    fn spans(&self, gap: TimeRange) -> bool {
        self.woke.zip(self.last_cycle).is_some_and(|(woke, last)| {
            let worked_ns = gap.start - woke;
            gap.len_ns() < (last.next - last.slept) / 2
                || (worked_ns > 2 * (last.next - last.woke) && gap.len_ns() < worked_ns / 4)
        })
    }

    #[inline]
    fn wake(
        &mut self,
        thread: ThreadId,
        deadlines: &[(usize, i64)],
        slept: Option<TimeNs>,
        time: TimeNs,
        by_timer: bool,
    ) {
        let wakeups = std::mem::take(&mut self.wakeups);
        if let Some((woke, slept)) = self.woke.replace(time).zip(slept) {
            self.period.add(
                thread,
                *self.last_cycle.insert(Cycle { woke, slept, next: time, by_timer, wakeups }),
            );
            check(&mut self.scores, thread, deadlines, TimeRange::new(woke, slept), true);
        }
    }
}

/// What follows a thread's last cycle is no part of it, but for its waits for data or a lock.
fn end_of_needed_waits(model: &Model, thread: ThreadId, since: TimeNs) -> Option<TimeNs> {
    let mut sleeps = SleepReader::new(model);
    let is_needed = |wait: &Wait| {
        let sleep = sleeps.read(thread, &SleepReader::row_of(wait)).0;
        let purpose = sleeps.cause(&sleep).mechanism.purpose;
        matches!(purpose, Purpose::HeldUp | Purpose::Reply)
            || (purpose == Purpose::Unclear
                && (sleep.is_on_socket() || sleep.resource_kind() == ResourceKind::Pipe))
    };
    let waits = model.waits.of(thread, TimeRange::new(since, model.range().end));
    waits.take_while(is_needed).last().map(|wait| wait.range.end.max(since))
}

fn check(
    scores: &mut [Score],
    thread: ThreadId,
    deadlines: &[(usize, i64)],
    range: TimeRange,
    is_whole: bool,
) {
    for (score, &(_, limit_ns)) in scores.iter_mut().zip(deadlines) {
        score.check(
            Candidate {
                thread,
                range,
                anomaly: Anomaly::Deadline { label: None, limit_ns, details: None },
            },
            is_whole,
        );
    }
}
