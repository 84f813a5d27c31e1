//! Takes credentials out of text before it is stored, since recordings get shared.
//!
//! It goes by form and by name: the user part of a URL, and the value of a setting, header or
//! option whose name speaks of a secret. In doubt it removes too much.

use std::ops::Range;

/// What Git itself puts in the place of a password.
pub const REDACTED: &str = "<REDACTED>";

/// A name is secret if it has one of these anywhere, in lower case and without punctuation.
const SECRET_WORDS: [&str; 12] = [
    "accesskey",
    "apikey",
    "authorization",
    "bearer",
    "cookie",
    "credential",
    "extraheader",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "token",
];
/// These are common inside harmless names, such as `author`, so they count only at the end.
const SECRET_ENDINGS: [&str; 7] = ["auth", "jwt", "key", "pass", "pwd", "sig", "signature"];

/// Scrubs each argument, and those that follow a secret name. Returns whether any changed.
pub fn arguments<'a>(arguments: impl IntoIterator<Item = &'a mut String>) -> bool {
    let (mut changed, mut is_secret) = (false, false);
    for argument in arguments {
        let follows_secret_name = std::mem::replace(&mut is_secret, names_next_argument(argument));
        if follows_secret_name && !argument.starts_with('-') {
            (*argument, changed) = (REDACTED.to_owned(), true);
        }
        changed |= text(argument);
    }
    changed
}

