//! Scenarios of a few lines, sent through the real frame writer and the engine.

mod calls;
mod diff;
mod export;
mod files;
mod gaps;
mod gates;
mod identity;
mod import;
mod late;
mod limits;
mod profiles;
mod released;
mod scenario;
mod scheduling;
mod spans;
mod text;
mod trace2;
mod view;
