//! The control socket. A client sends one line, and gets `ok` or `error` on a line and then text.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ringscope_perf::user::User;
use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use crate::command::as_user;
use crate::control::{Control, Reply, Request};
use crate::error::Error;
use crate::summary::Summary;
use crate::threads::Watcher;

const MAX_LINE_BYTES: usize = 4096;
/// How long a silent client can keep the next one waiting.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(1);

/// Sends `enable`, `disable`, `snapshot`, `rotate`, `mark TEXT`, `status` or `stop` to the recorder
/// that listens on `socket`, waits until it is done, and returns the answer.
pub fn send_command(socket: &Path, command: &str) -> Result<String, Error> {
    if command.len() >= MAX_LINE_BYTES || command.contains('\n') {
        return Err(too_long());
    }
    let failed = |cause| Error::io(format!("reach a recorder at {}", socket.display()), cause);
    let mut stream = UnixStream::connect(socket).map_err(failed)?;
    send(&stream, &format!("{command}\n")).map_err(failed)?;
    let mut answer = String::new();
    (&mut stream).take(1 << 20).read_to_string(&mut answer).map_err(failed)?;
    match answer.split_once('\n') {
        Some(("ok", text)) => Ok(text.to_owned()),
        Some(("error", text)) => Err(Error::refused(text)),
        _ => Err(Error::refused("the recorder ended without an answer")),
    }
}

/// Listens until it is dropped, and then removes the socket.
pub struct ControlSocket {
    _watcher: Watcher,
    path: PathBuf,
    owner: Option<User>,
}

impl ControlSocket {
    pub fn listen(path: &Path, owner: Option<&User>, control: Control) -> Result<Self, Error> {
        let listener = as_user(owner, || bind(path))
            .map_err(|cause| Error::io(format!("listen on {}", path.display()), cause))?;
        let watcher = Watcher::new("socket", UnixListener::from(listener), move |listener| {
            if let Ok((client, _)) = listener.accept() {
                serve(client, &control);
            }
        })?;
        Ok(Self { _watcher: watcher, path: path.to_owned(), owner: owner.cloned() })
    }
}

impl Drop for ControlSocket {
    fn drop(&mut self) {
        let _ = as_user(self.owner.as_ref(), || std::fs::remove_file(&self.path));
    }
}

/// Listens on a socket that only its owner can connect to.
pub fn bind(path: &Path) -> io::Result<OwnedFd> {
    let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
    if is_socket
        && UnixStream::connect(path).is_err_and(|e| e.kind() == ErrorKind::ConnectionRefused)
    {
        // A recorder that was killed left it behind.
        std::fs::remove_file(path)?;
    }
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    // The file takes its mode from the socket, so it is never open to others.
    rustix::fs::fchmod(&socket, rustix::fs::Mode::from_raw_mode(0o600))?;
    net::bind(&socket, &SocketAddrUnix::new(path)?)?;
    net::listen(&socket, 16)?;
    Ok(socket)
}

fn serve(client: UnixStream, control: &Control) {
    let mut line = Vec::new();
    let _ = client.set_read_timeout(Some(CLIENT_TIMEOUT));
    let read = BufReader::new((&client).take(MAX_LINE_BYTES as u64)).read_until(b'\n', &mut line);
    if !matches!(read, Ok(1..)) {
        return;
    }
    let nothing = |()| String::new();
    let path =
        |path: PathBuf| format!("{}\n", std::path::absolute(&path).unwrap_or(path).display());
    if line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n") {
        return reply(client, nothing)(Err(too_long()));
    }
    let line = String::from_utf8_lossy(&line);
    control.send(match line.trim().split_once(' ').unwrap_or((line.trim(), "")) {
        ("enable", "") => Request::SetEnabled(true, reply(client, nothing)),
        ("disable", "") => Request::SetEnabled(false, reply(client, nothing)),
        ("snapshot", "") => Request::Snapshot(reply(client, path)),
        ("rotate", "") => Request::Rotate(reply(client, path)),
        ("mark", text) => Request::Mark(text.to_owned(), reply(client, nothing)),
        ("status", "") => Request::Status(reply(client, status_text)),
        ("stop", "") => Request::Stop(Some(reply(client, nothing))),
        _ => {
            let known =
                "the commands are enable, disable, snapshot, rotate, mark TEXT, status and stop";
            return reply(client, nothing)(Err(Error::refused(known)));
        }
    });
}

fn reply<T: 'static>(client: UnixStream, text: fn(T) -> String) -> Reply<T> {
    Box::new(move |outcome| {
        let answer = match outcome {
            Ok(value) => format!("ok\n{}", text(value)),
            Err(error) => format!("error\n{error}"),
        };
        // A client that has left needs no answer.
        let _ = send(&client, &answer);
    })
}

fn status_text(summary: Summary) -> String {
    let Summary { events, lost, overwritten, written_bytes, files, .. } = summary;
    let state = if summary.enabled { "enabled" } else { "disabled" };
    let duration_ns = summary.duration.as_nanos();
    let output = summary.path.map_or_else(|| "-".to_owned(), |path| path.display().to_string());
    format!(
        "state: {state}\nduration_ns: {duration_ns}\nevents: {events}\nlost: {lost}\n\
         overwritten: {overwritten}\nwritten_bytes: {written_bytes}\nfiles: {files}\noutput: {output}\n"
    )
}

/// Sends a short text, which fits the socket's buffer, without raising SIGPIPE.
fn send(stream: &UnixStream, text: &str) -> io::Result<()> {
    net::send(stream, text.as_bytes(), SendFlags::NOSIGNAL)?;
    Ok(())
}

fn too_long() -> Error {
    Error::refused(format!("a command is one line of less than {MAX_LINE_BYTES} bytes"))
}
