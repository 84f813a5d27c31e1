//! A tracepoint's raw bytes, read by field name from the text of its `format` file.
//!
//! No offset is fixed here: layouts differ between kernels, vendors and word sizes.

mod error;
mod field;
mod format;
mod sched_switch;
mod symbols;

pub use error::FormatError;
pub use field::{Field, Value};
pub use format::TracepointFormat;
pub use sched_switch::{SchedSwitch, SchedSwitchDecoder, TaskState};
