//! What programs write to `trace_marker`, in the form that Android's atrace made common.

use ringscope_model::store::{BlobId, Class};
use ringscope_model::time::TimeNs;
use ringscope_model::{
    DiagnosticKind, LabelKind, Model, Owner, ProcessId, StrId, ThreadId, TrackId, TrackKind, Unit,
};
use rustc_hash::FxHashMap;

use super::async_spans::AsyncSpans;
use super::event::{Action, Marker};
use super::gap_ranges::GapRanges;

/// Any text that is no span and no counter is an instant with that name.
pub(super) fn parse(model: &mut Model, text: &str) -> Action {
    parse_atrace(model, text).unwrap_or_else(|| {
        Action::Marker(Marker::Instant(model.label(LabelKind::Mark, "mark", text)), None)
    })
}

fn parse_atrace(model: &mut Model, text: &str) -> Option<Action> {
    let mut parts = text.splitn(3, '|');
    let (letter, pid) = (parts.next()?, parts.next().and_then(|pid| pid.parse().ok()));
    let rest = parts.next().or((letter == "E").then_some(""))?;
    let mut fields = rest.split('|');
    let (name, number) = (fields.next()?, fields.next());
    let marker = match letter {
        "B" => Marker::Begin(model.label(LabelKind::Region, "", rest)),
        "E" => Marker::End((!name.is_empty()).then(|| model.strings.intern(name))),
        "I" | "N" => Marker::Instant(model.label(LabelKind::Mark, "mark", rest)),
        "C" => Marker::Counter(model.strings.intern(name), number?.trim().parse().ok()?),
        "S" | "F" | "G" | "H" => {
            let (names, cookie) = rest.rsplit_once('|')?;
            let key = (model.strings.intern(name), cookie.trim().parse().ok()?);
            let span_name = names.rsplit('|').next()?;
            match letter {
                "S" | "G" => Marker::AsyncBegin(key, model.label(LabelKind::Region, "", span_name)),
                _ => Marker::AsyncEnd(key),
            }
        }
        _ => return None,
    };
    Some(Action::Marker(marker, pid.filter(|&pid| pid != 0)))
}

#[derive(Default)]
pub(super) struct Markers {
    spans: FxHashMap<ThreadId, TrackId>,
    counters: FxHashMap<(ProcessId, StrId), TrackId>,
    async_spans: AsyncSpans<(ProcessId, (StrId, i64))>,
    unclosed: u64,
    stray_ends: u64,
}

impl Markers {
    /// `thread` wrote it, on behalf of `process`. An instant is left to the caller.
    pub fn apply(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        (thread, process): (ThreadId, ProcessId),
        (marker, details): (Marker, Option<BlobId>),
        gaps: &GapRanges,
    ) {
        match marker {
            Marker::Begin(label) => {
                let track = self.track(model, time, thread, gaps);
                model.enter_span(track, time, label, details);
            }
            Marker::End(name) if self.spans.contains_key(&thread) => {
                let track = self.track(model, time, thread, gaps);
                self.end(model, time, track, name);
            }
            Marker::Counter(name, value) => {
                let track = *self.counters.entry((process, name)).or_insert_with(|| {
                    let kind = TrackKind::Counter { unit: Unit::Count, cumulative: false };
                    let name = model.strings[name].to_owned();
                    model.add_track(kind, Owner::Process(process), &name)
                });
                model.tracks[track].push_number(time, value);
            }
            Marker::AsyncBegin(key, label) => {
                self.async_spans.begin(model, time, (process, key), (process, label), details);
            }
            Marker::AsyncEnd(key) => {
                self.stray_ends += u64::from(!self.async_spans.end(model, time, &(process, key)));
            }
            Marker::End(_) => self.stray_ends += 1,
            Marker::Instant(_) => {}
        }
    }

    /// The thread's track. Spans that were open in a gap end there, since it may hold their ends.
    fn track(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        thread: ThreadId,
        gaps: &GapRanges,
    ) -> TrackId {
        let add = || model.add_track(TrackKind::Spans, Owner::Thread(thread), "Spans");
        let track = *self.spans.entry(thread).or_insert_with(add);
        // Up to its last marker, that one has looked.
        let lanes = model.tracks[track].lanes();
        let depth = model.tracks[track].depth();
        let last_begin = model.tracks[track].innermost_open_span().map(|row| row.start);
        if let Some(since) = last_begin.map(|it| lanes.get(depth).map_or(it, |l| l.end().max(it)))
            && let Some(unseen_from) = gaps.first_for_thread(model, thread, since, time)
        {
            self.unclosed += model.tracks[track].abandon_open_spans(unseen_from) as u64;
        }
        track
    }

    /// An end with a name closes the innermost span of that name, and cuts short those inside it.
    fn end(&mut self, model: &mut Model, time: TimeNs, track: TrackId, name: Option<StrId>) {
        let depth = model.tracks[track].depth();
        let is_meant = |&depth: &usize| {
            let row = model.tracks[track].lanes().get(depth).and_then(|lane| lane.open_row());
            name.zip(row.and_then(|row| row.label())).is_none_or(|(name, label)| {
                model.label_name(label).split('|').next() == Some(&model.strings[name])
            })
        };
        let Some(meant) = (0..depth).rfind(is_meant) else { return self.stray_ends += 1 };
        for _ in meant + 1..depth {
            model.tracks[track].leave_with(|row| (row.end, row.class) = (time, Class::Unclosed));
            self.unclosed += 1;
        }
        model.tracks[track].leave(time);
    }

    /// Any thread may have ended a span that belongs to none.
    pub fn begin_gap(&mut self, model: &mut Model, time: TimeNs) {
        self.unclosed += self.async_spans.finish(model, time);
    }

    pub fn finish(&mut self, model: &mut Model, end: TimeNs, gaps: &GapRanges) {
        for thread in self.spans.keys().copied().collect::<Vec<_>>() {
            let track = self.track(model, end, thread, gaps);
            self.unclosed += model.tracks[track].abandon_open_spans(end) as u64;
        }
        self.unclosed += self.async_spans.finish(model, end);
        let findings = [
            (DiagnosticKind::Unclosed, self.unclosed, "marked spans have no known end"),
            (
                DiagnosticKind::Skipped,
                self.stray_ends,
                "markers end a span that was not seen to begin",
            ),
        ];
        for (kind, count, message) in findings.into_iter().filter(|finding| finding.1 > 0) {
            model.diagnostics.add(kind, count, None, message);
        }
    }
}
