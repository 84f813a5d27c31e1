//! The spans that the recorder has paired, to tracks of system calls and of regions.

use std::collections::BTreeMap;

use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    DiagnosticKind, FieldValue, LabelId, LabelKind, LogId, Model, Owner, ThreadId, TrackId,
    TrackKind,
};
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::spans::{SpanField, SpanSite, Spans};
use rustc_hash::FxHashMap;

use super::{FrameContext, FrameReader};

#[derive(Default)]
pub(super) struct SpansReader {
    /// By whether they are system calls.
    streams: BTreeMap<bool, SpanStream>,
}

#[derive(Default)]
struct SpanStream {
    next_index: u64,
    tracks: FxHashMap<(ThreadId, u32), TrackId>,
    /// The events of one lane are in order, which those of a track are not.
    logs: FxHashMap<(TrackId, u32), LogId>,
    /// The spans that had not ended when the newest part did.
    open: Option<Spans>,
}

impl FrameReader for SpansReader {
    fn reads(&self, kind: FrameKind) -> bool {
        kind == FrameKind::SPANS
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        let spans: Spans = context.decode(frame)?;
        let stream = self.streams.entry(spans.are_syscalls).or_default();
        // A later snapshot repeats what an earlier one held.
        if spans.index < stream.next_index {
            return Ok(());
        }
        stream.next_index = spans.index.saturating_add(1);
        if spans.are_open {
            stream.open = Some(spans);
            return Ok(());
        }
        count_loss(&spans, context);
        stream
            .add(&spans, None, context)
            .ok_or(FrameError::Malformed("spans that lack a name or a thread"))
    }

    fn finish(&mut self, end: TimeNs, context: &mut FrameContext<'_>) {
        for stream in self.streams.values_mut() {
            stream.open.take().and_then(|open| stream.add(&open, Some(end), context));
        }
    }
}

impl SpanStream {
    /// Spans that are open last until `open_until`, or the end of their thread.
    fn add(
        &mut self,
        spans: &Spans,
        open_until: Option<TimeNs>,
        context: &mut FrameContext<'_>,
    ) -> Option<()> {
        let FrameContext { model, kernel, clock, source, .. } = context;
        let (kind, track_name, event) = match spans.are_syscalls {
            true => (LabelKind::Syscall, "System calls", "system call"),
            false => (LabelKind::Region, "Spans", "region"),
        };
        let labels: Vec<_> =
            spans.sites.iter().map(|site| model.label(kind, &site.category, &site.name)).collect();
        let mut details = FxHashMap::default();
        let (mut count, mut too_deep, mut unclosed) = (0, 0, 0);
        for span in spans.rows() {
            let (place, site) =
                (spans.tracks.get(span.track as usize)?, spans.sites.get(span.site as usize)?);
            let (start, mut end) = (clock.time(span.start_ns), clock.time(span.end_ns));
            if place.tid == 0 || model.is_overfull() {
                continue;
            }
            let thread = kernel.tasks.thread_at(model, place.pid, place.tid, start);
            if let Some(until) = open_until.filter(|_| span.is_unclosed) {
                end = end.max(model.tasks[thread].died.unwrap_or(until));
            }
            let add_track = || model.add_track(TrackKind::Spans, Owner::Thread(thread), track_name);
            let track = *self.tracks.entry((thread, place.number)).or_insert_with(add_track);
            let label = labels[span.site as usize];
            let blob = *details
                .entry((span.site, span.result))
                .or_insert_with(|| describe(site, label, span.result, model));
            let class = if span.is_unclosed { Class::Unclosed } else { Class::Running };
            let row =
                Row { end, class, ..Row::instant(start, label.0.into(), BlobId::code(Some(blob))) };
            match model.tracks[track].lane_at_depth(span.depth as usize) {
                Some(lane) if open_until.is_some() && start < lane.end() => continue,
                Some(lane) => lane.push(row),
                None => {
                    too_deep += 1;
                    continue;
                }
            }
            model.cover(end);
            if model.events.are_kept() {
                let log =
                    *self.logs.entry((track, span.depth)).or_insert_with(|| model.events.add_log());
                model.events.push(log, start.max(model.range().start), Some(thread), blob);
            }
            count += u64::from(open_until.is_none());
            unclosed += u64::from(span.is_unclosed && !spans.are_syscalls);
        }
        if count + too_deep > 0 {
            model.sources[*source].count_events(event, count + too_deep);
        }
        let unseen_end = match open_until {
            Some(_) => "regions were still open when their thread or the recording ended",
            None => {
                "regions were left by a jump, an exception or a gap, and end where they were last seen"
            }
        };
        let notes = [
            (DiagnosticKind::TooDeep, too_deep, "regions were nested too deeply to be kept"),
            (DiagnosticKind::Unclosed, unclosed, unseen_end),
        ];
        for (kind, count, message) in notes.into_iter().filter(|&(_, count, _)| count > 0) {
            model.diagnostics.add(kind, count, None, message);
        }
        Some(())
    }
}

fn describe(site: &SpanSite, label: LabelId, result: i64, model: &mut Model) -> BlobId {
    let value = |field: &SpanField| {
        field.text.clone().map_or(FieldValue::Signed(field.number), FieldValue::Text)
    };
    let mut fields: Vec<_> =
        site.fields.iter().map(|field| (field.name.as_str(), value(field))).collect();
    fields.extend(site.result_name.as_deref().map(|name| (name, FieldValue::Signed(result))));
    model.details.add(label, None, &fields)
}

fn count_loss(spans: &Spans, context: &mut FrameContext<'_>) {
    if spans.lost > 0 {
        let lost = &mut context.model.sources[context.source].lost;
        *lost = lost.saturating_add(spans.lost);
        let range = TimeRange::new(
            context.clock.time(spans.lost_from_ns),
            context.clock.time(spans.lost_to_ns),
        );
        let message = match spans.are_syscalls {
            true => {
                "system calls were lost because their ring was full; record with a larger -m, or fewer calls"
            }
            false => {
                "hits of --span's probes were lost because a ring was full; record with a larger -m, or fewer functions"
            }
        };
        context.model.diagnostics.add(DiagnosticKind::LostEvents, spans.lost, Some(range), message);
    }
}
