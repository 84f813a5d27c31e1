//! Links that a program states between two moments, such as from posting a task to running it.

use crate::time::TimeNs;
use crate::{LabelId, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow {
    pub label: LabelId,
    pub from: (ThreadId, TimeNs),
    pub to: (ThreadId, TimeNs),
}
