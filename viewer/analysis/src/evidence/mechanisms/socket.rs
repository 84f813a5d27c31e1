//! Sockets. The end that accepted waits for requests, and the end that connected for replies.

use ringscope_model::{SocketRole, WaitCondition};

use crate::evidence::{Mechanism, Purpose, Sleep, WakerRole};

pub(super) const ALL: &[&Mechanism] = &[&CONNECT, &FULL, &REQUEST, &TIMEOUT, &REPLY, &EMPTY];

static CONNECT: Mechanism = Mechanism {
    reason: "connect",
    explains: |sleep| {
        sleep.syscall() == "connect" || sleep.condition() == WaitCondition::Connecting
    },
    waker: WakerRole::Followed,
    describe: |it| {
        format!("waiting to connect{}{}", it.resource_after("to"), it.holder_after("of"))
    },
    ..Mechanism::DEFAULT
};

static FULL: Mechanism = Mechanism {
    reason: "full socket",
    explains: |sleep| sleep.is_on_socket() && sleep.is_writing(),
    waker: WakerRole::Followed,
    describe: |it| {
        let (on, reader) = (it.resource_after("on"), it.holder_after("read by"));
        format!("blocked sending to a full socket buffer{on}{reader}")
    },
    ..Mechanism::DEFAULT
};

static REQUEST: Mechanism = Mechanism {
    reason: "request",
    purpose: Purpose::Work,
    explains: |sleep| {
        matches!(sleep.socket_role(), SocketRole::Listening | SocketRole::Accepted)
            || sleep.syscall().starts_with("accept")
    },
    waker: WakerRole::Followed,
    describe: |it| match &it.holder {
        Some(client) => format!("waiting for its client {client}"),
        None => format!("waiting for a request{}", it.resource_after("on")),
    },
    ..Mechanism::DEFAULT
};

static TIMEOUT: Mechanism = Mechanism {
    reason: "timeout",
    purpose: Purpose::Reply,
    explains: |sleep| is_client(sleep) && sleep.has_timed_out(),
    describe: |it| format!("waiting for a reply{} until it timed out", it.resource_after("on")),
    ..Mechanism::DEFAULT
};

static REPLY: Mechanism = Mechanism {
    reason: "reply",
    purpose: Purpose::Reply,
    explains: is_client,
    waker: WakerRole::Followed,
    describe: |it| {
        format!("waiting for a reply{}{}", it.holder_after("from"), it.resource_after("on"))
    },
    ..Mechanism::DEFAULT
};

/// As with a socket pair, nothing tells which end asks.
static EMPTY: Mechanism = Mechanism {
    reason: "empty socket",
    purpose: Purpose::Unclear,
    explains: |sleep| sleep.is_on_socket() && !sleep.has_timed_out(),
    waker: WakerRole::Followed,
    describe: |it| {
        format!("waiting{} for data{}", it.resource_after("on"), it.holder_after("from"))
    },
    ..Mechanism::DEFAULT
};

fn is_client(sleep: &Sleep<'_>) -> bool {
    sleep.socket_role() == SocketRole::Connected && sleep.condition() != WaitCondition::Unasked
}
