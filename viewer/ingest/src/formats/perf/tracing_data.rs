//! The tracepoint formats that perf copies out of tracefs.

use ringscope_protocol::perf::{Cursor, text_until_nul};
use ringscope_protocol::tracepoint::TracepointFormat;
use rustc_hash::FxHashMap;

type Formats = FxHashMap<u64, (String, TracepointFormat)>;

/// Adds each format under its id, up to where the bytes stop making sense.
pub(super) fn read_formats(bytes: &[u8], formats: &mut Formats) -> Option<()> {
    let cursor = &mut Cursor::new(bytes.strip_prefix(b"\x17\x08\x44tracing")?);
    let _version = c_string(cursor)?;
    let _byte_order_word_size_and_page_size = cursor.bytes(6)?;
    for _header in ["header_page", "header_event"] {
        c_string(cursor).and(blob(cursor))?;
    }
    read_system("ftrace", cursor, formats)?;
    for _ in 0..cursor.u32()? {
        read_system(&String::from_utf8_lossy(c_string(cursor)?), cursor, formats)?;
    }
    Some(())
}

fn read_system(system: &str, cursor: &mut Cursor<'_>, formats: &mut Formats) -> Option<()> {
    for _ in 0..cursor.u32()? {
        if let Ok(format) = TracepointFormat::parse(&String::from_utf8_lossy(blob(cursor)?)) {
            formats.insert(format.id(), (system.to_owned(), format));
        }
    }
    Some(())
}

fn c_string<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let text = text_until_nul(cursor.rest());
    cursor.bytes(text.len() as u64 + 1).map(|_| text)
}

fn blob<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let len = cursor.u64()?;
    cursor.bytes(len)
}
