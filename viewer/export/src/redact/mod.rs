//! Takes out of an excerpt what would identify a machine, its users and its other programs.
//!
//! Each table is made anew from the fields that `tables` names. So a field that is added to the
//! schema stays out of a redacted file until somebody has decided what becomes of its text.

mod fields;
mod kept;
mod names;
mod scrubber;
mod stand_ins;
mod tables;

pub use kept::Kept;
pub use names::{Redaction, RedactionRules};
pub(crate) use tables::redact;
