//! Java's frames, named and unwound from HotSpot's own tables. The JVM needs no flag, and does not
//! notice.
//!
//! A frame's place comes from the copy of its stack. Only what that refers to is read from the running
//! process: compiled code and methods, which stay as they are while they are in use.

mod blobs;
mod frames;
mod methods;
mod structs;

pub(crate) use frames::Jvm;
pub(crate) use structs::TableSymbols;
