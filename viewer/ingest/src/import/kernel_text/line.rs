//! One printed event, before and after it is decoded.

use ringscope_model::{StackId, StrId};

use crate::kernel::{EventOrigin, IrqContext, StackSample, Step};

/// The columns that come before an event's own text.
#[derive(Clone, Copy, Default)]
pub struct Columns<'a> {
    /// Empty if not known.
    pub task_name: &'a str,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub cpu: Option<u32>,
    pub time_ns: i64,
    pub context: IrqContext,
}

impl Columns<'_> {
    pub(super) fn origin(&self) -> EventOrigin {
        let local = self.pid.zip(self.tid).filter(|&(pid, tid)| pid != 0 && tid != 0);
        EventOrigin { local, kernel_tid: self.tid, context: self.context }
    }
}

/// What waits in the sorter.
pub(super) struct DecodedLine {
    pub cpu: Option<u32>,
    pub task_name: StrId,
    pub step: Step,
    pub stack: Option<LineStack>,
}

/// The frames that follow a line.
#[derive(Clone, Copy)]
pub enum LineStack {
    Sample(StackSample),
    /// The user's part of the samples that were deferred under this cookie.
    Deferred(u64, StackId),
}
