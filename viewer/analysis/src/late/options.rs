//! What to look for.

use serde::{Deserialize, Serialize};

use super::Deadline;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub deadlines: Vec<Deadline>,
    /// From how long a wait for a CPU is a finding. `None` chooses for each thread.
    pub min_delay_ns: Option<i64>,
    /// How many incidents to list, apart from missed deadlines.
    pub max_incidents: usize,
    /// How many missed deadlines to explain.
    pub max_misses: usize,
    /// How many causes of each incident to put in words. On a busy machine there are hundreds.
    pub max_causes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            deadlines: Vec::new(),
            min_delay_ns: None,
            max_incidents: 100,
            max_misses: usize::MAX,
            max_causes: usize::MAX,
        }
    }
}
