//! Reads each format into the model. `formats` has a folder for each, and `kernel` turns the kernel's
//! events, from any of them, into tasks, states and spans.

pub mod binaries;
pub mod compression;
mod error;
pub mod formats;
pub mod importer;
mod kernel;
mod text;

pub use error::{LoadError, check_limits};
pub use importer::InputId;
