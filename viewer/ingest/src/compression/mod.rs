//! gzip and zstd streams that arrive in pieces of any size.
//!
//! Output is taken a bounded piece at a time, so a small file cannot ask for much memory.

mod zstd;

use std::io::Write;

use flate2::write::MultiGzDecoder;
use zstd::Zstd;

/// [`Decompressor::pull`] stops once it has made this much.
const PIECE_BYTES: usize = 256 << 10;

/// Enough of a file to tell whether it is compressed.
pub const MAGIC_BYTES: usize = 4;

pub struct Decompressor {
    codec: StreamCodec,
    input: Vec<u8>,
    /// How much of `input` is done with.
    used_bytes: usize,
    /// Set once nothing more will come out.
    pub ending: Option<StreamEnding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamEnding {
    Whole,
    CutShort,
    Damaged,
}

enum StreamCodec {
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Zstd(Box<Zstd>),
}

impl Decompressor {
    /// `None` if a file that starts with `head` is not compressed.
    pub fn for_head(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 0x08, ..] => {
                Some(Self::new(StreamCodec::Gzip(Box::new(MultiGzDecoder::new(Vec::new())))))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(Self::zstd())
            }
            _ => None,
        }
    }

    pub fn zstd() -> Self {
        Self::new(StreamCodec::Zstd(Box::default()))
    }

    fn new(codec: StreamCodec) -> Self {
        Self { codec, input: Vec::new(), used_bytes: 0, ending: None }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.ending.is_none() {
            self.input.drain(..std::mem::take(&mut self.used_bytes));
            self.input.extend_from_slice(bytes);
        }
    }

    /// Appends the next piece to `out`. Returns false if there is none without more input.
    pub fn pull(&mut self, out: &mut Vec<u8>, has_all_input: bool) -> bool {
        let start = out.len();
        while self.ending.is_none() && out.len() - start < PIECE_BYTES {
            let input = &self.input[self.used_bytes..];
            match self.codec.step(input, out) {
                Some(0) if has_all_input => self.ending = Some(self.codec.end(input, out)),
                Some(0) => break,
                Some(used_bytes) => self.used_bytes += used_bytes,
                None => {
                    self.codec.end(input, out);
                    self.ending = Some(StreamEnding::Damaged);
                }
            }
        }
        out.len() > start
    }
}

impl StreamCodec {
    /// Returns how much of `input` it used; `None` for damage.
    fn step(&mut self, input: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        match self {
            Self::Gzip(_) if input.is_empty() => Some(0),
            Self::Gzip(gzip) => {
                let used_bytes = gzip.write(input).ok();
                out.append(gzip.get_mut());
                used_bytes
            }
            Self::Zstd(zstd) => zstd.step(input, out),
        }
    }

    /// Gives out what was held back. `rest` is the input that no step could use.
    fn end(&mut self, rest: &[u8], out: &mut Vec<u8>) -> StreamEnding {
        let is_whole = match self {
            Self::Gzip(gzip) => {
                let is_whole = gzip.try_finish().is_ok();
                out.append(gzip.get_mut());
                is_whole
            }
            Self::Zstd(zstd) => zstd.end(out),
        };
        if is_whole && rest.is_empty() { StreamEnding::Whole } else { StreamEnding::CutShort }
    }
}
