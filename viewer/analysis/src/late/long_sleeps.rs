//! What one sleep was for, where the recording has evidence of that.

use ringscope_model::store::{Class, Row};
use ringscope_model::{Model, ThreadId, Wait};

use crate::evidence::SleepReader;

pub struct LongSleeps<'a>(SleepReader<'a>);

#[non_exhaustive]
pub struct LongSleep<'a> {
    /// As in `report waits`.
    pub reason: &'static str,
    pub syscall: Option<&'a str>,
    pub resource: Option<&'a str>,
    pub waker: Option<ThreadId>,
    pub wait: Wait,
}

impl<'a> LongSleeps<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self(SleepReader::new(model))
    }

    /// `row` is any of the thread's states.
    pub fn of(&mut self, thread: ThreadId, row: &Row) -> Option<LongSleep<'a>> {
        let model = self.0.model;
        if !matches!(row.class, Class::Sleeping | Class::Uninterruptible) {
            return None;
        }
        let wait = self.0.wait(thread, row)?;
        let sleep = self.0.read(thread, row).0;
        let cause = self.0.cause(&sleep);
        let (syscall, resource) = (cause.syscall_name(model), cause.resource_name(model));
        Some(LongSleep {
            reason: cause.mechanism.reason,
            syscall,
            resource,
            waker: sleep.waker,
            wait,
        })
    }
}
