//! CPython's own frames: where they lie in memory, and where they belong among the native ones.

mod code;
mod layout;
mod lines;
mod reader;
mod stack;

pub use code::PythonCode;
pub use layout::Interpreter;
pub(crate) use layout::{Build, is_candidate};
pub use reader::{PythonReader, PythonThreads};
pub use stack::{PythonFrame, PythonStack};
