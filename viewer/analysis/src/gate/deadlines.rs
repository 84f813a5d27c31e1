//! Whether deadlines are known to have been met.

use ringscope_model::format::{duration, time_in_steps};
use ringscope_model::store::{Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Gap, GapReason, Model, ThreadId, ThreadState, TrackKind};

use crate::completeness::{DataKind, OpenSpan, missing_data};
use crate::filter::Filter;
use crate::late::{Deadline, DeadlineResult};

/// A recorder starts and stops its CPUs one after the other, within about this long.
const EDGE_NS: i64 = 20_000_000;

/// Why each deadline does not pass, in a sentence each. `results` are in the order of `deadlines`.
pub fn deadline_failures(
    model: &Model,
    filter: &Filter,
    deadlines: &[Deadline],
    results: &[DeadlineResult],
) -> Vec<String> {
    let mut failures = Vec::new();
    for (deadline, result) in deadlines.iter().zip(results) {
        if result.misses > 0 || result.checked == 0 {
            failures.push(result.text.clone());
        } else {
            let check =
                DeadlineCheck { model, filter, deadline, window: recorded_window(model, filter) };
            let sentence =
                |doubt| format!("{} may have missed its deadline unseen: {doubt}", deadline.name);
            failures.extend(check.doubts(result.worst_ns).into_iter().map(sentence));
        }
    }
    failures
}

/// The filter's window, less the time before recording was first switched on and after it was last
/// switched off.
fn recorded_window(model: &Model, filter: &Filter) -> TimeRange {
    let (all, mut window) = (model.range(), filter.search_range(model));
    for gap in model.gaps.iter().filter(|gap| gap.reason == GapReason::Disabled) {
        if gap.range.start <= all.start + EDGE_NS {
            window.start = window.start.max(gap.range.end);
        } else if gap.range.end >= all.end - EDGE_NS {
            window.end = window.end.min(gap.range.start);
        }
    }
    TimeRange::new(window.start, window.end)
}

struct DeadlineCheck<'a> {
    model: &'a Model,
    filter: &'a Filter,
    deadline: &'a Deadline,
    window: TimeRange,
}

impl DeadlineCheck<'_> {
    /// `worst_ns` is the longest that was seen to end.
    fn doubts(&self, worst_ns: i64) -> Vec<String> {
        let (model, threads) = (self.model, self.threads());
        let names_spans =
            model.labels.all().iter().any(|(label, _)| self.deadline.names_label(model, label));
        let names_spans = names_spans && self.spans().next().is_some();
        let missing = missing_data(model, self.window).into_iter().filter(|missing| {
            (names_spans && missing.affects(DataKind::Spans))
                || (!threads.is_empty()
                    && missing.affects(DataKind::Scheduling)
                    && !missing.has_gaps)
        });
        let mut doubts: Vec<String> = missing.map(|missing| missing.reason).collect();
        doubts.dedup();

        // One that is under way when the recording is stopped counts if it is unusually long by then.
        let is_doubtful = |&(row, open): &(Row, Option<OpenSpan>)| {
            open.is_some_and(|open| open != OpenSpan::UnderWay || row.len_ns() > worst_ns)
        };
        if names_spans && let Some((row, _)) = self.spans().find(is_doubtful) {
            doubts.push(format!("the one that began at {} did not end", self.time(row.start)));
        }
        // Spans, and threads that come and go, can lie wholly inside a gap.
        let can_hide = |gap: &&Gap| match gap.reason {
            GapReason::Disabled => names_spans || threads.len() > 1,
            _ => threads.iter().filter(|&&it| model.tasks[it].born.is_some()).count() > 1,
        };
        let mut gaps = model.gaps.iter().filter(can_hide).map(|gap| gap.range.clip(self.window));
        let unseen = threads.iter().find_map(|&thread| self.unseen_stretch(thread));
        if let Some(range) = unseen.or_else(|| gaps.find(|it| it.len_ns() > self.deadline.limit_ns))
        {
            let (len, start) = (duration(range.len_ns()), self.time(range.start));
            doubts.push(format!("not all that it did in the {len} from {start} was recorded"));
        }
        doubts
    }

    /// Those of the recorded command, or others if it has none of that name.
    fn threads(&self) -> Vec<ThreadId> {
        let model = self.model;
        let mut threads: Vec<ThreadId> = (model.tasks.threads().iter().map(|(thread, _)| thread))
            .filter(|&it| {
                self.deadline.names_thread(model, it) && self.filter.allows_thread(model, it)
            })
            .filter(|&thread| model.states(thread).is_some())
            .collect();
        if threads.iter().any(|&thread| model.tasks.process_of(thread).is_target) {
            threads.retain(|&thread| model.tasks.process_of(thread).is_target);
        }
        threads
    }

    fn spans(&self) -> impl Iterator<Item = (Row, Option<OpenSpan>)> {
        let model = self.model;
        let is_named: Vec<bool> = model
            .labels
            .all()
            .iter()
            .map(|(label, _)| self.deadline.names_label(model, label))
            .collect();
        let tracks = (model.tracks.values()).filter(move |it| {
            it.kind == TrackKind::Spans && self.filter.allows_owner(model, it.owner)
        });
        let rows = tracks.flat_map(|track| {
            track
                .lanes()
                .iter()
                .flat_map(|lane| lane.rows(self.window))
                .map(move |row| (track, row))
        });
        rows.filter(move |(_, row)| row.label().is_some_and(|label| is_named[label.0 as usize]))
            .map(move |(track, row)| (row, OpenSpan::of(model, track, &row)))
    }

    /// The first stretch between two sleeps that is longer than the deadline, and partly unknown.
    /// A shorter one holds no miss, whatever the kernel left out of it.
    fn unseen_stretch(&self, thread: ThreadId) -> Option<TimeRange> {
        let (model, lane) = (self.model, self.model.states(thread)?);
        let life = model.tasks[thread].life_in(self.window);
        let has_gap =
            |range: TimeRange| model.gaps.iter().any(|it| !it.range.clip(range).is_empty());
        let is_last = |row: &Row| row.end >= lane.end();
        let (mut awake_since, mut is_unseen, mut previous_end) = (None, false, None);
        for (row, index) in lane.rows(life).zip(lane.index_at(life.start)..) {
            let range = row.range().clip(life);
            // A thread shows first when it is woken or runs. Without a gap, it slept until then.
            let is_before_first = index == 0 && row.class == Class::Unknown;
            let is_stopping = is_last(&row) && row.start >= model.range().end - EDGE_NS;
            if row.class == Class::Sleeping || ((is_before_first || is_stopping) && !has_gap(range))
            {
                (awake_since, is_unseen, previous_end) = (None, false, Some(range.end));
                continue;
            }
            let start = previous_end.replace(range.end).unwrap_or(range.start);
            let stretch = TimeRange::new(*awake_since.get_or_insert(start), range.end);
            is_unseen |= start < range.start
                || match ThreadState::from_row(&row) {
                    ThreadState::Unknown => true,
                    ThreadState::Running { .. } => false,
                    // The wait that the recording ends in is no part of a measured cycle.
                    _ => is_last(&row),
                };
            if is_unseen && stretch.len_ns() > self.deadline.limit_ns {
                return Some(stretch);
            }
        }
        None
    }

    fn time(&self, time: TimeNs) -> String {
        time_in_steps(time - self.model.range().start, 1_000_000, 1_000_000_000)
    }
}
