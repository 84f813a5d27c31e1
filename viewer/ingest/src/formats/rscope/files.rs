//! Files in ringscope's own format, and the order in which their frames are read.
//!
//! A recording's parts are read one after the other, and the files of one part side by side:
//! always from the file that is furthest behind. So the result does not depend on how they are fed.

use std::collections::BTreeSet;

use ringscope_model::format;
use ringscope_model::limits::MAX_RECORDINGS;
use ringscope_model::{DiagnosticKind, Model};
use ringscope_protocol::frame::{
    FORMAT_VERSION, FrameDecoder, FrameKind, FrameSplitter, Piece, SYNC,
};
use ringscope_protocol::payload::Header;

use super::frame_reader::note_broken;
use super::reader::RecordingReader;
use crate::error::{LoadError, check_limits};
use crate::format::{FormatReader, Head, LoadState, Recognition};
use crate::input::{InputId, Supply};

pub fn reader() -> Box<dyn FormatReader> {
    Box::<FrameFiles>::default()
}

#[derive(Default)]
struct FrameFiles {
    /// Those not read to their end, by recording and part.
    files: Vec<FrameFile>,
    /// The recordings that stand before this one wait until it is read, or its turn is over.
    turn: usize,
    recordings: Vec<RecordingReader>,
    /// The host that the timeline has its clock from, and the error of that clock.
    first_clock: Option<(String, u64)>,
    /// The id, part, index and count of each file that was begun.
    begun: BTreeSet<(String, u32, u32, u32)>,
    /// The recording that was read last. It has the one decoder whose buffer may be large.
    current: usize,
}

struct FrameFile {
    input: InputId,
    name: String,
    /// The first frame, or a stand-in for it.
    header: Header,
    shift_ns: i64,
    /// Where its recording stands among all, and its part.
    order: (usize, u32),
    recording: Option<usize>,
    splitter: FrameSplitter,
    unreported_bytes: u64,
    /// The newest time read; `None` until the streams of the file are defined.
    position_ns: Option<u64>,
    is_at_end_frame: bool,
    has_ended: bool,
}

/// Reads the header from a file's first bytes. A file that starts at a later frame gets a
/// stand-in. `None` means that `head` holds no whole frame.
fn header_from_head(head: &[u8], name: &str) -> Option<Result<Header, LoadError>> {
    let mut splitter = FrameSplitter::default();
    splitter.feed(head);
    loop {
        let Piece::Frame(frame) = splitter.next_piece()? else { continue };
        if frame.header.version > FORMAT_VERSION {
            return Some(Err(LoadError::NewerFormat {
                name: name.to_owned(),
                version: frame.header.version,
            }));
        }
        let header = FrameDecoder::default().decode(&frame);
        return Some(Ok(
            header.unwrap_or_else(|_| stand_in_header(name, frame.header.place.first_ns))
        ));
    }
}

fn stand_in_header(name: &str, start_ns: u64) -> Header {
    let mut header = Header::default();
    (header.recording_id, header.start_ns) = (name.to_owned(), start_ns);
    header
}

fn starts_as_recording(head: &[u8]) -> bool {
    !head.is_empty() && (head.starts_with(&SYNC) || SYNC.starts_with(head))
}

impl FormatReader for FrameFiles {
    /// The first frame is enough, so that a live recording is read from its first moment.
    fn recognize(&mut self, head: &Head<'_>) -> Result<Recognition, LoadError> {
        if !starts_as_recording(head.bytes) {
            return Ok(Recognition::Declined);
        }
        let Some(header) = header_from_head(head.bytes, head.name) else {
            return Ok(Recognition::Undecided);
        };
        self.add(head, header?);
        Ok(Recognition::Accepted)
    }

    fn recover(&mut self, head: &Head<'_>) -> Result<bool, LoadError> {
        let header = match header_from_head(head.bytes, head.name) {
            Some(header) => header?,
            None if head.is_whole && starts_as_recording(head.bytes) => {
                stand_in_header(head.name, 0)
            }
            None => return Ok(false),
        };
        self.add(head, header);
        Ok(true)
    }

    fn wanted(&self) -> Option<InputId> {
        self.furthest_behind().map(|file| self.files[file].input)
    }

