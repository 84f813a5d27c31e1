//! Text in a buffer of fixed size, and the pieces that Trace2 is made of.

use core::fmt::{self, Display, Formatter, Write};

/// What does not fit is cut off.
#[derive(Clone, Copy)]
pub struct Line<const N: usize> {
    buffer: [u8; N],
    len: usize,
}

impl<const N: usize> Line<N> {
    pub const fn new() -> Self {
        Self { buffer: [0; N], len: 0 }
    }

    pub fn put(&mut self, bytes: &[u8]) {
        let len = bytes.len().min(N - self.len);
        self.buffer[self.len..][..len].copy_from_slice(&bytes[..len]);
        self.len += len;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

impl<const N: usize> Write for Line<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text.as_bytes());
        Ok(())
    }
}

fn characters(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let damage = (!chunk.invalid().is_empty()).then_some(char::REPLACEMENT_CHARACTER);
        chunk.valid().chars().chain(damage)
    })
}

/// A JSON string with its quotes: at most six bytes for each of the input's.
pub struct Json<'a>(pub &'a [u8]);

impl Display for Json<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_char('"')?;
        characters(self.0).try_for_each(|character| match character {
            '"' | '\\' => write!(out, "\\{character}"),
            ..' ' => write!(out, "\\u{:04x}", character as u32),
            _ => out.write_char(character),
        })?;
        out.write_char('"')
    }
}

/// Text that stays on its line. A width both pads and cuts it, and keeps it in its column.
pub struct Plain<'a>(pub &'a [u8]);

impl Display for Plain<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let width = out.width();
        let padding = core::iter::repeat_n(' ', width.unwrap_or(0));
        let is_unfit = |it: char| it.is_control() || it == '|' && width.is_some();
        let text = characters(self.0).map(|it| if is_unfit(it) { ' ' } else { it });
        text.chain(padding).take(width.unwrap_or(usize::MAX)).try_for_each(|it| out.write_char(it))
    }
}

/// Nanoseconds, as seconds with six decimals.
pub struct Seconds(pub u64);

impl Display for Seconds {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let width = out.width().unwrap_or(0).saturating_sub(7);
        write!(out, "{:width$}.{:06}", self.0 / 1_000_000_000, self.0 % 1_000_000_000 / 1000)
    }
}

/// A date and a time of day. The C library's conversion takes a lock.
pub struct Calendar {
    pub date: [u64; 3],
    pub time: [u64; 3],
    pub microsecond: u64,
}

impl Calendar {
    pub fn from_unix_ns(unix_ns: u64) -> Self {
        let seconds = unix_ns / 1_000_000_000;
        let (mut year, mut month, mut days) = (1970_u64, 0, seconds / 86_400);
        let is_leap = |year: u64| {
            year.is_multiple_of(4) && !year.is_multiple_of(100) || year.is_multiple_of(400)
        };
        while let Some(rest) = days.checked_sub(365 + u64::from(is_leap(year))) {
            (year, days) = (year + 1, rest);
        }
        let lengths = [31, 28 + u64::from(is_leap(year)), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        while let Some(rest) = days.checked_sub(lengths[month]) {
            (month, days) = (month + 1, rest);
        }
        Self {
            date: [year, month as u64 + 1, days + 1],
            time: [seconds / 3600 % 24, seconds / 60 % 60, seconds % 60],
            microsecond: unix_ns % 1_000_000_000 / 1000,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::format;

    use super::*;

    #[test]
    fn dates_know_leap_years() {
        let date = |seconds: u64| Calendar::from_unix_ns(seconds * 1_000_000_000).date;
        assert_eq!(date(0), [1970, 1, 1]);
        assert_eq!(date(951_868_799), [2000, 2, 29]);
        assert_eq!(date(1_735_689_599), [2024, 12, 31]);
        assert_eq!(date(4_107_542_400), [2100, 3, 1]);
    }

    #[test]
    fn text_cannot_leave_its_place() {
        assert_eq!(format!("{}", Json(b"a\"\n\xff")), "\"a\\\"\\u000a\u{fffd}\"");
        assert_eq!(format!("{:6}|{:2}|", Plain(b"a|\nb"), Plain(b"long")), "a  b  |lo|");
    }
}
