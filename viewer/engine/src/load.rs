//! Bytes of any number of files, to one model.
//!
//! The host adds inputs, and then feeds whichever the loader [wants](Loader::wanted). Feeding
//! another does no harm, but its bytes are held until their turn. Formats are read in the
//! order of their list.

use ringscope_ingest::binaries::Binaries;
use ringscope_ingest::format::{FormatReader, Head, LoadState, Recognition};
use ringscope_ingest::formats::{FORMATS, unsupported};
use ringscope_ingest::input::{Input, Supply};
use ringscope_ingest::{InputId, LoadError, check_limits};
use ringscope_model::{Arena, DiagnosticKind, Model};

/// A file's format is decided from this much of it.
const HEAD_BYTES: usize = 64 << 10;

/// A file whose start is damaged or missing is searched this far.
const RECOVERY_BYTES: usize = 4 << 20;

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
    state: LoadState,
    /// One for each of [`FORMATS`].
    readers: Vec<Box<dyn FormatReader>>,
    /// The format of each input before this one is known.
    first_undecided: InputId,
    skipped_inputs: usize,
    /// Why the first stray input was skipped. It is the error if no other can be read.
    first_refusal: Option<LoadError>,
    is_closed: bool,
    is_done: bool,
}

impl Loader {
    pub fn new(model: Model) -> Self {
        Self {
            state: LoadState { model, inputs: Arena::default(), binaries: None },
            readers: FORMATS.iter().map(|format| (format.new_reader)()).collect(),
            first_undecided: InputId(0),
            skipped_inputs: 0,
            first_refusal: None,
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
        &self.state.model
    }

    pub fn model_mut(&mut self) -> &mut Model {
        &mut self.state.model
    }

    pub fn into_model(self) -> Model {
        self.state.model
    }

    /// `name` is for messages. Ids count from 0.
    pub fn add_input(&mut self, name: &str) -> InputId {
        self.state.inputs.push(Input::new(name))
    }

    /// The host will feed `input` only from [`Wanted::offset`], which may lie past its end, and
    /// even after it has ended. A perf.data file says at its end how to read it, so without this
    /// its records wait in the store.
    pub fn allow_seeking(&mut self, input: InputId) {
        self.state.inputs[input].host_can_seek = true;
    }

    /// If `input` is no recording, it is skipped with a diagnostic, unless all others are too.
    pub fn allow_skipping(&mut self, input: InputId) {
        self.state.inputs[input].may_be_stray = true;
    }

    /// How many inputs were empty or no recordings.
    pub fn skipped_inputs(&self) -> usize {
        self.skipped_inputs
    }

    /// Moves the events of `input` later on the timeline. Call it before the first feed.
    pub fn shift(&mut self, input: InputId, shift_ns: i64) {
        self.state.inputs[input].shift_ns = shift_ns;
    }

    /// Lends the programs on this machine, to unwind and name the stacks of perf.data files, and to
    /// name what any recording left nameless.
    pub fn use_binaries(&mut self, binaries: Box<dyn Binaries>) {
        self.state.binaries = Some(binaries);
    }

    /// False once it is sure that reading on will ask nothing of the [`Binaries`].
    pub fn may_need_binaries(&self) -> bool {
        self.undecided_input().is_some()
            || self.readers.iter().any(|it| it.may_need_binaries())
            || self.state.binaries.as_ref().is_some_and(|it| it.has_debug_files())
    }

    /// The input that loading waits for; `None` once all are read.
    pub fn wanted(&self) -> Option<Wanted> {
        let (input, max_bytes) = match self.undecided_input() {
            Some(input) => (input, HEAD_BYTES),
            None => (self.readers.iter().find_map(|reader| reader.wanted())?, usize::MAX),
        };
        Some(Wanted { input, max_bytes, offset: self.state.inputs[input].offset })
    }

    /// Leaves the recording that is waited for, and wants the next one, or after the last the
    /// first. Recordings that are all still growing can so be read side by side.
    pub fn turn_to_next_recording(&mut self) {
        self.readers.iter_mut().for_each(|reader| reader.turn_to_next());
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
        let input = &mut self.state.inputs[id];
        input.push(bytes, is_end);
        if !input.is_decided {
            self.state.inputs[id].is_decided = self.decide(id)?;
        }
        self.pump()
    }

    /// Gives an input to the reader of its format. Returns false if that takes more bytes.
    fn decide(&mut self, id: InputId) -> Result<bool, LoadError> {
        let input = &mut self.state.inputs[id];
        let is_whole = input.fill(HEAD_BYTES) != Supply::Dry;
        let head = head_of(id, input, HEAD_BYTES, is_whole);
        if is_whole && let Some(refusal) = unsupported::by_content(head.name, head.bytes) {
            return self.skip(id, refusal);
        }
        for reader in &mut self.readers {
            match reader.recognize(&head)? {
                Recognition::Accepted => return Ok(true),
                Recognition::Undecided if is_whole => break,
                Recognition::Undecided => return Ok(false),
                Recognition::Declined => {}
            }
        }

        let is_dry = input.fill(RECOVERY_BYTES) == Supply::Dry;
        let head = head_of(id, input, RECOVERY_BYTES, !is_dry && input.problem().is_none());
        for reader in &mut self.readers {
            if reader.recover(&head)? {
                return Ok(true);
            }
        }
        let name = input.name.clone();
        match input.problem() {
            _ if is_dry => Ok(false),
            Some((_, problem)) => self.skip(
                id,
                LoadError::Unreadable { name, problem: format!("{problem}; copy it again") },
            ),
            None if input.held.is_empty() => self.skip(id, LoadError::Empty { name }),
            None => self.skip(
                id,
                unsupported::by_name(&name).unwrap_or_else(|| {
                    let formats = FORMATS.iter().filter_map(|format| format.name).collect();
                    LoadError::UnknownFormat { name, formats }
                }),
            ),
        }
    }

    /// Goes on without an input that no format takes, if that is allowed and another is left.
    fn skip(&mut self, id: InputId, refusal: LoadError) -> Result<bool, LoadError> {
        let is_last = self.skipped_inputs + 1 == self.state.inputs.len();
        let input = &mut self.state.inputs[id];
        let message = match &refusal {
            _ if is_last => return Err(self.first_refusal.take().unwrap_or(refusal)),
            // A Git that is killed at once leaves an empty log in its directory.
            LoadError::Empty { name } => format!("{name} is empty, and was skipped"),
            _ if !input.may_be_stray => return Err(refusal),
            LoadError::UnknownFormat { name, .. } => {
                format!("{name} is not a recording, and was skipped")
            }
            _ => format!("a file was skipped: {refusal}"),
        };
        if !input.held.is_empty() {
            self.first_refusal.get_or_insert(refusal);
        }
        input.held = Vec::new();
        self.skipped_inputs += 1;
        self.state.model.diagnostics.add(DiagnosticKind::Skipped, 1, None, &message);
        Ok(true)
    }

    fn undecided_input(&self) -> Option<InputId> {
        Some(self.first_undecided).filter(|&id| self.state.inputs.get(id).is_some())
    }

    fn pump(&mut self) -> Result<(), LoadError> {
        while self.undecided_input().is_some_and(|id| self.state.inputs[id].is_decided) {
            self.first_undecided.0 += 1;
        }
        if self.is_done || self.undecided_input().is_some() {
            return Ok(());
        }
        for reader in &mut self.readers {
            reader.read(&mut self.state)?;
            if reader.wanted().is_some() {
                return Ok(());
            }
        }
        let model = &mut self.state.model;
        if self.is_closed {
            self.readers.iter_mut().for_each(|reader| reader.finish(model));
            if let Some(binaries) = &mut self.state.binaries {
                ringscope_ingest::name_afterwards(model, &mut **binaries);
            }
            model.note_deep_stacks();
            self.is_done = true;
        }
        check_limits(model)
    }
}

fn head_of(id: InputId, input: &Input, max_bytes: usize, is_whole: bool) -> Head<'_> {
    Head {
        input: id,
        name: &input.name,
        bytes: &input.held[..input.held.len().min(max_bytes)],
        is_whole,
        can_seek: input.can_seek(),
        shift_ns: input.shift_ns,
    }
}
