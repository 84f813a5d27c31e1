//! Messages for the user, and lines of JSON. Text from a trace may go into both.

use ringscope_model::escape::{self, plain};
use serde::Serialize;
use std::fmt;
use std::io::{self, Write};

/// Prints a message to stderr as one line, with its controls spelled out. Unlike `eprintln!`, it survives a closed stderr.
macro_rules! note {
    ($($argument:tt)*) => { $crate::terminal::print_note(format_args!($($argument)*)) };
}
pub(crate) use note;

pub fn print_note(message: fmt::Arguments) {
    // One write, so that the recorded command's output cannot land in the middle.
    let text = format!("ringscope: {}\n", plain(&message.to_string()));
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

/// Writes `value` as one line of JSON, in which what [`plain`] spells out is escaped.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    escape::write_json(&mut *out, value)?;
    out.write_all(b"\n")
}
