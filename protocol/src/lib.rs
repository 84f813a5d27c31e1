//! What the bytes of a ringscope recording mean.

pub mod socket;
