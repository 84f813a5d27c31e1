//! The one model that every format becomes. Readers append to it; analyses and views only read.
//!
//! It can be read at any moment while it loads. Ids never change, and nothing is removed.

mod arena;
mod cache;
mod clock;
mod command_line;
mod details;
mod diagnostics;
pub mod escape;
mod events;
mod facts;
mod field_value;
mod flows;
pub mod format;
mod gaps;
pub mod limits;
mod model;
mod names;
pub mod naming;
mod nesting;
mod number;
mod samples;
mod scheduling;
mod source;
mod stacks;
pub mod store;
mod tasks;
mod text_details;
mod throttlings;
pub mod time;
mod totals;
mod tracepoint_hits;
mod track;
mod wait_evidence;
mod waits;

pub use arena::{
    Arena, CpuId, FormatId, FrameId, FunctionId, Id, LabelId, LogId, ProcessId, SampledEventId,
    SourceId, StackId, StrId, ThreadId, TrackId,
};
pub use cache::AnalysisCache;
pub use clock::TimelineClock;
pub use command_line::{CommandLine, ProcessChangeKind};
pub use details::{CALLER_FIELD, CALLER_FILE_FIELD, CONTINUED_FIELD, DetailStore, Details};
pub use diagnostics::{Diagnostic, DiagnosticKind, Diagnostics};
pub use events::{Event, EventCursor, EventLogs, MergedEvents};
pub use field_value::FieldValue;
pub use flows::Flow;
pub use gaps::{Gap, GapReason};
pub use model::Model;
pub use names::{Label, LabelKind, Labels, Strings};
pub use nesting::NestedSpan;
pub use number::Number;
pub use ringscope_protocol::spans::{BYTES_FIELD, ERROR_FIELD, RESOURCE_FIELD};
pub use samples::{Measure, SampledEvent, Samples};
pub use scheduling::{CpuRun, Left, Priority, ThreadState, WaitReason, Waker};
pub use source::{CpuPlace, EventSettings, Host, RecordingCost, Source};
pub use stacks::{CodeKind, Frame, FrameName, Function, Stacks};
pub use tasks::{Cpu, Process, Tasks, Thread};
pub use throttlings::{Throttling, Throttlings};
pub use totals::{CounterShare, CounterTotal, ProgramTotals, TimerTotal};
pub use tracepoint_hits::{EVENTS_TRACK, TracepointHit};
pub use track::{Owner, PROCESS_TREE_TRACK, TREE_TRACK, Track, TrackKind, Tracks, Unit};
pub use wait_evidence::{WaitEvidence, WaitEvidenceLanes};
pub use waits::{
    Resource, ResourceKind, SocketRole, Wait, WaitCondition, WaitDetails, WaitEnding, Waits,
};
