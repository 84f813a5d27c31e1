//! The error of this module.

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