    fn read(&mut self, load: &mut LoadState) -> Result<(), LoadError> {
        while let Some(index) = self.furthest_behind() {
            let file = &mut self.files[index];
            let (id, input) = (file.input, &mut load.inputs[file.input]);
            let supply = input.fill(1);
            file.splitter.feed(&input.held);
            file.unreported_bytes += input.held.len() as u64;
            file.has_ended |= supply == Supply::End;
            input.held.clear();
            self.pump(&mut load.model)?;
            match supply {
                Supply::Dry if self.wanted() == Some(id) => break,
                Supply::End => input.close(&mut load.model),
                _ => {}
            }
        }
        Ok(())
    }

    fn finish(&mut self, model: &mut Model) {
        self.finish_recordings(model);
    }

    fn turn_to_next(&mut self) {
        self.turn = self.furthest_behind().map_or(0, |file| self.files[file].order.0 + 1);
    }
}

impl FrameFiles {
    fn add(&mut self, head: &Head<'_>, header: Header) {
        let Head { input, name, shift_ns, .. } = *head;
        let same_recording =
            self.files.iter().find(|file| file.header.recording_id == header.recording_id);
        let order = (same_recording.map_or(input.0 as usize, |file| file.order.0), header.part);
        let file = FrameFile {
            input,
            name: name.to_owned(),
            header,
            shift_ns,
            order,
            recording: None,
            splitter: FrameSplitter::default(),
            unreported_bytes: 0,
            position_ns: None,
            is_at_end_frame: false,
            has_ended: false,
        };
        self.files.insert(self.files.partition_point(|other| other.order <= order), file);
    }

    fn furthest_behind(&self) -> Option<usize> {
        let order = self.files.iter().find(|file| file.order.0 >= self.turn);
        let order = order.or(self.files.first())?.order;
        self.part(order).min_by_key(|(_, file)| file.position_ns).map(|(index, _)| index)
    }

    fn part(&self, order: (usize, u32)) -> impl Iterator<Item = (usize, &FrameFile)> {
        let first = self.files.partition_point(|file| file.order < order);
        (first..).zip(&self.files[first..]).take_while(move |(_, file)| file.order == order)
    }

    /// Reads frames until the file that is furthest behind needs more bytes.
    fn pump(&mut self, model: &mut Model) -> Result<(), LoadError> {
        while let Some(index) = self.furthest_behind() {
            let mut file = self.files.remove(index);
            let Some(recording) = file.recording.or_else(|| self.begin(model, &mut file)) else {
                continue;
            };
            self.make_current(recording);
            let had_piece = self.read_piece(model, &mut file, recording);
            let recording = file.recording.unwrap_or(recording);
            let source = self.recordings[recording].source;
            model.sources[source].file_bytes += std::mem::take(&mut file.unreported_bytes);
            let (order, has_ended) = (file.order, file.has_ended);
            if had_piece || !has_ended {
                self.files.insert(index, file);
            } else if let Some(problem) = file.problem_at_end() {
                note_broken(model, source, DiagnosticKind::Incomplete, 1, &problem);
            }
            if self.part(order).all(|(_, file)| file.position_ns.is_some()) {
                self.recordings[recording].advance(model);
            }
            check_limits(model)?;
            if self.recordings.len() > MAX_RECORDINGS {
                return Err(LoadError::TooManyRecordings);
            }
            if !had_piece && !has_ended {
                break;
            }
        }
        Ok(())
    }

    fn make_current(&mut self, recording: usize) {
        let last = std::mem::replace(&mut self.current, recording);
        if let Ok([from, to]) = self.recordings.get_disjoint_mut([last, recording]) {
            std::mem::swap(&mut from.decoder, &mut to.decoder);
        }
    }

