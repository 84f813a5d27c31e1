//! Bytes in pieces of any size, to numbered lines.

use std::borrow::Cow;

use ringscope_model::limits::MAX_LINE_BYTES;
use ringscope_model::{DiagnosticKind, Model};

use super::decoder::Decoder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Line<'a> {
    /// From 1.
    pub number: u64,
    /// Without its line end. Invalid UTF-8 is replaced.
    pub text: &'a str,
    /// The file ends without ending this line, so it may be cut.
    pub is_unended: bool,
}

/// Hands each line, blank ones too, to a function that says whether it could use it. The others
/// count as skipped, and so do lines over [`MAX_LINE_BYTES`].
pub(crate) struct Lines {
    decoder: Decoder,
    splitter: LineSplitter,
}

#[derive(Default)]
struct LineSplitter {
    line_end: u8,
    /// The start of a line whose end has not come yet.
    unended: Vec<u8>,
    is_too_long: bool,
    number: u64,
    skipped: u64,
    first_skipped: Option<u64>,
    is_cut: bool,
}

impl Lines {
    pub fn new(head: &[u8]) -> Self {
        let mut decoder = Decoder::new(head);
        let text = decoder.decode(head);
        let ends_with_cr_alone = !text.contains(&b'\n') && text.contains(&b'\r');
        let line_end = if ends_with_cr_alone { b'\r' } else { b'\n' };
        Self {
            decoder: Decoder::new(head),
            splitter: LineSplitter { line_end, ..LineSplitter::default() },
        }
    }

    pub fn feed(&mut self, bytes: &[u8], mut read: impl FnMut(Line<'_>) -> bool) {
        let splitter = &mut self.splitter;
        let mut bytes = self.decoder.decode(bytes);
        if let Some(first_end) = memchr::memchr(splitter.line_end, bytes) {
            splitter.hold(&bytes[..first_end]);
            splitter.release(false, &mut read);
            bytes = &bytes[first_end + 1..];
        }
        let whole_bytes = memchr::memrchr(splitter.line_end, bytes).map_or(0, |end| end + 1);
        let text = lossy(&bytes[..whole_bytes]);
        let mut start = 0;
        for end in memchr::memchr_iter(splitter.line_end, text.as_bytes()) {
            splitter.offer(&text[start..end], false, &mut read);
            start = end + 1;
        }
        splitter.hold(&bytes[whole_bytes..]);
    }

    /// The file has ended: hands over a last line that has no line end.
    pub fn finish(&mut self, mut read: impl FnMut(Line<'_>) -> bool) {
        if !self.splitter.unended.is_empty() || self.splitter.is_too_long {
            self.splitter.release(true, &mut read);
        }
    }

    /// The file ends in the middle of a line that was of no use.
    pub fn is_cut(&self) -> bool {
        self.splitter.is_cut
    }

    /// Adds the diagnostic for skipped lines, if any. `expected` is such as `Trace2 events`.
    pub fn report(&self, model: &mut Model, file: &str, expected: &str) {
        let Some(first) = self.splitter.first_skipped else { return };
        let message = if self.splitter.skipped == 1 && self.is_cut() {
            format!("{file}: the last line, line {first}, is cut short and was skipped")
        } else {
            format!("{file}: skipped lines that are not {expected}; the first is line {first}")
        };
        model.diagnostics.add(DiagnosticKind::SkippedLines, self.splitter.skipped, None, &message);
    }
}

impl LineSplitter {
    fn hold(&mut self, bytes: &[u8]) {
        self.is_too_long |= self.unended.len() + bytes.len() > MAX_LINE_BYTES;
        if !self.is_too_long {
            self.unended.extend_from_slice(bytes);
        }
    }

    fn release(&mut self, is_unended: bool, read: &mut impl FnMut(Line<'_>) -> bool) {
        let mut held = std::mem::take(&mut self.unended);
        self.offer(&lossy(&held), is_unended, read);
        held.clear();
        self.unended = held;
    }

    #[inline]
    fn offer(&mut self, text: &str, is_unended: bool, read: &mut impl FnMut(Line<'_>) -> bool) {
        self.number += 1;
        let is_too_long = std::mem::take(&mut self.is_too_long) || text.len() > MAX_LINE_BYTES;
        // Files that were joined with `cat` keep their byte-order marks.
        let text = text.trim_end_matches('\r').trim_start_matches('\u{feff}');
        if is_too_long || !read(Line { number: self.number, text, is_unended }) {
            self.skip(self.number);
            self.is_cut = is_unended;
        }
    }

    fn skip(&mut self, number: u64) {
        self.skipped += 1;
        self.first_skipped = Some(self.first_skipped.map_or(number, |first| first.min(number)));
    }
}

/// `from_utf8` checks valid text several times faster than `from_utf8_lossy` does.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines that were used, and the diagnostics. Lines that start with `#` are of no use.
    fn read(file: &[u8], piece_bytes: usize) -> (Vec<String>, Vec<(u64, String)>) {
        let (mut lines, mut used, mut model) = (Lines::new(file), Vec::new(), Model::default());
        let mut read = |line: Line<'_>| {
            let is_used = !line.text.starts_with('#');
            used.extend(is_used.then(|| format!("{} {}", line.number, line.text)));
            is_used
        };
        file.chunks(piece_bytes).for_each(|piece| lines.feed(piece, &mut read));
        lines.finish(&mut read);
        lines.report(&mut model, "f", "events");
        let diagnostics = model.diagnostics.all().iter();
        (used, diagnostics.map(|entry| (entry.count, entry.message.clone())).collect())
    }

    #[test]
    fn every_encoding_and_split_gives_the_same_lines() {
        for line_end in ["\n", "\r\n", "\r"] {
            for mark in ["", "\u{feff}"] {
                let text = format!("{mark}one\n\nzwölf 🦀\nlast").replace('\n', line_end);
                let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
                let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
                let files = [text.into_bytes(), little, big];
                for file in files.into_iter().take(if mark.is_empty() { 1 } else { 3 }) {
                    for piece_bytes in 1..=file.len() {
                        let (lines, _) = read(&file, piece_bytes);
                        assert_eq!(lines, ["1 one", "2 ", "3 zwölf 🦀", "4 last"]);
                    }
                }
            }
        }
    }

    #[test]
    fn invalid_utf8_is_replaced() {
        assert_eq!(read(b"a\xff\nb\xfe\n", 99).0, ["1 a\u{fffd}", "2 b\u{fffd}"]);
    }

    #[test]
    fn useless_and_overlong_lines_are_counted() {
        let file = [b"a\n", &vec![b'x'; MAX_LINE_BYTES + 1][..], b"\n# b\nc\n"].concat();
        for piece_bytes in [1 << 20, usize::MAX] {
            let (lines, diagnostics) = read(&file, piece_bytes);
            assert_eq!(lines, ["1 a", "4 c"]);
            let message = "f: skipped lines that are not events; the first is line 2";
            assert_eq!(diagnostics, [(2, message.to_owned())]);
        }
    }

    #[test]
    fn a_cut_last_line_is_named() {
        let message = "f: the last line, line 2, is cut short and was skipped";
        assert_eq!(read(b"a\n# b", 3).1, [(1, message.to_owned())]);
    }
}
