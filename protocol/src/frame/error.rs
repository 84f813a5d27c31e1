//! The error of this module.

use super::FORMAT_VERSION;

/// Why a frame cannot be written, or why one with a good checksum cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    #[error(
        "format version {0} is newer than this ringscope reads ({FORMAT_VERSION}); upgrade ringscope"
    )]
    NewerVersion(u8),
    #[error("codec {0} is unknown; upgrade ringscope")]
    UnknownCodec(u8),
    #[error("a payload of {0} bytes is over the limit of one frame; split it")]
    TooLarge(usize),
    #[error("compression failed: {0}")]
    Compression(std::io::Error),
    #[error("malformed frame: {0}")]
    Malformed(&'static str),
}
