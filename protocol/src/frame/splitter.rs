//! Finds the frames in bytes that arrive in pieces of any size.

use super::{FrameHeader, HEADER_BYTES, SYNC};
use crate::limits::MAX_PAYLOAD_BYTES;

/// Holds at most one unfinished frame, plus what was fed since it was last drained.
#[derive(Default)]
pub struct FrameSplitter {
    buffer: Vec<u8>,
    /// How much of `buffer` is dealt with.
    used_bytes: usize,
    /// The file offset of `buffer[0]`.
    buffer_offset: u64,
    damaged_from: Option<u64>,
    /// Stored bytes that failed their checksum.
    failed_bytes: u64,
}

#[derive(Debug)]
pub enum Piece<'a> {
    Frame(Frame<'a>),
    /// Bytes between two good frames.
    Damage {
        offset: u64,
        len_bytes: u64,
    },
}

/// A frame whose checksums are good.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub header: FrameHeader,
    pub offset: u64,
    pub stored: &'a [u8],
}

impl FrameSplitter {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.used_bytes);
        self.buffer_offset += self.used_bytes as u64;
        self.used_bytes = 0;
        self.buffer.extend_from_slice(bytes);
    }

    /// The next piece, or `None` until more bytes are fed.
    pub fn next_piece(&mut self) -> Option<Piece<'_>> {
        let header = self.seek_good_frame()?;
        let offset = self.offset();
        if let Some(from) = self.damaged_from.take() {
            return Some(Piece::Damage { offset: from, len_bytes: offset - from });
        }
        let stored_at = self.used_bytes + HEADER_BYTES;
        self.used_bytes += header.frame_bytes();
        Some(Piece::Frame(Frame {
            header,
            offset,
            stored: &self.buffer[stored_at..self.used_bytes],
        }))
    }

    /// The offset and length of what follows the last good frame. At the end of a whole file
    /// there is nothing.
    pub fn leftover(&self) -> Option<(u64, u64)> {
        let from = self.damaged_from.unwrap_or(self.offset());
        let end = self.buffer_offset + self.buffer.len() as u64;
        (from < end).then(|| (from, end - from))
    }

    fn offset(&self) -> u64 {
        self.buffer_offset + self.used_bytes as u64
    }

    fn seek_good_frame(&mut self) -> Option<FrameHeader> {
        loop {
            let rest = &self.buffer[self.used_bytes..];
            let mut skip_bytes = 1;
            if let Some(header) = FrameHeader::parse(rest.first_chunk()?) {
                let stored = rest.get(HEADER_BYTES..header.frame_bytes())?;
                if crc32fast::hash(stored) == header.checksum {
                    return Some(header);
                }
                // Where bytes are missing, the next frame starts inside this one, so look there.
                // Nested bad frames would make that quadratic: then trust their lengths.
                self.failed_bytes += stored.len() as u64;
                if self.failed_bytes > self.offset() + MAX_PAYLOAD_BYTES as u64 {
                    skip_bytes = header.frame_bytes();
                }
            }
            let after = &rest[skip_bytes..];
            let may_start_a_marker = after.len().saturating_sub(SYNC.len() - 1);
            skip_bytes += memchr::memmem::find(after, &SYNC).unwrap_or(may_start_a_marker);
            self.damaged_from = self.damaged_from.or(Some(self.offset()));
            self.used_bytes += skip_bytes;
        }
    }
}
