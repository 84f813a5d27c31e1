//! What the recorder says about itself: its host, its losses and its notes.

use ringscope_model::store::{BlobId, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    CpuPlace, DiagnosticKind, GapReason, Host, LabelKind, Model, Owner, Source, TrackKind,
};
use ringscope_protocol::payload::{Header, Note, NoteKind, Status};

use super::{CONTROL, Recording, Step};

pub(super) fn source_from_header(header: &Header) -> Source {
    let host = &header.host;
    let cpus = host.cpus.iter().map(|cpu| CpuPlace {
        cpu: cpu.id,
        core: cpu.core,
        socket: cpu.socket,
        node: cpu.node,
    });
    let host = Host {
        name: host.name.clone(),
        kernel: host.kernel.clone(),
        arch: host.arch.clone(),
        cpu_model: host.cpu_model.clone(),
        memory_bytes: host.memory_bytes,
        cpus: cpus.collect(),
    };
    Source {
        id: header.recording_id.clone(),
        format: "rscope".to_owned(),
        writer: header.writer.clone(),
        scheduler_source: header.scheduler_source.clone(),
        scheduler_reason: header.scheduler_reason.clone(),
        command_line: header.command_line.clone(),
        host: Some(host).filter(|host| *host != Host::default()),
        start_wall_ns: i64::try_from(header.start_wall_ns).ok().filter(|&wall_ns| wall_ns != 0),
        ..Source::default()
    }
}

impl Recording {
    pub(super) fn read_status(&mut self, model: &mut Model, status: &Status) {
        for loss in &status.losses {
            let is_event = self.schemas.count_loss(model, loss.schema, loss.count);
            let ring = self.ring_by_stream.get(&loss.stream).copied().unwrap_or(CONTROL);
            let losses = &mut self.rings[ring].losses;
            let sum = if is_event { &mut losses.events } else { &mut losses.task_records };
            *sum = sum.saturating_add(loss.count);
        }
        self.sum_losses(model);
        for note in &status.notes {
            self.read_note(model, note);
        }
    }

    fn read_note(&mut self, model: &mut Model, note: &Note) {
        let time = self.clock.time(note.time_ns);
        match note.kind {
            NoteKind::Enabled => self.set_disabled(time, false),
            NoteKind::Disabled => self.set_disabled(time, true),
            NoteKind::Mark => self.add_mark(model, time, &note.text),
            NoteKind::Overwritten => {
                let overwritten = &mut model.sources[self.source].overwritten;
                *overwritten = overwritten.saturating_add(note.count);
                if let Some(&ring) =
                    self.ring_by_stream.get(&note.stream).filter(|_| note.count > 0)
                {
                    self.mark_hole(ring, GapReason::Overwritten);
                }
            }
            _ => model.diagnostics.add(DiagnosticKind::Note, 1, None, &note.text),
        }
    }

    pub(super) fn set_disabled(&mut self, time: TimeNs, disabled: bool) {
        if std::mem::replace(&mut self.is_disabled, disabled) != disabled {
            let step = if disabled { Step::GapBegin(GapReason::Disabled) } else { Step::GapEnd };
            self.merge.push_one(CONTROL, time, step);
        }
    }

    fn add_mark(&mut self, model: &mut Model, time: TimeNs, text: &str) {
        let add = || {
            (
                model.add_track(TrackKind::Instants, Owner::Machine(self.source), "Marks"),
                model.add_log(),
            )
        };
        let (track, log) = *self.marks.get_or_insert_with(add);
        let label = model.label(LabelKind::Mark, "mark", text);
        let details = model.add_details(label, None, &[]);
        model.tracks[track].lane_mut().push(Row::instant(
            time,
            label.0.into(),
            BlobId::code(Some(details)),
        ));
        model.log_event(log, time, None, details);
    }

    pub(super) fn sum_losses(&self, model: &mut Model) {
        let source = &mut model.sources[self.source];
        source.lost_by_cpu.clear();
        let mut lost = 0u64;
        for ring in &self.rings {
            lost = lost.saturating_add(ring.losses.lost_events());
            if let Some(cpu) = ring.cpu_number {
                let sum = source.lost_by_cpu.entry(cpu).or_default();
                *sum = sum.saturating_add(ring.losses.lost_events());
            }
        }
        // Other readers add their own losses to the source.
        source.lost =
            source.lost.saturating_sub(self.lost_in_rings.replace(lost)).saturating_add(lost);
    }

    /// Turns the recording's final counts into diagnostics.
    pub(super) fn diagnose(&self, model: &mut Model) {
        let source = &model.sources[self.source];
        let (throttled, overwritten) = (source.throttled, source.overwritten);
        let recorded_cpus = source.lost_by_cpu.len();
        let lacks_cpus = recorded_cpus > 0
            && source.host.as_ref().is_some_and(|host| recorded_cpus < host.cpus.len());
        let task_records =
            self.rings.iter().fold(0u64, |sum, ring| sum.saturating_add(ring.losses.task_records));
        let findings = [
            (
                DiagnosticKind::LostEvents,
                self.lost_in_rings.get(),
                Some(GapReason::Lost),
                "events were lost because a ring was full; record with a larger -m, or fewer events",
            ),
            (
                DiagnosticKind::LostTaskRecords,
                task_records,
                Some(GapReason::Lost),
                "names, forks, exits, mappings or the stacks of tracepoints were lost because a ring was full; record with a larger -m",
            ),
            (
                DiagnosticKind::Throttled,
                throttled,
                None,
                "the kernel throttled sampling, and does not count what it left out; record with a lower -F",
            ),
            (
                DiagnosticKind::Overwritten,
                overwritten,
                Some(GapReason::Overwritten),
                "older records were overwritten; a larger -m keeps more",
            ),
            (
                DiagnosticKind::Reordered,
                self.timeline.reordered,
                None,
                "events were written after newer ones, and were moved up to those",
            ),
            (
                DiagnosticKind::Limited,
                lacks_cpus.into(),
                None,
                "only some CPUs were recorded, so what threads did on the others is not seen",
            ),
        ];
        for (kind, count, reason, message) in findings.into_iter().filter(|finding| finding.1 > 0) {
            let gaps = model
                .gaps
                .iter()
                .filter(|gap| gap.source == self.source && Some(gap.reason) == reason);
            let range = gaps.map(|gap| gap.range).reduce(TimeRange::hull);
            model.diagnostics.add(kind, count, range, message);
        }
    }
}
