//! How programs find the recorder: a variable in their environment, and a socket that it names.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use ringscope_probe::collector::{Settings, VARIABLE};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketAddrUnix,
    SocketFlags, SocketType,
};
use rustix::process::geteuid;
use tempfile::TempDir;

use crate::error::Error;

/// Programs that may have started without the recorder having seen them yet.
const BACKLOG: i32 = 4096;
/// Connections that have sent nothing so far. Beyond this, the oldest are closed.
const MAX_SILENT: usize = 256;
/// Leaves room for our own part within the 108 bytes of a socket's path.
const MAX_PARENT_BYTES: usize = 64;

const PREFIX: &str = "ringscope-probe-";
/// A directory gets this once its socket listens.
const LISTENING_MODE: u32 = 0o711;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

pub struct Rendezvous {
    settings: Settings<'static>,
    socket: String,
    listener: OwnedFd,
    silent: VecDeque<OwnedFd>,
    _dir: TempDir,
}

impl Rendezvous {
    /// Another user may be shut out of our `TMPDIR`.
    pub fn new(settings: Settings<'static>, is_for_other_user: bool) -> Result<Self, Error> {
        let own = (!is_for_other_user).then(std::env::temp_dir);
        let parents = own.into_iter().chain(["/tmp", "/dev/shm", "/var/tmp"].map(PathBuf::from));
        let mut failure = io::Error::other("there is none; set TMPDIR");
        for parent in parents.filter(|parent| is_suitable(parent)) {
            match Self::create_in(&parent, settings) {
                Ok(rendezvous) => return Ok(rendezvous),
                Err(error) => failure = error,
            }
        }
        Err(Error::io("make a socket in a temporary directory", failure))
    }

    fn create_in(parent: &Path, mut settings: Settings<'static>) -> io::Result<Self> {
        remove_abandoned(parent);
        // Programs may change their user, so all can connect. Only those with the token are heard.
        let dir = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let mut token = [0; 8];
        File::open("/dev/urandom")?.read_exact(&mut token)?;
        settings.token = u64::from_le_bytes(token);

        let socket = dir.path().join("socket");
        let listener = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
        net::bind(&listener, &SocketAddrUnix::new(&socket)?)?;
        net::listen(&listener, BACKLOG)?;
        fs::set_permissions(&socket, Permissions::from_mode(0o666))?;

        fs::set_permissions(dir.path(), Permissions::from_mode(LISTENING_MODE))?;
        let socket = socket.to_string_lossy().into_owned();
        Ok(Self { settings, socket, listener, silent: VecDeque::new(), _dir: dir })
    }

    pub fn settings(&self) -> Settings<'_> {
        Settings { socket: &self.socket, ..self.settings }
    }

    /// Has `command`, and all that it starts, report here.
    pub fn invite(&self, command: &mut Command) {
        command.env(OsStr::from_bytes(VARIABLE.to_bytes()), self.settings().to_string());
    }

    /// The memory that programs have sent since the last call, each with its sender's pid.
    pub fn arrivals(&mut self) -> io::Result<Vec<(u32, File)>> {
        let mut arrivals = Vec::new();
        let mut earlier = std::mem::take(&mut self.silent).into_iter();
        for _ in 0..MAX_SILENT + BACKLOG as usize {
            let connection =
                match earlier.next().map_or_else(|| net::accept_with(&self.listener, FLAGS), Ok) {
                    Ok(connection) => connection,
                    Err(Errno::AGAIN) => break,
                    Err(_) if !arrivals.is_empty() => break,
                    Err(error) => return Err(error.into()),
                };
            match self.receive(&connection) {
                Err(Errno::AGAIN) => self.silent.push_back(connection),
                outcome => arrivals.extend(outcome.ok().flatten()),
            }
            if self.silent.len() > MAX_SILENT {
                self.silent.pop_front();
            }
        }
        Ok(arrivals)
    }

    /// Whether a program has connected and is about to send.
    pub fn expects_more(&self) -> bool {
        !self.silent.is_empty()
    }

    /// `None` for a stranger, and for a program that only wants to know whether we are alive.
    fn receive(&self, connection: &OwnedFd) -> Result<Option<(u32, File)>, Errno> {
        let mut token = [0; 8];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        net::recvmsg(
            connection,
            &mut [IoSliceMut::new(&mut token)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let memory = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
            _ => None,
        });
        let Some(memory) = memory.filter(|_| u64::from_le_bytes(token) == self.settings.token)
        else {
            return Ok(None);
        };
        let pid = net::sockopt::socket_peercred(connection)?.pid.as_raw_pid() as u32;
        // A lock on the sender's own description of the file would outlast us.
        let reopened =
            super::discovery::open_memory(format!("/proc/self/fd/{}", memory.as_raw_fd()));
        Ok(Some((pid, reopened.unwrap_or_else(|| memory.into()))))
    }
}

impl AsFd for Rendezvous {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

/// Those that this user's recorders left when they were killed.
fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|it| it.file_name().as_bytes().starts_with(PREFIX.as_bytes())) {
        let is_ours = entry.metadata().is_ok_and(|it| {
            it.is_dir() && it.mode() & 0o777 == LISTENING_MODE && it.uid() == geteuid().as_raw()
        });
        let socket = entry.path().join("socket");
        let connect = || {
            let probe = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
            net::connect(probe, &SocketAddrUnix::new(&socket)?)
        };
        if is_ours && connect() == Err(Errno::CONNREFUSED) {
            let _ = fs::remove_file(&socket).and_then(|()| fs::remove_dir(entry.path()));
        }
    }
}

fn is_suitable(parent: &Path) -> bool {
    parent.is_absolute() && parent.to_str().is_some_and(|text| text.len() <= MAX_PARENT_BYTES)
}
