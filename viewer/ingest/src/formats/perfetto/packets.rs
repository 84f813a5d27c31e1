//! Cuts a trace into its packets, and finds the next one after damage.

use std::io::Read;

use ringscope_model::limits::MAX_PACKET_BYTES;

use crate::import::protobuf::{Flaw, Value, fields, varint};

/// Field 1, with a length.
const PACKET_TAG: u8 = 0x0a;
/// How much of a packet, and of a file, is checked to tell what it is.
const CHECKED_FIELDS: usize = 32;
const CHECKED_PACKETS: usize = 3;

#[derive(Default)]
pub(super) struct Splitter {
    held: Vec<u8>,
    done_bytes: u64,
    is_after_damage: bool,
    pub first_damage: Option<u64>,
    pub is_cut: bool,
}

impl Splitter {
    pub fn feed(&mut self, bytes: &[u8], is_last: bool, mut take: impl FnMut(&[u8])) {
        self.held.extend_from_slice(bytes);
        let mut rest = &self.held[..];
        while !rest.is_empty() {
            match split(rest) {
                Ok((packet, after)) if is_sound(packet, self.is_after_damage) => {
                    // What seemed to be cut had a damaged length.
                    if std::mem::take(&mut self.is_cut) {
                        self.first_damage.get_or_insert(self.done_bytes);
                    }
                    take(packet);
                    (rest, self.is_after_damage) = (after, false);
                    continue;
                }
                Err(Flaw::Short) if !is_last => break,
                Err(Flaw::Short) if !self.is_after_damage => self.is_cut = true,
                _ if self.is_after_damage => {}
                _ => {
                    _ = self
                        .first_damage
                        .get_or_insert(self.done_bytes + (self.held.len() - rest.len()) as u64)
                }
            }
            self.is_after_damage = true;
            rest = &rest[memchr::memchr(PACKET_TAG, &rest[1..]).map_or(rest.len(), |at| at + 1)..];
        }
        let used_bytes = self.held.len() - rest.len();
        self.held.drain(..used_bytes);
        self.done_bytes += used_bytes as u64;
    }
}

/// The first packet, and what follows it.
fn split(bytes: &[u8]) -> Result<(&[u8], &[u8]), Flaw> {
    let mut rest = bytes.strip_prefix(&[PACKET_TAG]).ok_or(Flaw::Malformed)?;
    let len_bytes = usize::try_from(varint(&mut rest)?).ok().filter(|&it| it <= MAX_PACKET_BYTES);
    rest.split_at_checked(len_bytes.ok_or(Flaw::Malformed)?).ok_or(Flaw::Short)
}

/// Any message may be a packet's content, so after damage one must also name its sequence.
fn is_sound(packet: &[u8], is_in_doubt: bool) -> bool {
    let (mut all, mut count, mut has_sequence) = (fields(packet), 0, false);
    for field in all.by_ref().take(CHECKED_FIELDS) {
        match field {
            (1 | 2 | 6 | 11 | 12 | 60, Value::Varint(_) | Value::Fixed(_))
            | (8 | 10, Value::Bytes(_)) => return false,
            (10, _) | (50, Value::Bytes(_)) => has_sequence = true,
            _ => {}
        }
        count += 1;
    }
    (all.rest.is_empty() || count == CHECKED_FIELDS) && (has_sequence || !is_in_doubt)
}

pub(super) fn begins_trace(head: &[u8]) -> bool {
    let is_telling = |packet| {
        fields(packet).any(|it| {
            matches!(
                it,
                (10, Value::Varint(_)) | (1 | 2 | 6 | 11 | 33 | 50 | 60 | 133, Value::Bytes(_))
            )
        })
    };
    let (mut rest, mut has_told) = (head, false);
    for _ in 0..CHECKED_PACKETS {
        match split(rest) {
            Ok((packet, after)) if is_sound(packet, false) => {
                (rest, has_told) = (after, has_told || is_telling(packet))
            }
            // A first packet that outlasts the head is a bundle, or is compressed.
            Err(Flaw::Short) if rest.len() == head.len() => {
                let mut packet = &rest[1..];
                let is_long = varint(&mut packet).is_ok_and(|len| len >= 1 << 14);
                return is_long
                    && matches!(
                        varint(&mut packet).map(|tag| (tag >> 3, tag & 7)),
                        Ok((1 | 50 | 133, 2) | (3 | 8 | 10, 0))
                    );
            }
            Err(Flaw::Short) => break,
            _ => return has_told && rest.is_empty(),
        }
    }
    has_told
}

/// The packets in a field of `compressed_packets` or `zstd_compressed_packets`, and whether those are all.
pub(super) fn decompress(bytes: &[u8], is_zstd: bool) -> (Vec<u8>, bool) {
    let mut packets = Vec::new();
    let mut read = |reader: &mut dyn Read| {
        reader
            .take(MAX_PACKET_BYTES as u64)
            .read_to_end(&mut packets)
            .is_ok_and(|len| len < MAX_PACKET_BYTES)
    };
    let is_whole = match is_zstd {
        true => ruzstd::decoding::StreamingDecoder::new(bytes).is_ok_and(|mut it| read(&mut it)),
        false => read(&mut flate2::bufread::ZlibDecoder::new(bytes)),
    };
    (packets, is_whole)
}
