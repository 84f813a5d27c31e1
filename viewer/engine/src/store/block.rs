//! A sealed block of rows: its summary, then five bit-packed columns.
//!
//! A column stores each value's distance from the smallest, less the trailing zero bits that all
//! share, in as many bits as the largest needs. A constant column takes none.

use super::{Class, Row, Summary};
use crate::time::TimeNs;

/// More rows spread a summary's bytes thinner; fewer make a lookup cheaper.
pub(super) const BLOCK_ROWS: usize = 128;

const SUMMARY_BYTES: usize = size_of::<Summary>();
const HEAD_BYTES: usize = SUMMARY_BYTES + size_of::<u16>();
/// The smallest value, the shift and the width.
const COLUMN_HEAD_BYTES: usize = 10;

type Column = [u64; BLOCK_ROWS];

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

fn pack_column(column: &Column, out: &mut Vec<u8>) {
    let base = column.iter().fold(u64::MAX, |base, &value| base.min(value));
    let bits_used = column.iter().fold(0, |bits, &value| bits | (value - base));
    let shift = bits_used.trailing_zeros() % 64;
    let width = 64 - (bits_used >> shift).leading_zeros();
    out.extend_from_slice(&base.to_le_bytes());
    out.extend_from_slice(&[shift as u8, width as u8]);
    if width == 0 {
        return;
    }
    let (mut word, mut filled) = (0u64, 0);
    for &value in column {
        let bits = (value - base) >> shift;
        word |= bits << filled;
        filled += width;
        if filled >= 64 {
            out.extend_from_slice(&word.to_le_bytes());
            filled -= 64;
            word = bits.checked_shr(width - filled).unwrap_or(0);
        }
    }
}

/// Takes one column off the front of `bytes`.
fn unpack_column(bytes: &mut &[u8]) -> Column {
    let (head, rest) = bytes.split_at(COLUMN_HEAD_BYTES);
    let base: u64 = bytemuck::pod_read_unaligned(&head[..8]);
    let (shift, width) = (u32::from(head[8]), usize::from(head[9]));
    let (packed, rest) = rest.split_at(width * BLOCK_ROWS / 8);
    *bytes = rest;
    let mut column = [base; BLOCK_ROWS];
    if width == 0 {
        return column;
    }
    let mut words = [0u64; BLOCK_ROWS + 1];
    bytemuck::cast_slice_mut(&mut words)[..packed.len()].copy_from_slice(packed);
    let mask = u64::MAX >> (64 - width);
    for (index, value) in column.iter_mut().enumerate() {
        let (word, bit) = (index * width / 64, index * width % 64);
        let bits = words[word] >> bit | (words[word + 1] << 1) << (63 - bit);
        *value += (bits & mask) << shift;
    }
    column
}

pub(super) struct Block<'a> {
    summary: &'a [u8],
    columns: &'a [u8],
}

/// The blocks in a chunk's bytes.
pub(super) fn blocks(mut chunk: &[u8]) -> impl Iterator<Item = Block<'_>> {
    std::iter::from_fn(move || {
        let (head, rest) = chunk.split_at_checked(HEAD_BYTES)?;
        let len = u16::from_le_bytes([head[SUMMARY_BYTES], head[SUMMARY_BYTES + 1]]);
        let (columns, rest) = rest.split_at_checked(len.into())?;
        chunk = rest;
        Some(Block { summary: &head[..SUMMARY_BYTES], columns })
    })
}

impl Block<'_> {
    pub(super) fn summary(&self) -> Summary {
        bytemuck::pod_read_unaligned(self.summary)
    }

    /// Replaces the content of `rows`.
    pub(super) fn unpack(&self, rows: &mut Vec<Row>) {
        let mut bytes = self.columns;
        let [pauses, lengths, values, auxes, classes] = [(); 5].map(|()| unpack_column(&mut bytes));
        let mut end = self.summary().start;
        rows.clear();
        rows.extend((0..BLOCK_ROWS).map(|index| {
            let start = end + pauses[index] as TimeNs;
            end = start + lengths[index] as TimeNs;
            let class = Class::from_code(classes[index]);
            Row { start, end, value: values[index], aux: auxes[index], class }
        }));
    }
}
