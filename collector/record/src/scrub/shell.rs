//! Splits a line of shell into commands and words, and remembers where each byte came from.

use std::ops::Range;

/// A word without its quotes and escapes.
#[derive(Default)]
pub struct Word {
    pub text: String,
    /// For each byte of `text`, its offset in the line.
    offsets: Vec<usize>,
}

impl Word {
    /// Where a part of the word, which is not empty, stands in the line.
    pub fn in_line(&self, part: Range<usize>) -> Range<usize> {
        self.offsets[part.start]..self.offsets[part.end - 1] + 1
    }

    fn push(&mut self, at: usize, character: char) {
        self.text.push(character);
        self.offsets.extend(at..at + character.len_utf8());
    }
}

/// A quote that is never closed is a plain character, as an apostrophe in a message is.
pub fn commands(line: &str) -> Vec<Vec<Word>> {
    let (last_single, last_double) = (line.rfind('\''), line.rfind('"'));
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), None::<Word>);
    let mut quote = None;
    let mut characters = line.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => match characters.next() {
                None | Some((_, '\n')) => {}
                Some((at, escaped)) => word.get_or_insert_default().push(at, escaped),
            },
            (None, '\'') if Some(at) < last_single => quote = Some(character),
            (None, '"') if Some(at) < last_double => quote = Some(character),
            (None, ' ' | '\t' | '\r') => words.extend(word.take()),
            (None, ';' | '&' | '|' | '(' | ')' | '`' | '\n') => {
                words.extend(word.take());
                commands.push(std::mem::take(&mut words));
            }
            _ => word.get_or_insert_default().push(at, character),
        }
        if quote.is_some() {
            word.get_or_insert_default();
        }
    }
    words.extend(word);
    commands.push(words);
    commands
}
