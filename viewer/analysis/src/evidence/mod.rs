//! What can hold a thread up. Each kind of wait is a file in [`mechanisms`]: how it is recognised,
//! its sentence and its advice.

mod cause;
mod frames;
pub(crate) mod interrupts;
pub(crate) mod mechanisms;
mod rivals;
mod rows;
mod site;
mod sleep;
mod sleep_reader;

pub use cause::CauseKind;
pub(crate) use cause::{
    Cause, Chain, Mechanism, Phrase, Purpose, Remarks, Resource, Share, Shares, WakerRole,
};
pub(crate) use frames::{function_names, has_any, is_scheduler, kernel_depth, waiting_function};
pub(crate) use rows::RowCache;
pub(crate) use site::{Site, ThreadRole};
pub(crate) use sleep::Sleep;
pub(crate) use sleep_reader::{LONG_WAIT_NS, MAX_BURST_ROWS, SleepReader};
