//! What the recorder says about itself: its host, its losses and its notes.

use ringscope_model::store::{BlobId, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    CpuPlace, DiagnosticKind, GapReason, Host, LabelKind, LogId, Model, Owner, Source, SourceId,
    TrackId, TrackKind,
};
use ringscope_protocol::payload::Header;

use super::ring::RecordedRing;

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

/// The marks that the user set while recording.
#[derive(Default)]
pub(super) struct Marks(Option<(TrackId, LogId)>);

impl Marks {
    pub fn add(&mut self, model: &mut Model, source: SourceId, time: TimeNs, text: &str) {
        let add = || {
            (
                model.add_track(TrackKind::Instants, Owner::Machine(source), "Marks"),
                model.events.add_log(),
            )
        };
        let (track, log) = *self.0.get_or_insert_with(add);
        let label = model.label(LabelKind::Mark, "mark", text);
        let details = model.details.add(label, None, &[]);
        model.tracks[track].lane_mut().push(Row::instant(
            time,
            label.0.into(),
            BlobId::code(Some(details)),
        ));
        model.events.push(log, time, None, details);
    }
}

#[derive(Default)]
pub(super) struct LossTotals {
    in_rings: u64,
}

impl LossTotals {
    pub fn sum(&mut self, model: &mut Model, source: SourceId, rings: &[RecordedRing]) {
        let source = &mut model.sources[source];
        source.lost_by_cpu.clear();
        let mut lost = 0u64;
        for ring in rings {
            lost = lost.saturating_add(ring.losses.lost_events());
            if let Some(cpu) = ring.cpu_number {
                let sum = source.lost_by_cpu.entry(cpu).or_default();
                *sum = sum.saturating_add(ring.losses.lost_events());
            }
        }
        // Other readers add their own losses to the source.
        source.lost = source
            .lost
            .saturating_sub(std::mem::replace(&mut self.in_rings, lost))
            .saturating_add(lost);
    }

    /// Turns the recording's final counts into diagnostics.
    pub fn diagnose(
        &self,
        model: &mut Model,
        source: SourceId,
        rings: &[RecordedRing],
        reordered: u64,
    ) {
        let Source { throttled, overwritten, .. } = model.sources[source];
        let task_records =
            rings.iter().fold(0u64, |sum, ring| sum.saturating_add(ring.losses.task_records));
        let findings = [
            (
                DiagnosticKind::LostEvents,
                self.in_rings,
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
                reordered,
                None,
                "events were written after newer ones, and were moved up to those",
            ),
        ];
        for (kind, count, reason, message) in findings.into_iter().filter(|finding| finding.1 > 0) {
            let gaps =
                model.gaps.iter().filter(|gap| gap.source == source && Some(gap.reason) == reason);
            let range = gaps.map(|gap| gap.range).reduce(TimeRange::hull);
            model.diagnostics.add(kind, count, range, message);
        }
    }
}
