//! Where the parts of a perf.data file lie.

use ringscope_protocol::perf::Cursor;

const MAGIC: &[u8] = b"PERFILE2";
pub(super) const PIPE_HEADER_BYTES: u64 = 16;
const DIRECTORY_FEATURE: u64 = 24;

pub(super) enum PerfLayout {
    /// All is told in records, which follow the header.
    Pipe,
    File(FileLayout),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Section {
    pub offset: u64,
    pub len_bytes: u64,
}

#[derive(Clone, Copy)]
pub(super) struct FileLayout {
    attr_entry_bytes: u64,
    attrs: Section,
    /// Empty if perf did not live to fill it in.
    pub data: Section,
    /// The first 64 of the 256 bits; no later one is in use.
    features: u64,
}

/// All of a file but its records.
#[derive(Default)]
pub(super) struct Margins {
    pub front: Vec<u8>,
    pub back: Vec<u8>,
}

impl PerfLayout {
    /// `None` for another format, and an error for a perf.data file that cannot be read.
    pub fn parse(head: &[u8]) -> Option<Result<Self, &'static str>> {
        Some(match head.get(..MAGIC.len())? {
            MAGIC => Self::parse_sizes(&mut Cursor::new(&head[MAGIC.len()..]))
                .ok_or("this perf.data file is cut short or damaged in its header; copy it again"),
            b"2ELIFREP" | b"PERFFILE" | b"ELIFFREP" => {
                Err("this perf.data file is from a big-endian machine or from before Linux 3.3; \
                 open the output of `perf script` instead")
            }
            _ => return None,
        })
    }

    fn parse_sizes(cursor: &mut Cursor<'_>) -> Option<Self> {
        if cursor.u64()? == PIPE_HEADER_BYTES {
            return Some(Self::Pipe);
        }
        let attr_entry_bytes = cursor.u64().filter(|bytes| (64..=4096).contains(bytes))?;
        let (attrs, data) = (Section::parse(cursor)?, Section::parse(cursor)?);
        let _event_types = Section::parse(cursor)?;
        let layout = FileLayout { attr_entry_bytes, attrs, data, features: cursor.u64()? };
        // Hosts seek with signed offsets.
        let is_sound = data.offset >= PIPE_HEADER_BYTES && data.end() < 1 << 53;
        is_sound.then_some(Self::File(layout))
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Self::File(layout) if layout.features >> DIRECTORY_FEATURE & 1 != 0)
    }
}

impl Section {
    fn parse(cursor: &mut Cursor<'_>) -> Option<Self> {
        Some(Self { offset: cursor.u64()?, len_bytes: cursor.u64()? })
    }

    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.len_bytes)
    }
}

impl FileLayout {
    /// Each event's attr and ids.
    pub fn attrs<'a>(&self, margins: &'a Margins) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let table = self.bytes(self.attrs, margins).unwrap_or_default();
        table.chunks_exact(self.attr_entry_bytes as usize).filter_map(move |entry| {
            let (attr, ids) = entry.split_last_chunk::<16>()?;
            let ids = self.bytes(Section::parse(&mut Cursor::new(ids))?, margins);
            Some((attr, ids.unwrap_or_default()))
        })
    }

    /// Each feature's number, and its bytes unless the file ends before them.
    pub fn features<'a>(&self, margins: &'a Margins) -> Vec<(u64, Option<&'a [u8]>)> {
        let mut table = Cursor::new(&margins.back);
        let numbers = (0..64).filter(|bit| self.features >> bit & 1 != 0);
        let mut next = || self.bytes(Section::parse(&mut table)?, margins);
        numbers.map(|number| (number, next())).collect()
    }

    fn bytes<'a>(&self, section: Section, margins: &'a Margins) -> Option<&'a [u8]> {
        let (margin, offset) = match section.offset.checked_sub(self.data.end()) {
            Some(offset) => (&margins.back, offset),
            None => (&margins.front, section.offset),
        };
        let mut cursor = Cursor::new(margin);
        cursor.bytes(offset)?;
        cursor.bytes(section.len_bytes)
    }
}
