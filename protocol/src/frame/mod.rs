//! Frames: the unit in which a recording is written, sent, checked and skipped.
//!
//! Each frame can be found, verified and decompressed without any other, so every prefix of a
//! file is a file and damage costs only the frames that it touches.

mod codec;
mod encoder;
mod error;
mod header;
mod splitter;

pub use codec::FrameDecoder;
pub use encoder::{EncodedFrame, FrameEncoder};
pub use error::FrameError;
pub use header::{Codec, FORMAT_VERSION, FrameHeader, FrameKind, FramePlace, HEADER_BYTES, SYNC};
pub use splitter::{Frame, FrameSplitter, Piece};
