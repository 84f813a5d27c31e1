//! Writes the events of one Git process to the target that our variable hid from it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use ringscope_perf::user::User;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use serde_json::Value;

use super::messages::Job;
use crate::command::as_user;
use crate::trace2::directory::DISCARD_FILE;
use crate::trace2::settings::{
    CONFIG_PARAMS, DEFAULT_NESTING, EVENT_NESTING, EVENT_TARGET, MAX_FILES, PERF_TARGET, Setting,
    Target, is_heeded,
};

/// A target that takes nothing for this long is given up for that process.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Git reports its settings within its first few events, if it has any.
const MAX_WAITING_LINES: usize = 256;

#[derive(Default)]
pub struct Forwarder {
    /// What Git has reported, by key.
    settings: HashMap<String, String>,
    /// Lines that are not written yet, each with its depth.
    waiting: Vec<(Vec<u8>, u64)>,
    sink: Sink,
}

#[derive(Default)]
enum Sink {
    #[default]
    Unknown,
    None,
    Stderr,
    File(File),
}

pub enum Outcome {
    NoTarget,
    Written,
    ForStderr(Vec<Vec<u8>>),
    /// The message says what the user's target lacks.
    Incomplete(String),
}

impl Forwarder {
    /// Notes a setting that `event` reports. Returns whether Git did that only for us.
    pub fn takes_setting(&mut self, event: &Value, job: &Job) -> bool {
        let Some(key) = event["param"].as_str().filter(|_| event["event"] == "def_param") else {
            return false;
        };
        if !job.reported_keys.iter().any(|reported| reported == key) {
            return false;
        }
        // Before 2.38, Git does not give the scope.
        if event["scope"].as_str().is_none_or(is_heeded) {
            self.settings.insert(key.into(), event["value"].as_str().unwrap_or_default().into());
        }
        let patterns = job.defaults.get(CONFIG_PARAMS.key).map_or("", String::as_str);
        let matches = |text: &str| {
            glob::Pattern::new(&text.trim().to_lowercase()).is_ok_and(|it| it.matches(key))
        };
        !patterns.split(',').any(matches)
    }

    /// `name` and `file` are those of the process's file in the spool.
    pub fn add(
        &mut self,
        line: &[u8],
        event: &Value,
        name: &OsStr,
        file: &Metadata,
        job: &Job,
    ) -> Outcome {
        if matches!(self.sink, Sink::None) || job.reported_keys.is_empty() {
            return Outcome::NoTarget;
        }
        let depth = event["nesting"].as_u64().filter(|_| !job.is_perf).unwrap_or(0);
        self.waiting.push((line.to_vec(), depth));
        let has_all_settings = !self.settings.is_empty() && event["event"] != "def_param";
        if matches!(self.sink, Sink::Unknown)
            && !has_all_settings
            && self.waiting.len() < MAX_WAITING_LINES
        {
            return Outcome::NoTarget;
        }
        self.flush(name, file, job)
    }

    pub fn flush(&mut self, name: &OsStr, file: &Metadata, job: &Job) -> Outcome {
        self.write(name, file, job).unwrap_or_else(|cause| {
            self.sink = Sink::None;
            Outcome::Incomplete(format!("your own Trace2 target missed events of Git: {cause}"))
        })
    }

    fn write(&mut self, name: &OsStr, file: &Metadata, job: &Job) -> io::Result<Outcome> {
        let is_first = matches!(self.sink, Sink::Unknown);
        if is_first {
            self.sink = self.open(name, file, job)?;
        }
        let deepest = self.number(EVENT_NESTING, job).unwrap_or(DEFAULT_NESTING);
        let lines = self.waiting.drain(..).filter(|(_, depth)| *depth <= deepest);
        let mut lines = lines.map(|(line, _)| line);
        let outcome = match &self.sink {
            Sink::Unknown | Sink::None => Outcome::NoTarget,
            Sink::Stderr => return Ok(Outcome::ForStderr(lines.collect())),
            Sink::File(file) => {
                lines.try_for_each(|line| write(file, &line)).map(|()| Outcome::Written)?
            }
        };
        if is_first && self.settings.contains_key(CONFIG_PARAMS.key) {
            let message = "a Git with another configuration did not log its trace2.configParams; \
                           set GIT_TRACE2_CONFIG_PARAMS for ringscope, or use --no-trace2";
            return Ok(Outcome::Incomplete(message.to_owned()));
        }
        Ok(outcome)
    }

