//! A tracepoint's raw bytes, read by field name from the text of its `format` file.
//!
//! No offset is fixed here: layouts differ between kernels, vendors and word sizes.

mod field;
mod format;
mod sched_switch;
mod symbols;

pub use field::{Field, Value};
pub use format::TracepointFormat;
pub use sched_switch::{SchedSwitch, SchedSwitchDecoder, TaskState};

/// Why the text of a `format` file cannot be used.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum FormatError {
    #[error("the tracepoint format has no `{0}` line; pass the whole `format` file")]
    MissingLine(&'static str),
    #[error("line {0} of the tracepoint format is not a field with an offset and a size")]
    BadField(usize),
    #[error("the tracepoint format has more fields than any kernel's")]
    TooManyFields,
    #[error("tracepoint `{tracepoint}` has no field `{field}`")]
    MissingField { tracepoint: String, field: String },
}
