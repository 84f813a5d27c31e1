//! Tells which records differ from an earlier one only in their time, as nearly all do.

use crate::layout::{KIND_LOST, RECORD_BYTES};
use crate::tracepoint::Tracepoint;

const WORDS: usize = RECORD_BYTES / 8;
const SLOT_BITS: u32 = 11;
/// The second word, less the ring's lap.
const TAG_MASK: u64 = !0xff00_0000;

/// Keeps a value with each distinct record that was seen lately.
pub struct Repeats<T> {
    slots: Vec<([u64; WORDS - 1], T)>,
    /// By kind, the words after the time that mean something. The others are from an earlier lap.
    masks: Vec<[u64; WORDS - 1]>,
}

impl<T: Copy + Default> Default for Repeats<T> {
    fn default() -> Self {
        let mask = |tracepoint: Tracepoint| {
            let used = 2 + tracepoint.fields().body_words();
            std::array::from_fn(|word| {
                if word == 0 {
                    TAG_MASK
                } else if word < used {
                    !0
                } else {
                    0
                }
            })
        };
        let masks: Vec<_> = Tracepoint::all().map(mask).collect();
        assert_eq!(masks.len(), usize::from(KIND_LOST));
        Self { slots: vec![Default::default(); 1 << SLOT_BITS], masks }
    }
}

impl<T: Copy + Default> Repeats<T> {
    /// The event's time, and its value, which is the default for a new one. A loss has neither.
    #[inline]
    pub fn find(&mut self, record: &[u8; RECORD_BYTES]) -> Option<(u64, &mut T)> {
        let [time_ns, words @ ..]: [u64; WORDS] = bytemuck::pod_read_unaligned(record);
        let mask = self.masks.get(usize::from(words[0] as u8))?;
        let key: [u64; WORDS - 1] = std::array::from_fn(|word| words[word] & mask[word]);
        let mixed = key.iter().fold(0u64, |hash, &word| hash.rotate_left(23).wrapping_add(word));
        let hash = (mixed ^ (mixed >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.slots[(hash >> (64 - SLOT_BITS)) as usize];
        if slot.0.iter().zip(&key).fold(0, |differing, (a, b)| differing | (a ^ b)) != 0 {
            *slot = (key, T::default());
        }
        Some((time_ns, &mut slot.1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Expander;

    fn expanded(record: &[u8; RECORD_BYTES]) -> Vec<u8> {
        let mut bytes = Vec::new();
        Expander::default().expand(record, &mut bytes);
        bytes
    }

    proptest! {
        #[test]
        fn a_repeat_expands_to_the_same_bytes(
            kind in 0..KIND_LOST,
            mut first in any::<[[u8; 32]; 2]>().prop_map(bytemuck::cast::<_, [u8; RECORD_BYTES]>),
            changed in 9..RECORD_BYTES,
        ) {
            first[8] = kind;
            let mut second = first;
            second[changed] ^= 1;
            let mut repeats = Repeats::<bool>::default();
            *repeats.find(&first).unwrap().1 = true;
            prop_assert!(*repeats.find(&first).unwrap().1);
            prop_assert!(!*repeats.find(&second).unwrap().1 || expanded(&first) == expanded(&second));
        }
    }
}
