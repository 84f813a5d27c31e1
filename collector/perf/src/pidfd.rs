//! The exit status of a process that is not our child.

use std::os::fd::{AsRawFd, OwnedFd};

/// The first version of `struct pidfd_info`.
#[derive(Default)]
#[repr(C)]
struct Info {
    mask: u64,
    cgroup_id: u64,
    ids: [u32; 11],
    exit_status: i32,
}

const GET_INFO: libc::Ioctl = libc::_IOWR::<Info>(0xff, 11);
const INFO_EXIT: u64 = 1 << 3;

/// As `wait` gives it. Linux tells it from version 6.15, once the process has been reaped.
pub fn exit_status(pidfd: &OwnedFd) -> Option<i32> {
    let mut info = Info { mask: INFO_EXIT, ..Info::default() };
    // SAFETY: the request carries the size of `info`, and the kernel writes no more than that.
    let status = unsafe { libc::ioctl(pidfd.as_raw_fd(), GET_INFO, &raw mut info) };
    (status == 0 && info.mask & INFO_EXIT != 0).then_some(info.exit_status)
}
