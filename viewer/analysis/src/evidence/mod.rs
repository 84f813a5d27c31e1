//! What can hold a thread up. Each kind of wait is a file in [`mechanisms`]: how it is recognised,
//! its sentence and its advice.

mod cause;
mod frames;
pub(crate) mod interrupts;
pub(crate) mod mechanisms;
mod rivals;
mod sleep;

pub use cause::CauseKind;
pub(crate) use cause::{
    Cause, Chain, Mechanism, Phrase, Purpose, Remarks, Resource, Share, Shares,
};
pub(crate) use frames::function_names;
pub(crate) use sleep::Sleep;
