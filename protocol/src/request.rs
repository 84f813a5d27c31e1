//! What a viewer may ask of a collector apart from data, on the [socket](crate::socket).
//!
//! A request never holds a path or a command. Each gets one answer, in order.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    /// Answered with [`Answer::NewestCheckpoint`].
    #[serde(rename = "present")]
    NewestCheckpoint,
    /// Answered with [`Answer::Recorder`], at once, so that the round trip measures the clock.
    Describe,
    /// Answered with [`Answer::Choices`]. This and all below need `--allow-control`.
    Choices,
    /// Begins a new recording in place of the present one. What is left out is as on the
    /// collector's command line.
    Start {
        pid: Option<u32>,
        #[serde(default)]
        events: Vec<String>,
    },
    Stop,
    /// Finishes the present part, which then stands alone.
    Snapshot,
    Mark {
        text: String,
    },
    /// A request from a newer viewer.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// `header`, followed by `input` from `offset` on and by the later inputs, is a recording that
    /// begins at the newest checkpoint.
    #[serde(rename = "present")]
    NewestCheckpoint {
        input: u32,
        offset: u64,
        header: Vec<u8>,
    },
    Recorder(Recorder),
    /// All that [`Request::Start`] accepts.
    Choices {
        processes: Vec<Process>,
        events: Vec<String>,
    },
    Done {
        message: String,
    },
    Failed {
        message: String,
    },
    /// An answer from a newer collector.
    #[serde(other)]
    Unknown,
}

/// A collector that records its own machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Recorder {
    pub host: String,
    /// Collectors with equal boot ids share their clock.
    pub boot_id: String,
    /// Its wall clock as it answered, since the Unix epoch.
    pub wall_ns: i64,
    /// Whether events are being recorded.
    pub recording: bool,
    pub allows_control: bool,
    /// It records a command, so stopping only pauses, and there is nothing to choose.
    pub runs_command: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    pub pid: u32,
    pub name: String,
}

impl Process {
    pub fn new(pid: u32, name: String) -> Self {
        Self { pid, name }
    }
}
