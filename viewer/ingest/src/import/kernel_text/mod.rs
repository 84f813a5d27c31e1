//! Kernel events that were printed as text, by ftrace or by `perf script`.

mod line;
mod observed;
mod reader;
mod replay;

pub(crate) use line::{Columns, LineStack};
pub(crate) use observed::Printer;
pub(crate) use reader::KernelText;
