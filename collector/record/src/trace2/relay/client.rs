//! The recorder's end of the relay.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::SendFlags;

use super::messages::{self, Job};
use super::server;
use crate::notice::{Notice, Notifier};
use crate::trace2::tail::{OnReceived, Received, Tail};

/// A relay that is silent for this long, while an answer is due, is given up.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Dropping it says that the command has ended.
pub struct Relay {
    socket: UnixStream,
    tail: Tail,
    target: String,
    /// Ends with the relay, and reaps it. `None` if the relay is not about to end.
    thread: Option<JoinHandle<()>>,
    /// Gets what the relay has to say after the recording.
    host: Arc<dyn Fn(Notice) + Send + Sync>,
}

impl Relay {
    /// Runs `command`, or without one a thread.
    pub fn start(command: &[OsString], job: &Job) -> io::Result<Self> {
        let (socket, relays_end) = UnixStream::pair()?;
        let thread = std::thread::Builder::new().name("rs-trace2-relay".into());
        let thread = if let Some((program, arguments)) = command.split_first() {
            let mut relay = Command::new(program);
            relay.args(arguments).arg0("rs-trace2-relay").current_dir("/").process_group(0);
            relay.stdin(OwnedFd::from(relays_end)).stdout(Stdio::null()).stderr(Stdio::null());
            let mut relay = relay.spawn()?;
            thread.spawn(move || drop(relay.wait()))?
        } else {
            thread.spawn(move || drop(server::serve(relays_end)))?
        };
        send(&socket, format!("{}\n", serde_json::to_string(job)?).as_bytes())?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let mut answer = String::new();
        BufReader::new(&socket).read_line(&mut answer)?;
        let text = answer.get(1..).unwrap_or("its relay did not start").trim_end().to_owned();
        if answer.bytes().next() != Some(messages::TARGET) {
            return Err(io::Error::other(text));
        }
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            tail: Tail::default(),
            target: text,
            thread: Some(thread),
            host: Arc::new(drop),
        })
    }

    /// Where Git is to write.
    pub fn target(&self) -> &str {
        &self.target
    }

    pub fn read(&mut self, must_catch_up: bool, receive: &mut OnReceived<'_>) -> io::Result<()> {
        if must_catch_up {
            send(&self.socket, &[messages::CATCH_UP])?;
        }
        let mut is_behind = must_catch_up;
        loop {
            let has_ended = self.tail.read(&self.socket, &mut |line| match line {
                [messages::CAUGHT_UP, ..] => is_behind = false,
                [messages::STAYING, ..] => self.thread = None,
                [messages::LOST, ..] => receive(Received::Lost),
                [messages::MESSAGE, text @ ..] => {
                    receive(Received::Message(String::from_utf8_lossy(text).trim_end()));
                }
                [messages::STDERR, line @ ..] => drop(io::stderr().write_all(line)),
                event => receive(Received::Line(event)),
            })?;
            if has_ended {
                return Err(io::Error::other("its relay has ended"));
            } else if !is_behind {
                return Ok(());
            }
            self.wait()?;
        }
    }

    pub fn end_events(&mut self, notifier: &Notifier) {
        self.host = notifier.host.clone();
        let _ = send(&self.socket, &[messages::END_EVENTS]);
    }

    fn wait(&self) -> io::Result<()> {
        let timeout = Timespec::try_from(TIMEOUT).ok();
        let wait = || poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], timeout.as_ref());
        match rustix::io::retry_on_intr(wait)? {
            0 => Err(io::Error::other("its relay does not answer")),
            _ => Ok(()),
        }
    }
}

impl AsFd for Relay {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let _ = send(&self.socket, &[messages::END_EVENTS, messages::END_COMMAND]);
        let host = self.host.clone();
        let mut receive = |received: Received<'_>| {
            if let Received::Message(text) = received {
                host(Notice::Message(text.to_owned()));
            }
        };
        while self.wait().is_ok() {
            if self.read(false, &mut receive).is_err() {
                return drop(self.thread.take().map(JoinHandle::join));
            }
        }
    }
}

/// Sends a few bytes, which fit the socket's buffer, without raising SIGPIPE.
fn send(socket: &UnixStream, bytes: &[u8]) -> io::Result<()> {
    rustix::net::send(socket, bytes, SendFlags::NOSIGNAL)?;
    Ok(())
}
