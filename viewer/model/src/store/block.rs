//! A sealed block of rows: its summary, then five bit-packed columns.
//!
//! A column stores only the stretch of bits in which its values differ, so a constant one takes none.
//! Even and odd rows fill words of their own, side by side, which lets the compiler move two at once.

use super::{Class, Row, Summary};
use crate::time::TimeNs;

/// More rows spread a summary's bytes thinner; fewer make a lookup cheaper.
pub(super) const BLOCK_ROWS: usize = 128;

const SUMMARY_BYTES: usize = size_of::<Summary>();
const HEAD_BYTES: usize = SUMMARY_BYTES + size_of::<u16>();
/// The bits that all values have, the shift and the width.
const COLUMN_HEAD_BYTES: usize = 10;

type PackedColumn = [u64; BLOCK_ROWS];

/// Appends a block to a chunk's bytes.
pub(super) fn seal(rows: &[Row; BLOCK_ROWS], chunk: &mut Vec<u8>) {
    let mut summary = Summary::EMPTY;
    let mut columns = [[0; BLOCK_ROWS]; 5];
    let mut previous_end = rows[0].start;
    for (index, row) in rows.iter().enumerate() {
        summary.add_row(row);
        columns[0][index] = (row.start - previous_end) as u64;
        columns[1][index] = row.len_ns() as u64;
        columns[2][index] = row.value;
        columns[3][index] = row.aux;
        columns[4][index] = row.class as u64;
        previous_end = row.end;
    }
    chunk.extend_from_slice(bytemuck::bytes_of(&summary));
    chunk.extend_from_slice(&[0; 2]);
    let columns_at = chunk.len();
    for column in &columns {
        pack_column(column, chunk);
    }
    let len = (chunk.len() - columns_at) as u16;
    chunk[columns_at - 2..columns_at].copy_from_slice(&len.to_le_bytes());
}

fn pack_column(column: &PackedColumn, out: &mut Vec<u8>) {
    let (base, any) =
        column.iter().fold((u64::MAX, 0), |(all, any), &value| (all & value, any | value));
    let shift = (base ^ any).trailing_zeros() % 64;
    let width = 64 - ((base ^ any) >> shift).leading_zeros();
    out.extend_from_slice(&base.to_le_bytes());
    out.extend_from_slice(&[shift as u8, width as u8]);
    if width == 0 {
        return;
    }
    let (mut words, mut filled) = ([0u64; 2], 0);
    for pair in column.as_chunks::<2>().0 {
        let bits = pair.map(|value| (value ^ base) >> shift);
        words = [words[0] | bits[0] << filled, words[1] | bits[1] << filled];
        filled += width;
        if filled >= 64 {
            out.extend_from_slice(bytemuck::bytes_of(&words));
            filled -= 64;
            words = bits.map(|bits| bits >> 1 >> (width - filled - 1));
        }
    }
}

/// Takes one column off the front of `bytes`.
#[inline(always)]
fn unpack_column(bytes: &mut &[u8], column: &mut PackedColumn) {
    let (head, rest) = bytes.split_at(COLUMN_HEAD_BYTES);
    let base: u64 = bytemuck::pod_read_unaligned(&head[..8]);
    let (shift, width) = (u32::from(head[8]), u32::from(head[9]));
    let (packed, rest) = rest.split_at(width as usize * BLOCK_ROWS / 8);
    *bytes = rest;
    if width == 0 {
        return column.fill(base);
    }
    let mut packed = packed.as_chunks::<16>().0.iter();
    let mut next = || packed.next().map_or([0; 2], |words| bytemuck::cast::<_, [u64; 2]>(*words));
    let (mask, mut words, mut used) = (u64::MAX >> (64 - width), next(), 0);
    for pair in column.as_chunks_mut::<2>().0 {
        let mut bits = words.map(|word| word >> used);
        used += width;
        if used >= 64 {
            (words, used) = (next(), used - 64);
            let rest = words.map(|word| word << 1 << (width - used - 1));
            bits = [bits[0] | rest[0], bits[1] | rest[1]];
        }
        *pair = bits.map(|bits| base | (bits & mask) << shift);
    }
}

pub(super) struct PackedBlock<'a> {
    summary: &'a [u8],
    columns: &'a [u8],
}

/// The blocks in a chunk's bytes.
pub(super) fn blocks(mut chunk: &[u8]) -> impl Iterator<Item = PackedBlock<'_>> {
    std::iter::from_fn(move || {
        let (head, rest) = chunk.split_at_checked(HEAD_BYTES)?;
        let len = u16::from_le_bytes([head[SUMMARY_BYTES], head[SUMMARY_BYTES + 1]]);
        let (columns, rest) = rest.split_at_checked(len.into())?;
        chunk = rest;
        Some(PackedBlock { summary: &head[..SUMMARY_BYTES], columns })
    })
}

impl PackedBlock<'_> {
    pub(super) fn summary(&self) -> Summary {
        bytemuck::pod_read_unaligned(self.summary)
    }

    /// Replaces the content of `rows`.
    pub(super) fn unpack(&self, rows: &mut Vec<Row>) {
        let mut bytes = self.columns;
        let mut columns = [[0; BLOCK_ROWS]; 5];
        columns.iter_mut().for_each(|column| unpack_column(&mut bytes, column));
        let [pauses, lengths, values, auxes, classes] = &columns;
        let mut end = self.summary().start;
        rows.clear();
        rows.extend((0..BLOCK_ROWS).map(move |index| {
            let start = end + pauses[index] as TimeNs;
            end = start + lengths[index] as TimeNs;
            let class = Class::from_code(classes[index]);
            Row { start, end, value: values[index], aux: auxes[index], class }
        }));
    }
}
