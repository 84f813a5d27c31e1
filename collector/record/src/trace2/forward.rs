//! Passes events on to the target that the user had, since Git writes to only one.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use serde_json::Value;

use crate::notice::Notifier;

/// A target that takes nothing for this long is given up, so that it cannot hold up the recording.
const PATIENCE: Duration = Duration::from_secs(2);
/// Processes that are killed never say that they are done with their file or connection.
const MAX_OPEN: usize = 256;

pub struct Forwarder {
    /// Asks Git for its settings. It runs at the first event, so it costs other programs nothing.
    ask_config: Option<Command>,
    /// A target that is read here already.
    own_target: Option<String>,
    target: Option<Target>,
    /// The deepest region that the user asked for, if they did.
    nesting: Option<u64>,
    /// By session id, or under the empty name for a target that all processes share.
    open: HashMap<String, File>,
}

enum Target {
    Stderr,
    File(PathBuf),
    Directory(PathBuf),
    /// The types are tried in order.
    Socket(PathBuf, &'static [SocketType]),
}

impl Forwarder {
    /// `command` is as it would run without Trace2 being recorded.
    pub fn new(command: &Command, own_target: Option<String>) -> Self {
        let mut ask_config = Command::new("git");
        ask_config.args(["config", "--show-scope", "--null", "--get-regexp", r"^trace2\.event"]);
        ask_config.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        ask_config
            .envs(["GIT_TRACE2", "GIT_TRACE2_EVENT", "GIT_TRACE2_PERF"].map(|name| (name, "0")));
        ask_config.stdin(Stdio::null());
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let target = variable("GIT_TRACE2_EVENT");
        let mut forwarder = Self {
            ask_config: target.is_none().then_some(ask_config),
            own_target,
            target: None,
            nesting: variable("GIT_TRACE2_EVENT_NESTING").and_then(|text| nesting(&text)),
            open: HashMap::new(),
        };
        target.inspect(|target| forwarder.set_target(target));
        forwarder
    }

    pub fn has_target(&self) -> bool {
        self.target.is_some()
    }

    pub fn pass_on(&mut self, line: &[u8], event: Option<&Value>, notifier: &Notifier) {
        self.read_config();
        let Some(event) = event else { return };
        if self.nesting.zip(event["nesting"].as_u64()).is_some_and(|(most, depth)| depth > most) {
            return;
        }
        if let Err(cause) = self.write(line, event) {
            notifier.say(format!("your own Trace2 target gets no more events: {cause}"));
            self.target = None;
            self.open.clear();
        }
    }

    fn read_config(&mut self) {
        let Some(Ok(output)) = self.ask_config.take().map(|mut ask| ask.output()) else { return };
        let output = String::from_utf8_lossy(&output.stdout);
        let fields: Vec<&str> = output.split('\0').collect();
        // Git heeds no other scope for Trace2, and the last value wins.
        let value_of = |key| {
            let mut entries = fields.as_chunks().0.iter().rev();
            entries.find_map(|&[scope, entry]| {
                entry.strip_prefix(key).filter(|_| matches!(scope, "system" | "global"))
            })
        };
        self.nesting = self.nesting.or_else(|| nesting(value_of("trace2.eventnesting\n")?));
        value_of("trace2.eventtarget\n").inspect(|target| self.set_target(target));
    }

    fn set_target(&mut self, text: &str) {
        let own = self.own_target.as_deref().and_then(Target::parse);
        let is_own = |target: &Target| own.as_ref().is_some_and(|own| own.path() == target.path());
        self.target = Target::parse(text).filter(|target| !is_own(target));
    }

    fn write(&mut self, line: &[u8], event: &Value) -> io::Result<()> {
        let Some(target) = &self.target else { return Ok(()) };
        let sid = match target {
            Target::Stderr | Target::File(_) => "",
            Target::Directory(_) | Target::Socket(..) => event["sid"].as_str().unwrap_or_default(),
        };
        let (sid, file) = match self.open.remove_entry(sid) {
            Some(open) => open,
            None => (sid.to_owned(), target.open(sid)?),
        };
        write_patiently(&file, line)?;
        if self.open.len() >= MAX_OPEN {
            self.open.clear();
        }
        if sid.is_empty() || event["event"] != "atexit" {
            self.open.insert(sid, file);
        }
        Ok(())
    }
}

impl Target {
    /// `None` where Git would write nothing.
    fn parse(text: &str) -> Option<Self> {
        if let Some(rest) = text.strip_prefix("af_unix:") {
            let (path, types): (_, &[_]) = match rest.split_once(':') {
                Some(("stream", path)) => (path, &[SocketType::STREAM]),
                Some(("dgram", path)) => (path, &[SocketType::DGRAM]),
                _ => (rest, &[SocketType::STREAM, SocketType::DGRAM]),
            };
            return Some(Self::Socket(path.into(), types));
        }
        match text.to_ascii_lowercase().as_bytes() {
            b"1" | b"2" | b"true" => Some(Self::Stderr),
            [b'3'..=b'9'] => {
                is_inherited(text).then(|| Self::File(format!("/dev/fd/{text}").into()))
            }
            [b'/', ..] if Path::new(text).is_dir() => Some(Self::Directory(text.into())),
            [b'/', ..] => Some(Self::File(text.into())),
            _ => None,
        }
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::Stderr => None,
            Self::File(path) | Self::Directory(path) | Self::Socket(path, _) => Some(path),
        }
    }

    fn open(&self, sid: &str) -> io::Result<File> {
        let append = |path: &Path| {
            File::options().append(true).create(true).custom_flags(libc::O_NONBLOCK).open(path)
        };
        match self {
            Self::Stderr => Ok(io::stderr().as_fd().try_clone_to_owned()?.into()),
            Self::File(path) => append(path),
            Self::Directory(path) => {
                append(&path.join(Path::new(sid).file_name().unwrap_or(OsStr::new("unknown"))))
            }
            Self::Socket(path, types) => {
                let mut tries = types.iter().map(|&socket_type| connect(path, socket_type));
                let socket = tries.find(|socket| !matches!(socket, Err(Errno::PROTOTYPE)));
                Ok(socket.unwrap_or(Err(Errno::PROTOTYPE))?.into())
            }
        }
    }
}

/// Git ignores 0.
fn nesting(text: &str) -> Option<u64> {
    text.parse().ok().filter(|&depth| depth > 0)
}

/// Whether the command gets this descriptor from us. Our own are all closed on exec.
fn is_inherited(fd: &str) -> bool {
    let info = std::fs::read_to_string(format!("/proc/self/fdinfo/{fd}")).unwrap_or_default();
    let flags = info.lines().find_map(|line| line.strip_prefix("flags:"));
    let flags = flags.and_then(|flags| i32::from_str_radix(flags.trim(), 8).ok());
    flags.is_some_and(|flags| flags & libc::O_CLOEXEC == 0)
}

fn connect(path: &Path, socket_type: SocketType) -> Result<OwnedFd, Errno> {
    let socket = net::socket_with(AddressFamily::UNIX, socket_type, SocketFlags::CLOEXEC, None)?;
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(PATIENCE))?;
    net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    Ok(socket)
}

fn write_patiently(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    let patience = Timespec::try_from(PATIENCE).ok();
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(len_bytes) => bytes = &bytes[len_bytes..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let wait = || poll(&mut [PollFd::new(file, PollFlags::OUT)], patience.as_ref());
                if rustix::io::retry_on_intr(wait)? == 0 {
                    return Err(io::Error::other("it has stopped reading"));
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
