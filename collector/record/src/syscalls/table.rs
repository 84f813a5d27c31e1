//! Which system calls are recorded, where each names its resource, and what its result is.

use glob::Pattern;
use ringscope_bpf::{CALL_NUMBERS, CallRecord, CallResource, SyscallSettings};
use ringscope_perf::nearest;
use ringscope_protocol::spans::BYTES_FIELD;

use crate::error::Error;
use crate::options::Options;
use crate::waits::{Subject, subject};

/// Holds 200,000 calls, which the fastest loop makes in about 60 ms.
const RING_BYTES: usize = 16 << 20;
const MAX_RING_BYTES: usize = 1 << 30;

/// `None` without `--syscalls`.
pub fn settings(options: &Options) -> Result<Option<SyscallSettings>, Error> {
    if options.syscalls.is_empty() {
        return Ok(None);
    }
    let names = || (0..CALL_NUMBERS as u16).map(name);
    let mut resources = [CallResource::Skipped as u8; CALL_NUMBERS];
    for glob in &options.syscalls {
        let pattern = Pattern::new(glob).map_err(|error| {
            Error::refused(format!("cannot use --syscalls={glob}: {}", error.msg))
        })?;
        let matching: Vec<_> = names().zip(0..).filter(|(name, _)| pattern.matches(name)).collect();
        if matching.is_empty() {
            let remedy = match &nearest(glob, names())[..] {
                [] => "use a name such as openat, or a glob such as 'send*'".to_owned(),
                names => format!("did you mean {}?", names.join(", ")),
            };
            return Err(Error::refused(format!("no system call matches `{glob}`; {remedy}")));
        }
        for (name, number) in matching {
            resources[number as usize] = resource(&name, number) as u8;
        }
    }
    // The kernel makes these for a probe, in the program's name.
    for (_, number) in
        names().zip(0..).filter(|(name, _)| ["uprobe", "uretprobe"].contains(&&**name))
    {
        resources[number] = CallResource::Skipped as u8;
    }
    // The command's own calls begin at its `exec`, so that is seen even if it is not kept.
    if let Some(number) = names().position(|name| name == "execve") {
        resources[number] = CallResource::Program as u8;
    }
    let asked_bytes = options.ring_bytes.filter(|_| !options.overwrite);
    Ok(Some(SyscallSettings {
        resources,
        takes_others: options.syscalls.iter().any(|glob| glob == "*"),
        ring_bytes: asked_bytes.unwrap_or(RING_BYTES).min(MAX_RING_BYTES).next_power_of_two()
            as u32,
    }))
}

pub fn keeps_execve(options: &Options) -> bool {
    options.syscalls.iter().any(|glob| Pattern::new(glob).is_ok_and(|it| it.matches("execve")))
}

pub fn name(number: u16) -> String {
    let bare = (number & !CallRecord::IS_32_BIT).into();
    let name = match number & CallRecord::IS_32_BIT != 0 {
        false => syscall_numbers::native::sys_call_name(bare),
        true if cfg!(target_arch = "aarch64") => syscall_numbers::arm::sys_call_name(bare),
        true => syscall_numbers::x86::sys_call_name(bare),
    };
    name.map_or_else(|| format!("syscall {bare}"), str::to_owned)
}

#[rustfmt::skip]
fn resource(name: &str, number: u32) -> CallResource {
    match name {
        "connect" | "bind" | "listen" => CallResource::DescriptorAfter,
        "execve" => CallResource::Program,
        "close" | "dup" | "dup2" | "dup3" | "fchdir" | "getsockname" | "getpeername" | "getsockopt"
        | "setsockopt" | "epoll_ctl" | "timerfd_settime" | "flistxattr" => CallResource::Descriptor,
        "lchown" | "utime" | "utimes" | "mknod" | "chroot" | "listxattr" | "llistxattr"
        | "lsetxattr" => CallResource::PathFirst,
        "inotify_add_watch" | "fchmodat2" => CallResource::PathSecond,
        _ => match subject(number) {
            Subject::Descriptor | Subject::Epoll => CallResource::Descriptor,
            Subject::PathFirst => CallResource::PathFirst,
            Subject::PathSecond => CallResource::PathSecond,
            _ => CallResource::Plain,
        },
    }
}

/// What to call the result of a call that succeeded. An address says nothing, and is left out.
#[rustfmt::skip]
pub fn result_name(name: &str) -> Option<&'static str> {
    match name {
        "read" | "readv" | "pread64" | "preadv" | "preadv2" | "write" | "writev" | "pwrite64"
        | "pwritev" | "pwritev2" | "recvfrom" | "recvmsg" | "sendto" | "sendmsg" | "sendfile"
        | "splice" | "vmsplice" | "tee" | "copy_file_range" | "getdents" | "getdents64"
        | "getrandom" | "process_vm_readv" | "process_vm_writev" => Some(BYTES_FIELD),
        "mmap" | "mmap2" | "mremap" | "brk" | "shmat" | "rt_sigreturn" => None,
        _ => Some("result"),
    }
}
