//! System calls as spans of their thread, and every event with no other meaning as an instant.

use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{EVENTS_TRACK, LabelId, Model, Owner, ThreadId, TrackId, TrackKind};
use rustc_hash::FxHashMap;

use super::gap_ranges::GapRanges;

#[derive(Default)]
pub(super) struct Spans {
    syscalls: FxHashMap<ThreadId, TrackId>,
    instants: FxHashMap<Owner, TrackId>,
}

impl Spans {
    pub fn instant(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        owner: Owner,
        label: LabelId,
        details: Option<BlobId>,
    ) {
        let add_track = || model.add_track(TrackKind::Instants, owner, EVENTS_TRACK);
        let track = *self.instants.entry(owner).or_insert_with(add_track);
        let row = Row::instant(time, label.0.into(), BlobId::code(details));
        model.tracks[track].lane_mut().push(row);
    }

    pub fn enter_syscall(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        thread: ThreadId,
        label: LabelId,
        details: Option<BlobId>,
        gaps: &GapRanges,
    ) {
        let add_track = || model.add_track(TrackKind::Spans, Owner::Thread(thread), "System calls");
        let track = *self.syscalls.entry(thread).or_insert_with(add_track);
        if let Some(&open) = model.tracks[track].innermost_open_span() {
            // With both `raw_syscalls` and `syscalls`, each call is entered twice.
            let unseen_from = gaps.first_for_thread(model, thread, open.start, time);
            if open.label() == Some(label) && unseen_from.is_none() {
                return;
            }
            model.tracks[track].abandon_open_spans(unseen_from.unwrap_or(time));
        }
        model.tracks[track].enter(time, label, details);
    }

    /// After a gap, this may be the end of some later call.
    pub fn leave_syscall(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        thread: ThreadId,
        gaps: &GapRanges,
    ) {
        let Some(&track) = self.syscalls.get(&thread) else { return };
        let Some(open) = model.tracks[track].innermost_open_span() else { return };
        let unseen_from = gaps.first_for_thread(model, thread, open.start, time);
        model.tracks[track].leave_with(|row| match unseen_from {
            Some(unseen_from) => (row.end, row.class) = (unseen_from, Class::Unclosed),
            None => row.end = time,
        });
    }

    pub fn abandon_syscalls(&mut self, model: &mut Model, time: TimeNs) {
        for &track in self.syscalls.values() {
            model.tracks[track].abandon_open_spans(time);
        }
    }
}
