//! Infers the period of a series of wakeups, and finds the cycles that missed it.
//!
//! Cycles are judged against their neighbours, some hundreds at a time, so memory stays bounded
//! and a thread may change its period.

use ringscope_model::ThreadId;
use ringscope_model::time::{TimeNs, TimeRange};

use super::worst::Longest;
use crate::late::candidate::{Anomaly, Candidate};

/// Cycles that are judged at once, with as many more to show what is usual.
const BATCH: usize = 128;

/// A long cycle with more wakeups, after which the rhythm does not return, was other work.
const MAX_LAST_WAKEUPS: u64 = 16;

/// From one wakeup to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cycle {
    pub woke: TimeNs,
    /// The start of the sleep that ends it.
    pub slept: TimeNs,
    pub next: TimeNs,
    /// Whether a timer ended that sleep.
    pub by_timer: bool,
    /// How often it was woken in between.
    pub wakeups: u64,
}

impl Cycle {
    fn len_ns(&self) -> i64 {
        self.next - self.woke
    }

    fn busy_ns(&self) -> i64 {
        self.slept - self.woke
    }
}

/// What it takes for wakeups to count as regular.
pub(super) struct Regularity {
    min_cycles: usize,
    min_period_ns: i64,
    /// Of the cycles, this many in a hundred must be within an eighth of the median.
    min_percent: usize,
}

/// A thread that sleeps on a timer means to keep time.
pub(super) const TIMERS: Regularity =
    Regularity { min_cycles: 6, min_period_ns: 50_000, min_percent: 60 };

/// Other wakeups may be regular by chance, as in a pipeline that runs at full speed.
pub(super) const ANY_WAKEUPS: Regularity =
    Regularity { min_cycles: 12, min_period_ns: 1_000_000, min_percent: 70 };

#[derive(Clone)]
pub(super) struct PeriodWatch {
    regularity: &'static Regularity,
    pending: Vec<Cycle>,
    findings: PeriodFindings,
}

#[derive(Clone, Default)]
pub(super) struct PeriodFindings {
    cycles: usize,
    regular_cycles: usize,
    /// The start of the first regular cycle. What comes before is the thread's start.
    pub since: Option<TimeNs>,
    pub missed: Longest,
}

impl PeriodFindings {
    pub fn is_regular(&self) -> bool {
        self.regular_cycles > self.cycles / 2
    }
}

#[derive(Clone, Copy)]
struct UsualCycle {
    period_ns: i64,
    busy_ns: i64,
}

impl PeriodWatch {
    pub fn new(regularity: &'static Regularity) -> Self {
        Self { regularity, pending: Vec::new(), findings: PeriodFindings::default() }
    }

    #[inline]
    pub fn add(&mut self, thread: ThreadId, cycle: Cycle) {
        self.pending.push(cycle);
        if self.pending.len() == 2 * BATCH {
            let mut findings = std::mem::take(&mut self.findings);
            self.judge(thread, BATCH, &mut findings);
            self.findings = findings;
            self.pending.drain(..BATCH);
        }
    }

    /// Takes the `work` of a cycle whose end is not known, if that alone makes it a long one.
    pub fn add_cut(&mut self, thread: ThreadId, work: TimeRange, by_timer: bool, wakeups: u64) {
        if self.pending.last().is_some_and(|last| work.len_ns() > last.len_ns()) {
            self.add(
                thread,
                Cycle { woke: work.start, slept: work.end, next: work.end, by_timer, wakeups },
            );
        }
    }

    /// The findings on all cycles so far.
    pub fn conclude(&self, thread: ThreadId) -> PeriodFindings {
        let mut findings = self.findings.clone();
        self.judge(thread, self.pending.len(), &mut findings);
        findings
    }

    fn judge(&self, thread: ThreadId, count: usize, findings: &mut PeriodFindings) {
        findings.cycles += count;
        let Some(usual) = self.usual_cycle() else { return };
        findings.regular_cycles += count;
        for (index, cycle) in self.pending[..count].iter().enumerate() {
            findings.since = findings.since.or(usual.fits(cycle).then_some(cycle.woke));
            if let Some((range, anomaly)) = usual.miss(cycle, &self.pending[index + 1..])
                && findings.since.is_some()
            {
                findings.missed.add(Candidate { thread, range, anomaly });
            }
        }
    }

    fn usual_cycle(&self) -> Option<UsualCycle> {
        let (cycles, regularity) = (&self.pending, self.regularity);
        let span_ns = cycles.last()?.next - cycles[0].woke;
        // The median is at most twice the mean, which rules out a storm of wakeups at no cost.
        if cycles.len() < regularity.min_cycles
            || span_ns / (cycles.len() as i64) < regularity.min_period_ns / 2
        {
            return None;
        }
        let median = |measure: fn(&Cycle) -> i64| {
            let mut values: Vec<i64> = cycles.iter().map(measure).collect();
            *values.select_nth_unstable(cycles.len() / 2).1
        };
        let usual =
            UsualCycle { period_ns: median(Cycle::len_ns), busy_ns: median(Cycle::busy_ns) };
        let fitting = cycles.iter().filter(|cycle| usual.fits(cycle)).count();
        let is_regular = fitting * 100 >= cycles.len() * regularity.min_percent
            && usual.period_ns >= regularity.min_period_ns
            // A thread that hardly sleeps keeps the pace of its work, not of a clock.
            && usual.busy_ns < usual.period_ns - usual.period_ns / 10;
        is_regular.then_some(usual)
    }
}

impl UsualCycle {
    fn fits(&self, cycle: &Cycle) -> bool {
        (cycle.len_ns() - self.period_ns).abs() <= self.period_ns / 8
    }

    fn miss(&self, cycle: &Cycle, later: &[Cycle]) -> Option<(TimeRange, Anomaly)> {
        let period_ns = self.period_ns;
        let late_ns = cycle.len_ns() - period_ns;
        if late_ns < period_ns / 2 {
            return None;
        }
        let overran =
            cycle.busy_ns() > period_ns || cycle.busy_ns() - self.busy_ns >= period_ns / 2;
        // After a sleep that is merely long, only the return of the rhythm shows that it was due.
        let resumes = later.iter().take(4).any(|cycle| self.fits(cycle));
        if overran && (resumes || (cycle.by_timer && cycle.wakeups <= MAX_LAST_WAKEUPS)) {
            return Some((TimeRange::new(cycle.woke, cycle.slept), Anomaly::Overrun { period_ns }));
        }
        // A thread may choose a longer sleep. It did not if it woke off its beat and then on it.
        let is_on_beat = |time: TimeNs| {
            let phase_ns = (time - cycle.woke) % period_ns;
            phase_ns.min(period_ns - phase_ns) <= period_ns / 32
        };
        let was_due =
            !cycle.by_timer || (!is_on_beat(cycle.next) && is_on_beat(later.first()?.next));
        let range = TimeRange::new(cycle.woke + period_ns, cycle.next);
        (resumes && was_due && late_ns >= period_ns)
            .then_some((range, Anomaly::LateWakeup { period_ns }))
    }
}
