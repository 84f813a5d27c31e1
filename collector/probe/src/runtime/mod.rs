//! The part that runs in the recorded program.
//!
//! It may be entered from a signal handler or from inside an allocator, so it never allocates and
//! never takes a lock. What it needs to stay within bounds is in private memory: a program that
//! writes over the shared memory spoils its recording and nothing else.

pub mod events;
mod fork;
pub mod handover;
pub mod labels;
pub mod lane;
pub mod memory;
pub mod names;
pub mod process;
pub mod system;
pub mod thread;
mod tls;
pub mod values;

pub use process::is_enabled;
