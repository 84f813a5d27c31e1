//! zstd frames, a block at a time. The library wants whole blocks, so this finds their ends.

use ringscope_model::limits::MAX_ZSTD_WINDOW_BYTES;
use ringscope_protocol::perf::Cursor;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

const MAX_FRAME_HEADER_BYTES: usize = 18;
const CHECKSUM_BYTES: usize = 4;
/// An empty last block, and room for a checksum.
const END_OF_FRAME: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

#[derive(Default)]
pub(super) struct Zstd {
    decoder: FrameDecoder,
    is_in_frame: bool,
    has_checksum: bool,
    /// What is left of a skippable frame.
    skip_bytes: usize,
}

impl Zstd {
    /// Takes one header or block. Returns its length, 0 if it is not whole, or `None` for damage.
    pub fn step(&mut self, input: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        if self.skip_bytes > 0 {
            let len = self.skip_bytes.min(input.len());
            self.skip_bytes -= len;
            return Some(len);
        }
        if !self.is_in_frame {
            return self.begin_frame(input);
        }
        let Some(block) = self.block_bytes(input).and_then(|len| input.get(..len)) else {
            return Some(0);
        };
        self.decode(block, out).map(|()| block.len())
    }

    /// Returns whether the last frame was whole. perf never ends its frame, and the decoder holds
    /// a window of output back until it is ended.
    pub fn end(&mut self, out: &mut Vec<u8>) -> bool {
        let is_whole = !self.is_in_frame;
        if self.is_in_frame {
            self.decode(&END_OF_FRAME, out);
        }
        is_whole
    }

    fn begin_frame(&mut self, input: &[u8]) -> Option<usize> {
        if let [0x50..=0x5f, 0x2a, 0x4d, 0x18, rest @ ..] = input {
            let Some(len) = Cursor::new(rest).u32() else { return Some(0) };
            self.skip_bytes = len as usize;
            return Some(8);
        }
        let mut rest = input;
        self.decoder.set_max_window_size(MAX_ZSTD_WINDOW_BYTES);
        if self.decoder.reset(&mut rest).is_err() {
            return (input.len() < MAX_FRAME_HEADER_BYTES).then_some(0);
        }
        (self.is_in_frame, self.has_checksum) = (true, input[4] & 0b100 != 0);
        Some(input.len() - rest.len())
    }

    fn block_bytes(&self, input: &[u8]) -> Option<usize> {
        let &[low, middle, high] = input.first_chunk()?;
        let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let (is_last, is_one_repeated_byte) = (header & 1 != 0, header >> 1 & 0b11 == 1);
        let body_bytes = if is_one_repeated_byte { 1 } else { header >> 3 };
        Some(3 + body_bytes + if is_last && self.has_checksum { CHECKSUM_BYTES } else { 0 })
    }

    fn decode(&mut self, block: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let is_last = self.decoder.decode_blocks(block, BlockDecodingStrategy::UptoBlocks(1));
        self.is_in_frame = !is_last.ok()?;
        self.decoder.collect_to_writer(out).ok().map(drop)
    }
}
