//! A batch's entries, from back to back into columns of 32-bit words, and back.
//!
//! With many tasks, most records are distinct, and differ in a few ids. Side by side, those ids and
//! the words that never change compress to half of what whole records do.

use crate::perf::Records;

const WORD_BYTES: usize = 4;
/// Fewer entries make columns too short to gain anything.
const MIN_ENTRIES: usize = 64;

/// The columns, and each entry's length in words. `None` if the entries are best left as they are.
pub(super) fn from_entries(entries: &[u8]) -> Option<(Vec<u8>, Vec<u16>)> {
    let lengths = Records::new(entries).map(|record| record.bytes().len());
    let lengths = lengths.map(|len| (len % WORD_BYTES == 0).then_some((len / WORD_BYTES) as u16));
    let lengths = lengths.collect::<Option<Vec<_>>>().filter(|all| all.len() >= MIN_ENTRIES)?;
    let mut columns = vec![[0; WORD_BYTES]; entries.len() / WORD_BYTES];
    let (words, _) = entries.as_chunks();
    for_each_word(&lengths, |in_entries, in_columns| columns[in_columns] = words[in_entries]);
    Some((columns.into_flattened(), lengths))
}

/// The entries back to back. `None` if the lengths do not add up to the columns.
pub(super) fn to_entries(columns: &[u8], lengths: &[u16]) -> Option<Vec<u8>> {
    let total_words: u64 = lengths.iter().map(|&len| u64::from(len)).sum();
    if total_words * WORD_BYTES as u64 != columns.len() as u64 {
        return None;
    }
    let (words, _) = columns.as_chunks();
    let mut entries = vec![[0; WORD_BYTES]; words.len()];
    for_each_word(lengths, |in_entries, in_columns| entries[in_entries] = words[in_columns]);
    Some(entries.into_flattened())
}

/// The entries of one length.
#[derive(Clone, Copy, Default)]
struct Group {
    count: usize,
    /// Where the first word of its next entry lies in the columns.
    next: usize,
}

/// Gives the two places of each word.
fn for_each_word(lengths: &[u16], mut visit: impl FnMut(usize, usize)) {
    let longest = lengths.iter().copied().max().unwrap_or(0);
    let mut groups = vec![Group::default(); usize::from(longest) + 1];
    lengths.iter().for_each(|&len| groups[usize::from(len)].count += 1);
    let mut start = 0;
    for (len, group) in groups.iter_mut().enumerate() {
        group.next = start;
        start += len * group.count;
    }
    let mut entry_start = 0;
    for len in lengths.iter().map(|&len| usize::from(len)) {
        let Group { count, next } = groups[len];
        (0..len).for_each(|word| visit(entry_start + word, next + word * count));
        groups[len].next += 1;
        entry_start += len;
    }
}
