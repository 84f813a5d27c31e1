//! Messages for the user, and text from a trace made safe for a terminal.

use serde::Serialize;
use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

/// Prints a message to stderr. Unlike `eprintln!`, it survives a closed stderr.
macro_rules! note {
    ($($argument:tt)*) => { $crate::terminal::print_note(format_args!($($argument)*)) };
}
pub(crate) use note;

pub fn print_note(message: fmt::Arguments) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(plain).collect();
    // One write, so that the recorded command's output cannot land in the middle.
    let text = format!("ringscope: {}\n", lines.join("\n"));
    crate::progress::make_way(|| _ = io::stderr().write_all(text.as_bytes()));
}

/// Whether the reader of our output has seen enough, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        let kind = kind.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind());
        kind == Some(io::ErrorKind::BrokenPipe)
    })
}

/// Spells out every character that could move the cursor, start an escape sequence or reorder
/// the line. All text from a trace passes through here on its way to a terminal.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.chars().any(steers_terminal) {
        return Cow::Borrowed(text);
    }
    let mut spelled = String::new();
    for character in text.chars() {
        if steers_terminal(character) {
            spelled.extend(character.escape_default());
        } else {
            spelled.push(character);
        }
    }
    Cow::Owned(spelled)
}

/// Writes `value` as one line of JSON, in which what [`plain`] spells out is escaped.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, PlainJson))?;
    out.write_all(b"\n")
}

/// JSON itself escapes only the characters below the space.
struct PlainJson;

impl serde_json::ser::Formatter for PlainJson {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        for piece in text.split_inclusive(steers_terminal) {
            let harmless = piece.trim_end_matches(steers_terminal);
            out.write_all(harmless.as_bytes())?;
            for character in piece[harmless.len()..].chars() {
                write!(out, "\\u{:04x}", u32::from(character))?;
            }
        }
        Ok(())
    }
}

fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_steers_a_terminal_is_spelled_out() {
        assert_eq!(plain("naïve <b> 線程"), "naïve <b> 線程");
        assert_eq!(plain("\x1b[2J\r\n\u{9b}\u{202e}"), r"\u{1b}[2J\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn json_is_as_harmless_and_loses_nothing() {
        let (text, mut out) = ("é\x1b\u{9b}2J\x7f", Vec::new());
        write_json(&mut out, &text).unwrap();
        assert_eq!(out, "\"é\\u001b\\u009b2J\\u007f\"\n".as_bytes());
        assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), text);
    }
}
