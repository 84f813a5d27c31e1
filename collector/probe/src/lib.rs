//! Counters, timers and regions for programs that ringscope records.
//!
//! ```
//! use ringscope_probe::{Counter, Timer, region};
//!
//! static BYTES: Counter = Counter::new("net", "bytes");
//! static PARSE: Timer = Timer::new("net", "parse");
//!
//! let _request = region("net", "request");
//! let _parsing = PARSE.start();
//! BYTES.add(512);
//! ```
//!
//! Nothing has to be set up. Until a recorder is present, each call is one untaken branch.
//! The library never allocates and takes no lock, so it may be called from an allocator or a
//! signal handler.

#![no_std]
#![allow(unsafe_code)]
#![warn(missing_docs)]

// The C libraries are loaded into other people's programs, and bring no Rust runtime along.
#[cfg(not(all(feature = "sdk", panic = "abort")))]
extern crate std;

mod api;
#[cfg(feature = "collector")]
#[doc(hidden)]
#[allow(missing_docs)]
pub mod collector;
#[cfg(feature = "tracing")]
mod layer;
mod runtime;
#[cfg(feature = "sdk")]
mod sdk;
#[allow(missing_docs)]
#[cfg_attr(not(any(feature = "sdk", feature = "collector")), allow(dead_code))]
mod shared;

pub use api::{Counter, Gauge, Interval, Region, Timer, mark, region};
#[cfg(feature = "tracing")]
pub use layer::RegionLayer;
