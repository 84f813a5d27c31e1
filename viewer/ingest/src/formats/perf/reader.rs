//! Takes the bytes of one perf.data file or directory in the order that they are needed.
//!
//! A file says after its records how to read them. So the reader jumps there and back, or where the
//! host cannot seek, keeps the records in the store until the end has come.

use super::layout::{FileLayout, Margins, PIPE_HEADER_BYTES, PerfLayout};
use super::session::PerfSession;
use super::target::ReadTarget;
use ringscope_model::limits::MAX_PERF_HEADER_BYTES;
use ringscope_model::store::{BlobId, Blobs};
use ringscope_model::{DiagnosticKind, Model};

use crate::binaries::Binaries;
use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::{ImportedFile, base_name};

pub struct PerfReader {
    session: PerfSession,
    layout: Result<PerfLayout, &'static str>,
    can_seek: bool,
    phase: ReadPhase,
    /// In the main file, of the next byte.
    offset: u64,
    margins: Margins,
    /// The data section of a file that cannot be read twice.
    stash: Option<(Blobs, Vec<BlobId>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReadPhase {
    Margins,
    Records,
    Parts,
}

/// Whether this is one of the `data.N` files of a directory. They hold bare records, or nothing.
pub fn is_part(head: &Head<'_>) -> bool {
    let number = base_name(head.name).strip_prefix("data.");
    number.is_some_and(|number| number.starts_with(|first: char| first.is_ascii_digit()))
        && (head.bytes.is_empty() || super::stream::starts_with_record(head.bytes))
}

impl PerfReader {
    pub fn open(head: &Head<'_>, can_seek: bool) -> Option<Self> {
        Some(Self {
            layout: PerfLayout::parse(head.bytes)?,
            session: PerfSession::new(ImportedFile::new(head, "perf.data")),
            can_seek,
            phase: ReadPhase::Margins,
            offset: 0,
            margins: Margins::default(),
            stash: None,
        })
    }

    pub fn is_directory(&self) -> bool {
        self.layout.as_ref().is_ok_and(PerfLayout::is_directory)
    }

    pub fn may_have_stacks(&self) -> bool {
        self.session.may_have_stacks()
    }

    pub fn add_part(&mut self, name: &str) {
        self.session.add_part(name);
    }

    /// 0 for the main file, and then the parts as they were added.
    pub fn wanted_file(&self) -> usize {
        match self.phase {
            ReadPhase::Parts => self.session.furthest_behind().unwrap_or(0),
            _ => 0,
        }
    }

    pub fn is_done(&self) -> bool {
        self.phase == ReadPhase::Parts && self.session.furthest_behind().is_none()
    }

    /// Takes the next bytes of the wanted file, or `None` at its end. Returns the offset at which
    /// that file must go on, if not at the next byte.
    pub fn read(
        &mut self,
        model: &mut Model,
        binaries: Option<&mut (dyn Binaries + 'static)>,
        bytes: Option<&[u8]>,
    ) -> Result<Option<u64>, LoadError> {
        let target = &mut ReadTarget { model, binaries };
        let layout = match self.layout {
            Err(problem) => return Err(self.session.file.error(problem)),
            Ok(PerfLayout::Pipe) => None,
            Ok(PerfLayout::File(layout)) => Some(layout),
        };
        let mut jump = None;
        match (self.phase, layout, bytes) {
            (ReadPhase::Parts, _, Some(bytes)) => {
                self.session.feed(target, self.wanted_file(), bytes)
            }
            (ReadPhase::Parts, _, None) => {
                self.session.end_file(target, self.wanted_file(), 0, false)
            }
            (ReadPhase::Margins, Some(layout), Some(bytes)) => {
                jump = self.read_margins(target, &layout, bytes)?;
            }
            (ReadPhase::Margins, Some(layout), None) => jump = self.end_margins(target, &layout)?,
            _ => self.read_records(target, layout, bytes),
        }
        if self.is_done() {
            self.session.finish(target, self.margins.front.len() + self.margins.back.len())?;
        }
        self.offset = jump.unwrap_or(self.offset);
        Ok(jump)
    }

    fn read_margins(
        &mut self,
        target: &mut ReadTarget<'_>,
        layout: &FileLayout,
        bytes: &[u8],
    ) -> Result<Option<u64>, LoadError> {
        let (front, rest) = self.take_until(bytes, layout.data.offset);
        self.margins.front.extend_from_slice(front);
        if layout.data.len_bytes == 0 && self.offset == layout.data.offset {
            self.describe(target.model, layout)?;
            self.phase = ReadPhase::Records;
            self.read_records(target, Some(*layout), Some(rest));
            return Ok(None);
        }
        let (records, back) = self.take_until(rest, layout.data.end());
        self.offset += back.len() as u64;
        self.margins.back.extend_from_slice(back);
        if self.margins.front.len().max(self.margins.back.len()) > MAX_PERF_HEADER_BYTES {
            let limit_mib = MAX_PERF_HEADER_BYTES >> 20;
            let problem = format!("its header is over {limit_mib} MiB long, so it is damaged");
            return Err(self.session.file.error(problem));
        }
        if !records.is_empty() && !self.can_seek {
            let new = || (Blobs::new(target.model.store().clone()), Vec::new());
            let (blobs, pieces) = self.stash.get_or_insert_with(new);
            pieces.push(blobs.add(&[records]));
        }
        let is_among_records = (layout.data.offset..layout.data.end()).contains(&self.offset);
        Ok((is_among_records && self.can_seek).then(|| layout.data.end()))
    }

    fn end_margins(
        &mut self,
        target: &mut ReadTarget<'_>,
        layout: &FileLayout,
    ) -> Result<Option<u64>, LoadError> {
        self.describe(target.model, layout)?;
        (self.phase, self.offset) = (ReadPhase::Records, layout.data.offset);
        if self.can_seek {
            return Ok(Some(layout.data.offset));
        }
        if let Some((blobs, pieces)) = self.stash.take() {
            for piece in pieces {
                // Reading adds to the store, so its page must not be borrowed meanwhile.
                let bytes = blobs.read(piece, |bytes| Some(bytes.to_vec()));
                self.read_records(target, Some(*layout), Some(&bytes.unwrap_or_default()));
            }
        }
        if self.phase == ReadPhase::Records {
            self.read_records(target, Some(*layout), None);
        }
        Ok(None)
    }

    fn describe(&mut self, model: &mut Model, layout: &FileLayout) -> Result<(), LoadError> {
        let PerfSession { description, file, .. } = &mut self.session;
        for (attr, ids) in layout.attrs(&self.margins) {
            description.events.add(attr, ids);
        }
        if description.events.list.is_empty() {
            return Err(file.error("this perf.data file is cut short in its header; copy it again"));
        }
        let mut is_whole = true;
        for (number, bytes) in layout.features(&self.margins) {
            is_whole &= bytes.is_some();
            description.read_feature(number, bytes.unwrap_or_default());
        }
        let problem = match layout.data.len_bytes {
            0 => "perf was killed or is still running, so the file lacks its description of events",
            _ if !is_whole => "the file is cut short, and lacks some of its description of events",
            _ => return Ok(()),
        };
        file.note(model, DiagnosticKind::Incomplete, 1, problem);
        Ok(())
    }

    fn read_records(
        &mut self,
        target: &mut ReadTarget<'_>,
        layout: Option<FileLayout>,
        bytes: Option<&[u8]>,
    ) {
        let start = layout.map_or(PIPE_HEADER_BYTES, |layout| layout.data.offset);
        let end = layout.filter(|layout| layout.data.len_bytes > 0).map(|layout| layout.data.end());
        let (_header, rest) = self.take_until(bytes.unwrap_or_default(), start);
        let (records, _) = self.take_until(rest, end.unwrap_or(u64::MAX));
        self.session.feed(target, 0, records);
        if bytes.is_none() || end == Some(self.offset) {
            self.session.end_file(target, 0, start, end.is_some_and(|end| self.offset < end));
            self.phase = ReadPhase::Parts;
        }
    }

    /// Moves past those of `bytes` that lie before `end`. Returns them, and the others.
    fn take_until<'a>(&mut self, bytes: &'a [u8], end: u64) -> (&'a [u8], &'a [u8]) {
        let len = end.saturating_sub(self.offset).min(bytes.len() as u64);
        self.offset += len;
        bytes.split_at(len as usize)
    }
}
