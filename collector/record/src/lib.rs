//! Makes a ringscope recording, from the command line or inside your own program.
//!
//! ```no_run
//! use ringscope_record::{Options, Output, Recording};
//!
//! let mut options = Options::default();
//! options.pids = vec![std::process::id()];
//! let recording = Recording::start(options, Output::File("me.rscope".into()))?;
//! // ... the work to look at ...
//! println!("{} events", recording.stop()?.events);
//! # Ok::<(), ringscope_record::Error>(())
//! ```
//!
//! Readers copy the kernel's rings, packers compress what they copied, and one writer stores the
//! frames. The queues between them are bounded, so a slow output ends up as events that the kernel
//! drops and counts. No signal handler is installed.

#![warn(missing_docs)]

/// Builds a payload table, which cannot be written as a literal because it may gain fields.
macro_rules! table {
    ($table:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut table = ringscope_protocol::payload::$table::default();
        $(table.$field = $value;)*
        table
    }};
}

mod batch;
mod cgroup;
mod command;
mod control;
mod control_socket;
mod coordinator;
mod cost;
mod counters;
mod cpu_budget;
mod deadlines;
mod entry;
mod error;
mod explainer;
mod function_tracer;
mod host;
mod kernel;
mod layout;
mod notice;
mod options;
mod output;
mod probe;
mod probe_options;
mod process_tree;
mod processes;
mod procfs;
mod profile;
mod queue;
mod quotas;
mod recording;
mod return_addresses;
mod scrub;
mod source;
mod sources;
mod span_request;
mod span_writer;
mod spans;
mod stalls;
mod summary;
mod syscalls;
mod target;
mod target_programs;
mod task_news;
mod task_table;
mod threads;
mod trace2;
mod trace2_options;
mod waits;
mod worker;

pub use batch::Batch;
pub use control::Control;
pub use control_socket::send_command;
pub use cost::Cost;
pub use error::Error;
pub use explainer::Explainer;
pub use notice::Notice;
pub use options::{CallGraph, EventRequest, Options, Output, SchedulerSource, Threads};
pub use probe_options::{Functions, OnFull};
pub use recording::{Prepared, Recording};
pub use ringscope_perf::CpuSet;
pub use span_request::SpanRequest;
pub use spans::list_probes;
pub use summary::Summary;
pub use trace2::run_trace2_relay;
pub use trace2_options::Trace2Listen;
