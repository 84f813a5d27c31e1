//! Payload to frame.

use flatbuffers::FlatBufferBuilder;

use super::{Codec, FORMAT_VERSION, FrameError, FrameHeader, FramePlace};
use crate::limits::MAX_PAYLOAD_BYTES;
use crate::payload::Payload;

/// Builds and compresses frames, reusing its buffers. Keep one for each thread that writes.
pub struct FrameEncoder {
    builder: FlatBufferBuilder<'static>,
    compression_level: i32,
    zstd: Zstd,
}

/// A frame that is ready to be written. Its `header.place` may still be changed.
#[derive(Clone, Debug)]
pub struct EncodedFrame {
    pub header: FrameHeader,
    pub stored: Vec<u8>,
}

impl FrameEncoder {
    /// Takes a zstd level, or 0 for no compression.
    pub fn new(compression_level: i32) -> Self {
        Self { builder: FlatBufferBuilder::new(), compression_level, zstd: Zstd::default() }
    }

    pub fn encode<P: Payload>(
        &mut self,
        place: FramePlace,
        payload: &P,
    ) -> Result<EncodedFrame, FrameError> {
        self.builder.reset();
        payload.build(&mut self.builder);
        let payload_bytes = self.builder.finished_data().len();
        if payload_bytes > MAX_PAYLOAD_BYTES {
            return Err(FrameError::TooLarge(payload_bytes));
        }
        let (codec, stored) = match self.compress().map_err(FrameError::Compression)? {
            Some(compressed) => (Codec::ZSTD, compressed),
            None => (Codec::NONE, self.builder.finished_data().to_vec()),
        };
        let header = FrameHeader {
            version: FORMAT_VERSION,
            codec,
            kind: P::KIND,
            place,
            stored_bytes: stored.len() as u32,
            payload_bytes: payload_bytes as u32,
            checksum: crc32fast::hash(&stored),
        };
        Ok(EncodedFrame { header, stored })
    }

    /// `None` where compression is off or gains nothing.
    fn compress(&mut self) -> std::io::Result<Option<Vec<u8>>> {
        const SMALLEST_WORTH_TRYING_BYTES: usize = 128;
        let payload = self.builder.finished_data();
        if self.compression_level == 0 || payload.len() < SMALLEST_WORTH_TRYING_BYTES {
            return Ok(None);
        }
        let mut compressed = self.zstd.compress(payload, self.compression_level)?;
        compressed.shrink_to_fit();
        Ok((compressed.len() < payload.len()).then_some(compressed))
    }
}

impl EncodedFrame {
    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.header.to_bytes());
        out.extend_from_slice(&self.stored);
    }
}

#[derive(Default)]
struct Zstd {
    #[cfg(not(target_arch = "wasm32"))]
    compressor: Option<zstd::bulk::Compressor<'static>>,
}

impl Zstd {
    #[cfg(not(target_arch = "wasm32"))]
    fn compress(&mut self, payload: &[u8], level: i32) -> std::io::Result<Vec<u8>> {
        match &mut self.compressor {
            Some(compressor) => compressor,
            none => none.insert(zstd::bulk::Compressor::new(level)?),
        }
        .compress(payload)
    }

    /// Pure Rust has one level.
    #[cfg(target_arch = "wasm32")]
    fn compress(&mut self, payload: &[u8], _level: i32) -> std::io::Result<Vec<u8>> {
        Ok(ruzstd::encoding::compress_to_vec(payload, ruzstd::encoding::CompressionLevel::Fastest))
    }
}
