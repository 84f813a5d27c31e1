//! Reads the small values that the kernel and the user write as text.

/// The text of a one-line file under `/proc` or `/sys`.
pub(crate) fn read_line(path: impl AsRef<std::path::Path>) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}

/// A decimal number, or a hexadecimal one after `0x`.
pub(crate) fn parse_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Up to three of `known` that the user may have meant by `name`, the likeliest first.
pub fn nearest(name: &str, known: impl Iterator<Item = String>) -> Vec<String> {
    fn without_system(name: &str) -> &str {
        name.split_once(':').map_or(name, |(_, event)| event)
    }
    let likeness = |other: &str| {
        let whole = strsim::normalized_damerau_levenshtein(name, other);
        let (event, other_event) = (without_system(name), without_system(other));
        let part = strsim::normalized_damerau_levenshtein(event, other_event);
        let contained = if other_event.contains(event) { 0.6 + part / 4.0 } else { 0.0 };
        whole.max(part * 0.95).max(contained)
    };
    let mut scored: Vec<_> = known.map(|other| (likeness(&other), other)).collect();
    scored.retain(|(score, _)| *score >= 0.55);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup();
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}
