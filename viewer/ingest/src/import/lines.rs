//! The importer of any format that is read a line at a time.

use ringscope_model::{DiagnosticKind, Model};

use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::ImportedFile;
use crate::importer::Importer;
use crate::text::{Line, Lines};

pub(crate) trait LineReader {
    /// What its lines are, for the message about those that are not.
    const EXPECTED: &str;

    fn file(&mut self) -> &mut ImportedFile;

    /// Returns whether the line was of use.
    fn read(&mut self, model: &mut Model, line: Line<'_>) -> bool;

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError>;
}

struct LineImporter<Reader> {
    lines: Lines,
    reader: Reader,
}

pub(crate) fn importer(head: &Head<'_>, reader: impl LineReader + 'static) -> Box<dyn Importer> {
    Box::new(LineImporter { lines: Lines::new(head.bytes), reader })
}

impl<Reader: LineReader> Importer for LineImporter<Reader> {
    fn feed(&mut self, model: &mut Model, bytes: &[u8]) -> Result<(), LoadError> {
        self.reader.file().source(model);
        self.lines.feed(bytes, |line| self.reader.read(model, line));
        Ok(())
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        self.lines.finish(|line| self.reader.read(model, line));
        self.reader.finish(model)?;
        let file = self.reader.file();
        self.lines.report(model, &file.name, Reader::EXPECTED);
        file.note(model, DiagnosticKind::Incomplete, self.lines.is_cut().into(), "it is cut short");
        Ok(())
    }
}
