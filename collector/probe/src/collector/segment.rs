//! The memory of one copy of the library in one process: taking it over, and reading its tables.

use std::cell::Cell;
use std::fs::File;
use std::ops::Range;
use std::string::{String, ToString};
use std::sync::atomic::Ordering::*;
use std::vec::Vec;

use super::mapping::{Mapping, SealedFile};
use crate::shared::layout::{self, *};
use crate::shared::settings::Settings;

/// No path is longer.
const MAX_TEXT_BYTES: usize = 4096;
/// The most code in one program that functions can be selected from, which bounds that work.
const MAX_SELECTABLE_BYTES: u64 = 1 << 31;

/// Why a process's memory is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It is not a probe's, or not yet.
    Invalid,
    /// The library is newer than this collector.
    Version(u32),
    /// Another collector is reading it.
    Taken,
}

pub struct Segment {
    pub(super) file: SealedFile,
    mapping: Mapping,
    pub(super) session: u32,
    /// The collector's own, never those in the memory.
    pub(super) settings: Settings<'static>,
    selectable_bytes: Cell<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub kind: Kind,
    pub per_thread: bool,
    pub category: String,
    pub name: String,
    /// Its words lie within a block.
    pub(super) word: usize,
}

/// The file behind an executable mapping.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModuleFile {
    /// As the process sees it; empty for anonymous memory.
    pub path: Vec<u8>,
    pub inode: u64,
}

/// Where an address of a record lies.
pub enum Code {
    InFile { file: ModuleFile, offset: u64 },
    Unknown { address: u64 },
}

/// What the library could not record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shortfalls {
    /// Events of threads beyond the limit, or without memory.
    pub homeless: u64,
    /// Uses of names beyond the limit.
    pub refused: u64,
    /// Modules that ran before their functions were selected.
    pub unanswered: u64,
}

impl Segment {
    /// Takes the memory for this collector. `file` must have been opened by it, since the lock
    /// that keeps other collectors away lasts until all its duplicates are closed.
    pub fn open(file: File, settings: &Settings) -> Result<Self, Refusal> {
        let file = SealedFile::new(file).ok_or(Refusal::Invalid)?;
        let mapping = file.map(0, size_of::<Header>()).ok_or(Refusal::Invalid)?;
        let header = mapping.header();
        if header.magic.load(Acquire) != MAGIC {
            return Err(Refusal::Invalid);
        }
        match header.version.load(Relaxed) {
            VERSION => file.file().try_lock().map_err(|_| Refusal::Taken)?,
            version => return Err(Refusal::Version(version)),
        }
        let session = session_from_state(header.state.load(Acquire));
        let settings = Settings { socket: "", ..*settings };
        Ok(Self { file, mapping, session, settings, selectable_bytes: MAX_SELECTABLE_BYTES.into() })
    }

    /// Readies a new session, for a program that did not start with our settings. Read the values
    /// that totals are to count from, then call [`enable`](Self::enable).
    pub fn prepare_session(&mut self, settings: &Settings) {
        self.disable();
        let last = self.header().last_session.load(Relaxed).max(self.session);
        self.session = (last % (u32::MAX >> 1)).max(LAUNCH_SESSION) + 1;
        self.header().last_session.store(self.session, Relaxed);
        layout::store_text(&self.header().settings, settings.to_string().as_bytes());
    }

    pub fn has_session(&self) -> bool {
        self.session != 0
    }

    /// Whether the program has a session with these settings already, and so sends its memory itself.
    pub fn is_invited_with(&self, settings: &Settings) -> bool {
        let mut buffer = [0; _];
        let text = layout::load_text(&self.header().settings, &mut buffer);
        self.has_session() && Settings::parse(text).is_some_and(|it| it.token == settings.token)
    }

    pub fn enable(&self) {
        self.header().state.fetch_or(self.session << 1, Release);
    }

    pub fn disable(&self) {
        self.header().state.fetch_and(STATE_TRACE2, Release);
    }

    pub(super) fn header(&self) -> &Header {
        self.mapping.header()
    }

    pub(super) fn writes_trace2(&self) -> bool {
        self.header().state.load(Relaxed) & STATE_TRACE2 != 0
    }

    /// False once the program has written over the header.
    pub fn is_intact(&self) -> bool {
        self.header().magic.load(Relaxed) == MAGIC
    }

    /// In the process's own pid namespace.
    pub fn inner_pid(&self) -> u32 {
        self.header().pid.load(Relaxed)
    }

    /// Differs between the programs that one process runs.
    pub fn image(&self) -> u64 {
        self.header().image.load(Relaxed)
    }

    pub fn created_ns(&self) -> u64 {
        self.header().created_ns.load(Relaxed)
    }

    pub fn exited_ns(&self) -> Option<u64> {
        Some(self.header().exited_ns.load(Acquire)).filter(|&ns| ns != 0)
    }

