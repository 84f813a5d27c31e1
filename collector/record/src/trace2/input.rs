//! The places from which the recorder reads Git's events.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use super::directory::{Change, Directory};
use super::relay::Relay;
use super::settings::FULL_NESTING;
use super::tail::{OnLine, OnReceived, Received, Tail};
use crate::control_socket::bind;
use crate::trace2_options::Trace2Listen;

pub enum Input {
    Relay(Relay),
    File(LogFile),
    /// With the reasons for losses that have been given.
    Directory(Directory<()>, Vec<&'static str>),
    Socket(Socket),
}

impl Input {
    /// For Git commands that the recorder did not start.
    pub fn listen(place: &Trace2Listen) -> io::Result<Self> {
        let (path, open): (_, fn(PathBuf) -> _) = match place {
            Trace2Listen::Private => {
                return Ok(Self::Directory(Directory::spool(false)?, Vec::new()));
            }
            Trace2Listen::Directory(path) => (path, |path| {
                DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
                Self::directory(&path)
            }),
            Trace2Listen::Socket(path) => (path, |path| Socket::new(path).map(Self::Socket)),
        };
        // Git takes only absolute paths.
        let listener = std::path::absolute(path).and_then(open);
        listener.map_err(|cause| io::Error::other(format!("{}: {cause}", path.display())))
    }

    pub fn directory(path: &Path) -> io::Result<Self> {
        Ok(Self::Directory(Directory::new(path)?, Vec::new()))
    }

    /// Reads what is added to the file from now on. It need not exist yet.
    pub fn file(path: &Path) -> io::Result<Self> {
        let mut log = LogFile { path: path.to_owned(), file: None, tail: Tail::default() };
        log.open()?;
        log.file.as_ref().map(|mut file| file.seek(SeekFrom::End(0))).transpose()?;
        Ok(Self::File(log))
    }

    /// A listener, as `trace2.eventTarget` names it.
    pub fn target(&self) -> Option<String> {
        match self {
            Self::Directory(directory, _) => Some(directory.path().display().to_string()),
            Self::Socket(socket) => Some(format!("af_unix:stream:{}", socket.path.display())),
            Self::Relay(_) | Self::File(_) => None,
        }
    }

    /// What the user of a listener has to do, and to know.
    pub fn advice(&self) -> Vec<String> {
        let mut target = self.target().unwrap_or_default();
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

    /// Those on which a writer waits until they are read.
    pub fn sockets(&self) -> Vec<BorrowedFd<'_>> {
        match self {
            Self::Relay(relay) => vec![relay.as_fd()],
            Self::Socket(socket) => {
                let clients = socket.clients.iter().map(|(client, _)| client.as_fd());
                clients.chain([socket.listener.as_fd()]).collect()
            }
            Self::File(_) | Self::Directory(..) => Vec::new(),
        }
    }

    /// With `must_catch_up`, that includes all that Git has written until now.
    pub fn read(&mut self, must_catch_up: bool, receive: &mut OnReceived<'_>) -> io::Result<()> {
        match self {
            Self::Relay(relay) => relay.read(must_catch_up, receive),
            Self::File(log) => log.read(&mut |line| receive(Received::Line(line))),
            Self::Socket(socket) => socket.read(&mut |line| receive(Received::Line(line))),
            Self::Directory(directory, reasons) => {
                directory.read(&mut |change| match change {
                    Change::Line(_, line) => receive(Received::Line(line)),
                    Change::Closed(_) => {}
                    Change::Lost(reason) => {
                        receive(Received::Lost);
                        if !reasons.contains(&reason) {
                            reasons.push(reason);
                            receive(Received::Message(reason));
                        }
                    }
                });
                Ok(())
            }
        }
    }
}

/// The user's own log, which they may empty, rotate or delete meanwhile.
pub struct LogFile {
    path: PathBuf,
    file: Option<File>,
    tail: Tail,
}

impl LogFile {
    fn open(&mut self) -> io::Result<()> {
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            // To open a pipe would take its data from the user's reader.
            Ok(file) if !file.is_file() => return Err(io::Error::other("it is no file")),
            _ => {}
        }
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&self.path)?;
        (self.file, self.tail) = (Some(file), Tail::default());
        Ok(())
    }

    fn read(&mut self, on_line: &mut OnLine<'_>) -> io::Result<()> {
        // The rest of a file that was replaced comes first.
        if !self.read_open_file(on_line)? {
            self.open()?;
            self.read_open_file(on_line)?;
        }
        Ok(())
    }

    /// Returns whether reading is to go on in the same place.
    fn read_open_file(&mut self, on_line: &mut OnLine<'_>) -> io::Result<bool> {
        let Some(mut file) = self.file.as_ref() else { return Ok(false) };
        let named = fs::metadata(&self.path).map(|it| it.ino());
        let (metadata, offset) = (file.metadata()?, file.stream_position()?);
        self.tail.read(file.take(metadata.len().saturating_sub(offset)), on_line)?;
        Ok(metadata.len() >= offset && !named.is_ok_and(|inode| inode != metadata.ino()))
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
