//! A sleep that the thread's own timer ends.

use crate::evidence::interrupts::Role;
use crate::evidence::{Mechanism, Purpose};

pub(super) const ALL: &[&Mechanism] = &[&TIMER];

pub(crate) static TIMER: Mechanism = Mechanism {
    reason: "timer",
    purpose: Purpose::Timer,
    explains: |sleep| {
        sleep.interrupt_role() == Some(Role::Timer)
            || sleep.has_timed_out()
            || sleep.syscall().ends_with("nanosleep")
    },
    describe: |it| format!("asleep on a timer{}", it.in_function()),
    ..Mechanism::DEFAULT
};