    /// Git ignores 0.
    fn number(&self, setting: Setting, job: &Job) -> Option<u64> {
        let text = self.settings.get(setting.key).or(job.defaults.get(setting.key))?;
        text.parse().ok().filter(|&number| number > 0)
    }

    /// Opens the target as the user that Git ran as, since they chose it.
    fn open(&self, name: &OsStr, file: &Metadata, job: &Job) -> io::Result<Sink> {
        let key = if job.is_perf { PERF_TARGET.key } else { EVENT_TARGET.key };
        let Some(text) = self.settings.get(key) else { return Ok(Sink::None) };
        let is_other = file.uid() != rustix::process::geteuid().as_raw();
        let find = || User::find(&file.uid().to_string()).ok_or(io::ErrorKind::PermissionDenied);
        let user = is_other.then(find).transpose()?;
        // The mode is what Git's umask left.
        let append = |path: &Path| {
            let mut options = File::options();
            options.append(true).create(true).mode(file.mode() & 0o666);
            options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).map(Sink::File)
        };
        let sink = as_user(user.as_ref(), || match Target::parse(text) {
            None => Ok(Sink::None),
            Some(target) if job.listened.is_some() && target.path() == job.listened.as_deref() => {
                Ok(Sink::None)
            }
            Some(Target::Descriptor(2)) => Ok(Sink::Stderr),
            Some(Target::Descriptor(fd)) if is_inherited(fd) => {
                append(format!("/dev/fd/{fd}").as_ref())
            }
            Some(Target::Descriptor(_)) => Err(io::Error::other("only Git has that descriptor")),
            Some(Target::File(path)) => append(&path),
            Some(Target::Directory(path)) => match self.number(MAX_FILES, job) {
                Some(_) if path.join(DISCARD_FILE).exists() => Ok(Sink::None),
                // Git counts `.` and `..`.
                Some(most) if fs::read_dir(&path)?.count() as u64 + 2 >= most => {
                    append(&path.join(DISCARD_FILE))
                }
                _ => append(&path.join(name)),
            },
            Some(Target::Socket(path, types)) => {
                let mut tries = types.iter().map(|&socket_type| connect(&path, socket_type));
                let socket = tries.find(|socket| !matches!(socket, Err(Errno::PROTOTYPE)));
                Ok(Sink::File(socket.unwrap_or(Err(Errno::PROTOTYPE))?.into()))
            }
        });
        sink.map_err(|cause| io::Error::other(format!("{text}: {cause}")))
    }
}

/// Whether the command got this descriptor as we did. Our own are all closed on exec.
fn is_inherited(fd: u8) -> bool {
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{fd}")).unwrap_or_default();
    let flags = info.lines().find_map(|line| line.strip_prefix("flags:"));
    let flags = flags.and_then(|flags| i32::from_str_radix(flags.trim(), 8).ok());
    flags.is_some_and(|flags| flags & libc::O_CLOEXEC == 0)
}

fn connect(path: &Path, socket_type: SocketType) -> Result<OwnedFd, Errno> {
    let socket = net::socket_with(AddressFamily::UNIX, socket_type, SocketFlags::CLOEXEC, None)?;
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(TIMEOUT))?;
    net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    Ok(socket)
}

fn write(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    let timeout = Timespec::try_from(TIMEOUT).ok();
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(len_bytes) => bytes = &bytes[len_bytes..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let wait = || poll(&mut [PollFd::new(file, PollFlags::OUT)], timeout.as_ref());
                if rustix::io::retry_on_intr(wait)? == 0 {
                    return Err(io::Error::other("it has stopped reading"));
                }
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
