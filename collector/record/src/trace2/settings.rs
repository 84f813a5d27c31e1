//! The user's Trace2 settings, and the targets that they name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::net::SocketType;

use crate::command::{Launch, as_user};

/// One setting, which is a variable or else a key of the system or global configuration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Setting {
    pub variable: &'static str,
    pub key: &'static str,
}

const fn setting(variable: &'static str, key: &'static str) -> Setting {
    Setting { variable, key }
}

pub const EVENT_TARGET: Setting = setting("GIT_TRACE2_EVENT", "trace2.eventtarget");
pub const EVENT_BRIEF: Setting = setting("GIT_TRACE2_EVENT_BRIEF", "trace2.eventbrief");
pub const EVENT_NESTING: Setting = setting("GIT_TRACE2_EVENT_NESTING", "trace2.eventnesting");
pub const PERF_TARGET: Setting = setting("GIT_TRACE2_PERF", "trace2.perftarget");
pub const MAX_FILES: Setting = setting("GIT_TRACE2_MAX_FILES", "trace2.maxfiles");
pub const CONFIG_PARAMS: Setting = setting("GIT_TRACE2_CONFIG_PARAMS", "trace2.configparams");

/// Deeper than Git ever nests. 0 does not mean unlimited.
pub const FULL_NESTING: u64 = 100;
pub const DEFAULT_NESTING: u64 = 2;

impl Setting {
    /// To Git, an empty variable is none.
    pub fn in_environment(self) -> Option<String> {
        let value = std::env::var_os(self.variable).filter(|value| !value.is_empty())?;
        Some(value.to_string_lossy().into_owned())
    }
}

/// The settings of a Git that runs with the command's first environment.
pub struct Settings {
    configured: HashMap<String, String>,
}

impl Settings {
    /// Without a `git` to ask, nothing counts as configured.
    pub fn of(launch: &Launch) -> Self {
        let mut git = Command::new("git");
        git.args(["config", "--show-scope", "--null", "--get-regexp", r"^trace2\."]);
        git.envs(launch.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        git.envs(["GIT_TRACE2", "GIT_TRACE2_EVENT", "GIT_TRACE2_PERF"].map(|name| (name, "0")));
        // Git reads these settings before it knows of a repository, and traces nothing of ours.
        git.env("GIT_DIR", "/dev/null").env_remove("GIT_CONFIG");
        git.env_remove("GIT_TRACE").env_remove("GIT_TRACE_PERFORMANCE").stdin(Stdio::null());
        let output = as_user(launch.user.as_ref(), || git.output()).map(|it| it.stdout);
        let output = String::from_utf8_lossy(output.as_deref().unwrap_or_default());
        let fields: Vec<&str> = output.split('\0').collect();
        let entries = fields.as_chunks().0.iter().filter(|[scope, _]| is_heeded(scope));
        let pairs = entries.filter_map(|[_, entry]| entry.split_once('\n'));
        Self { configured: pairs.map(|(key, value)| (key.into(), value.into())).collect() }
    }

    pub fn get(&self, setting: Setting) -> Option<String> {
        setting.in_environment().or_else(|| self.configured.get(setting.key).cloned())
    }

    pub fn is_on(&self, setting: Setting) -> bool {
        let is_off = |text: &str| matches!(text, "" | "0" | "false" | "no" | "off");
        self.get(setting).is_some_and(|text| !is_off(&text.to_ascii_lowercase()))
    }
}

/// Whether Git takes Trace2 settings from this scope of its configuration.
pub fn is_heeded(scope: &str) -> bool {
    matches!(scope, "system" | "global")
}

#[derive(PartialEq)]
pub enum Target {
    Descriptor(u8),
    File(PathBuf),
    Directory(PathBuf),
    /// The types are tried in order.
    Socket(PathBuf, &'static [SocketType]),
}

impl Target {
    /// `None` where Git would write nothing.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(rest) = text.strip_prefix("af_unix:") {
            let (path, types): (_, &[_]) = match rest.split_once(':') {
                Some(("stream", path)) => (path, &[SocketType::STREAM]),
                Some(("dgram", path)) => (path, &[SocketType::DGRAM]),
                _ => (rest, &[SocketType::STREAM, SocketType::DGRAM]),
            };
            return path.starts_with('/').then(|| Self::Socket(path.into(), types));
        }
        match text.to_ascii_lowercase().as_bytes() {
            b"1" | b"true" | b"/dev/stderr" => Some(Self::Descriptor(2)),
            [digit @ b'2'..=b'9'] => Some(Self::Descriptor(digit - b'0')),
            [b'/', ..] if Path::new(text).is_dir() => Some(Self::Directory(text.into())),
            [b'/', ..] => Some(Self::File(text.into())),
            _ => None,
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Descriptor(_) => None,
            Self::File(path) | Self::Directory(path) | Self::Socket(path, _) => Some(path),
        }
    }
}
