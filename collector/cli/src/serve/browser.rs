//! Opens the user's browser. Failing to is no error, since the URL has been printed.

use crate::sudo::spawn_in_session;
use crate::terminal::note;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, thread};

pub fn open(url: &str) {
    let chosen = env::var("BROWSER").unwrap_or_default();
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some());
    // Without a display, xdg-open would start a text browser.
    let openers = chosen.split(':').chain(has_display.then_some("xdg-open"));
    let Some(mut child) =
        openers.filter_map(|opener| spawn_in_session(&mut command(opener, url)?).ok()).next()
    else {
        return note!("found no browser to open; paste the URL into one");
    };
    thread::spawn(move || {
        if !child.wait().is_ok_and(|status| status.success()) {
            note!("the browser did not open; paste the URL into one");
        }
    });
}

/// `opener` is a program and its arguments, in which `%s` may stand for the URL.
fn command(opener: &str, url: &str) -> Option<Command> {
    let mut words = opener.split_whitespace();
    let mut command = Command::new(words.next()?);
    command.args(words.map(|word| word.replace("%s", url)));
    if !opener.contains("%s") {
        command.arg(url);
    }
    // In a group of its own, the browser outlives the Ctrl-C that ends the server.
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Some(command)
}
