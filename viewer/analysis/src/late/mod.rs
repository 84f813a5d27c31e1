//! Finds the moments at which something was late, and says why.
//!
//! [`report`] picks stretches of a thread's time. [`explain`] splits any such stretch into causes
//! that add up to it exactly. `docs/late.md` gives the rules in the user's terms.

mod candidate;
mod deadline;
mod delays;
mod explain;
mod find;
mod incident;
mod long_sleeps;
mod options;
mod report;

pub use deadline::{Deadline, DeadlineResult, ParseDeadlineError};
pub use delays::{DelayProfile, delays};
pub use explain::{PathStep, critical_path, explain, explain_as};
pub use find::{Finder, report};
pub use incident::{ChainStep, DescribedCause, HotStack, Incident, IncidentKind, Pattern, Task};
pub use long_sleeps::{LongSleep, LongSleeps};
pub use options::Options;
pub use report::LateReport;

pub use crate::evidence::CauseKind;
