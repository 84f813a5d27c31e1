//! Reads each format into the model. `formats` has a folder for each, and `kernel` turns the kernel's
//! events, from any of them, into tasks, states and spans.

pub mod binaries;
mod compression;
mod error;
pub mod format;
pub mod formats;
mod import;
pub mod importer;
pub mod input;
mod kernel;
mod late_names;
mod text;

pub use error::{LoadError, check_limits};
pub use input::InputId;
pub use late_names::name_afterwards;
