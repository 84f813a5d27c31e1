//! Words for the several tasks or interrupts that took a thread's CPU.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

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
    // By name: the first place, the count and the time.
    let mut sums: FxHashMap<String, (usize, usize, i64)> = FxHashMap::default();
    for (place, share) in it.shares.iter().enumerate() {
        let sum = sums.entry(name(share)).or_insert((place, 0, 0));
        (sum.1, sum.2) = (sum.1 + 1, sum.2 + share.ns);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by_key(|&(_, (place, _, ns))| (Reverse(ns), place));
    let (mut named, mut others, mut others_ns, total_ns) = (Vec::new(), 0, 0, it.ns());
    for (text, (_, count, ns)) in sums {
        if named.is_empty() || (named.len() < MAX_NAMED && ns >= total_ns / NEGLIGIBLE) {
            named.push((text, count));
        } else {
            (others, others_ns) = (others + count, others_ns + ns);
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
