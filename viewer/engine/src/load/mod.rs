//! Bytes of any number of files, to one model.
//!
//! The host adds inputs, and then feeds whichever the loader [wants](Loader::wanted). Feeding
//! another does no harm, but its bytes are held until their turn. Recordings are read first, so
//! that other files can join their clock and their threads.

mod formats;
mod frames;

use ringscope_protocol::frame::{FORMAT_VERSION, SYNC};

pub(crate) use formats::Importer;
use frames::FrameFiles;

use crate::limits::MAX_TRACKS;
use crate::model::Model;
use crate::trace2;

/// A file's format is decided from this much of it.
const HEAD_BYTES: usize = 64 << 10;

/// A recording's first whole frame is looked for this far.
const FIRST_FRAME_SEARCH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wanted {
    pub input: InputId,
    /// More than this would only be held, for now.
    pub max_bytes: usize,
}

/// Why loading cannot go on. The model keeps what was read before.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error("{name} is empty, so it is not a recording")]
    Empty { name: String },
    #[error("{name} is not a recording; ringscope reads {}", formats::names())]
    UnknownFormat { name: String },
    #[error(
        "{name} has format version {version}, and this ringscope reads up to {FORMAT_VERSION}; upgrade ringscope"
    )]
    NewerFormat { name: String, version: u8 },
    /// `problem` names the cause and the remedy.
    #[error("{name}: {problem}")]
    Unreadable { name: String, problem: String },
    #[error("the trace has more than {MAX_TRACKS} threads or tracks; open a shorter part of it")]
    TooManyTracks,
    #[error("{0}")]
    Store(String),
}

pub struct Loader {
    model: Model,
    inputs: Vec<Input>,
    frame_files: FrameFiles,
    trace2_logs: trace2::Logs,
    is_closed: bool,
    is_done: bool,
}

struct Input {
    name: String,
    state: State,
    /// Bytes that no reader has taken yet.
    held: Vec<u8>,
    has_ended: bool,
}

enum State {
    Undecided,
    Frames,
    Foreign(Box<dyn Importer>),
    Imported,
}

impl Loader {
    pub fn new(model: Model) -> Self {
        Self {
            model,
            inputs: Vec::new(),
            frame_files: FrameFiles::default(),
            trace2_logs: trace2::Logs::default(),
            is_closed: false,
            is_done: false,
        }
    }

