//! The collector's socket: where the memfd goes, and how to tell that the collector is alive.

use core::ffi::c_int;
use core::mem;

use super::system::{self, Descriptor};
use super::{memory, state};
use crate::shared::clock::now_ns;
use crate::shared::settings::Settings;

/// Long enough to cost little, and short beside the time that it takes to fill a ring.
const NAP_NS: u32 = 200_000;
const NAPS_BETWEEN_CHECKS: u32 = 256;

/// Sends the memfd without waiting. Until it is received, the socket keeps its content alive.
pub fn send_memory(settings: &Settings) -> Option<()> {
    let file = memory::FILE.get()?;
    let socket = connect(settings.socket).ok()?;
    let mut token = settings.token.to_le_bytes();
    let mut data = libc::iovec { iov_base: token.as_mut_ptr().cast(), iov_len: token.len() };
    let mut control = [0_u64; 4];
    // SAFETY: the message points to live buffers, and `control` has room for one descriptor.
    unsafe {
        let mut message: libc::msghdr = mem::zeroed();
        message.msg_iov = &mut data;
        message.msg_iovlen = 1;
        message.msg_control = control.as_mut_ptr().cast();
        message.msg_controllen = libc::CMSG_SPACE(size_of::<c_int>() as u32) as _;
        let rights = libc::CMSG_FIRSTHDR(&message);
        (*rights).cmsg_level = libc::SOL_SOCKET;
        (*rights).cmsg_type = libc::SCM_RIGHTS;
        (*rights).cmsg_len = libc::CMSG_LEN(size_of::<c_int>() as u32) as _;
        libc::CMSG_DATA(rights).cast::<c_int>().write_unaligned(file);
        (libc::sendmsg(socket.0, &message, libc::MSG_NOSIGNAL) >= 0).then_some(())
    }
}

/// Sleeps until `is_done`, or until the session or its collector has gone. Signals are delivered
/// meanwhile. Returns for how long it slept.
#[cold]
pub fn wait_for_collector(mut is_done: impl FnMut(u64) -> bool) -> u64 {
    let (state_before, start_ns) = (state::load(), now_ns(libc::CLOCK_MONOTONIC));
    let waited_ns = || now_ns(libc::CLOCK_MONOTONIC) - start_ns;
    let mut naps = 0_u32;
    while !is_done(waited_ns()) && state::load() == state_before {
        naps = naps.wrapping_add(1);
        if naps.is_multiple_of(NAPS_BETWEEN_CHECKS) && !system::unnoticed(is_collector_alive) {
            break;
        }
        system::unnoticed(|| system::sleep_ns(NAP_NS));
    }
    waited_ns()
}

fn is_collector_alive() -> bool {
    let refusal = state::with_settings(|settings| Some(connect(settings.socket).err()));
    matches!(refusal, Some(None | Some(libc::EAGAIN | libc::EMFILE | libc::ENFILE)))
}

/// Fails with errno.
fn connect(path: &str) -> Result<Descriptor, c_int> {
    let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: zero is a valid address, and the call is given its true size.
    unsafe {
        let mut address: libc::sockaddr_un = mem::zeroed();
        address.sun_family = libc::AF_UNIX as _;
        address.sun_path.iter_mut().zip(path.bytes()).for_each(|(to, byte)| *to = byte as _);
        let socket = Descriptor::new(libc::socket(libc::AF_UNIX, kind, 0));
        let socket = socket.ok_or_else(system::errno)?;
        match libc::connect(socket.0, (&raw const address).cast(), size_of_val(&address) as _) {
            0 => Ok(socket),
            _ => Err(system::errno()),
        }
    }
}
