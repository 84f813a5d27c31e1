//! Words for the several tasks or interrupts that took a thread's CPU.

use super::cause::{Phrase, Share};
use crate::words;

const MAX_NAMED: usize = 3;

/// A rival is left out if it took less than one part in this many.
const NEGLIGIBLE: i64 = 25;

pub(super) fn behind(it: &Phrase<'_>) -> &'static str {
    let queued_ns: i64 = it.shares.iter().map(|share| share.queued_ns).sum();
    if queued_ns > it.ns() / 2 { "queued behind" } else { "preempted by" }
}

/// The largest by name, with those of one name together, and then how many more there are.
pub(super) fn name_largest(
    it: &Phrase<'_>,
    plural: &str,
    name: impl Fn(&Share) -> String,
) -> String {
    let mut named: Vec<(String, usize)> = Vec::new();
    let (mut others, mut others_ns) = (0, 0);
    let total_ns = it.ns();
    for share in it.shares {
        let text = name(share);
        let has_room = named.len() < MAX_NAMED && share.ns >= total_ns / NEGLIGIBLE;
        match named.iter().position(|(known, _)| *known == text) {
            Some(index) => named[index].1 += 1,
            None if has_room || named.is_empty() => named.push((text, 1)),
            None => (others, others_ns) = (others + 1, others_ns + share.ns),
        }
    }
    let counted = |(text, count): (String, usize)| match count {
        2.. if text != words::RECORDER => {
            format!("{count} threads named {}", text.trim_start_matches("another "))
        }
        _ => text,
    };
    let mut items: Vec<String> = named.into_iter().map(counted).collect();
    match others {
        _ if others_ns <= total_ns / NEGLIGIBLE => {}
        1 => items.push("one more".to_owned()),
        _ => items.push(format!("{others} other {plural}")),
    }
    words::list(&items)
}
