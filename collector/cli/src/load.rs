//! Hosts the engine natively: feeds it files, lends it a place to spill, and shows the progress.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use ringscope_engine::Loader;
use ringscope_ingest::binaries::{Binaries, SavedNames};
use ringscope_model::format;
use ringscope_model::store::{Spill, Store};
use ringscope_model::{Diagnostic, DiagnosticKind, Model};

use crate::binaries::LocalBinaries;
use crate::inputs::Input;
use crate::progress::Progress;
use crate::terminal::note;

/// Sealed data beyond this goes to a temporary file, which the page cache keeps quick.
const MEMORY_BUDGET_BYTES: u64 = 256 << 20;
const READ_BYTES: usize = 1 << 20;

/// An empty model that spills to a temporary file.
pub fn new_model() -> Model {
    Model::new(Store::new(MEMORY_BUDGET_BYTES, Some(Box::new(SpillFile(None)))))
}

/// Reads all of `inputs` into `model`, with the stacks of perf.data files named by `binaries`.
/// `on_growth` sees the model after each piece.
pub fn load(
    model: Model,
    inputs: &[Input],
    binaries: Box<dyn Binaries>,
    mut on_growth: impl FnMut(&Model) -> Result<()>,
) -> Result<Model> {
    let mut feeder = Feeder::new(model, inputs.iter().collect(), binaries)?;
    while feeder.feed()? {
        on_growth(feeder.loader.model())?;
    }
    Ok(feeder.loader.into_model())
}

/// Reads recordings without drawing on the terminal, which something else is using.
pub fn load_silently(model: Model, inputs: &[Input]) -> Result<Model> {
    let mut feeder =
        Feeder::new(model, inputs.iter().collect(), Box::new(LocalBinaries::new(None, None)))?;
    feeder.progress = None;
    while feeder.feed()? {}
    Ok(feeder.loader.into_model())
}

/// Fails if their beginnings show that no viewer could read the files among `inputs`. For those
/// from perf, gives a further input with the names that only this machine has.
pub fn prepare_for_viewer(
    inputs: &[Input],
    binaries: Box<dyn Binaries>,
) -> Result<Option<Vec<u8>>> {
    let saved = Rc::<RefCell<SavedNames>>::default();
    let files = inputs.iter().filter(|input| input.len_bytes.is_some()).collect();
    let mut model = new_model();
    model.events.set_kept(false);
    let mut feeder = Feeder::new(model, files, SavedNames::gather(saved.clone(), binaries))?;
    while feeder.loader.may_need_binaries() && feeder.feed()? {}
    Ok(Some(saved.borrow()).filter(|saved| !saved.is_empty()).map(|saved| saved.to_bytes()))
}

struct Feeder<'a> {
    loader: Loader,
    inputs: Vec<&'a Input>,
    buffer: Vec<u8>,
    /// A pipe has none: whatever writes to it may be using the terminal.
    progress: Option<Progress>,
}

impl<'a> Feeder<'a> {
    fn new(model: Model, inputs: Vec<&'a Input>, binaries: Box<dyn Binaries>) -> Result<Self> {
        let mut loader = Loader::new(model);
        loader.use_binaries(binaries);
        for input in &inputs {
            let id = loader.add_input(&input.path.display().to_string());
            loader.shift(id, input.shift_ns);
            if input.may_be_stray {
                loader.allow_skipping(id);
            }
            if input.len_bytes.is_some() {
                loader.allow_seeking(id);
            }
        }
        loader.finish()?;
        let total_bytes: Option<u64> = inputs.iter().map(|input| input.len_bytes).sum();
        let progress = total_bytes.map(Progress::reading);
        Ok(Self { loader, inputs, buffer: vec![0; READ_BYTES], progress })
    }

    /// Feeds one piece. Returns false if none is wanted.
    fn feed(&mut self) -> Result<bool> {
        let Some(wanted) = self.loader.wanted() else { return Ok(false) };
        let input = self.inputs[wanted.input.0 as usize];
        let buffer = &mut self.buffer[..READ_BYTES.min(wanted.max_bytes)];
        let len = match input.len_bytes {
            Some(_) => input.file.read_at(buffer, wanted.offset),
            None => (&input.file).read(buffer),
        };
        let len = len.with_context(|| format!("cannot read {}", input.path.display()))?;
        match len {
            0 => self.loader.end(wanted.input)?,
            _ => self.loader.feed(wanted.input, &buffer[..len])?,
        }
        self.progress.iter().for_each(|progress| progress.advance(len as u64));
        Ok(true)
    }
}

/// Tells what was wrong with the input, for output that has no place for it.
pub fn note_diagnostics(model: &Model) {
    // The recorder's own notes were printed when it ran.
    for diagnostic in model.diagnostics.all().iter().filter(|d| d.kind != DiagnosticKind::Note) {
        note!("{}", diagnostic_text(diagnostic));
    }
}

fn diagnostic_text(diagnostic: &Diagnostic) -> String {
    match diagnostic.count {
        0 | 1 => diagnostic.message.clone(),
        count => format!("{} ({}×)", diagnostic.message, format::count(count)),
    }
}

/// Fails if spilled data could not be read back, which a query has no way to say.
pub fn check_store(model: &Model) -> Result<()> {
    model.store().fault().map_or(Ok(()), |fault| Err(anyhow!(fault)))
}

/// A nameless file under `$TMPDIR`, made when it is first needed.
struct SpillFile(Option<File>);

impl Spill for SpillFile {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.0 {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.write_all_at(bytes, offset)
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.0.as_ref().ok_or(io::ErrorKind::UnexpectedEof)?.read_exact_at(bytes, offset)
    }
}
