//! Under sudo, files are opened and programs started as the user who ran sudo.

use ringscope_perf::user::User;
use std::io;
use std::path::Path;
use std::process::{Child, Command};

pub fn as_invoker<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    match User::behind_sudo() {
        Some(user) => user.act(work),
        None => work(),
    }
}

/// Starts a desktop program, with the parts of the user's session that sudo took away.
pub fn spawn_in_session(command: &mut Command) -> io::Result<Child> {
    if let Some(user) = User::behind_sudo() {
        if let Some((name, home)) = &user.account {
            command.env("USER", name).env("LOGNAME", name).env("HOME", home);
        }
        let runtime_dir = format!("/run/user/{}", user.uid);
        if Path::new(&runtime_dir).is_dir() {
            command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={runtime_dir}/bus"));
            command.env("XDG_RUNTIME_DIR", runtime_dir);
        }
    }
    as_invoker(|| command.spawn())
}
