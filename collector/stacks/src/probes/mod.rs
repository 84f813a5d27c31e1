//! Where to put uprobes: a file's functions with the instructions that leave them, and its USDT probes.

mod code;
mod exits;
mod file;
mod frames;
mod functions;
mod unwinding;
mod usdt;

pub use exits::{Exit, ExitKind, ProbePoints};
pub use file::{ProbeFile, ProbeFileError};
pub use functions::ProbedFunction;
pub use unwinding::Unwinding;
pub use usdt::{UsdtArgument, UsdtProbe};
