//! What `cargo xtask codegen` makes of `schema/*.fbs`, one module for each schema.
#![allow(unsafe_code, unsafe_op_in_unsafe_fn, unused, mismatched_lifetime_syntaxes)]
#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]

#[rustfmt::skip]
pub mod excerpt_generated;
#[rustfmt::skip]
pub mod json_excerpt_generated;
#[rustfmt::skip]
pub mod probe_generated;
#[rustfmt::skip]
pub mod processes_generated;
#[rustfmt::skip]
pub mod spans_generated;
#[rustfmt::skip]
pub mod profile_generated;
#[rustfmt::skip]
pub mod kernel_calls_generated;
#[rustfmt::skip]
pub mod recording_generated;
#[rustfmt::skip]
pub mod trace2_generated;
#[rustfmt::skip]
pub mod waits_generated;
