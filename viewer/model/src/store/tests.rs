use std::io;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::time::TimeRange;

#[derive(Default)]
struct MemorySpill(Vec<u8>);

impl Spill for MemorySpill {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        assert_eq!(offset, self.0.len() as u64);
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        bytes.copy_from_slice(&self.0[offset as usize..][..bytes.len()]);
        Ok(())
    }
}

fn spilling_store() -> Store {
    Store::new(0, Some(Box::new(MemorySpill::default())))
}

/// Instants, rows back to back, long pauses and values of every width.
fn mixed_rows(count: usize, mut seed: u64) -> Vec<Row> {
    let mut random = move |bits: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed ^ seed >> 32).checked_shr(64 - bits as u32).unwrap_or(0)
    };
    let mut end = -1000;
    let value_bits = random(7).min(64);
    (0..count)
        .map(|_| {
            let (pause_bits, len_bits) = (random(2) * 3, random(2) * 4);
            let start = end + random(pause_bits) as i64;
            end = start + random(len_bits) as i64;
            let class = Class::from_code(random(3));
            Row { start, end, value: random(value_bits), aux: random(3) << 40, class }
        })
        .collect()
}

fn lane_of(rows: &[Row], store: Store) -> Lane {
    let mut lane = Lane::new(store);
    rows.iter().for_each(|&row| lane.push(row));
    lane
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_index_agrees_with_a_plain_scan(
        count in prop_oneof![0..300usize, 2040..2060usize, 33_000..40_000usize],
        seed: u64,
        edges in prop::collection::vec((any::<prop::sample::Index>(), -1..2i64), 8),
        spills: bool,
    ) {
        let rows = mixed_rows(count + 1, seed);
        let lane = lane_of(&rows, if spills { spilling_store() } else { Store::default() });
        prop_assert!(lane.rows(TimeRange::ALL).rev().eq(rows.iter().rev().copied()));
        let times: Vec<i64> = edges.iter().map(|(at, nudge)| at.get(&rows).start + nudge).collect();
        for pair in times.windows(2) {
            let range = TimeRange::new(pair[0].min(pair[1]), pair[0].max(pair[1]) + 1);
            let inside = |row: &&Row| range.contains(row.start) || !row.range().clip(range).is_empty();
            prop_assert!(lane.rows(range).eq(rows.iter().filter(inside).copied()));
            let mut expected = Summary::EMPTY;
            rows.iter().filter(inside).for_each(|row| expected.add_clipped(row, range));
            let totals = lane.totals(range);
            prop_assert_eq!(
                (totals.count, totals.class_ns, totals.longest_ns, totals.longest_value),
                (expected.count, expected.class_ns, expected.longest_ns, expected.longest_value)
            );
            let covering = rows.iter().find(|row| row.range().contains(range.start));
            prop_assert_eq!(lane.row_at(range.start), covering.copied());
        }
    }
}

#[test]
fn a_zoomed_out_view_loads_nothing_and_keeps_the_spike() {
    let store = spilling_store();
    let mut lane = Lane::new(store.clone());
    for index in 0..200_000 {
        let value = if index == 123_456 { 9.0 } else { 1.0f64 };
        lane.push(Row {
            start: index * 10,
            end: index * 10 + 5,
            value: value.to_bits(),
            ..Row::default()
        });
    }
    let buckets = lane.buckets(0, 1 << 16, 32);
    assert_eq!(store.usage().loads, 0);
    assert_eq!(buckets[1_234_560 >> 16].max, 9.0);
    assert!(buckets[..30].iter().all(|bucket| (bucket.ns(Class::Running) - (1 << 15)).abs() < 32));
    assert!(buckets[31].is_empty());
    assert!(store.usage().spilled_bytes < 200_000 * 3, "{:?}", store.usage());
}

#[test]
fn a_long_row_fills_each_bucket_and_counts_once() {
    let lane = lane_of(&[Row { start: 5, end: 30, ..Row::default() }], Store::default());
    let found: Vec<_> =
        lane.buckets(0, 10, 4).iter().map(|sum| (sum.count, sum.ns(Class::Running))).collect();
    assert_eq!(found, [(1, 5), (0, 10), (0, 10), (0, 0)]);
}

#[test]
fn an_open_row_reaches_to_the_present() {
    let store = Store::default();
    let mut lane = Lane::new(store.clone());
    lane.begin(Row::instant(10, 1, 0));
    store.set_now(50);
    assert_eq!(lane.row_at(49).map(|row| row.range()), Some(TimeRange::new(10, 50)));
    assert_eq!(lane.totals(TimeRange::ALL).ns(Class::Running), 40);
}

#[test]
fn a_full_store_without_a_spill_says_so_and_keeps_its_rows() {
    let store = Store::new(100, None);
    let rows = mixed_rows(5000, 1);
    let lane = lane_of(&rows, store.clone());
    assert!(store.fault().unwrap().contains("ringscope view"));
    assert!(lane.rows(TimeRange::ALL).eq(rows));
}

#[test]
fn blobs_come_back_from_the_spill() {
    let mut blobs = Blobs::new(spilling_store());
    let contents: Vec<Vec<u8>> = (0..40).map(|n| vec![n as u8; n * n * 60]).collect();
    let ids: Vec<_> = contents.iter().map(|bytes| blobs.add(&[bytes])).collect();
    for (id, bytes) in ids.into_iter().zip(contents) {
        assert_eq!(blobs.read(id, |found| Some(found.to_vec())), Some(bytes));
    }
}
