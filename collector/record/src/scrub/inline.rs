//! Secrets that show by their own form, or by the name that is joined to them.

use std::ops::Range;

use super::names::{is_name_character, is_secret_name};
use super::sql;

/// How issuers begin their tokens, and the least length of what follows.
const TOKEN_PREFIXES: [(&str, usize); 20] = [
    ("AIza", 30),
    ("AKIA", 16),
    ("ASIA", 16),
    ("eyJ", 30),
    ("gho_", 20),
    ("ghp_", 20),
    ("ghr_", 20),
    ("ghs_", 20),
    ("ghu_", 20),
    ("github_pat_", 20),
    ("glpat-", 16),
    ("hf_", 30),
    ("hvs.", 20),
    ("npm_", 30),
    ("pypi-", 40),
    ("sk-", 30),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("xoxb-", 16),
    ("xoxp-", 16),
];
const WEBHOOKS: [&str; 3] =
    ["://hooks.slack.com/services/", "://discord.com/api/webhooks/", "://api.telegram.org/bot"];
/// Bounds each search that starts anew at every separator.
const MAX_SEARCH_BYTES: usize = 8192;

/// How a text is read where it could mean two things.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// One argument: the value of a leading `NAME=` is all the rest.
    Argument,
    /// A line of shell or a message: such a value ends with its word.
    Line,
}

/// The secrets of `text`, in order.
pub fn secrets(text: &str, reading: Reading) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    let bytes = text.as_bytes();
    for at in 0..bytes.len() {
        if found.last().is_some_and(|last| at < last.end) {
            continue;
        }
        let secret = match &bytes[at..] {
            [b':', b'/', b'/', ..] => url_user(text, at).or_else(|| webhook(text, at)),
            [b':', b':', ..] => None,
            [b':', ..] => named_value(text, at, reading).or_else(|| bare_password(text, at)),
            [b'=', ..] => named_value(text, at, reading),
            [b'-', b'-', b'-', b'-', b'-', b'B', ..] => private_key(text, at),
            [b'\'' | b'"' | b'$', ..] => sql::password(text, at),
            [b'A'..=b'z', ..] if at == 0 || !is_name_character(bytes[at - 1].into()) => {
                issued_token(text, at)
            }
            _ => None,
        };
        found.extend(secret.filter(|secret| !secret.is_empty()));
    }
    found
}

fn ahead(text: &str, start: usize) -> &str {
    &text[start..text.floor_char_boundary(start + MAX_SEARCH_BYTES)]
}

fn issued_token(text: &str, at: usize) -> Option<Range<usize>> {
    let rest = &text[at..];
    let (prefix, least) = TOKEN_PREFIXES.iter().find(|(prefix, _)| rest.starts_with(prefix))?;
    let token = rest.split(|next| !is_name_character(next)).next()?;
    // The name of a function or a variable has no capitals after such a prefix, nor a digit.
    let is_random = token.contains(|next: char| next.is_ascii_uppercase() || next.is_ascii_digit());
    (token.len() >= prefix.len() + least && is_random).then_some(at..at + token.len())
}

fn private_key(text: &str, at: usize) -> Option<Range<usize>> {
    let (title, body) = ahead(text, at).strip_prefix("-----BEGIN ")?.split_once("-----")?;
    let start = at + ahead(text, at).len() - body.len();
    let end = || text[start..].find("-----END").map_or(text.len(), |len| start + len);
    title.contains("PRIVATE KEY").then(|| start..end())
}

/// The user and password of the URL whose `://` is at `at`. A token often stands as the user.
fn url_user(text: &str, at: usize) -> Option<Range<usize>> {
    let start = at + "://".len();
    let url = ahead(text, start).split(char::is_whitespace).next()?;
    let authority = url.split('/').next()?;
    // People paste passwords with a `/` in them. What follows the `:` is then not a port.
    let has_open_password = !authority.starts_with('[')
        && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let end = authority.rfind('@').or_else(|| url.rfind('@').filter(|_| has_open_password))?;
    let is_login_name = text[..at].ends_with("ssh") && !url[..end].contains(':');
    (!is_login_name).then_some(start..start + end)
}

