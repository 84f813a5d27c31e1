//! The analyses behind `ringscope report` and the viewer's tables.
//!
//! Each result serializes to the JSON of its report. Times are integer nanoseconds, and a
//! `start_ns` counts from the start of the recording.

mod calls;
mod counters;
mod incident;
mod kind;
mod late;
mod processes;
mod profile;
mod regions;
mod request;
mod sched;
mod summary;
mod syscalls;
mod waits;
mod why;

pub use calls::{CallEdge, CallsReport, FunctionCalls, calls, calls_table};
pub use counters::{CountersReport, Total, counters, imbalance, totals_table};
pub use incident::{MAX_TOLD_CAUSES, incident_text};
pub use kind::{Report, ReportKind};
pub use profile::{
    FunctionShare, LineShare, ProfileReport, ProfileRow, TreeShare, profile, profile_table,
};
pub use regions::{RegionStats, RegionsReport, SpanPlace, regions, regions_table};
pub use request::{ProfileParts, Request, RequestError, SampleChoice};
pub use sched::{SchedReport, ThreadTimes, sched};
pub use summary::{SummaryReport, summary};

pub use crate::distribution::{Distribution, HistogramBar};
pub use crate::filter::Filter;

/// A line here gives a report its `report KIND`, with JSON, CSV and Parquet, and a place in the page.
pub static REPORTS: &[ReportKind] = &[
    summary::KIND,
    sched::KIND,
    late::KIND,
    why::KIND,
    waits::KIND,
    counters::KIND,
    regions::KIND,
    profile::KIND,
    calls::KIND,
    syscalls::KIND,
    processes::KIND,
];

pub fn find(name: &str) -> Option<ReportKind> {
    REPORTS.iter().copied().find(|kind| kind.name == name)
}
