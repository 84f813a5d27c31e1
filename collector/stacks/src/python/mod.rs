//! CPython's own frames: where they lie in memory, and where they belong among the native ones.

mod code;
mod lines;
mod reader;
mod stack;

pub use code::PythonCode;
pub use reader::{PythonReader, PythonThreads};
pub use stack::{PythonFrame, PythonStack};
