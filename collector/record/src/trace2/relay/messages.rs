//! What the recorder and the relay say to each other. Both are the same build.
//!
//! The recorder sends a [`Job`] as a line of JSON, and then single bytes. The relay sends lines,
//! each of which is one of Git's events or begins with a byte that says what it is.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    /// Git writes its perf format, and not its event format.
    pub is_perf: bool,
    /// The keys of Git's configuration that it reports only because we asked.
    pub reported_keys: Vec<String>,
    /// The settings of the user that hold unless Git reports others, by key.
    pub defaults: HashMap<String, String>,
    /// A target that the recorder reads itself.
    pub listened: Option<PathBuf>,
}

/// Asks for all that Git has written, and then [`CAUGHT_UP`].
pub const CATCH_UP: u8 = b'c';
/// The recording has ended, and needs no more events.
pub const END_EVENTS: u8 = b'e';
/// The command has ended. The relay closes the socket once it has caught up and cleaned up.
pub const END_COMMAND: u8 = b'x';

/// The first line, with the value for Git's variable. If the relay cannot start, it is a message.
pub const TARGET: u8 = b'T';
pub const CAUGHT_UP: u8 = b'C';
/// The answer to [`END_COMMAND`] if the relay goes on for processes that outlive the command.
pub const STAYING: u8 = b'S';
pub const LOST: u8 = b'L';
pub const MESSAGE: u8 = b'M';
/// A line for a target that is standard error, which the relay does not hold open.
pub const STDERR: u8 = b'2';
