//! Bytes of any number of files, to one model.
//!
//! The host adds inputs, and then feeds whichever the loader [wants](Loader::wanted). Feeding
//! another does no harm, but its bytes are held until their turn. Recordings are read first, so
//! that other files can join their clock and their threads.

mod input;
mod queue;

use input::{Input, Supply};
use queue::Queue;
use ringscope_ingest::binaries::Binaries;
use ringscope_ingest::formats::rscope::files::{self, FrameFiles};
use ringscope_ingest::formats::unsupported;
use ringscope_ingest::{InputId, LoadError, check_limits};
use ringscope_model::{DiagnosticKind, Model};
use ringscope_protocol::frame::SYNC;

/// A file's format is decided from this much of it.
const HEAD_BYTES: usize = 64 << 10;

/// A recording's first whole frame is looked for this far.
const FIRST_FRAME_SEARCH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wanted {
    pub input: InputId,
    /// More than this would only be held, for now.
    pub max_bytes: usize,
    /// Where in the file the next bytes must come from. Unless the host [can
    /// seek](Loader::allow_seeking), that is always where the last ones ended.
    pub offset: u64,
}

pub struct Loader {
    model: Model,
    inputs: Vec<Input>,
    /// The format of each input before this one is known.
    first_undecided: usize,
    empty_inputs: usize,
    frame_files: FrameFiles,
    queue: Queue,
    is_closed: bool,
    is_done: bool,
}

impl Loader {
    pub fn new(model: Model) -> Self {
        Self {
            model,
            inputs: Vec::new(),
            first_undecided: 0,
            empty_inputs: 0,
            frame_files: FrameFiles::default(),
            queue: Queue::default(),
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
        self.inputs.push(Input::new(name));
        InputId(self.inputs.len() as u32 - 1)
    }

    /// The host will feed `input` only from [`Wanted::offset`], which may lie past its end, and
    /// even after it has ended. A perf.data file says at its end how to read it, so without this
    /// its records wait in the store.
    pub fn allow_seeking(&mut self, input: InputId) {
        self.inputs[input.0 as usize].host_can_seek = true;
    }

    /// Moves the events of `input` later on the timeline. Call it before the first feed.
    pub fn shift(&mut self, input: InputId, shift_ns: i64) {
        self.inputs[input.0 as usize].shift_ns = shift_ns;
    }

    /// Lends the programs on this machine, to unwind and name the stacks of perf.data files.
    pub fn use_binaries(&mut self, binaries: Box<dyn Binaries>) {
        self.queue.binaries = Some(binaries);
    }

    /// False once it is sure that reading on will ask nothing of the [`Binaries`].
    pub fn may_need_binaries(&self) -> bool {
        self.first_undecided < self.inputs.len() || self.queue.may_need_binaries()
    }

    /// The input that loading waits for; `None` once all are read.
    pub fn wanted(&self) -> Option<Wanted> {
        let (input, max_bytes) = match self.first_undecided < self.inputs.len() {
            true => (InputId(self.first_undecided as u32), HEAD_BYTES),
            false => (self.frame_files.wanted().or_else(|| self.queue.wanted())?, usize::MAX),
        };
        Some(Wanted { input, max_bytes, offset: self.inputs[input.0 as usize].offset })
    }

    /// Leaves the recording that is waited for, and wants the next one, or after the last the
    /// first. Recordings that are all still growing can so be read side by side.
    pub fn turn_to_next_recording(&mut self) {
        self.frame_files.turn();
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
        input.push(bytes, is_end);
        if !input.is_decided {
            self.inputs[id.0 as usize].is_decided = self.decide(id)?;
        }
        self.pump()
    }

    /// Gives an input to the reader of its format. Returns false if that takes more bytes.
    fn decide(&mut self, id: InputId) -> Result<bool, LoadError> {
        let input_count = self.inputs.len();
        let input = &mut self.inputs[id.0 as usize];
        let supply = input.fill(HEAD_BYTES);
        let head = &input.held[..input.held.len().min(HEAD_BYTES)];
        let starts_as_recording = head.starts_with(&SYNC) || SYNC.starts_with(head);
        if supply == Supply::Dry && !head.starts_with(&SYNC) {
            return Ok(false);
        }
        unsupported::by_content(&input.name, head).map_or(Ok(()), Err)?;
        if (head.is_empty() || !starts_as_recording) && self.queue.add(id, input, head) {
            return Ok(true);
        }
        let supply = input.fill(FIRST_FRAME_SEARCH_BYTES);
        let (name, head) =
            (&input.name, &input.held[..input.held.len().min(FIRST_FRAME_SEARCH_BYTES)]);
        let header = match (files::header_from_head(head, name), input.problem()) {
            (Some(header), _) => header?,
            _ if supply == Supply::Dry => return Ok(false),
            (_, Some((_, problem))) => {
                let problem = format!("{problem}; copy it again");
                return Err(LoadError::Unreadable { name: name.clone(), problem });
            }
            // A Git that is killed at once leaves an empty log in its directory.
            _ if head.is_empty() && self.empty_inputs + 1 < input_count => {
                self.empty_inputs += 1;
                let message = format!("{name} is empty, and was skipped");
                self.model.diagnostics.add(DiagnosticKind::Skipped, 1, None, &message);
                return Ok(true);
            }
            _ if head.is_empty() => return Err(LoadError::Empty { name: name.clone() }),
            _ if starts_as_recording => files::stand_in_header(name, 0),
            _ => {
                let unknown = LoadError::UnknownFormat { name: name.clone() };
                return Err(unsupported::by_name(name).unwrap_or(unknown));
            }
        };
        self.frame_files.add(id, name, header, input.shift_ns);
        Ok(true)
    }

    fn pump(&mut self) -> Result<(), LoadError> {
        while self.inputs.get(self.first_undecided).is_some_and(|input| input.is_decided) {
            self.first_undecided += 1;
        }
        if self.is_done || self.first_undecided < self.inputs.len() {
            return Ok(());
        }
        while let Some(id) = self.frame_files.wanted() {
            let input = &mut self.inputs[id.0 as usize];
            let supply = input.fill(1);
            self.frame_files.feed(id, &input.held, supply == Supply::End);
            input.held.clear();
            self.frame_files.pump(&mut self.model)?;
            match supply {
                Supply::Dry if self.frame_files.wanted() == Some(id) => return Ok(()),
                Supply::End => input.close(&mut self.model),
                _ => {}
            }
        }
        self.queue.pump(&mut self.model, &mut self.inputs)?;
        if self.is_closed && self.queue.wanted().is_none() {
            self.frame_files.finish(&mut self.model);
            self.queue.trace2_logs.finish(&mut self.model);
            self.model.note_deep_stacks();
            self.is_done = true;
        }
        check_limits(&self.model)
    }
}
