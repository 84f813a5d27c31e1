//! What the program and the collector agree on.

pub mod clock;
pub mod layout;
pub mod settings;
