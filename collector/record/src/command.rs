//! Prepares the command that is to be recorded.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use ringscope_perf::launch::Held;
use ringscope_perf::user::User;
use rustix::fs::Access;

use crate::error::Error;
use crate::options::Options;

/// The command, before it is forked. Sources add to its environment and its descriptors.
pub struct Launch {
    pub command: Command,
    /// The program inherits these under their present numbers.
    pub inherited_fds: Vec<OwnedFd>,
    /// Who runs it, if not the recorder's own user.
    pub user: Option<User>,
}

impl Launch {
    /// `None` without a command. Fails if the command could not be run.
    pub fn new(options: &Options, invoker: Option<&User>) -> Result<Option<Self>, Error> {
        let Some((program, arguments)) = options.command.split_first() else { return Ok(None) };
        let user = match &options.user {
            Some(name) => named_user(name)?,
            None => invoker.cloned(),
        };
        as_user(user.as_ref(), || check_runnable(program)).map_err(|e| cannot_run(program, e))?;

        let mut command = Command::new(program);
        command.args(arguments);
        if let Some((name, home)) = user.as_ref().and_then(|user| user.account.as_ref()) {
            command.env("HOME", home).env("USER", name).env("LOGNAME", name);
        }
        if options.command_stdout_to_stderr {
            command.stdout(io::stderr());
        }
        Ok(Some(Self { command, inherited_fds: Vec::new(), user }))
    }

    pub fn fork(self) -> Result<Held, Error> {
        let program = self.command.get_program().to_owned();
        Held::new(self.command, self.user, self.inherited_fds).map_err(|e| cannot_run(&program, e))
    }
}

/// Runs `work` with the credentials of `user`, or with our own.
pub fn as_user<T: Send>(
    user: Option<&User>,
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    match user {
        Some(user) => user.act(work),
        None => work(),
    }
}

pub fn cannot_run(program: &OsStr, cause: io::Error) -> Error {
    Error::io(format!("run {}", program.display()), cause)
}

/// The user to change to; `None` if an unprivileged user names themselves.
fn named_user(name: &str) -> Result<Option<User>, Error> {
    let user =
        User::find(name).ok_or_else(|| Error::refused(format!("there is no user {name}")))?;
    match rustix::process::geteuid().as_raw() {
        0 => Ok(Some(user)),
        uid if uid == user.uid => Ok(None),
        _ => Err(Error::refused(format!("only root can run a command as {name}; run with sudo"))),
    }
}

/// Searches as `execvp` will, so that a typing mistake fails before any file is touched.
fn check_runnable(program: &OsStr) -> io::Result<()> {
    let check = |path: &Path| match path.is_dir() {
        true => Err(ErrorKind::IsADirectory.into()),
        false => rustix::fs::access(path, Access::EXEC_OK).map_err(io::Error::from),
    };
    if program.as_encoded_bytes().contains(&b'/') {
        return check(Path::new(program));
    }
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let candidates = std::env::split_paths(&path).map(|dir| dir.join(program));
    let results = candidates.filter(|path: &PathBuf| path.is_file()).map(|path| check(&path));
    let not_found = || Err(io::Error::new(ErrorKind::NotFound, "command not found in PATH"));
    results.reduce(Result::or).unwrap_or_else(not_found)
}
