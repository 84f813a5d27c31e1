//! All that was found in a recording.

use ringscope_model::ThreadId;
use serde::{Deserialize, Serialize};

use super::{DeadlineResult, Incident, Pattern};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LateReport {
    /// Missed deadlines, then the recorded command's incidents, then the rest; each longest first.
    pub incidents: Vec<Incident>,
    /// The costliest first.
    pub patterns: Vec<Pattern>,
    /// What was searched, and the longest wait that is no incident.
    pub examined: String,
    pub deadlines: Vec<DeadlineResult>,
    /// About the recording as a whole.
    pub notes: Vec<String>,
    /// Of the recorded command's threads, or else of all, those that waited longest for a CPU.
    pub most_delayed: Vec<ThreadId>,
}
