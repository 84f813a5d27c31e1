//! Keeps text from a trace from acting on a terminal or an editor, or on the lines of a text file.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

/// `text` with line breaks, other controls and bidirectional controls spelled out: `\n`, `\u{202e}`.
pub fn plain(text: &str) -> Cow<'_, str> {
    if is_plain(text) {
        return Cow::Borrowed(text);
    }
    let mut spelled = String::new();
    for character in text.chars() {
        if is_control(character) {
            spelled.extend(character.escape_default());
        } else {
            spelled.push(character);
        }
    }
    Cow::Owned(spelled)
}

/// Writes `value` as JSON without a line end. What [`plain`] spells out is escaped, and so reads back
/// as it was.
pub fn write_json(out: impl Write, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, PlainJson))?)
}

/// JSON itself escapes only the characters below the space.
struct PlainJson;

impl serde_json::ser::Formatter for PlainJson {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if is_plain(text) {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|character| match is_control(character) {
            true => write!(out, "\\u{:04x}", u32::from(character)),
            false => write!(out, "{character}"),
        })
    }
}

#[inline]
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(is_control)
}

/// C0, DEL and C1, the line and paragraph separators, and all that Unicode lists as `Bidi_Control`.
fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTROLS: &str = "\x1b[2J\r\n\x7f\u{85}\u{9b}\u{61c}\u{200f}\u{2028}\u{202e}\u{2066}";

    #[test]
    fn controls_are_spelled_out_and_other_text_is_kept() {
        let spelled = r"\u{1b}[2J\r\n\u{7f}\u{85}\u{9b}\u{61c}\u{200f}\u{2028}\u{202e}\u{2066}";
        assert_eq!(plain(CONTROLS), spelled);
        assert_eq!(plain("größe 日本 עברית a\\b"), "größe 日本 עברית a\\b");
    }

    #[test]
    fn json_is_printable_and_reads_back() {
        let (value, mut json) = (serde_json::json!({ CONTROLS: [CONTROLS] }), Vec::new());
        write_json(&mut json, &value).unwrap();
        assert!(json.iter().all(u8::is_ascii_graphic));
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&json).unwrap(), value);
    }
}
