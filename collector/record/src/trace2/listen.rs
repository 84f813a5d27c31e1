//! Takes events from Git commands that the recorder did not start.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr};
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::spool::Spool;
use super::tail::{OnLine, Tail};
use crate::control_socket::bind;
use crate::notice::Notifier;
use crate::trace2_options::Trace2Listen;

/// Deeper than Git ever nests. Its own default is 2, and 0 does not mean unlimited.
pub const FULL_NESTING: &str = "100";

pub enum Listener {
    Private(Spool),
    Directory(Directory),
    Socket(Socket),
}

impl Listener {
    pub fn new(place: &Trace2Listen) -> io::Result<Self> {
        let (path, open): (_, fn(PathBuf) -> _) = match place {
            Trace2Listen::Private => return Spool::new().map(Self::Private),
            Trace2Listen::Directory(path) => {
                (path, |path| Directory::new(path).map(Self::Directory))
            }
            Trace2Listen::Socket(path) => (path, |path| Socket::new(path).map(Self::Socket)),
        };
        // Git takes only absolute paths.
        let listener = std::path::absolute(path).and_then(open);
        listener.map_err(|cause| io::Error::other(format!("{}: {cause}", path.display())))
    }

    /// As `trace2.eventTarget` names it.
    pub fn target(&self) -> String {
        match self {
            Self::Private(spool) => spool.path().display().to_string(),
            Self::Directory(directory) => directory.path.display().to_string(),
            Self::Socket(socket) => format!("af_unix:stream:{}", socket.path.display()),
        }
    }

    /// What the user has to do, and to know.
    pub fn advice(&self) -> Vec<String> {
        let mut target = self.target();
        if !target.chars().all(|next| next.is_alphanumeric() || "/._-:".contains(next)) {
            target = format!("'{}'", target.replace('\'', r"'\''"));
        }
        let mut advice = vec![
            format!("to record Git, run: git config --global trace2.eventTarget {target}"),
            format!("for all its regions: git config --global trace2.eventNesting {FULL_NESTING}"),
            "when you are done: git config --global --unset trace2.eventTarget".to_owned(),
        ];
        advice.extend(matches!(self, Self::Socket(_)).then(|| {
            "warning: a stopped listener can block Git, as after Ctrl-Z; a directory never does"
                .to_owned()
        }));
        advice
    }

    /// Those on which Git waits until they are read.
    pub fn sockets(&self) -> Vec<BorrowedFd<'_>> {
        let Self::Socket(socket) = self else { return Vec::new() };
        let clients = socket.clients.iter().map(|(client, _)| client.as_fd());
        clients.chain([socket.listener.as_fd()]).collect()
    }

    pub fn read(&mut self, notifier: &Notifier, on_line: &mut OnLine<'_>) -> io::Result<()> {
        match self {
            Self::Private(spool) => spool.read(on_line),
            Self::Directory(directory) => directory.read(notifier, on_line),
            Self::Socket(socket) => socket.read(on_line),
        }
    }
}

/// Git makes one file for each process. Those that were there before are left alone.
pub struct Directory {
    path: PathBuf,
    watch: OwnedFd,
    /// The files that are still open for writing. Their names begin with the time, so parents
    /// come before their children.
    growing: BTreeMap<CString, (File, Tail)>,
}

impl Directory {
    fn new(path: PathBuf) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&watch, &path, WatchFlags::CREATE | WatchFlags::CLOSE_WRITE)?;
        Ok(Self { path, watch, growing: BTreeMap::new() })
    }

    fn read(&mut self, notifier: &Notifier, on_line: &mut OnLine<'_>) -> io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut changes = inotify::Reader::new(&self.watch, &mut buffer);
        let (mut created, mut closed) = (Vec::new(), Vec::new());
        while let Ok(change) = changes.next() {
            let name = change.file_name().map(CString::from);
            if change.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                notifier.say("Git commands were missed; raise fs.inotify.max_queued_events");
            } else if change.events().contains(ReadFlags::CREATE) {
                created.extend(name);
            } else {
                closed.extend(name);
            }
        }
        closed.sort();
        let mut read_on = |name: &CString, (file, tail): &mut (File, Tail)| {
            tail.read(file, on_line).is_ok() && closed.binary_search(name).is_err()
        };
        self.growing.retain(&mut read_on);
        for name in created {
            let path = self.path.join(OsStr::from_bytes(name.as_bytes()));
            let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
            match File::options().read(true).custom_flags(flags).open(&path) {
                Ok(file) => {
                    let mut log = (file, Tail::default());
                    if read_on(&name, &mut log) {
                        self.growing.insert(name, log);
                    }
                }
                Err(cause) => notifier.say(format!("cannot read {}: {cause}", path.display())),
            }
        }
        Ok(())
    }
}

/// Git makes one connection for each process. Its children may hold that open long after.
pub struct Socket {
    path: PathBuf,
    listener: UnixListener,
    clients: Vec<(UnixStream, Tail)>,
}

impl Socket {
    fn new(path: PathBuf) -> io::Result<Self> {
        Ok(Self { listener: bind(&path)?.into(), path, clients: Vec::new() })
    }

    fn read(&mut self, on_line: &mut OnLine<'_>) -> io::Result<()> {
        loop {
            match self.listener.accept() {
                Ok((client, _)) => {
                    client.set_nonblocking(true)?;
                    self.clients.push((client, Tail::default()));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        self.clients.retain_mut(|(client, tail)| matches!(tail.read(client, on_line), Ok(false)));
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
