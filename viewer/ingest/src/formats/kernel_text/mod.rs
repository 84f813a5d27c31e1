//! Kernel events that were printed as text, by ftrace or by `perf script`.

mod line;
mod observed;
mod reader;
mod replay;

pub(super) use line::{Columns, LineStack};
pub(super) use observed::Printer;
pub(super) use reader::KernelText;