    pub fn shortfalls(&self) -> Shortfalls {
        let Header { homeless, refused, unanswered, .. } = self.header();
        let [homeless, refused, unanswered] =
            [homeless, refused, unanswered].map(|it| it.swap(0, Relaxed));
        Shortfalls { homeless, refused, unanswered }
    }

    pub fn slots(&self) -> Range<usize> {
        0..(self.header().slots_used.load(Acquire) as usize).min(MAX_THREADS)
    }

    pub fn definition_ids(&self) -> Range<usize> {
        0..(self.header().names.definitions_used.load(Acquire) as usize).min(MAX_DEFINITIONS)
    }

    /// `None` while it is being written, and if it makes no sense.
    pub fn definition(&self, id: usize) -> Option<Definition> {
        let (kind, category, name) = self.texts(id)?;
        let shared = &self.header().names.definitions[id];
        let word = shared.word.load(Relaxed) as usize;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        (word.checked_add(kind.words())? <= BLOCK_WORDS).then(|| Definition {
            kind,
            per_thread: shared.per_thread.load(Relaxed) != 0,
            category: text(&category),
            name: text(&name),
            word,
        })
    }

    fn texts(&self, id: usize) -> Option<(Kind, Vec<u8>, Vec<u8>)> {
        let names = &self.header().names;
        let shared = names.definitions.get(id)?;
        let kind = Kind::from_code(shared.kind.load(Acquire))?;
        let copy = |at: usize, len: usize| {
            let bytes = names.text.get(at..)?.get(..len).filter(|_| len <= MAX_TEXT_BYTES)?;
            Some(bytes.iter().map(|byte| byte.load(Relaxed)).collect::<Vec<u8>>())
        };
        let at = shared.text_at.load(Relaxed) as usize;
        let category = copy(at, shared.category_len.load(Relaxed).into())?;
        let name = copy(at + category.len() + 1, shared.name_len.load(Relaxed) as usize)?;
        Some((kind, category, name))
    }

    /// A gauge's newest value that found its ring full, with its time in ticks. Each is given once.
    pub fn take_dropped_level(&self, gauge: &Definition) -> Option<(u64, f64)> {
        let [value, ticks] = self.header().common[gauge.word..].first_chunk()?;
        (ticks.load(Relaxed) != 0)
            .then(|| (ticks.swap(0, Acquire), f64::from_bits(value.load(Relaxed))))
    }

    /// Where the function or the caller of a call is.
    pub fn code(&self, code: u64) -> Code {
        let address = address_from_code(code);
        let in_file =
            self.module((code >> CODE_ADDRESS_BITS) as usize).and_then(|(file, start, offsets)| {
                let offset = offsets.start.checked_add(address.checked_sub(start)?)?;
                (file.inode != 0 && offsets.contains(&offset))
                    .then_some(Code::InFile { file, offset })
            });
        in_file.unwrap_or(Code::Unknown { address })
    }

    /// Its file, its address, and which part of the file is there.
    fn module(&self, index: usize) -> Option<(ModuleFile, u64, Range<u64>)> {
        let module = self.header().modules.get(index)?;
        let (len, file_offset) = (module.len.load(Acquire), module.file_offset.load(Relaxed));
        let (_, _, path) = self.texts(module.path.load(Relaxed) as usize)?;
        let file = ModuleFile { path, inode: module.inode.load(Relaxed) };
        Some((file, module.start.load(Relaxed), file_offset..file_offset.checked_add(len)?))
    }

    /// Answers the threads that wait to be told which functions of a module to record. `select`
    /// gives their ranges in the file.
    pub fn answer_selections(&self, mut select: impl FnMut(&ModuleFile) -> Vec<Range<u64>>) {
        if !self.settings.selective {
            return;
        }
        let header = self.header();
        let used = header.modules.iter().take(header.modules_used.load(Acquire) as usize);
        for (index, module) in used.enumerate() {
            if module.asked.load(Acquire) != self.session
                || module.answered.load(Relaxed) == self.session
            {
                continue;
            }
            if let Some((file, _, mapped)) = self.module(index) {
                self.fill_selection(module.selection_area.load(Relaxed), mapped, select(&file));
            }
            module.answered.store(self.session, Release);
        }
    }

    fn fill_selection(&self, area: u32, mapped: Range<u64>, wanted: Vec<Range<u64>>) -> Option<()> {
        let len = Some(mapped.end - mapped.start).filter(|_| area != 0 && !wanted.is_empty())?;
        self.selectable_bytes.set(self.selectable_bytes.get().checked_sub(len)?);
        let mapping = self.file.map(area, len.div_ceil(8) as usize)?;
        for range in wanted {
            let [start, end] = [range.start, range.end]
                .map(|it| it.clamp(mapped.start, mapped.end) - mapped.start);
            for byte in start / 8..end.div_ceil(8) {
                let below = |at: u64| ((1_u16 << at.saturating_sub(byte * 8).min(8)) - 1) as u8;
                mapping.bytes()[byte as usize].fetch_or(below(end) & !below(start), Relaxed);
            }
        }
        Some(())
    }
}