/// The rest of the URL whose `://` is at `at`, if knowing that is all it takes to post there.
fn webhook(text: &str, at: usize) -> Option<Range<usize>> {
    let rest = WEBHOOKS.iter().find_map(|prefix| text[at..].strip_prefix(prefix))?;
    let start = text.len() - rest.len();
    let path =
        ahead(text, start).split(|next: char| next.is_whitespace() || is_quote(&next)).next()?;
    Some(start..start + path.len())
}

/// The password after the `:` at `at` in `user:password@host`, as a proxy is often given.
fn bare_password(text: &str, at: usize) -> Option<Range<usize>> {
    let word = text[at + 1..].split([' ', '/', ':']).next()?;
    let (password, host) = word.rsplit_once('@')?;
    let is_image = host == "sha256";
    (host.starts_with(char::is_alphanumeric) && !is_image)
        .then_some(at + 1..at + 1 + password.len())
}

/// What is inside the quotes that open at `start`, if any do.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let quote = text[start..].chars().next().filter(is_quote)?;
    let mut is_escaped = false;
    let len = text[start + 1..].find(|next| {
        let was_escaped = is_escaped;
        is_escaped = next == '\\' && !was_escaped;
        next == quote && !was_escaped
    });
    Some(start + 1..len.map_or(text.len(), |len| start + 1 + len))
}

/// The value after the `=` or `:` at `at`, if the name before it is secret.
fn named_value(text: &str, at: usize, reading: Reading) -> Option<Range<usize>> {
    let is_colon = text[at..].starts_with(':');
    let name_end = text[..at].trim_end_matches(['\'', '"', '\\']);
    // As in a configuration file: `password = x`.
    let is_spaced = text[at..].starts_with("= ") && name_end.ends_with(' ');
    let name_end = if is_spaced { name_end.trim_end_matches(' ') } else { name_end };
    let before = name_end.trim_end_matches(is_name_character);
    let name = name_end[before.len()..].to_ascii_lowercase();
    if !is_secret_name(&name) || (is_colon && before.ends_with('/')) {
        return None;
    }
    let value = &text[at + 1..];
    let value = if is_colon || is_spaced { value.trim_start_matches(' ') } else { value };
    let start = text.len() - value.len();
    if let Some(inside) = quoted(text, start) {
        return Some(inside);
    }
    // `auth:login` is the name of a region, and `keycloak/auth:22` that of an image.
    let is_header = name.contains(['-', '_']) || !matches!(&*name, "auth" | "key" | "sig");
    if is_colon && start == at + 1 && !is_header {
        return None;
    }
    let behind = &before[before.ceil_char_boundary(before.len().saturating_sub(256))..];
    let word = behind.rsplit(char::is_whitespace).next().unwrap_or_default();
    let len = if before.ends_with(['?', '&']) {
        value.find(|next: char| next.is_whitespace() || matches!(next, '&' | '\'' | '"'))
    } else if let Some(quote) = word.chars().rfind(is_quote) {
        value.find(quote)
    } else if word.len() == before.len() && reading == Reading::Argument {
        None
    } else if name.ends_with("header") || is_colon && (start > at + 1 || has_words(&name)) {
        value.find('\n')
    } else {
        // A quote at its end closes a string that began before the name.
        value.split(char::is_whitespace).next().map(|it| it.trim_end_matches(['\'', '"']).len())
    };
    Some(start..len.map_or(text.len(), |len| start + len))
}

/// Whether it is a header whose value has several words.
fn has_words(name: &str) -> bool {
    name.ends_with("authorization") || name.ends_with("cookie")
}

fn is_quote(character: &char) -> bool {
    matches!(character, '\'' | '"')
}
