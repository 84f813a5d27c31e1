//! Starts a command but holds it just before `exec`, so that events can be opened on it first.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::inherited;
use crate::user::User;

/// A child that has not run its program yet. If this is dropped, it never will.
pub struct Held {
    pid: u32,
    gate: UnixStream,
    /// `Command::spawn` returns only after `exec`, so it needs a thread.
    spawned: Option<Receiver<io::Result<Child>>>,
}

impl Held {
    /// Forks `command` as `user`. Its program will inherit `fds` under their present numbers.
    pub fn new(mut command: Command, user: Option<User>, fds: Vec<OwnedFd>) -> io::Result<Self> {
        let (mut gate, child_gate) = UnixStream::pair()?;
        let parent_end = gate.as_raw_fd();
        let before_exec = move || {
            // SAFETY: this is the child's copy, which nothing else in it uses. Without it, the child
            // sees the end of the stream if the parent dies.
            unsafe { libc::close(parent_end) };
            fds.iter().try_for_each(|fd| fcntl_setfd(fd, FdFlags::empty()))?;
            inherited::restore();
            user.as_ref().map_or(Ok(()), User::assume)?;
            (&child_gate).write_all(&std::process::id().to_ne_bytes())?;
            if (&child_gate).read_exact(&mut [0]).is_err() {
                // SAFETY: it ends the child without running anything of the parent's.
                unsafe { libc::_exit(1) }
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls; it neither allocates nor locks.
        unsafe { command.pre_exec(before_exec) };
        let (sender, spawned) = mpsc::channel();
        std::thread::Builder::new().name("rs-parent".into()).spawn(move || {
            let child = command.spawn();
            drop(command);
            let pid = child.as_ref().map(Pid::from_child).ok();
            let _ = sender.send(child);
            // The end of this thread would send the child its `PR_SET_PDEATHSIG` signal.
            if let Some(pid) = pid {
                let flags = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
                let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), flags));
            }
        })?;

        let mut pid = [0; 4];
        match gate.read_exact(&mut pid) {
            Ok(()) => Ok(Self { pid: u32::from_ne_bytes(pid), gate, spawned: Some(spawned) }),
            Err(ended) => Err(outcome(spawned).err().unwrap_or(ended)),
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Lets the child run its program, and fails if it cannot.
    pub fn release(mut self) -> io::Result<Child> {
        // A child that was killed meanwhile reads nothing; its status tells.
        let _ = rustix::net::send(&self.gate, &[1], rustix::net::SendFlags::NOSIGNAL);
        outcome(self.spawned.take().expect("only `release` and `drop` take it"))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.gate.shutdown(Shutdown::Both);
        if let Some(Ok(mut child)) = self.spawned.take().map(outcome) {
            let _ = child.wait();
        }
    }
}

fn outcome(spawned: Receiver<io::Result<Child>>) -> io::Result<Child> {
    spawned.recv().map_err(io::Error::other)?
}
