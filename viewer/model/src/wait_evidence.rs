//! What the kernel said about a thread's waits, beyond its states. Only explanations read these.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::store::{Lane, Row, Store};
use crate::time::TimeNs;
use crate::{CpuId, ThreadId};

/// Each lies at a time inside the wait that it is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitEvidence {
    /// It was moved to another CPU's queue while it was runnable.
    Migrated { from: CpuId, to: CpuId },
    /// This sleep was a wait for I/O. `device` is the kernel's `dev_t`.
    Io { device: Option<u32> },
    /// Its waker was done by now, and the wakeup took long to reach the thread's CPU.
    WakeupSent,
}

pub struct WaitEvidenceLanes {
    lanes: FxHashMap<ThreadId, Lane>,
    store: Store,
}

impl WaitEvidence {
    pub fn from_row(row: &Row) -> Self {
        match row.value {
            0 => Self::Migrated { from: CpuId((row.aux >> 32) as u32), to: CpuId(row.aux as u32) },
            1 => Self::Io { device: row.aux.checked_sub(1).map(|device| device as u32) },
            _ => Self::WakeupSent,
        }
    }

    pub fn row_at(self, time: TimeNs) -> Row {
        let (kind, aux) = match self {
            Self::Migrated { from, to } => (0, u64::from(from.0) << 32 | u64::from(to.0)),
            Self::Io { device } => (1, device.map_or(0, |device| u64::from(device) + 1)),
            Self::WakeupSent => (2, 0),
        };
        Row::instant(time, kind, aux)
    }
}

impl WaitEvidenceLanes {
    pub(crate) fn new(store: Store) -> Self {
        Self { lanes: FxHashMap::default(), store }
    }

    pub fn add(&mut self, thread: ThreadId, time: TimeNs, evidence: WaitEvidence) {
        let lane = self.lanes.entry(thread).or_insert_with(|| Lane::new(self.store.clone()));
        lane.push(evidence.row_at(time));
    }

    /// Its rows are read with [`WaitEvidence::from_row`].
    pub fn of(&self, thread: ThreadId) -> Option<&Lane> {
        self.lanes.get(&thread)
    }
}
