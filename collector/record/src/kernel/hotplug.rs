//! Learns when a CPU comes online. Its CPU-wide events died when it went offline.

use rustix::net::netlink::{KOBJECT_UEVENT, SocketAddrNetlink};
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType};

use crate::control::Control;
use crate::control::Request;
use crate::error::Error;
use crate::threads::Watcher;

/// The multicast group in which the kernel announces devices.
const KERNEL_GROUP: u32 = 1;

pub fn watch(control: Control) -> Result<Watcher, Error> {
    let socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(KOBJECT_UEVENT),
    )
    .and_then(|socket| {
        net::bind(&socket, &SocketAddrNetlink::new(0, KERNEL_GROUP)).map(|()| socket)
    })
    .map_err(|cause| Error::io("listen for the kernel's device events", cause))?;
    Watcher::new("hotplug", socket, move |socket| {
        let mut message = [0; 64];
        if let Ok((len, _)) = net::recv(socket, &mut message, RecvFlags::DONTWAIT)
            && let Some(cpu) = cpu_that_came_online(&message[..len])
        {
            control.send(Request::CpuOnline(cpu));
        }
    })
}

fn cpu_that_came_online(message: &[u8]) -> Option<u32> {
    let summary = str::from_utf8(message.split(|&byte| byte == 0).next()?).ok()?;
    summary.strip_prefix("online@/devices/system/cpu/cpu")?.parse().ok()
}
