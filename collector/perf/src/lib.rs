//! Opens Linux perf events and drains their rings.
//!
//! Make a [`Schema`] from an event's name, open it on a CPU or a task, enable it, poll its
//! [`Ring`] and read raw bytes. `ringscope-protocol` decodes those bytes.
//!
//! ```no_run
//! use std::time::Duration;
//! use ringscope_perf::{Ring, Schema, Scope};
//!
//! let schema = Schema::from_name("sched:sched_switch")?;
//! let event = schema.open(Scope::AllTasks, Some(0))?;
//! let ring = Ring::on_cpu(0, 512 << 10)?;
//! event.write_to(&ring)?;
//! event.enable()?;
//!
//! let mut bytes = Vec::new();
//! ring.poll(Duration::from_millis(100))?;
//! ring.read(&mut bytes); // whole perf records, as the kernel wrote them
//! # Ok::<(), ringscope_perf::Error>(())
//! ```
//!
//! Every event is stamped with `CLOCK_MONOTONIC`, the clock of [`now_ns`].

#![allow(unsafe_code)]
#![warn(missing_docs)]

mod clock;
mod cpus;
mod dynamic_event;
mod error;
mod event;
mod generic;
mod inherited;
mod names;
mod permission;
mod pmu;
mod ring;
mod schema;
mod text;

// These serve the other ringscope crates, and are no part of the stable interface.
#[doc(hidden)]
pub mod cpu_time;
pub mod heap;
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod pidfd;
#[doc(hidden)]
pub mod tracefs;
#[doc(hidden)]
pub mod unit_costs;
#[doc(hidden)]
pub mod urgency;
#[doc(hidden)]
pub mod user;
#[doc(hidden)]
pub mod wall_clock;

pub use clock::now_ns;
pub use cpus::CpuSet;
pub use error::Error;
pub use event::{Count, Event, Scope, close_in_background};
pub use names::{EventKind, list_events, parse_events};
/// The kernel's own definitions, for [`Schema::attr_mut`].
pub use perf_event_open_sys::bindings as sys;
pub use ring::Ring;
pub use schema::Schema;
#[doc(hidden)]
pub use text::nearest;
