//! Code that a runtime compiled, and the files in which the runtime names it.

mod code;
mod dump;
mod functions;
mod map;

pub(crate) use code::{JitCode, TmpDirs};
pub(crate) use functions::JIT;
pub(crate) use map::JitMap;
