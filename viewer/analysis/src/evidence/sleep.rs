//! All that a recording holds about one sleep.

use ringscope_model::{
    LabelId, Model, ResourceKind, SocketRole, ThreadId, Wait, WaitCondition, WaitEnding,
};

use super::frames;
use super::interrupts::{self, Role};

#[derive(Clone, Copy)]
pub(crate) struct Sleep<'a> {
    pub model: &'a Model,
    /// The system call, its resource and the stack. Only a long sleep of some threads has them.
    pub wait: Option<Wait>,
    pub is_uninterruptible: bool,
    /// The thread that ended it, directly or with a packet over loopback.
    pub waker: Option<ThreadId>,
    /// The interrupt that ended it, if no thread did.
    pub interrupt: Option<LabelId>,
    /// The kernel counted it as a wait for I/O, or a block request ended it.
    pub is_io: bool,
    /// That request's `dev_t`.
    pub device: Option<u32>,
}

impl<'a> Sleep<'a> {
    pub fn syscall(&self) -> &'a str {
        self.wait.map_or("", |wait| &self.model.strings[wait.details.syscall])
    }

    pub fn operation(&self) -> &'a str {
        self.wait.map_or("", |wait| &self.model.strings[wait.details.operation])
    }

    pub fn condition(&self) -> WaitCondition {
        self.wait.map_or(WaitCondition::None, |wait| wait.details.condition)
    }

    pub fn is_unfinished(&self) -> bool {
        self.wait.is_some_and(|wait| wait.details.ending == WaitEnding::Unfinished)
    }

    /// Both ends of its socket are.
    pub fn is_on_this_machine(&self) -> bool {
        let host = |address| self.model.strings[address].rsplit_once(':').map(|(host, _)| host);
        self.wait.map(|wait| wait.details.resource).is_some_and(|it| {
            it.kind == ResourceKind::UnixSocket || host(it.local_address) == host(it.peer_address)
        })
    }

    pub fn resource_kind(&self) -> ResourceKind {
        self.wait.map_or(ResourceKind::Unknown, |wait| wait.details.resource.kind)
    }

    pub fn socket_role(&self) -> SocketRole {
        self.wait.map_or(SocketRole::Unknown, |wait| wait.details.resource.role)
    }

    pub fn is_on_socket(&self) -> bool {
        let kinds = [
            ResourceKind::Tcp,
            ResourceKind::Udp,
            ResourceKind::UnixSocket,
            ResourceKind::OtherSocket,
        ];
        kinds.contains(&self.resource_kind())
    }

    /// It waited for room to write, in the call itself or by polling.
    pub fn is_writing(&self) -> bool {
        let syscall = self.syscall();
        self.operation() == "write" || syscall.contains("write") || syscall.starts_with("send")
    }

    /// It waited for any of several descriptors.
    pub fn is_polling(&self) -> bool {
        self.syscall().contains("poll") || self.syscall().contains("select")
    }

    /// Linux delays an ACK by 40 ms, and up to two ticks more.
    pub fn has_length_of_delayed_ack(&self) -> bool {
        self.wait.is_some_and(|wait| (36_000_000..=52_000_000).contains(&wait.range.len_ns()))
    }

    pub fn interrupt_role(&self) -> Option<Role> {
        self.interrupt.map(|label| interrupts::role(self.model, label))
    }

    /// Its time ran out, with nothing else to show for it.
    pub fn has_timed_out(&self) -> bool {
        const EAGAIN: i64 = -11;
        const ETIMEDOUT: i64 = -110;
        match self.wait.and_then(|wait| wait.result) {
            Some(0) if self.is_polling() => true,
            // The kernel's own sleeps have timers too, and the call goes on.
            None if self.is_uninterruptible => false,
            Some(result) => [EAGAIN, ETIMEDOUT].contains(&result),
            // A read of a pipe has no time limit, so that was a timer's signal.
            None if self.resource_kind() == ResourceKind::Pipe && !self.is_polling() => false,
            None => self.interrupt_role() == Some(Role::Timer),
        }
    }

    /// Whether the name of a function on its stack, in the kernel or not, has one of `prefixes`.
    pub fn is_in(&self, prefixes: &[&str]) -> bool {
        self.wait.is_some_and(|wait| frames::has_any(self.model, wait.details.stack, prefixes))
    }

    /// Innermost first.
    pub fn user_functions(&self) -> impl Iterator<Item = &'a str> {
        let model = self.model;
        self.wait.into_iter().flat_map(|wait| frames::user_functions(model, wait.details.stack))
    }
}
