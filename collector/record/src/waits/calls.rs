//! Which argument of a system call says what it waits for.

/// The numbers are those of `enum subject` in the BPF program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Subject {
    Nothing,
    /// The first argument is a descriptor.
    Descriptor,
    PathFirst,
    PathSecond,
    Epoll,
    Poll,
    Select,
    Futex,
    Child,
}

/// A system call in progress.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub number: u32,
    pub arguments: [u64; 4],
}

impl Call {
    pub fn name(&self) -> String {
        name(self.number).map_or_else(|| format!("syscall {}", self.number), str::to_owned)
    }

    pub fn subject(&self) -> Subject {
        subject(self.number)
    }

    /// For the calls that do several things, which of those that can wait.
    pub fn operation(&self) -> &'static str {
        const FUTEX_FLAGS: i32 = libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME;
        let command = self.arguments[1] as i32;
        match (name(self.number).unwrap_or_default(), command) {
            ("futex", _) => match command & !FUTEX_FLAGS {
                libc::FUTEX_WAIT => "FUTEX_WAIT",
                libc::FUTEX_WAIT_BITSET => "FUTEX_WAIT_BITSET",
                libc::FUTEX_LOCK_PI | libc::FUTEX_LOCK_PI2 => "FUTEX_LOCK_PI",
                libc::FUTEX_WAIT_REQUEUE_PI => "FUTEX_WAIT_REQUEUE_PI",
                _ => "",
            },
            ("fcntl", libc::F_SETLKW) => "F_SETLKW",
            ("fcntl", libc::F_OFD_SETLKW) => "F_OFD_SETLKW",
            ("flock", libc::LOCK_SH) => "LOCK_SH",
            ("flock", libc::LOCK_EX) => "LOCK_EX",
            _ => "",
        }
    }

    /// The one child that it asks for, if it does.
    pub fn child(&self) -> Option<u32> {
        let pid = match name(self.number)? {
            "wait4" => self.arguments[0],
            "waitid" if self.arguments[0] == u64::from(libc::P_PID) => self.arguments[1],
            _ => return None,
        };
        u32::try_from(pid as i32).ok().filter(|&pid| pid > 0)
    }
}

/// What a mask of `poll` or `epoll` waits to do.
pub fn polled_operation(events: u32) -> &'static str {
    match (events & libc::POLLIN as u32 != 0, events & libc::POLLOUT as u32 != 0) {
        (true, false) => "read",
        (false, true) => "write",
        _ => "",
    }
}

fn name(number: u32) -> Option<&'static str> {
    syscall_numbers::native::sys_call_name(number.into())
}

#[rustfmt::skip]
pub fn subject(number: u32) -> Subject {
    match name(number).unwrap_or_default() {
        "read" | "readv" | "pread64" | "preadv" | "preadv2" | "readahead" | "getdents" | "getdents64"
        | "write" | "writev" | "pwrite64" | "pwritev" | "pwritev2" | "lseek" | "ioctl"
        | "sendfile" | "splice" | "vmsplice" | "tee" | "copy_file_range"
        | "fsync" | "fdatasync" | "syncfs" | "sync_file_range" | "fallocate" | "ftruncate" | "fadvise64"
        | "flock" | "fcntl" | "fstat" | "fstatfs" | "fchmod" | "fchown" | "fgetxattr" | "fsetxattr"
        | "accept" | "accept4" | "connect" | "shutdown" | "recvfrom" | "recvmsg" | "recvmmsg"
        | "sendto" | "sendmsg" | "sendmmsg" | "mq_timedsend" | "mq_timedreceive"
        | "io_uring_enter" => Subject::Descriptor,
        "open" | "creat" | "stat" | "lstat" | "statfs" | "access" | "readlink" | "truncate" | "chdir"
        | "unlink" | "rename" | "link" | "mkdir" | "rmdir" | "chmod" | "chown"
        | "getxattr" | "lgetxattr" | "setxattr" | "umount2" => Subject::PathFirst,
        "openat" | "openat2" | "newfstatat" | "fstatat" | "statx" | "faccessat" | "faccessat2"
        | "readlinkat" | "unlinkat" | "renameat" | "renameat2" | "linkat" | "mkdirat" | "mknodat"
        | "fchmodat" | "fchownat" | "utimensat" | "symlink" | "mount" => Subject::PathSecond,
        "epoll_wait" | "epoll_pwait" | "epoll_pwait2" => Subject::Epoll,
        "poll" | "ppoll" => Subject::Poll,
        "select" | "pselect6" => Subject::Select,
        "futex" | "futex_wait" => Subject::Futex,
        "wait4" | "waitid" | "vfork" => Subject::Child,
        _ => Subject::Nothing,
    }
}
