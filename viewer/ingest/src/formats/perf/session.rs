//! The records of one perf recording, from any number of files, on their way into time order.

use ringscope_model::limits::MAX_WAITING_BYTES;
use ringscope_model::{DiagnosticKind, Model};
use ringscope_protocol::perf::{Record, RecordKind};

use super::description::Description;
use super::events::RecordStamp;
use super::losses::PerfLosses;
use super::order::{AT_THE_END, RawRecords, Rounds, signed};
use super::replay::Replay;
use super::stream::{Flaw, Item, RecordStream};
use super::target::ReadTarget;
use crate::error::LoadError;
use crate::import::file::ImportedFile;
use crate::kernel::Sorter;

const FIRST_OWN_KIND: u32 = 64;
const FINISHED_ROUND: u32 = 68;
const TRACING_DATA_FEATURE: u64 = 1;
/// What `perf sched record` uses, for files that do not say.
const USUAL_RING_BYTES: u64 = 4 << 20;

pub(super) struct PerfSession {
    pub file: ImportedFile,
    pub description: Description,
    /// The main file, and then the parts.
    files: Vec<DataFile>,
    waiting: Sorter<RawRecords>,
    losses: PerfLosses,
    /// Made once the first records are due, by when a pipe too has described its events.
    replay: Option<Replay>,
    record_counts: Vec<u64>,
    file_bytes: u64,
    ring_bytes: u64,
    unknown_samples: u64,
    untimed_samples: u64,
    hardware_trace_bytes: u64,
}

#[derive(Default)]
struct DataFile {
    name: String,
    stream: RecordStream,
    rounds: Rounds,
    /// Its records are not in step with perf's marks of rounds, so rounds go by size.
    lacks_marks: bool,
    has_ended: bool,
}

impl PerfSession {
    pub fn new(file: ImportedFile) -> Self {
        Self {
            files: vec![DataFile { name: file.name.clone(), ..DataFile::default() }],
            file,
            description: Description::default(),
            waiting: Sorter::default(),
            losses: PerfLosses::default(),
            replay: None,
            record_counts: vec![0; FIRST_OWN_KIND as usize],
            file_bytes: 0,
            ring_bytes: 0,
            unknown_samples: 0,
            untimed_samples: 0,
            hardware_trace_bytes: 0,
        }
    }

    pub fn add_part(&mut self, name: &str) {
        self.files.push(DataFile {
            name: name.to_owned(),
            lacks_marks: true,
            ..DataFile::default()
        });
    }

    pub fn may_have_stacks(&self) -> bool {
        self.replay.as_ref().is_none_or(|replay| replay.has_stacks)
    }

    /// `None` once all have ended.
    pub fn furthest_behind(&self) -> Option<usize> {
        let open = self.files.iter().enumerate().filter(|(_, file)| !file.has_ended);
        open.min_by_key(|(_, file)| file.rounds.newest_ns).map(|(index, _)| index)
    }

    pub fn feed(&mut self, target: &mut ReadTarget<'_>, file: usize, bytes: &[u8]) {
        self.file_bytes += bytes.len() as u64;
        // In small steps, so that a compressed file is known as one before its rounds count.
        for piece in bytes.chunks(64 << 10) {
            let mut stream = std::mem::take(&mut self.files[file].stream);
            stream.feed(piece, &mut |item| self.take(target, file, item));
            self.files[file].lacks_marks |= stream.is_compressed();
            self.files[file].stream = stream;
        }
    }

    /// `start` is the offset of the file's first record.
    pub fn end_file(&mut self, target: &mut ReadTarget<'_>, file: usize, start: u64, is_cut: bool) {
        let mut stream = std::mem::take(&mut self.files[file].stream);
        let flaw = stream.finish(&mut |item| self.take(target, file, item));
        self.files[file].has_ended = true;
        let name = &self.files[file].name;
        let (kind, message) = match flaw.or(is_cut.then_some(Flaw::CutShort)) {
            None => return,
            Some(Flaw::CutShort) => {
                (DiagnosticKind::Incomplete, format!("{name} is cut short among its records"))
            }
            Some(Flaw::DamagedAt(offset)) => (
                DiagnosticKind::Damaged,
                format!(
                    "{name} is damaged by offset {}; later records were skipped",
                    start + offset
                ),
            ),
        };
        let source = self.file.source(target.model);
        crate::formats::rscope::note_broken(target.model, source, kind, 1, &message);
    }

    #[inline]
    fn take(&mut self, target: &mut ReadTarget<'_>, file: usize, item: Item<'_>) {
        match item {
            Item::Record(record) if record.kind().0 < FIRST_OWN_KIND => {
                self.take_kernel_record(target, file, record);
            }
            Item::Record(record) if record.kind().0 == FINISHED_ROUND => {
                if !self.files[file].lacks_marks && self.description.ring_bytes.is_none() {
                    self.end_round(target, file);
                }
            }
            Item::Record(record) => drop(self.description.read_record(record)),
            Item::TracingData(bytes) => {
                self.description.read_feature(TRACING_DATA_FEATURE, bytes);
            }
            Item::HardwareTrace(len_bytes) => {
                self.hardware_trace_bytes = self.hardware_trace_bytes.saturating_add(len_bytes);
            }
        }
    }