    /// Joins a file to its recording; `None` if the same file was read before.
    fn begin(&mut self, model: &mut Model, file: &mut FrameFile) -> Option<usize> {
        let header = &file.header;
        let key = (header.recording_id.clone(), header.part, header.file_index, header.file_count);
        if !self.begun.insert(key) {
            let message = format!("{} repeats an earlier file, and was skipped", file.name);
            model.diagnostics.add(DiagnosticKind::Skipped, 1, None, &message);
            return None;
        }
        let known =
            self.recordings.iter().position(|recording| recording.id == header.recording_id);
        let recording = known.unwrap_or_else(|| {
            let same_boot = self
                .recordings
                .iter()
                .find(|other| other.boot_id == header.boot_id && !header.boot_id.is_empty());
            let is_placed_by_wall = same_boot.is_none() && header.start_wall_ns != 0;
            match &self.first_clock {
                _ if !is_placed_by_wall => {}
                None => self.first_clock = Some((header.host.name.clone(), header.wall_error_ns)),
                Some(first) if file.shift_ns == 0 => note_wall_placement(model, header, first),
                Some(_) => {}
            }
            let recording = RecordingReader::new(model, header, same_boot, file.shift_ns);
            self.recordings.push(recording);
            self.recordings.len() - 1
        });
        self.recordings[recording].begin_file(header);
        model.sources[self.recordings[recording].source].files.push(file.name.clone());
        file.recording = Some(recording);
        file.recording
    }

    /// Returns false if the file has no whole piece yet.
    fn read_piece(&mut self, model: &mut Model, file: &mut FrameFile, recording: usize) -> bool {
        let recording = &mut self.recordings[recording];
        let frame = match file.splitter.next_piece() {
            Some(Piece::Frame(frame)) => frame,
            Some(Piece::Damage { offset, len_bytes }) => {
                let message = format!(
                    "{len_bytes} damaged bytes at offset {offset} of {} were skipped",
                    file.name
                );
                note_broken(model, recording.source, DiagnosticKind::Damaged, 1, &message);
                recording.mark_holes();
                return true;
            }
            None => return false,
        };
        file.is_at_end_frame = frame.header.kind == FrameKind::END;
        if frame.header.kind != FrameKind::HEADER {
            file.position_ns = file.position_ns.max(Some(frame.header.place.last_ns));
            recording.read(model, &frame);
        } else if let Ok(header) = FrameDecoder::default().decode::<Header>(&frame)
            && header != file.header
        {
            // Files that were joined end to end, as by `cat`.
            file.header = header;
            self.begin(model, file);
        }
        true
    }

    /// No file will be added, and all have ended.
    fn finish_recordings(&mut self, model: &mut Model) {
        for index in 0..self.recordings.len() {
            self.make_current(index);
            let recording = &mut self.recordings[index];
            let from_first = || self.begun.range((recording.id.clone(), 0, 0, 0)..);
            let files = || from_first().take_while(|file| file.0 == recording.id);
            let mut parts: Vec<(u32, u32)> = files().map(|file| (file.1, file.3)).collect();
            parts.dedup();
            let expected: u64 = parts.iter().map(|part| u64::from(part.1)).sum();
            if let Some(missing @ 1..) = expected.checked_sub(files().count() as u64) {
                let message =
                    "files of the recording's directory are missing; open the whole directory";
                note_broken(model, recording.source, DiagnosticKind::Missing, missing, message);
            }
            recording.finish(model);
        }
    }
}

fn note_wall_placement(model: &mut Model, header: &Header, first: &(String, u64)) {
    let (host, (first_host, first_error_ns)) = (&header.host.name, first);
    let certainty = match [(host, header.wall_error_ns), (first_host, *first_error_ns)] {
        [(adrift, 0), _] | [_, (adrift, 0)] => {
            format!("with an unknown error, since no time service kept the clock of {adrift}")
        }
        [(_, one_ns), (_, other_ns)] => {
            let error_ns = i64::try_from(one_ns.saturating_add(other_ns)).unwrap_or(i64::MAX);
            format!("to within ± {} by their time services", format::duration(error_ns))
        }
    };
    let message = format!("{host} is placed beside {first_host} by their wall clocks, {certainty}");
    model.diagnostics.add(DiagnosticKind::Unaligned, 1, None, &message);
}

impl FrameFile {
    fn problem_at_end(&self) -> Option<String> {
        let name = &self.name;
        match self.splitter.leftover() {
            Some((offset, len_bytes)) => Some(format!(
                "{name} is cut short: its last {len_bytes} bytes, from offset {offset}, are not a whole frame"
            )),
            None if self.is_at_end_frame => None,
            None => Some(format!(
                "{name} is cut short: the recorder was killed, is still running, or the copy is partial"
            )),
        }
    }
}
