//! One machine's kernel events, from any format, to the model.
//!
//! ```text
//! reader ─> tracepoints ─> sorter ─> driver ─> dispatch ─> tasks, scheduler, spans, markers
//!    └───── coverage: which events, CPUs and tasks were recorded ──┘
//! ```

mod async_spans;
mod coverage;
mod dispatch;
mod driver;
mod event;
mod fields;
mod gap_ranges;
mod interrupts;
mod labels;
mod markers;
mod records;
mod samples;
mod scheduler;
mod sorter;
mod spans;
mod tasks;
mod tids;
mod tracepoints;
mod unseen_runs;
mod virtual_cpus;
mod wait_evidence;
mod wakers;

pub(crate) use coverage::{Coverage, Switches, TaskScope};
pub(crate) use dispatch::KernelState;
pub(crate) use driver::{Driver, Step, stream_of_cpu};
pub(crate) use event::{Action, EventOrigin, EventSubject, IrqContext, KernelEvent};
pub(crate) use records::RecordDecoder;
pub(crate) use samples::{OFF_CPU_EVENT, SampleQueue, StackSample, profile_name};
pub(crate) use sorter::{Items, Run, Sorter};
pub(crate) use tasks::TaskTracker;
pub(crate) use tracepoints::{TracepointDecoder, system_of};
