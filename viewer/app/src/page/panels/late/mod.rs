//! The panels about lateness: what was found, why a selection took its time, and a thread's delays.

mod choosing;
pub mod delays;
mod explanation;
pub mod findings;
pub mod focus;
pub mod why;
