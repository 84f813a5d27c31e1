//! Just enough JSON to cut a trace into pieces, without allocating and without checking them.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// The bytes end first.
    Short,
    Malformed,
}

pub(super) struct Scanner<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// Moves to the next byte that is neither white space nor a comma, and returns it.
    #[inline]
    pub fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Short)? {
                0..=b' ' | b',' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<(), Stop> {
        if self.peek()? != byte {
            return Err(Stop::Malformed);
        }
        self.at += 1;
        Ok(())
    }

    /// Reads an object's next key and its colon; `None` at the object's end.
    #[inline]
    pub fn key(&mut self) -> Result<Option<&'a [u8]>, Stop> {
        match self.peek()? {
            b'"' => self.string().and_then(|key| self.expect(b':').map(|()| Some(key))),
            _ => self.expect(b'}').map(|()| None),
        }
    }

    /// Any value as it is written, but a string without its quotes.
    #[inline]
    pub fn value(&mut self) -> Result<&'a [u8], Stop> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => return self.string(),
            b'{' | b'[' => self.skip_nested()?,
            b'}' | b']' | b':' => return Err(Stop::Malformed),
            _ => {
                let is_after = |byte: &u8| matches!(byte, 0..=b' ' | b',' | b'}' | b']');
                self.at += self.bytes[start..].iter().position(is_after).ok_or(Stop::Short)?;
            }
        }
        Ok(&self.bytes[start..self.at])
    }

    /// Whether the last value was a string.
    pub fn is_after_string(&self) -> bool {
        self.bytes[..self.at].ends_with(b"\"")
    }

    fn skip_nested(&mut self) -> Result<(), Stop> {
        let mut depth = 0usize;
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Short)? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Starts at the opening quote.
    #[inline]
    fn string(&mut self) -> Result<&'a [u8], Stop> {
        let start = self.at + 1;
        let mut at = start;
        loop {
            at +=
                quote_or_backslash(self.bytes.get(at..).ok_or(Stop::Short)?).ok_or(Stop::Short)?;
            if self.bytes[at] == b'"' {
                self.at = at + 1;
                return Ok(&self.bytes[start..at]);
            }
            at += 2;
        }
    }
}

/// Looks at eight bytes at a time. Most strings here are too short for `memchr` to pay off.
#[inline]
fn quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let first_equal = |byte: u8| {
            let difference = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        let found = first_equal(b'"') | first_equal(b'\\');
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    Some(words.len() * 8 + rest.iter().position(|byte| matches!(byte, b'"' | b'\\'))?)
}

/// The keys and values of an object; nothing for any other value.
pub(super) fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut scanner = Scanner::new(object.strip_prefix(b"{").unwrap_or_default());
    std::iter::from_fn(move || Some((scanner.key().ok()??, scanner.value().ok()?)))
}

/// The values of a list; nothing for any other value.
pub(super) fn elements(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut scanner = Scanner::new(list.strip_prefix(b"[").unwrap_or_default());
    std::iter::from_fn(move || scanner.value().ok())
}

/// What the inside of a string stands for.
pub(super) fn unescape(raw: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(raw);
    if !text.contains('\\') {
        return text;
    }
    serde_json::from_str::<String>(&format!("\"{text}\"")).map_or(text, Cow::Owned)
}
