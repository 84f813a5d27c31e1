//! Lines to rows of cells. A quoted cell may go on over several lines.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder, Terminator};

pub(super) struct Row {
    /// Its first and its last line, from 1.
    pub lines: (u64, u64),
    /// Without their quotes and the white space around them.
    pub cells: Vec<String>,
}

impl Row {
    /// Empty past the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

pub(super) struct RowSplitter {
    reader: Reader,
    /// The cells of the row so far, one after the other, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
    first_line: Option<u64>,
}

impl RowSplitter {
    pub fn new(delimiter: u8) -> Self {
        let reader =
            ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        Self { reader, text: Vec::new(), ends: Vec::new(), first_line: None }
    }

    /// Gives the row that ends with this line, if one does.
    pub fn push(&mut self, number: u64, line: &str) -> Option<Row> {
        if line.is_empty() && self.first_line.is_none() {
            return None;
        }
        let first_line = *self.first_line.get_or_insert(number);
        let is_whole = self.read(line.as_bytes()) || self.read(b"\n");
        // A quote in a comment opens nothing.
        let is_comment = first_line == number && line.starts_with('#');
        if !is_whole && !is_comment {
            return None;
        }
        Some(self.take((first_line, number)))
    }

    fn take(&mut self, lines: (u64, u64)) -> Row {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let cell = |(start, &end): (usize, &usize)| {
            let cell = String::from_utf8_lossy(&self.text[start..end]);
            // csv-core leaves the quotes of a cell that begins with a space.
            let inside = cell.strip_prefix(" \"").and_then(|cell| cell.strip_suffix('"'));
            inside.unwrap_or(&cell).trim().to_owned()
        };
        let row = Row { lines, cells: starts.zip(&self.ends).map(cell).collect() };
        self.reader.reset();
        self.text.clear();
        self.ends.clear();
        self.first_line = None;
        row
    }

    /// The first line and the length so far of a row that is inside a quote.
    pub fn unfinished(&self) -> Option<(u64, usize)> {
        Some((self.first_line?, self.text.len()))
    }

    /// Returns whether the row has ended.
    fn read(&mut self, mut input: &[u8]) -> bool {
        let (mut text, mut ends) = ([0; 256], [0; 32]);
        while !input.is_empty() {
            let (result, read, text_len, ends_len) =
                self.reader.read_record(input, &mut text, &mut ends);
            self.text.extend_from_slice(&text[..text_len]);
            self.ends.extend_from_slice(&ends[..ends_len]);
            input = &input[read..];
            if result == ReadRecordResult::Record {
                return true;
            }
        }
        false
    }
}

/// The rows of a file's head. The last may end inside a quote.
pub(super) fn split(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let (mut splitter, mut lines) = (RowSplitter::new(delimiter), text.lines().zip(1..));
    std::iter::from_fn(move || {
        lines.find_map(|(line, number)| splitter.push(number, line)).or_else(|| {
            let (line, len) = splitter.unfinished()?;
            splitter.ends.push(len);
            Some(splitter.take((line, line)))
        })
    })
}