    #[inline]
    fn take_kernel_record(&mut self, target: &mut ReadTarget<'_>, file: usize, record: Record<'_>) {
        let (kind, len_bytes) = (record.kind(), record.bytes().len() as u64);
        self.record_counts[kind.0 as usize] += 1;
        self.ring_bytes += len_bytes;
        let Some(stamp) = self.description.events.stamp(record) else {
            self.unknown_samples += u64::from(kind == RecordKind::SAMPLE);
            return;
        };
        let rounds = &mut self.files[file].rounds;
        let is_untimed_sample = stamp.time_ns.is_none() && kind == RecordKind::SAMPLE;
        self.untimed_samples += u64::from(is_untimed_sample);
        let step_ns = if is_untimed_sample { 1000 } else { 0 };
        let time_ns = stamp.time_ns.unwrap_or(rounds.newest_ns.saturating_add(step_ns));
        rounds.bytes_in_round += len_bytes;
        if signed(time_ns) != AT_THE_END {
            rounds.newest_ns = rounds.newest_ns.max(time_ns);
            if let Some(gap_start_ns) = self.losses.note(record, stamp, time_ns) {
                self.waiting.push_with(signed(gap_start_ns), |records| records.push(stamp, None));
            }
        }
        self.waiting.push_with(signed(time_ns), |records| records.push(stamp, Some(record)));

        if self.files[file].lacks_marks
            && self.files[file].rounds.bytes_in_round > self.round_bytes()
        {
            self.end_round(target, file);
        }
        if self.waiting.waiting_bytes() > MAX_WAITING_BYTES / 2 {
            self.release(target, self.waiting.middle_time());
        }
    }

    /// Enough of one file to span a whole round, wherever it begins.
    fn round_bytes(&self) -> u64 {
        let writers = (self.files.len() as u64 - 1).max(1);
        let rings = u64::from(self.description.cpu_count).max(1).div_ceil(writers);
        let ring_bytes = self.description.ring_bytes.map_or(USUAL_RING_BYTES, u64::from);
        ring_bytes.saturating_mul(2 * rings)
    }

    fn end_round(&mut self, target: &mut ReadTarget<'_>, file: usize) {
        self.files[file].rounds.end_round();
        let open = self.files.iter().filter(|file| !file.has_ended);
        let limit_ns = open.map(|file| file.rounds.watermark_ns).min().unwrap_or(0);
        if limit_ns > 0 {
            self.release(target, signed(limit_ns));
        }
    }

    fn release(&mut self, target: &mut ReadTarget<'_>, limit_ns: i64) {
        let Self { file, description, waiting, replay, .. } = self;
        let replay = replay.get_or_insert_with(|| Replay::new(target, file, description, waiting));
        waiting.drain(limit_ns, |_, time_ns, raw| replay.apply(target, description, time_ns, raw));
        replay.publish(target.model);
    }

    pub fn finish(
        &mut self,
        target: &mut ReadTarget<'_>,
        margin_bytes: usize,
    ) -> Result<(), LoadError> {
        if self.description.events.list.is_empty() {
            return Err(self.file.error("this perf.data file ends before it names any event"));
        }
        for (cpu, last_ns) in self.losses.at_the_end() {
            let stamp = RecordStamp { cpu: Some(cpu), ..RecordStamp::default() };
            self.waiting.push_with(signed(last_ns), |records| records.push(stamp, None));
        }
        self.release(target, AT_THE_END);
        if let Some(replay) = &mut self.replay {
            replay.finish(target, &mut self.file);
        }
        let source = self.file.source(target.model);
        let source = &mut target.model.sources[source];
        source.files = self.files.iter().map(|file| file.name.clone()).collect();
        source.file_bytes = self.file_bytes + margin_bytes as u64;
        source.ring_bytes = self.ring_bytes;
        if self.file_bytes < self.ring_bytes {
            source.stored_ring_bytes = self.file_bytes;
        }
        source.throttled = self.record_counts[RecordKind::THROTTLE.0 as usize];
        for (kind, &count) in (0..).zip(&self.record_counts).filter(|(_, count)| **count > 0) {
            source.count_records(RecordKind(kind).name(), count);
        }
        if self.unknown_samples > 0 {
            source.count_events("unknown event", self.unknown_samples);
        }
        self.losses.add_to(source);
        self.diagnose(target.model);
        Ok(())
    }

    fn diagnose(&mut self, model: &mut Model) {
        use DiagnosticKind as Kind;
        let source = self.file.source(model);
        let source = &model.sources[source];
        let hardware_trace = format!(
            "{} bytes of hardware trace, such as Intel PT, were skipped; \
             `perf inject --itrace` turns them into samples",
            self.hardware_trace_bytes
        );
        let findings = [
            (
                Kind::Missing,
                u64::from(self.description.has_parts && self.files.len() == 1),
                "its records are in the data.N files beside it; open the whole directory",
            ),
            (Kind::LostEvents, source.lost, "perf lost events; record with a larger -m"),
            (
                Kind::Throttled,
                source.throttled,
                "the kernel throttled sampling, and does not count what it left out; record with a lower -F",
            ),
            (Kind::Undecodable, self.unknown_samples, "samples belong to no event of the file"),
            (Kind::Skipped, self.hardware_trace_bytes.min(1), &hardware_trace),
            (
                Kind::Limited,
                self.untimed_samples.min(1),
                "its samples have no times, and are shown a microsecond apart; record with -T",
            ),
        ];
        for (kind, count, message) in findings {
            self.file.note(model, kind, count, message);
        }
    }
}
