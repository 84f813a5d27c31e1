//! Ring bytes come back from a frame exactly as they went in.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringscope_protocol::batch::{BatchPacker, UnpackedBatch};
use ringscope_protocol::frame::{FrameDecoder, FrameEncoder, FramePlace, FrameSplitter, Piece};
use ringscope_protocol::payload::Batch;
use ringscope_protocol::perf::TimeLayout;

const LAYOUT: TimeLayout = TimeLayout { sample_time_at: 24, other_time_back: 16 };

fn record(kind: u32, words: &[u64]) -> Vec<u8> {
    let header = u64::from(kind) | (8 + 8 * words.len() as u64) << 48;
    [&[header], words].concat().iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn frame_from_ring(ring_bytes: &[u8], compression_level: i32) -> Vec<u8> {
    let mut packer = BatchPacker::new(LAYOUT);
    assert_eq!(packer.push(ring_bytes, |_| {}), ring_bytes.len());
    let mut file = Vec::new();
    let mut encoder = FrameEncoder::new(compression_level);
    encoder.encode(FramePlace::default(), &packer.finish().0).unwrap().append_to(&mut file);
    file
}

fn batch_from_frame(file: &[u8]) -> Batch {
    let mut splitter = FrameSplitter::default();
    splitter.feed(file);
    let Some(Piece::Frame(frame)) = splitter.next_piece() else { panic!("no frame") };
    FrameDecoder::default().decode(&frame).unwrap()
}

#[test]
fn records_that_differ_only_in_time_take_two_bytes_each() {
    let ring: Vec<u8> =
        (0..10_000).flat_map(|n| record(9, &[1, n % 3, n * 2000 + n * n % 251, 7, 8, 9])).collect();
    assert!(frame_from_ring(&ring, 1).len() < 20_000);
}

/// 100 distinct records, of 24 and of 16 bytes by turns.
fn ring_of_two_lengths() -> Vec<u8> {
    (0..50).flat_map(|n| [record(9, &[n, 7]), record(9, &[100 + n])].concat()).collect()
}

#[test]
fn many_entries_are_stored_in_columns_with_the_shortest_first() {
    let batch = batch_from_frame(&frame_from_ring(&ring_of_two_lengths(), 0));
    assert_eq!(batch.entry_words, Some([6, 4].repeat(50)));
    let words: Vec<_> =
        batch.entries.as_chunks().0.iter().map(|w| u32::from_le_bytes(*w)).collect();
    let short = [vec![9; 50], vec![16 << 16; 50], (100..150).collect(), vec![0; 50]];
    let long =
        [vec![9; 50], vec![24 << 16; 50], (0..50).collect(), vec![0; 50], vec![7; 50], vec![0; 50]];
    assert_eq!(words, [short.concat(), long.concat()].concat());
}

#[test]
fn a_record_of_an_odd_length_among_many_comes_back_too() {
    let ring = [ring_of_two_lengths(), vec![9, 0, 0, 0, 0, 0, 9, 0, 1]].concat();
    let batch = batch_from_frame(&frame_from_ring(&ring, 0));
    assert_eq!(UnpackedBatch::new(batch).unwrap().to_ring_bytes(), ring);
}

#[test]
fn entry_lengths_that_do_not_add_up_are_refused() {
    for lengths in [vec![], vec![499], vec![500, 1], vec![u16::MAX; 100_000]] {
        let mut batch = batch_from_frame(&frame_from_ring(&ring_of_two_lengths(), 0));
        batch.entry_words = Some(lengths);
        assert!(UnpackedBatch::new(batch).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn packing_loses_nothing(
        records in prop::collection::vec((8..11u32, prop::collection::vec(prop_oneof![0..2u64, any::<u64>()], 0..6)), 0..200),
        compression_level in 0..2,
    ) {
        let ring: Vec<u8> = records.iter().flat_map(|(kind, words)| record(*kind, words)).collect();
        let batch = batch_from_frame(&frame_from_ring(&ring, compression_level));
        prop_assert_eq!(UnpackedBatch::new(batch).unwrap().to_ring_bytes(), ring);
    }

    #[test]
    fn a_batch_with_any_entry_lengths_is_refused_or_whole(mut lengths in prop::collection::vec(0..7u16, 0..80)) {
        let mut batch = batch_from_frame(&frame_from_ring(&ring_of_two_lengths(), 0));
        lengths.push(500 - lengths.iter().sum::<u16>());
        batch.entry_words = Some(lengths);
        if let Ok(batch) = UnpackedBatch::new(batch) {
            prop_assert_eq!(batch.to_ring_bytes().len(), batch.ring_bytes());
        }
    }

    #[test]
    fn a_batch_with_any_columns_is_refused_or_whole(picks in prop::collection::vec(0..4u8, 0..8), times: Vec<u8>) {
        let mut batch = batch_from_frame(&frame_from_ring(&[record(9, &[1, 2, 3]), record(3, &[4])].concat(), 0));
        (batch.times_low, batch.picks, batch.times_high) = (picks.clone(), picks, times);
        if let Ok(batch) = UnpackedBatch::new(batch) {
            prop_assert_eq!(batch.to_ring_bytes().len(), batch.ring_bytes());
        }
    }
}