    /// Loads whole files that are in memory already.
    pub fn load_all<'a>(
        model: Model,
        files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<Model, LoadError> {
        let mut loader = Self::new(model);
        let inputs: Vec<_> =
            files.into_iter().map(|(name, bytes)| (loader.add_input(name), bytes)).collect();
        for (input, bytes) in inputs {
            loader.feed(input, bytes)?;
            loader.end(input)?;
        }
        loader.finish()?;
        Ok(loader.into_model())
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn model_mut(&mut self) -> &mut Model {
        &mut self.model
    }

    pub fn into_model(self) -> Model {
        self.model
    }

    /// `name` is for messages. Ids count from 0.
    pub fn add_input(&mut self, name: &str) -> InputId {
        self.inputs.push(Input {
            name: name.to_owned(),
            state: State::Undecided,
            held: Vec::new(),
            has_ended: false,
        });
        InputId(self.inputs.len() as u32 - 1)
    }

    /// The input that loading waits for; `None` once all are read.
    pub fn wanted(&self) -> Option<Wanted> {
        let first = |wanted: fn(&State) -> bool| {
            self.inputs
                .iter()
                .position(|input| wanted(&input.state))
                .map(|index| InputId(index as u32))
        };
        if let Some(input) = first(|state| matches!(state, State::Undecided)) {
            return Some(Wanted { input, max_bytes: HEAD_BYTES });
        }
        let input = self
            .frame_files
            .wanted()
            .or_else(|| first(|state| matches!(state, State::Foreign(_))))?;
        Some(Wanted { input, max_bytes: usize::MAX })
    }

    /// The next bytes of `input`. The time that this takes grows with their number.
    pub fn feed(&mut self, input: InputId, bytes: &[u8]) -> Result<(), LoadError> {
        self.take(input, bytes, false)
    }

    /// `input` has no more bytes.
    pub fn end(&mut self, input: InputId) -> Result<(), LoadError> {
        self.take(input, &[], true)
    }

    /// No input will be added. Loading is [done](Self::is_done) once each has ended.
    pub fn finish(&mut self) -> Result<(), LoadError> {
        self.is_closed = true;
        self.pump()
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    fn take(&mut self, id: InputId, bytes: &[u8], is_end: bool) -> Result<(), LoadError> {
        let input = &mut self.inputs[id.0 as usize];
        if std::mem::replace(&mut input.has_ended, is_end) {
            input.has_ended = true;
            return Ok(());
        }
        match input.state {
            State::Frames => self.frame_files.feed(id, bytes, is_end),
            _ => input.held.extend_from_slice(bytes),
        }
        if matches!(input.state, State::Undecided) {
            input.decide(id, &mut self.frame_files, &self.trace2_logs)?;
        }
        self.pump()
    }

    fn pump(&mut self) -> Result<(), LoadError> {
        if self.is_done || self.inputs.iter().any(|input| matches!(input.state, State::Undecided)) {
            return Ok(());
        }
        self.frame_files.pump(&mut self.model)?;
        if self.frame_files.wanted().is_some() {
            return Ok(());
        }
        for input in &mut self.inputs {
            let State::Foreign(importer) = &mut input.state else { continue };
            importer.feed(&mut self.model, &input.held)?;
            input.held.clear();
            check_limits(&self.model)?;
            if !input.has_ended {
                return Ok(());
            }
            importer.finish(&mut self.model)?;
            (input.state, input.held) = (State::Imported, Vec::new());
        }
        if self.is_closed {
            self.frame_files.finish(&mut self.model);
            self.trace2_logs.finish(&mut self.model);
            self.is_done = true;
        }
        check_limits(&self.model)
    }
}

impl Input {
    /// Leaves the input undecided if more bytes could tell.
    fn decide(
        &mut self,
        id: InputId,
        frame_files: &mut FrameFiles,
        trace2_logs: &trace2::Logs,
    ) -> Result<(), LoadError> {
        let (name, head) =
            (&self.name, &self.held[..self.held.len().min(FIRST_FRAME_SEARCH_BYTES)]);
        if head.is_empty() && self.has_ended {
            return Err(LoadError::Empty { name: name.clone() });
        }
        let starts_as_recording = head.starts_with(&SYNC) || SYNC.starts_with(head);
        if !starts_as_recording {
            if head.len() < HEAD_BYTES && !self.has_ended {
                return Ok(());
            }
            let head = &head[..head.len().min(HEAD_BYTES)];
            let other = formats::FORMATS.iter().find_map(|format| (format.open)(name, head));
            if let Some(importer) = other.or_else(|| trace2_logs.open(name, head)) {
                self.state = State::Foreign(importer);
                return Ok(());
            }
        }
        let header = match frames::header_from_head(head, name) {
            Some(header) => header?,
            None if head.len() < FIRST_FRAME_SEARCH_BYTES && !self.has_ended => return Ok(()),
            None if starts_as_recording => frames::stand_in_header(name, 0),
            None => return Err(LoadError::UnknownFormat { name: name.clone() }),
        };
        frame_files.add(id, name, header);
        frame_files.feed(id, &std::mem::take(&mut self.held), self.has_ended);
        self.state = State::Frames;
        Ok(())
    }
}

fn check_limits(model: &Model) -> Result<(), LoadError> {
    if model.tracks.len().max(model.threads.len()) > MAX_TRACKS {
        return Err(LoadError::TooManyTracks);
    }
    model.store().fault().map_or(Ok(()), |fault| Err(LoadError::Store(fault)))
}
