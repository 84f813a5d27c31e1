//! A model as a recording that stands alone.
//!
//! The model is saved, not the frames that it came from. So any format can be converted, with the
//! names that were found for it, and a range can begin anywhere without losing what was known by then.
//!
//! The JSON of these types, and of those in them, is part of the file format. Ids are the writer's
//! own, and times count from the frame's origin.

mod definitions;
mod write;

use ringscope_model::time::TimeNs;
use ringscope_model::{
    Clue, CodeKind, CounterTotal, CpuId, Details, Diagnostic, FrameId, Gap, LabelId, LabelKind,
    Measure, Owner, Priority, ProcessId, Source, SourceId, StackId, ThreadId, ThreadState,
    TimerTotal, TrackId, TrackKind,
};
use serde::{Deserialize, Serialize};
pub use write::write_rscope;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Definition {
    Source { id: SourceId, source: Box<Source> },
    Cpu { id: CpuId, source: SourceId, number: u32, sees_all_tasks: bool },
    Process(SavedProcess),
    Thread(SavedThread),
    Label { id: LabelId, kind: LabelKind, category: String, name: String },
    Frame(SavedFrame),
    Stack { id: StackId, caller: StackId, frame: FrameId },
    Track { id: TrackId, kind: TrackKind, owner: Owner, name: String, is_interrupts: bool },
    Lane { id: u32, place: Place },
    Flow { label: LabelId, from: (ThreadId, TimeNs), to: (ThreadId, TimeNs) },
    Gap(Gap),
    Counter(CounterTotal),
    Timer(TimerTotal),
    Diagnostic(Diagnostic),
}

#[derive(Serialize, Deserialize)]
struct SavedProcess {
    id: ProcessId,
    source: SourceId,
    pid: u32,
    name: String,
    parent: Option<ProcessId>,
    is_target: bool,
    is_recorder: bool,
}

#[derive(Serialize, Deserialize)]
struct SavedThread {
    id: ThreadId,
    process: ProcessId,
    tid: u32,
    name: String,
    earlier_names: Vec<(TimeNs, String)>,
    born: Option<TimeNs>,
    died: Option<TimeNs>,
    creator: Option<ThreadId>,
}

#[derive(Serialize, Deserialize)]
struct SavedFrame {
    id: FrameId,
    function: String,
    module: String,
    kind: CodeKind,
    file: String,
    line: u32,
    inlined_into: Option<FrameId>,
}

/// Where the rows of a lane go.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    Track { track: TrackId, depth: usize },
    Samples { thread: ThreadId, event: String, measure: Measure },
    Clues { thread: ThreadId },
    Log,
}

/// All of a row but its times.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Unknown,
    Run {
        thread: ThreadId,
        priority: Option<Priority>,
    },
    State(ThreadState),
    Span {
        label: LabelId,
        details: Option<Details>,
        is_unclosed: bool,
    },
    Sample {
        stack: StackId,
        weight: u64,
    },
    /// The bits of an `f64`, which JSON readers would round.
    Number(u64),
    Clue(Clue),
    Event {
        thread: Option<ThreadId>,
        details: Details,
    },
}

/// Which [`Content`] the rows of a lane have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sort {
    Runs,
    States,
    Spans,
    Samples,
    Numbers,
    Clues,
    Events,
}

impl From<TrackKind> for Sort {
    fn from(kind: TrackKind) -> Self {
        match kind {
            TrackKind::Cpu => Self::Runs,
            TrackKind::ThreadStates => Self::States,
            TrackKind::Spans | TrackKind::Instants => Self::Spans,
            TrackKind::Samples => Self::Samples,
            TrackKind::Counter { .. } => Self::Numbers,
        }
    }
}
