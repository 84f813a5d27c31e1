//! Opens the user's browser. Failing to is no error, since the URL has been printed.

use crate::sudo::spawn_in_session;
use crate::terminal::note;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, thread};

/// Every user of the machine can read `url` on the browser's command line.
pub fn open(url: &str) {
    let chosen = env::var("BROWSER").unwrap_or_default();
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some());
    // Without a display, the desktop's launchers would start a text browser.
    let launchers = if has_display { open::commands(url) } else { Vec::new() };
    let commands = chosen.split(':').filter_map(|browser| command(browser, url)).chain(launchers);
    let Some(mut child) = commands.into_iter().find_map(|mut command| {
        // In a group of its own, the browser outlives the Ctrl-C that ends the server.
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        spawn_in_session(&mut command).ok()
    }) else {
        return note!("found no browser to open; paste the URL into one");
    };
    thread::spawn(move || {
        if !child.wait().is_ok_and(|status| status.success()) {
            note!("the browser did not open; paste the URL into one");
        }
    });
}

/// `browser` is a program and its arguments, in which `%s` may stand for the URL.
fn command(browser: &str, url: &str) -> Option<Command> {
    let mut words = browser.split_whitespace();
    let mut command = Command::new(words.next()?);
    command.args(words.map(|word| word.replace("%s", url)));
    if !browser.contains("%s") {
        command.arg(url);
    }
    Some(command)
}
