//! Hosts the engine natively: feeds it files, lends it a place to spill, and shows the progress.

use crate::inputs::Input;
use crate::terminal::note;
use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use ringscope_engine::model::{Diagnostic, DiagnosticKind, Model};
use ringscope_engine::store::{Spill, Store};
use ringscope_engine::{Loader, format};
use ringscope_protocol::frame::SYNC;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

/// Sealed data beyond this goes to a temporary file, which the page cache keeps quick.
const MEMORY_BUDGET_BYTES: u64 = 256 << 20;
const READ_BYTES: usize = 1 << 20;
const FORMAT_CHECK_BYTES: usize = 64 << 10;
/// A load that is over sooner shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(300);

/// An empty model that spills to a temporary file.
pub fn new_model() -> Model {
    Model::new(Store::new(MEMORY_BUDGET_BYTES, Some(Box::new(SpillFile(None)))))
}

/// Reads all of `inputs` into `model`. `on_growth` sees the model after each piece.
pub fn load(
    model: Model,
    inputs: Vec<Input>,
    mut on_growth: impl FnMut(&Model) -> Result<()>,
) -> Result<Model> {
    let mut progress = Progress::new(inputs.iter().map(|input| input.len_bytes).sum());
    let mut loader = Loader::new(model);
    let mut inputs: Vec<_> = inputs
        .into_iter()
        .map(|input| (loader.add_input(&input.path.display().to_string()), input))
        .collect();
    loader.finish()?;
    let mut buffer = vec![0; READ_BYTES];
    while let Some(wanted) = loader.wanted() {
        let found = inputs.iter_mut().find(|(id, _)| *id == wanted.input);
        let (id, input) = found.expect("the loader knows only these inputs");
        let buffer = &mut buffer[..READ_BYTES.min(wanted.max_bytes)];
        let len = input
            .file
            .read(buffer)
            .with_context(|| format!("cannot read {}", input.path.display()))?;
        match len {
            0 => loader.end(*id)?,
            _ => loader.feed(*id, &buffer[..len])?,
        }
        progress.advance(len as u64);
        on_growth(loader.model())?;
    }
    Ok(loader.into_model())
}

/// Fails if the beginning of the file `input` shows that no viewer could read it.
pub fn check_format(input: &Input) -> Result<()> {
    let mut head = vec![0; FORMAT_CHECK_BYTES];
    let is_ours =
        input.file.read_exact_at(&mut head[..SYNC.len()], 0).is_ok() && head.starts_with(&SYNC);
    if is_ours {
        return Ok(());
    }
    let mut loader = Loader::new(Model::default());
    let id = loader.add_input(&input.path.display().to_string());
    let mut offset = 0;
    // The loader asks for a limited amount until it knows the format.
    while loader.wanted().is_some_and(|wanted| wanted.max_bytes < usize::MAX) {
        let len = input.file.read_at(&mut head, offset)?;
        offset += len as u64;
        match len {
            0 => loader.end(id)?,
            _ => loader.feed(id, &head[..len])?,
        }
    }
    Ok(())
}

/// Tells what was wrong with the input, for output that has no place for it.
pub fn note_diagnostics(model: &Model) {
    // The recorder's own notes were printed when it ran.
    for diagnostic in model.diagnostics.all().iter().filter(|d| d.kind != DiagnosticKind::Note) {
        note!("{}", diagnostic_text(diagnostic));
    }
}

pub fn diagnostic_text(diagnostic: &Diagnostic) -> String {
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

/// A bar on stderr, if that is a terminal and the length is known. It leaves no trace.
struct Progress {
    start: Instant,
    read_bytes: u64,
    bar: Option<ProgressBar>,
}

impl Progress {
    fn new(total_bytes: Option<u64>) -> Self {
        let template = "reading {bar:30} {decimal_bytes} of {decimal_total_bytes}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = total_bytes.map(|total| ProgressBar::new(total).with_style(style));
        Self { start: Instant::now(), read_bytes: 0, bar }
    }

    fn advance(&mut self, len_bytes: u64) {
        self.read_bytes += len_bytes;
        if let Some(bar) = self.bar.as_ref().filter(|_| self.start.elapsed() > PROGRESS_DELAY) {
            bar.set_position(self.read_bytes);
        }
    }
}
