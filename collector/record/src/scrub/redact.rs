//! Finds the secrets of a command line or a text, and replaces them. In doubt it removes too much.

use std::ops::Range;

use super::inline::{self, Reading};
use super::options::Scanner;
use super::{programs, shell};

/// What Git itself puts in the place of a password.
pub const REDACTED: &str = "<REDACTED>";
/// How many commands within commands are read, as in `ssh host "sh -c '...'"`.
const MAX_QUOTING_DEPTH: usize = 6;

/// Scrubs a program and its arguments. Returns whether any changed.
pub fn command_line(arguments: &mut [String]) -> bool {
    let secrets = in_command(arguments.iter().map(String::as_str), 0);
    let changes = arguments.iter_mut().zip(secrets).map(|(text, secrets)| replace(text, secrets));
    changes.filter(|&changed| changed).count() > 0
}

/// Scrubs a line of shell, a message, a name or a query. Returns whether it changed.
pub fn text(text: &mut String) -> bool {
    let secrets = in_text(text, Reading::Line, 0);
    replace(text, secrets)
}

/// The secrets of each word.
fn in_command<'a>(words: impl Iterator<Item = &'a str>, depth: usize) -> Vec<Vec<Range<usize>>> {
    let (mut scanner, mut follows_shell, mut is_script) = (Scanner::default(), false, false);
    let in_word = |word: &'a str| {
        let reading = if is_script { Reading::Line } else { Reading::Argument };
        is_script = follows_shell && word.starts_with('-') && word.ends_with('c');
        follows_shell = word.ends_with("sh") || (follows_shell && word.starts_with('-'));
        let mut secrets = in_text(word, reading, depth);
        secrets.extend(scanner.secret_start(word).map(|start| start..word.len()));
        secrets
    };
    words.map(in_word).collect()
}

fn in_text(text: &str, reading: Reading, depth: usize) -> Vec<Range<usize>> {
    let mut secrets = inline::secrets(text, reading);
    if depth < MAX_QUOTING_DEPTH && text.contains([' ', '\t']) {
        let commands = shell::commands(text);
        for pair in commands.windows(2) {
            let piped = programs::piped_secrets(&pair[0], &pair[1]).iter();
            secrets.extend(
                piped.filter(|it| !it.text.is_empty()).map(|it| it.in_line(0..it.text.len())),
            );
        }
        for words in commands {
            let found = in_command(words.iter().map(|word| word.text.as_str()), depth + 1);
            for (word, found) in words.iter().zip(found) {
                secrets.extend(found.into_iter().map(|secret| word.in_line(secret)));
            }
        }
    }
    secrets
}

fn replace(text: &mut String, mut secrets: Vec<Range<usize>>) -> bool {
    if secrets.is_empty() {
        return false;
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut clean, mut copied) = (String::new(), None);
    for secret in secrets {
        if copied < Some(secret.start) {
            clean.extend([&text[copied.unwrap_or(0)..secret.start], REDACTED]);
        }
        copied = copied.max(Some(secret.end));
    }
    *text = clean + &text[copied.unwrap_or(0)..];
    true
}
