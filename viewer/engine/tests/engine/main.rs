//! Scenarios of a few lines, sent through the real frame writer and the engine.

mod calls;
mod coverage;
mod diff;
mod export;
mod files;
mod formats;
mod gaps;
mod gates;
mod handover;
mod identity;
mod import;
mod late;
mod limits;
mod profiles;
mod released;
mod scenario;
mod scenario_files;
mod scheduling;
mod scopes;
mod spans;
mod text;
mod trace2;
mod view;
