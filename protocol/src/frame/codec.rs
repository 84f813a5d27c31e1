//! Frame to payload. Native code decompresses with the C library, wasm with pure Rust.

use super::{Codec, FORMAT_VERSION, Frame, FrameError};
use crate::payload::Payload;

/// zstd makes at most 128 KiB of four bytes. No room is made for a frame that claims more.
const MAX_RATIO: usize = 32 << 10;
const WRONG_SIZE: &str = "it does not decompress to its stated size";

/// Decompresses and verifies frames, reusing its buffer.
#[derive(Default)]
pub struct FrameDecoder {
    payload: Vec<u8>,
    zstd: Zstd,
}

impl FrameDecoder {
    pub fn decode<P: Payload>(&mut self, frame: &Frame<'_>) -> Result<P, FrameError> {
        if frame.header.kind != P::KIND {
            return Err(FrameError::Malformed("it is of another kind"));
        }
        P::parse(self.payload(frame)?)
    }

    /// The frame's FlatBuffer, not yet verified.
    pub fn payload<'a>(&'a mut self, frame: &Frame<'a>) -> Result<&'a [u8], FrameError> {
        if frame.header.version > FORMAT_VERSION {
            return Err(FrameError::NewerVersion(frame.header.version));
        }
        match frame.header.codec {
            Codec::NONE => Ok(frame.stored),
            Codec::ZSTD if frame.header.payload_bytes as usize / MAX_RATIO > frame.stored.len() => {
                Err(FrameError::Malformed(WRONG_SIZE))
            }
            Codec::ZSTD => {
                self.payload.resize(frame.header.payload_bytes as usize, 0);
                match self.zstd.decompress(frame.stored, &mut self.payload) {
                    Some(len) if len == self.payload.len() => Ok(&self.payload),
                    _ => Err(FrameError::Malformed(WRONG_SIZE)),
                }
            }
            Codec(other) => Err(FrameError::UnknownCodec(other)),
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
#[derive(Default)]
struct Zstd(zstd::bulk::Decompressor<'static>);

#[cfg(not(target_arch = "wasm32"))]
impl Zstd {
    fn decompress(&mut self, stored: &[u8], out: &mut [u8]) -> Option<usize> {
        self.0.decompress_to_buffer(stored, out).ok()
    }
}

#[cfg(target_arch = "wasm32")]
#[derive(Default)]
struct Zstd(ruzstd::decoding::FrameDecoder);

#[cfg(target_arch = "wasm32")]
impl Zstd {
    fn decompress(&mut self, stored: &[u8], out: &mut [u8]) -> Option<usize> {
        self.0.set_max_window_size(crate::limits::MAX_PAYLOAD_BYTES as u64);
        self.0.decode_all(stored, out).ok()
    }
}
