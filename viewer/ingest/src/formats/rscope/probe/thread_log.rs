//! One thread's regions and marks, or its calls, as a track of spans and a track of instants.

use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{DiagnosticKind, LogId, Model, Owner, StrId, ThreadId, TrackId, TrackKind};
use ringscope_protocol::frame::FrameError;
use ringscope_protocol::probe::{Run, Step};

use super::sites::{ProbeSites, Usage};
use crate::formats::rscope::FrameContext;

pub(super) struct ThreadLog {
    thread: ThreadId,
    is_calls: bool,
    spans: Option<TrackId>,
    points: Option<TrackId>,
    log: Option<LogId>,
    /// The index of the run that is due; `None` before the first.
    next_index: Option<u64>,
    last_time: TimeNs,
    in_gap: bool,
    counts: LogCounts,
}

/// What one run held.
#[derive(Default)]
struct LogCounts {
    spans: u64,
    points: u64,
    too_deep: u64,
    unwound: u64,
    cut_off: u64,
}

impl ThreadLog {
    pub fn new(run: &Run, context: &mut FrameContext<'_>) -> Self {
        let time = context.clock.time(run.start_ns);
        let model = &mut *context.model;
        let thread = context.kernel.tasks.thread_at(model, run.pid, run.tid, time);
        if model.tasks[thread].name == StrId::default() {
            let name = model.strings.intern(&run.thread_name);
            model.tasks[thread].name = name;
            let process = model.tasks[thread].process;
            let process = &mut model.tasks[process];
            if process.name == StrId::default() {
                process.name = name;
            }
        }
        Self {
            thread,
            is_calls: run.is_calls,
            spans: None,
            points: None,
            log: model.events.are_kept().then(|| model.events.add_log()),
            next_index: None,
            last_time: model.range().start.min(time),
            in_gap: false,
            counts: LogCounts::default(),
        }
    }

    pub fn read(
        &mut self,
        run: &Run,
        sites: &mut ProbeSites,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        // A later snapshot repeats what an earlier one held.
        if self.next_index.is_some_and(|next| run.index < next) {
            return Ok(());
        }
        let (model, clock) = (&mut *context.model, context.clock);
        let start = clock.time(run.start_ns);
        if self.next_index != Some(run.index) {
            // What happened in the runs that are missing is not known.
            self.apply(self.last_time, Step::Cut, sites, model);
            self.in_gap = self.next_index.is_some();
            for (&site, &since_ns) in run.open_sites.iter().zip(&run.open_since_ns) {
                self.apply(clock.time(since_ns), Step::Resume(site), sites, model);
                self.in_gap = true;
            }
            self.apply(start, if run.in_gap { Step::GapBegin } else { Step::GapEnd }, sites, model);
        }
        self.next_index = Some(run.index.saturating_add(1));
        let is_whole =
            run.read(|time_ns, step| self.apply(clock.time(time_ns), step, sites, model));
        model.cover(self.last_time);
        if self.counts.spans + self.counts.points > 0 {
            model.cover(start);
        }
        self.account(run, TimeRange::new(start, self.last_time), context);
        if is_whole { Ok(()) } else { Err(FrameError::Malformed("steps without times")) }
    }

    pub fn finish(&mut self, end: TimeNs, model: &mut Model) {
        let end = self.within_life(end, model).max(self.last_time);
        self.fill_gap(end, model);
        self.cut(end, model);
        self.note_counts(None, model);
    }

    #[inline(always)]
    fn apply(&mut self, time: TimeNs, step: Step, sites: &mut ProbeSites, model: &mut Model) {
        let time = if step == Step::Cut { self.within_life(time, model) } else { time };
        let time = time.max(self.last_time);
        self.fill_gap(time, model);
        self.last_time = time;
        match step {
            Step::Enter(site) => {
                let (label, details) = sites.get(site, Usage::Span, self.is_calls, model);
                let track = self.spans(model);
                if !model.tracks[track].enter(time, label, Some(details)) {
                    self.counts.too_deep += 1;
                    self.add_point(time, label.0, details, model);
                }
                self.counts.spans += 1;
                self.log(time, details, model);
            }
            Step::Resume(site) => {
                let (label, details) = sites.get(site, Usage::Continued, self.is_calls, model);
                let track = self.spans(model);
                model.tracks[track].enter(time, label, Some(details));
            }
            Step::Point(site) => {
                let (label, details) = sites.get(site, Usage::Point, self.is_calls, model);
                self.add_point(time, label.0, details, model);
                self.counts.points += 1;
                self.log(time, details, model);
            }
            Step::Exit | Step::Unwound => {
                if let Some(track) = self.spans {
                    model.tracks[track].leave(time);
                }
                self.counts.unwound += u64::from(step == Step::Unwound);
            }
            Step::GapBegin => self.in_gap = true,
            Step::GapEnd => self.in_gap = false,
            Step::Cut => self.cut(time, model),
            _ => {}
        }
    }

