//! The Python frames of samples and waits.
//!
//! Stacks are unwound long after they were taken, so Python's frames have to be kept from then.
//! BPF reads them in the same instant. Without it they are read from outside: for a wait while the
//! thread sleeps, and for a sample just before and after it.

mod captures;
mod processes;
mod readings;

pub use processes::PythonProcesses;
