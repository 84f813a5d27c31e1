//! The part that runs in the recorded program.
//!
//! It may be entered from a signal handler or from inside an allocator, so it never allocates and
//! never takes a lock. What it needs to stay within bounds is in private memory: a program that
//! writes over the shared memory spoils its recording and nothing else.

mod announce;
#[cfg(all(feature = "sdk", target_arch = "x86_64"))]
pub mod calls;
pub mod events;
mod fork;
mod handover;
pub mod labels;
mod memory;
pub mod names;
mod ownership;
pub mod process;
#[cfg(all(feature = "sdk", target_arch = "x86_64"))]
mod registers;
pub mod span_buffer;
pub mod state;
pub mod system;
pub mod thread;
mod tls;
mod totals;
mod trace2;
pub mod values;
pub mod writer;

pub use state::is_enabled;
