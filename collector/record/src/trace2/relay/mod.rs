//! The relay reads the spool of the command's Git processes, and sends their events to the recorder.
//!
//! Our variable hides a target in any configuration that we did not see at the start. Git reports
//! such a target in its events, and the relay then writes them there too. It is a process of its
//! own, so that it can go on for as long as Git needs it, whatever becomes of the recorder.

mod client;
mod forward;
mod messages;
mod perf_format;
mod server;

pub use client::Relay;
pub use messages::Job;
pub use server::serve_on_stdin;