/// Scrubs one argument, a line of shell or a message. Returns whether it changed.
pub fn text(text: &mut String) -> bool {
    let (mut clean, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices([':', '=', ' ']) {
        if at < copied {
            continue;
        }
        let secret = match &text.as_bytes()[at..] {
            [b':', b'/', b'/', ..] => url_user(text, at),
            [b' ', ..] => next_word(text, at),
            [b':', ..] => named_value(text, at).or_else(|| bare_password(text, at)),
            _ => named_value(text, at),
        };
        if let Some(secret) = secret.filter(|secret| !secret.is_empty()) {
            clean.extend([&text[copied..secret.start], REDACTED]);
            copied = secret.end;
        }
    }
    if copied > 0 {
        *text = clean + &text[copied..];
    }
    copied > 0
}

pub fn is_secret_name(name: &str) -> bool {
    let letters = name.chars().filter(char::is_ascii_alphanumeric);
    let name: String = letters.map(|letter| letter.to_ascii_lowercase()).collect();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// As in `--password X` and `git config github.token X`.
fn names_next_argument(argument: &str) -> bool {
    let name = argument.strip_prefix("--").or_else(|| Some(argument.rsplit_once('.')?.1));
    name.is_some_and(|name| name.chars().all(is_name_character) && is_secret_name(name))
}

/// The user and password of the URL whose `://` is at `at`. A token often stands as the user.
fn url_user(text: &str, at: usize) -> Option<Range<usize>> {
    /// Bounds the search, which starts anew at each URL.
    const MAX_USER_BYTES: usize = 8192;

    let start = at + "://".len();
    let rest = &text[start..text.floor_char_boundary(start + MAX_USER_BYTES)];
    let url = rest.split(char::is_whitespace).next()?;
    let authority = url.split('/').next()?;
    // People paste passwords with a `/` in them. What follows the `:` is then not a port.
    let has_open_password = !authority.starts_with('[')
        && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let end = authority.rfind('@').or_else(|| url.rfind('@').filter(|_| has_open_password))?;
    let is_login_name = text[..at].ends_with("ssh") && !url[..end].contains(':');
    (!is_login_name).then_some(start..start + end)
}

/// The password after the `:` at `at` in `user:password@host`, as a proxy is often given.
fn bare_password(text: &str, at: usize) -> Option<Range<usize>> {
    let word = text[at + 1..].split([' ', '/', ':']).next()?;
    let (password, host) = word.rsplit_once('@')?;
    host.starts_with(char::is_alphanumeric).then_some(at + 1..at + 1 + password.len())
}

/// The word after the space at `at` in a line of shell, if the one before names a secret.
fn next_word(text: &str, at: usize) -> Option<Range<usize>> {
    let (name, value) = (text[..at].rsplit(' ').next()?, &text[at + 1..]);
    if !names_next_argument(name) || value.starts_with('-') {
        return None;
    }
    let to_space = || at + 1..value.find(' ').map_or(text.len(), |len| at + 1 + len);
    Some(quoted(text, at + 1).unwrap_or_else(to_space))
}

/// What is inside the quotes that open at `start`, if any do.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let quote = text[start..].chars().next().filter(is_quote)?;
    Some(start + 1..text[start + 1..].find(quote).map_or(text.len(), |len| start + 1 + len))
}

/// The value after the `=` or `:` at `at`, if the name before it is secret.
fn named_value(text: &str, at: usize) -> Option<Range<usize>> {
    let name_end = text[..at].trim_end_matches(['\'', '"']);
    let before = name_end.trim_end_matches(is_name_character);
    if !is_secret_name(&name_end[before.len()..]) {
        return None;
    }
    let value = text[at + 1..].trim_start_matches(' ');
    let start = text.len() - value.len();
    if let Some(inside) = quoted(text, start) {
        return Some(inside);
    }
    let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    let len = if before.ends_with(['?', '&']) {
        value.find(|next: char| next.is_whitespace() || matches!(next, '&' | '\'' | '"'))
    } else if let Some(quote) = word.chars().rfind(is_quote) {
        value.find(quote)
    } else if word.len() == before.len() {
        None
    } else if text[at..].starts_with(':') || name_end.to_ascii_lowercase().ends_with("header") {
        value.find('\n')
    } else {
        value.find(char::is_whitespace)
    };
    Some(start..len.map_or(text.len(), |len| start + len))
}

fn is_quote(character: &char) -> bool {
    matches!(character, '\'' | '"')
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '.' | '-' | '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In `marked`, what is to be removed stands between `«` and `»`.
    #[track_caller]
    fn check(marked: &[&str]) {
        let mut scrubbed: Vec<String> =
            marked.iter().map(|text| text.replace(['«', '»'], "")).collect();
        arguments(&mut scrubbed);
        let redact = |text: &&str| {
            let parts = text.split(['«', '»']).enumerate();
            parts.map(|(index, part)| if index % 2 == 0 { part } else { REDACTED }).collect()
        };
        assert_eq!(scrubbed, marked.iter().map(redact).collect::<Vec<String>>());
    }

    #[test]
    fn urls_lose_their_user_and_secret_parameters() {
        check(&["https://«TOKEN»@host/a@b", "--repo=ftp://«u:p@w»@host:21/", "x://«u:a/b»@host"]);
        check(&["https://«token:pw»@host", "https://host/r?private_token=«abc»&page=2"]);
        check(&["unable to access 'https://«u:pw»@one/' and http://«t»@two"]);
        check(&["url.https://«u:pw»@host/.insteadOf=https://host/", "ssh://«git:pw»@host"]);
    }

    #[test]
    fn settings_and_headers_lose_their_values() {
        check(&["-c", "http.extraHeader=«Authorization: Bearer T»", "-c", "imap.pass=«a b»"]);
        check(&["http.https://host/.extraheader=«X-Any: T»", "-H", "Cookie: «a=1; b=2»"]);
        check(&["credential.helper=«!f() { echo password=x; }; f»"]);
        check(&["config", "github.token", "«T»", "--password", "«pw»", "--api-key=«k»"]);
    }

    #[test]
    fn a_line_of_shell_keeps_the_rest() {
        check(&["git -c 'http.extraHeader=«Authorization: Basic T»' fetch"]);
        check(&["git -c http.extraHeader=\"«X: T»\" fetch; GH_TOKEN=«T» git push"]);
        check(&[
            "git config my.token '«a b»'; git -c http.proxy=u:«pw»@proxy:80 x --password «pw» y",
        ]);
        check(&["'my.secret'='«a b»' 'core.fsync'='all'"]);
    }

    #[test]
    fn harmless_text_stays() {
        check(&["-c", "core.fsync=all", "--author=Ä <a@b>", "git@host:r.git", "ssh://git@host/r"]);
        check(&["https://host:8080/@scope/x", "add", "secret.txt", "b.txt", "sched:sched_switch"]);
    }
}
