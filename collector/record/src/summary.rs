//! The totals of a recording, while it runs and at its end.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use crate::cost::Cost;

/// The totals of a recording.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// From the start of the recording.
    pub duration: Duration,
    /// Events that were recorded, including those overwritten since.
    pub events: u64,
    /// Events that found a ring full.
    pub lost: u64,
    /// The part of `lost` that is calls and regions, which do not pass through the kernel's rings.
    pub lost_in_programs: u64,
    /// Events that made way for newer ones.
    pub overwritten: u64,
    /// What it took from the machine, up to the end of the newest part or snapshot.
    pub cost: Cost,
    /// Over all parts and snapshots.
    pub written_bytes: u64,
    /// How many parts or snapshots were begun.
    pub files: u64,
    /// The newest file or directory.
    pub path: Option<PathBuf>,
    /// Whether events are being recorded.
    pub enabled: bool,
    /// The command's status, if it has ended and was not [taken](crate::Recording::take_command).
    pub exit_status: Option<ExitStatus>,
}
