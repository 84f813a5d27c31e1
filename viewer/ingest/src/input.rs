//! One file's bytes between the host and a reader, with any compression taken off.

use ringscope_model::{DiagnosticKind, Id, Model};

use crate::compression::{Decompressor, MAGIC_BYTES, StreamEnding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub u32);

impl Id for InputId {
    fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub struct Input {
    pub name: String,
    /// Where the host's next bytes lie in the file.
    pub offset: u64,
    pub host_can_seek: bool,
    /// It came with others, as from a folder, and need not be a recording.
    pub may_be_stray: bool,
    /// What the user adds to its times.
    pub shift_ns: i64,
    /// Its format is known.
    pub is_decided: bool,
    /// Plain bytes that no reader has taken yet.
    pub held: Vec<u8>,
    wrapping: Wrapping,
    has_ended: bool,
}

#[derive(Default)]
enum Wrapping {
    #[default]
    Unknown,
    Plain,
    Compressed(Decompressor),
}

/// What an input has for its reader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    Held,
    /// Nothing until the host feeds it.
    Dry,
    End,
}

impl Input {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8], is_end: bool) {
        if self.has_ended {
            return;
        }
        self.offset += bytes.len() as u64;
        self.has_ended = is_end;
        match &mut self.wrapping {
            Wrapping::Compressed(decompressor) => decompressor.push(bytes),
            _ => self.held.extend_from_slice(bytes),
        }
        if matches!(self.wrapping, Wrapping::Unknown) && (self.held.len() >= MAGIC_BYTES || is_end)
        {
            self.wrapping =
                Decompressor::for_head(&self.held).map_or(Wrapping::Plain, |mut new| {
                    new.push(&std::mem::take(&mut self.held));
                    Wrapping::Compressed(new)
                });
        }
    }

    /// Tries to hold at least `len_bytes`.
    pub fn fill(&mut self, len_bytes: usize) -> Supply {
        let mut has_ended = self.has_ended;
        if let Wrapping::Compressed(decompressor) = &mut self.wrapping {
            while self.held.len() < len_bytes && decompressor.pull(&mut self.held, has_ended) {}
            has_ended = decompressor.ending.is_some();
        }
        match self.held.len() >= len_bytes && !matches!(self.wrapping, Wrapping::Unknown) {
            true => Supply::Held,
            false if has_ended => Supply::End,
            false => Supply::Dry,
        }
    }

    pub fn can_seek(&self) -> bool {
        self.host_can_seek && matches!(self.wrapping, Wrapping::Plain)
    }

    pub fn seek(&mut self, offset: u64) {
        (self.offset, self.has_ended) = (offset, false);
        self.held.clear();
    }

    /// What is wrong with the compressed stream, once it has ended.
    pub fn problem(&self) -> Option<(DiagnosticKind, &'static str)> {
        let Wrapping::Compressed(decompressor) = &self.wrapping else { return None };
        match decompressor.ending? {
            StreamEnding::Whole => None,
            StreamEnding::CutShort => {
                Some((DiagnosticKind::Incomplete, "the compressed file is cut short"))
            }
            StreamEnding::Damaged => {
                Some((DiagnosticKind::Damaged, "the compressed file is damaged"))
            }
        }
    }

    /// Its reader is done. Whatever is fed from now on is dropped.
    pub fn close(&mut self, model: &mut Model) {
        if let Some((kind, problem)) = self.problem() {
            let message = format!("{}: {problem}; what comes before that was read", self.name);
            model.diagnostics.add(kind, 1, None, &message);
            let source =
                model.sources.iter().rfind(|(_, source)| source.files.contains(&self.name));
            if let Some((source, _)) = source {
                model.sources[source].is_broken = true;
            }
        }
        (self.held, self.wrapping, self.has_ended) = (Vec::new(), Wrapping::Plain, true);
    }
}
