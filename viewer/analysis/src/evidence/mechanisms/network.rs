//! TCP's own timers: retransmissions, a full accept queue, and Nagle's algorithm with a delayed ACK.

use ringscope_model::{ResourceKind, SocketRole, WaitCondition, WaitEnding};

use crate::evidence::{Mechanism, Sleep};

pub(super) const ALL: &[&Mechanism] =
    &[&ACCEPT_QUEUE, &LOST_SYN, &RETRANSMISSION, &NAGLE, &NAGLE_OF_PEER];

static ACCEPT_QUEUE: Mechanism = Mechanism {
    reason: "accept queue",
    explains: |sleep| sleep.condition() == WaitCondition::AcceptQueueFull,
    describe: |it| {
        let to = it.resource_after("to");
        format!("waiting to connect{to}, whose accept queue was full, so the SYN was retransmitted")
    },
    remark: |shares, remarks| {
        let advice = "The listener does not accept quickly enough. Raise its backlog, and \
                      net.core.somaxconn.";
        remarks.advise(shares, advice);
    },
    ..Mechanism::DEFAULT
};

static LOST_SYN: Mechanism = Mechanism {
    reason: "SYN retransmission",
    explains: |sleep| sleep.condition() == WaitCondition::SynRetransmitted,
    describe: |it| {
        let to = it.resource_after("to");
        format!("waiting to connect{to}, which did not answer, so the SYN was retransmitted")
    },
    ..Mechanism::DEFAULT
};

static RETRANSMISSION: Mechanism = Mechanism {
    reason: "retransmission",
    explains: |sleep| sleep.condition() == WaitCondition::Retransmitted,
    describe: |it| {
        format!("waiting{} for the TCP retransmission of a lost packet", it.resource_after("on"))
    },
    ..Mechanism::DEFAULT
};

static NAGLE: Mechanism = Mechanism {
    reason: "Nagle",
    explains: |sleep| sleep.condition() == WaitCondition::Nagle,
    describe: |it| {
        let on = it.resource_after("on");
        format!("waiting{on} while Nagle's algorithm held its data back for a delayed ACK")
    },
    remark: |shares, remarks| {
        remarks.advise(shares, "Set TCP_NODELAY on the sender, or write each message in one call.");
    },
    ..Mechanism::DEFAULT
};

static NAGLE_OF_PEER: Mechanism = Mechanism {
    reason: "peer's Nagle",
    explains: is_reply_released_by_a_timer,
    describe: |it| {
        let on = it.resource_after("on");
        format!("waiting{on} while Nagle's algorithm held the reply back for a delayed ACK")
    },
    ..NAGLE
};

/// Over loopback, only a timer sends what no thread does. Retransmissions are known by now, which
/// leaves the delayed ACK.
fn is_reply_released_by_a_timer(sleep: &Sleep<'_>) -> bool {
    let Some(details) = sleep.wait.map(|wait| wait.details) else { return false };
    let peer = &sleep.model.strings[details.resource.peer_address];
    (details.resource.kind, details.resource.role) == (ResourceKind::Tcp, SocketRole::Connected)
        && (peer.starts_with("127.") || peer.starts_with("[::1]"))
        && details.ending == WaitEnding::Interrupt
        && sleep.has_length_of_delayed_ack()
        && sleep.interrupt.is_some_and(|label| sleep.model.label_name(label) == "NET_RX")
        && !sleep.is_writing()
}
