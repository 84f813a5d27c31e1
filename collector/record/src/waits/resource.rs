//! Names for what a thread waits on, the same whether BPF or `/proc` told of it.

use std::net::SocketAddr;

use ringscope_protocol::waits::{Resource, ResourceKind, SocketRole};
use rustix::fs::FileType;

use crate::cgroup;

pub fn named(kind: ResourceKind, name: impl Into<String>, id: u64) -> Resource {
    let mut resource = Resource::default();
    (resource.kind, resource.name, resource.id) = (kind, name.into(), id);
    resource
}

/// Anything with a path, or with a name such as `pipe:[4711]` in its place.
pub fn file(name: String, mode: u32, inode: u64) -> Resource {
    let kind = match FileType::from_raw_mode(mode) {
        _ if name.starts_with("anon_inode:") => return named(ResourceKind::Anonymous, name, 0),
        FileType::Fifo => ResourceKind::Pipe,
        FileType::CharacterDevice | FileType::BlockDevice => ResourceKind::Device,
        _ => ResourceKind::File,
    };
    named(kind, name, inode)
}

/// The cgroup in which `pid` is frozen.
pub fn freezer(pid: u32, is_version_1: bool) -> Resource {
    let path = cgroup::path_of(pid, is_version_1.then_some("freezer"));
    named(ResourceKind::Cgroup, path.unwrap_or_default(), 0)
}

pub fn futex(address: u64) -> Resource {
    named(ResourceKind::Futex, format!("futex {address:#x}"), address)
}

pub fn child(pid: Option<u32>) -> Resource {
    let name = pid.map_or_else(|| "any child".to_owned(), |pid| format!("child {pid}"));
    named(ResourceKind::Child, name, pid.unwrap_or(0).into())
}

pub fn inet_socket(
    kind: ResourceKind,
    role: SocketRole,
    [local, peer]: [SocketAddr; 2],
    inode: u64,
) -> Resource {
    let text = |address: SocketAddr| match address.port() {
        0 => String::new(),
        port => SocketAddr::new(address.ip().to_canonical(), port).to_string(),
    };
    let prefix = if kind == ResourceKind::Tcp { "TCP " } else { "UDP " };
    socket(kind, prefix, role, [text(local), text(peer)], inode)
}

/// An abstract address begins with `@`.
pub fn unix_socket(role: SocketRole, addresses: [String; 2], inode: u64) -> Resource {
    socket(ResourceKind::UnixSocket, "", role, addresses, inode)
}

pub fn other_socket(inode: u64) -> Resource {
    socket(ResourceKind::OtherSocket, "", SocketRole::Unknown, Default::default(), inode)
}

fn socket(
    kind: ResourceKind,
    prefix: &str,
    role: SocketRole,
    [local, peer]: [String; 2],
    inode: u64,
) -> Resource {
    let is_server = role == SocketRole::Accepted || peer.is_empty();
    let name = match if is_server { &local } else { &peer }.as_str() {
        "" => format!("socket:[{inode}]"),
        address => format!("{prefix}{address}"),
    };
    let mut resource = named(kind, name, inode);
    (resource.role, resource.local_address, resource.peer_address) = (role, local, peer);
    resource
}
