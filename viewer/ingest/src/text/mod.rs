//! Text files as people save them, for every importer of a text format.
//!
//! [`Lines`] gives numbered lines, and [`Decoder`] plain UTF-8 for formats without lines. Both are
//! made from the file's first bytes, and then fed the whole file, those bytes included.

mod decoder;
mod lines;

pub(crate) use decoder::Decoder;
pub(crate) use lines::{Line, Lines};

/// A file's first bytes as text with LF line ends, to tell its format by. The last line may be cut.
pub(crate) fn head_text(head: &[u8]) -> String {
    let mut decoder = Decoder::new(head);
    let text = String::from_utf8_lossy(decoder.decode(head));
    if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") }
}
