//! Where events are missing, and why.

use serde::{Deserialize, Serialize};

use crate::arena::{CpuId, SourceId};
use crate::time::TimeRange;

/// A stretch whose events are not all there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub source: SourceId,
    /// `None` for all CPUs.
    pub cpu: Option<CpuId>,
    pub range: TimeRange,
    pub reason: GapReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GapReason {
    /// A ring was full.
    Lost,
    Overwritten,
    /// Recording was switched off.
    Disabled,
    /// That part of the file is damaged or not there.
    Missing,
}
