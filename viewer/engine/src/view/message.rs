//! The messages between the page and its worker.

use ringscope_model::LabelId;
use ringscope_model::time::TimeRange;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker<'a> {
    /// Read the files that travel beside this message, as one recording.
    Open,
    /// For what is read next: how far to move the inputs with these names, and what to plot, as
    /// in [`Status::plots`].
    Prepare { shifts: Vec<(String, i64)>, plots: Vec<(String, String)> },
    /// Read what these collectors serve, as one timeline.
    Connect(Vec<Remote>),
    /// See [`answer`](super::answer).
    Ask { id: u64, name: &'a str, query: &'a [u8] },
    /// Add a counter track for a field of an event. The answer is its `TrackId`.
    Plot { id: u64, label: LabelId, field: &'a str },
    /// Write a file, which travels beside the answer. That has the lines of
    /// [`Export::write`](super::Export::write), or an error's text. The viewer's own files travel
    /// beside this message.
    Export { id: u64, export: super::Export },
    /// Expect nothing more of the collector with this URL.
    Leave(&'a str),
    /// The page is closing.
    Close,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remote {
    /// Of the collector's WebSocket.
    pub url: String,
    pub token: String,
    /// What corrects its clock.
    pub shift_ns: i64,
    /// Where to begin, if not at the oldest event.
    pub present: Option<StartCheckpoint>,
}

/// A checkpoint in one of a collector's inputs, and the header frame that goes before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartCheckpoint {
    pub input: u32,
    pub offset: u64,
    pub header: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker<'a> {
    Status(Status),
    Answer {
        id: u64,
        answer: &'a [u8],
    },
    /// An input cannot be read, or read further. It says why, and what to do.
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// Of the first input.
    pub name: String,
    pub inputs: u64,
    /// Those of the inputs that are no recordings.
    pub skipped: u64,
    /// The inputs that were moved, by the user here or with `--offset`, and by how much.
    pub shifts: Vec<(String, i64)>,
    /// Each plotted field, after the full name of its event.
    pub plots: Vec<(String, String)>,
    /// Recordings and foreign files, each of which may be several inputs.
    pub sources: u64,
    pub phase: Phase,
    /// Grows whenever the model may have changed. It is 0 while there is nothing to show.
    pub revision: u64,
    pub extent: TimeRange,
    pub events: u64,
    pub lost: u64,
    /// Something is cut short or damaged.
    pub incomplete: bool,
    pub read_bytes: u64,
    pub total_bytes: u64,
    /// `None` for files.
    pub link: Option<Link>,
    pub collectors: Vec<CollectorState>,
    /// Over the last second or so.
    pub events_per_s: f64,
    /// How far the newest decoded moment has fallen behind the present.
    pub lag_ns: i64,
    /// The wall clock less the timeline's clock; 0 if that is not known.
    pub wall_offset_ns: i64,
    /// A live recording has added as much to the worker as a view that is left running may hold.
    pub is_full: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CollectorState {
    pub url: String,
    pub link: Link,
    /// Whether it still records. `None` until it has welcomed us.
    pub live: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Empty,
    Loading,
    Live,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Link {
    Connecting,
    Connected,
    Retrying,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("a message is plain data, with no flattened field")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> T {
    postcard::from_bytes(bytes).expect("both ends are one build, and no field is skipped")
}
