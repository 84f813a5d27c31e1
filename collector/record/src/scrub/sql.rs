//! Passwords in SQL, which follow their keyword without a separator.

use std::ops::Range;

/// A literal after one of these is secret.
const KEYWORDS: [&str; 4] = ["password", "password(", "identified by", "_password by"];
/// Bounds the search for the keyword, and for the end of a dollar quote's tag.
const NEARBY_BYTES: usize = 64;

/// The inside of the literal that opens at `at`, if it is a password.
pub fn password(text: &str, at: usize) -> Option<Range<usize>> {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(NEARBY_BYTES))..at];
    let words = before.strip_suffix(['E', 'e', 'N']).unwrap_or(before).trim_end();
    let follows = |keyword: &&str| {
        let start = words.len().checked_sub(keyword.len());
        start
            .is_some_and(|start| words.as_bytes()[start..].eq_ignore_ascii_case(keyword.as_bytes()))
    };
    let keyword = KEYWORDS.into_iter().find(follows)?;
    // Without a space, the quote closes a string that ends in the keyword.
    if words.len() == before.len() && !keyword.ends_with('(') {
        return None;
    }
    let rest = &text[at + 1..];
    let quote = text.as_bytes()[at];
    if quote == b'$' {
        let tag_len = rest.bytes().take(NEARBY_BYTES).position(|byte| byte == b'$')?;
        let (tag, inside) = text[at..].split_at(tag_len + 2);
        let start = at + tag.len();
        let is_tag = rest[..tag_len].chars().all(|it| it.is_alphabetic() || it == '_');
        return is_tag.then(|| start..start + inside.find(tag).unwrap_or(inside.len()));
    }
    let mut len = 0;
    loop {
        len += match rest.as_bytes().get(len..).unwrap_or_default() {
            [b'\\', _, ..] => 2,
            [first, second, ..] if *first == quote && *second == quote => 2,
            [first, ..] if *first != quote => 1,
            _ => return Some(at + 1..at + 1 + len),
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn passwords_go_and_other_literals_stay() {
        let scrubbed = |query: &str| {
            let mut text = query.to_owned();
            crate::scrub::text(&mut text);
            text
        };
        for query in [
            "ALTER ROLE a password 'zz''é zz' VALID",
            r"CREATE USER a PASSWORD E'zz\' zz';",
            "CREATE USER a PASSWORD $q$zz' zz$q$;",
            "CREATE USER a IDENTIFIED BY 'zz and cut",
        ] {
            assert!(!scrubbed(query).contains("zz"), "{}", scrubbed(query));
        }
        assert_eq!(scrubbed("SELECT 'a', 'b' FROM passwords"), "SELECT 'a', 'b' FROM passwords");
    }
}
