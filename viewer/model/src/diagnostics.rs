//! The one registry of what can be wrong with, or missing from, a trace.

use serde::{Deserialize, Serialize};

use crate::limits::MAX_MESSAGES_OF_A_KIND;
use crate::time::TimeRange;

/// In order of importance. JSON has the name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiagnosticKind {
    /// The file ends early.
    Incomplete,
    /// Bytes that fail their checksum or make no sense.
    Damaged,
    /// Frames or files of a recording are not there.
    Missing,
    LostEvents,
    /// Names, forks, exits or mappings were lost. They do not count as events.
    LostTaskRecords,
    Throttled,
    Overwritten,
    /// Records without a schema, or shorter than it says.
    Undecodable,
    /// Lines of a text file that are not events.
    SkippedLines,
    /// Stacks that do not reach their root.
    StacksCutShort,
    /// Spans nested past the limit.
    TooDeep,
    /// Spans whose end was not seen.
    Unclosed,
    /// Events that came after later ones, and were moved up to them.
    Reordered,
    /// Scheduler events that contradict each other. The time between them is unknown.
    Inconsistent,
    /// A file whose clock is not known to be that of the others.
    Unaligned,
    /// Input that was read twice, or that this version does not know.
    Skipped,
    /// What the recording cannot show, given how it was made.
    Limited,
    /// A message from the recorder.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub kind: DiagnosticKind,
    pub count: u64,
    pub message: String,
    /// From the first to the last occurrence, where those have a time.
    pub range: Option<TimeRange>,
}

/// Sorted by kind, then by first occurrence.
#[derive(Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Adds `count` to the entry with this kind and message. Past the limit of distinct messages,
    /// the last entry of the kind takes the count.
    pub fn add(
        &mut self,
        kind: DiagnosticKind,
        count: u64,
        range: Option<TimeRange>,
        message: &str,
    ) {
        let first = self.0.partition_point(|entry| entry.kind < kind);
        let end = self.0.partition_point(|entry| entry.kind <= kind);
        let same = (first..end).find(|&index| self.0[index].message == message);
        match same.or_else(|| (end - first >= MAX_MESSAGES_OF_A_KIND).then(|| end - 1)) {
            Some(index) => {
                let entry = &mut self.0[index];
                entry.count = entry.count.saturating_add(count);
                entry.range = entry.range.into_iter().chain(range).reduce(TimeRange::hull);
            }
            None => {
                self.0.insert(end, Diagnostic { kind, count, message: message.to_owned(), range })
            }
        }
    }

    pub fn all(&self) -> &[Diagnostic] {
        &self.0
    }
}
