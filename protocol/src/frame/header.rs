//! The fixed bytes in front of every payload.

use crate::limits::MAX_PAYLOAD_BYTES;

/// Starts every frame, and so every file.
pub const SYNC: [u8; 8] = *b"\x89RSCOPE\n";
pub const FORMAT_VERSION: u8 = 1;
pub const HEADER_BYTES: usize = 56;
const CHECKED_BYTES: usize = HEADER_BYTES - 4;

/// Which table a frame holds. A reader skips the kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameKind(pub u16);

impl FrameKind {
    pub const HEADER: Self = Self(1);
    pub const DEFINITIONS: Self = Self(2);
    pub const CHECKPOINT: Self = Self(3);
    pub const BATCH: Self = Self(4);
    pub const PROGRESS: Self = Self(5);
    pub const STATUS: Self = Self(6);
    pub const END: Self = Self(7);
    pub const READINGS: Self = Self(8);
    pub const TRACE2: Self = Self(16);
    pub const STACK_TABLE: Self = Self(30);
    pub const STACK_SAMPLES: Self = Self(31);
    pub const WAITS: Self = Self(32);
    pub const THROTTLING: Self = Self(33);
    pub const PROBE_SITES: Self = Self(20);
    pub const PROBE_STEPS: Self = Self(21);
    pub const PROBE_TOTALS: Self = Self(22);
    pub const KERNEL_CALLS: Self = Self(40);
    pub const JSON_EXCERPT: Self = Self(41);
    pub const EXCERPT: Self = Self(42);
    pub const SPANS: Self = Self(50);
    pub const PROCESS_CHANGES: Self = Self(51);
}

/// How a payload is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codec(pub u8);

impl Codec {
    pub const NONE: Self = Self(0);
    pub const ZSTD: Self = Self(1);
}

/// Where a frame belongs in its recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FramePlace {
    /// 0 for frames about the recording itself.
    pub stream: u32,
    /// Grows by one with each frame of a stream, so a jump shows that frames are missing.
    pub sequence: u64,
    /// The oldest and newest time in the payload, or twice the time of writing.
    pub first_ns: u64,
    pub last_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameHeader {
    pub version: u8,
    pub codec: Codec,
    pub kind: FrameKind,
    pub place: FramePlace,
    pub stored_bytes: u32,
    pub payload_bytes: u32,
    /// CRC-32 of the stored bytes.
    pub checksum: u32,
}

impl FrameHeader {
    /// `None` unless the marker, the header's own checksum and the lengths are all good.
    pub fn parse(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let u32_at = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| bytes[at + i]));
        let u64_at = |at: usize| u64::from_le_bytes(std::array::from_fn(|i| bytes[at + i]));
        if bytes[..8] != SYNC || crc32fast::hash(&bytes[..CHECKED_BYTES]) != u32_at(CHECKED_BYTES) {
            return None;
        }
        let header = Self {
            version: bytes[8],
            codec: Codec(bytes[9]),
            kind: FrameKind(u16::from_le_bytes([bytes[10], bytes[11]])),
            place: FramePlace {
                stream: u32_at(12),
                sequence: u64_at(16),
                first_ns: u64_at(24),
                last_ns: u64_at(32),
            },
            stored_bytes: u32_at(40),
            payload_bytes: u32_at(44),
            checksum: u32_at(48),
        };
        let largest = header.stored_bytes.max(header.payload_bytes);
        (largest as usize <= MAX_PAYLOAD_BYTES).then_some(header)
    }

    pub fn to_bytes(&self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..8].copy_from_slice(&SYNC);
        bytes[8] = self.version;
        bytes[9] = self.codec.0;
        bytes[10..12].copy_from_slice(&self.kind.0.to_le_bytes());
        bytes[12..16].copy_from_slice(&self.place.stream.to_le_bytes());
        bytes[16..24].copy_from_slice(&self.place.sequence.to_le_bytes());
        bytes[24..32].copy_from_slice(&self.place.first_ns.to_le_bytes());
        bytes[32..40].copy_from_slice(&self.place.last_ns.to_le_bytes());
        bytes[40..44].copy_from_slice(&self.stored_bytes.to_le_bytes());
        bytes[44..48].copy_from_slice(&self.payload_bytes.to_le_bytes());
        bytes[48..52].copy_from_slice(&self.checksum.to_le_bytes());
        let own_checksum = crc32fast::hash(&bytes[..CHECKED_BYTES]);
        bytes[CHECKED_BYTES..].copy_from_slice(&own_checksum.to_le_bytes());
        bytes
    }

    /// The length of the whole frame in the file.
    pub fn frame_bytes(&self) -> usize {
        HEADER_BYTES + self.stored_bytes as usize
    }
}
