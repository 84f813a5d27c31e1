//! What the times in a TCP socket tell about a wait on it.

use std::ops::{Range, RangeInclusive};

use procfs::process::Process;
use ringscope_bpf::FileFacts;
use ringscope_protocol::waits::{SocketRole, WaitCondition};

use super::calls::Subject;
use super::evidence::Evidence;

/// The ACK delays of Linux and of Windows, each with a tick of slack.
const DELAYED_ACK_NS: [RangeInclusive<u64>; 2] =
    [36_000_000..=52_000_000, 195_000_000..=215_000_000];
/// A request that leaves this long after its thread fell asleep is another thread's.
const SEND_LAG_NS: u64 = 1_000_000;
/// A reply is awaited from its request on, or at least this soon. An event loop may do much else.
const READER_LEAD_NS: u64 = 20_000_000;
const POLLER_LEAD_NS: u64 = 5_000_000_000;
/// A retransmission after less than this is a probe, which cost little.
const MIN_TIMEOUT_NS: u64 = 10_000_000;

/// Sets the wait's condition, and cuts the wait to the time of which that holds.
pub fn diagnose(wait: &mut Evidence, subject: Subject, file: &FileFacts) {
    let has = |flag| file.tcp_flags & flag != 0;
    let (Range { start, end }, details) = (wait.asleep_ns.clone(), &wait.details);
    let (role, sent_ns, again_ns) = (details.resource.role, file.sent_ns, file.retransmitted_ns);
    let is_client = role == SocketRole::Connected;
    let is_polling = matches!(subject, Subject::Epoll | Subject::Poll | Subject::Select);
    let is_writing = details.operation == "write"
        || ["write", "send"].iter().any(|it| details.syscall.starts_with(it));
    let was_sent_again = (start + MIN_TIMEOUT_NS..=end).contains(&again_ns)
        && (is_client || has(FileFacts::RETRANSMITTED_HERE));
    let is_connecting = details.syscall == "connect"
        || (is_client && is_polling && is_writing && has(FileFacts::HAS_TCP_FACTS) && sent_ns == 0);

    let (condition, asleep_ns) = if was_sent_again && has(FileFacts::RETRANSMITTED_SYN) {
        let is_full = is_local(file) && has_overflowed(wait.thread.pid);
        let condition =
            if is_full { WaitCondition::AcceptQueueFull } else { WaitCondition::SynRetransmitted };
        (condition, start..end)
    } else if was_sent_again && (!is_client || again_ns - start > (end - start) / 2) {
        (WaitCondition::Retransmitted, start..again_ns)
    } else if is_connecting {
        (WaitCondition::Connecting, start..end)
    } else if is_writing || !has(FileFacts::HAS_TCP_FACTS) || role == SocketRole::Listening {
        return;
    } else if has(FileFacts::NAGLE_APPLIED)
        // A server's event loop sleeps while its other threads reply.
        && (is_client || subject != Subject::Epoll)
        && sent_ns <= end
        && DELAYED_ACK_NS.iter().any(|it| it.contains(&sent_ns.saturating_sub(start)))
    {
        (WaitCondition::Nagle, start..sent_ns)
    } else if !is_client {
        return;
    } else if sent_ns > start + SEND_LAG_NS && sent_ns + SEND_LAG_NS < end {
        (WaitCondition::AskedMeanwhile, sent_ns..end)
    } else {
        let lead_ns = if subject == Subject::Epoll { POLLER_LEAD_NS } else { READER_LEAD_NS };
        // A server may greet first.
        if sent_ns == 0 || (start.saturating_sub(lead_ns)..=start + SEND_LAG_NS).contains(&sent_ns)
        {
            return;
        }
        (WaitCondition::Unasked, start..end)
    };
    (wait.details.condition, wait.asleep_ns) = (condition, asleep_ns);
}

fn is_local(file: &FileFacts) -> bool {
    let is_loopback = i32::from(file.family) == libc::AF_INET && file.peer_address[0] == 127;
    is_loopback || file.local_address == file.peer_address
}

/// Whether any accept queue in the network namespace of `pid` has.
fn has_overflowed(pid: u32) -> bool {
    let count = || {
        let file = Process::new(pid as i32).or_else(|_| Process::myself()).ok()?;
        let text = std::io::read_to_string(file.open_relative("net/netstat").ok()?).ok()?;
        let mut lines = text.lines().map(str::split_whitespace);
        let mut pairs = lines.next()?.zip(lines.next()?);
        Some(pairs.find(|&(name, _)| name == "ListenOverflows")?.1 != "0")
    };
    count().unwrap_or(false)
}
