//! The thread that stores Git's events. It has the credentials of the command's user.

use std::io;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::frames::Frames;
use super::input::Input;
use super::route::Route;
use super::tail::Received;
use crate::source::Context;
use crate::threads::Bell;

/// Each is met once all that Git has written before it is stored.
pub enum Request {
    SetEnabled(bool),
    Confirm(Sender<()>),
    Finish,
}

pub struct Reader {
    /// From the Git processes below the command.
    pub route: Option<Route>,
    /// From others.
    pub listener: Option<Input>,
    pub inbox: Receiver<Request>,
    pub bell: Bell,
    pub is_enabled: bool,
}

impl Reader {
    pub fn run(mut self, context: &Context) -> io::Result<()> {
        let mut frames = Frames::new(context.clone());
        let outcome = self.store(&mut frames, context);
        if let Some(Route { input, caveat }) = self.route {
            caveat.filter(|_| frames.has_events()).inspect(|&text| context.notifier.say(text));
            if let Input::Relay(mut relay) = input {
                relay.end_events(&context.notifier);
                context.control.keep_for_command(relay);
            }
        }
        frames.finish();
        outcome
    }

    fn store(&mut self, frames: &mut Frames, context: &Context) -> io::Result<()> {
        let mut flushed_at = Instant::now();
        loop {
            self.wait(context.flush_interval);
            self.bell.silence();
            let requests: Vec<Request> = self.inbox.try_iter().collect();
            frames.read_clocks();
            let (is_enabled, must_catch_up) = (self.is_enabled, !requests.is_empty());
            for input in self.inputs() {
                input.read(must_catch_up, &mut |received| match received {
                    Received::Message(text) => context.notifier.say(text),
                    _ if !is_enabled => {}
                    Received::Line(line) => frames.add(line),
                    Received::Lost => frames.count_lost(),
                })?;
            }
            if must_catch_up || flushed_at.elapsed() >= context.flush_interval {
                frames.flush();
                flushed_at = Instant::now();
            }
            for request in requests {
                match request {
                    Request::SetEnabled(enabled) => self.is_enabled = enabled,
                    Request::Confirm(confirm) => drop(confirm),
                    Request::Finish => return Ok(()),
                }
            }
        }
    }

    fn inputs(&mut self) -> impl Iterator<Item = &mut Input> {
        self.route.iter_mut().map(|route| &mut route.input).chain(&mut self.listener)
    }

    fn wait(&self, timeout: Duration) {
        let inputs = self.route.iter().map(|route| &route.input).chain(&self.listener);
        let sockets = inputs.flat_map(Input::sockets);
        let mut fds: Vec<_> =
            sockets.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        fds.push(PollFd::new(&self.bell, PollFlags::IN));
        let _ = poll(&mut fds, Timespec::try_from(timeout).ok().as_ref());
    }
}
