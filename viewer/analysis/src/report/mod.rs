//! The analyses behind `ringscope report` and the viewer's tables.
//!
//! Each result serializes to the JSON of its report. Times are integer nanoseconds, and a
//! `start_ns` counts from the start of the recording.

mod calls;
mod counters;
mod distribution;
mod filter;
mod profile;
mod regions;
mod sched;
mod summary;

pub use calls::{CallEdge, CallsReport, FunctionCalls, calls};
pub use counters::{CountersReport, counters, imbalance};
pub use distribution::{Distribution, HistogramBar};
pub use filter::Filter;
pub use profile::{FunctionShare, LineShare, ProfileParts, ProfileReport, TreeShare, profile};
pub use regions::{RegionStats, RegionsReport, SpanPlace, regions};
pub use sched::{SchedReport, ThreadTimes, sched};
pub use summary::{SummaryReport, summary};