    /// The recorder notices a thread's death a little late.
    fn within_life(&self, time: TimeNs, model: &Model) -> TimeNs {
        model.tasks[self.thread].died.map_or(time, |died| died.min(time))
    }

    fn cut(&mut self, time: TimeNs, model: &mut Model) {
        if let Some(track) = self.spans {
            self.counts.cut_off += model.tracks[track].abandon_open_spans(time) as u64;
        }
    }

    /// A gap lies where the missing spans would, so that it is no part of anyone's own time.
    #[inline(always)]
    fn fill_gap(&mut self, until: TimeNs, model: &mut Model) {
        if self.in_gap && self.last_time < until {
            let gap =
                Row { start: self.last_time, end: until, class: Class::Unknown, ..Row::default() };
            let track = self.spans(model);
            let depth = model.tracks[track].depth();
            if let Some(lane) = model.tracks[track].lane_at_depth(depth) {
                lane.push(gap);
            }
        }
    }

    #[inline(always)]
    fn spans(&mut self, model: &mut Model) -> TrackId {
        let (owner, name) =
            (Owner::Thread(self.thread), if self.is_calls { "Calls" } else { "Regions" });
        *self.spans.get_or_insert_with(|| model.add_track(TrackKind::Spans, owner, name))
    }

    #[inline]
    fn add_point(&mut self, time: TimeNs, label: u32, details: BlobId, model: &mut Model) {
        let (owner, name) =
            (Owner::Thread(self.thread), if self.is_calls { "Entries" } else { "Marks" });
        let track =
            *self.points.get_or_insert_with(|| model.add_track(TrackKind::Instants, owner, name));
        model.tracks[track].lane_mut().push(Row::instant(
            time,
            label.into(),
            BlobId::code(Some(details)),
        ));
    }

    #[inline(always)]
    fn log(&self, time: TimeNs, details: BlobId, model: &mut Model) {
        if let Some(log) = self.log {
            model.events.push(log, time, Some(self.thread), details);
        }
    }

    fn account(&mut self, run: &Run, range: TimeRange, context: &mut FrameContext<'_>) {
        let source = &mut context.model.sources[context.source];
        let names = if self.is_calls { ["function"; 2] } else { ["region", "mark"] };
        for (name, count) in names.into_iter().zip([self.counts.spans, self.counts.points]) {
            if count > 0 {
                source.count_events(name, count);
            }
        }
        source.lost = source.lost.saturating_add(run.dropped).saturating_add(run.skipped);
        source.overwritten = source.overwritten.saturating_add(run.overwritten);
        let missing = [
            (DiagnosticKind::LostEvents, run.dropped, "were dropped, since their ring was full"),
            (
                DiagnosticKind::LostEvents,
                run.skipped,
                "were skipped, since they interrupted the recording of another",
            ),
            (DiagnosticKind::Overwritten, run.overwritten, "were overwritten by newer ones"),
        ];
        self.note(missing, Some(range), context.model);
        self.note_counts(Some(range), context.model);
    }

    fn note_counts(&mut self, range: Option<TimeRange>, model: &mut Model) {
        let LogCounts { too_deep, unwound, cut_off, .. } = std::mem::take(&mut self.counts);
        let oddities = [
            (DiagnosticKind::TooDeep, too_deep, "were nested too deeply to keep their durations"),
            (
                DiagnosticKind::Unclosed,
                unwound,
                "were left by a jump or an exception, and end at the thread's next call or return",
            ),
            (
                DiagnosticKind::Unclosed,
                cut_off,
                "were still open when their thread or the recording ended",
            ),
        ];
        self.note(oddities, range, model);
    }

    fn note(
        &self,
        notes: [(DiagnosticKind, u64, &str); 3],
        range: Option<TimeRange>,
        model: &mut Model,
    ) {
        for (kind, count, text) in notes.into_iter().filter(|&(_, count, _)| count > 0) {
            let subject = if self.is_calls { "calls" } else { "regions" };
            model.diagnostics.add(kind, count, range, &format!("{subject} {text}"));
        }
    }
}
