//! Collects Git's Trace2 events.
//!
//! Git appends to a file in a private directory, so it never waits for us. One thread, with the
//! credentials of the command's user, reads that and any place that it listens on, passes the
//! lines on to the target that the user had, and scrubs and stores them.

mod forward;
mod frames;
mod listen;
mod spool;
mod tail;

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ringscope_perf::user::User;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::command::as_user;
use crate::error::Error;
use crate::notice::Notice;
use crate::source::{Context, Setup, Source};
use crate::threads::{self, Bell};
use forward::Forwarder;
use frames::Frames;
use listen::{FULL_NESTING, Listener};
use spool::Spool;

/// How long lines wait while someone else expects them too.
const FORWARD_INTERVAL: Duration = Duration::from_millis(25);
/// How long the recorder waits for what Git has written, before a snapshot or a switch.
const CATCH_UP_PATIENCE: Duration = Duration::from_millis(200);

pub fn prepare(setup: &mut Setup<'_>) -> Result<Option<Box<dyn Source>>, Error> {
    let launch = setup.launch.as_deref_mut().filter(|_| setup.options.trace2);
    let user = launch.as_ref().map_or(setup.invoker, |launch| launch.user.as_ref()).cloned();
    let listen = |place| as_user(user.as_ref(), || Listener::new(place));
    let listener = setup.options.trace2_listen.as_ref().map(listen).transpose();
    let listener = listener.map_err(|cause| Error::io("listen for Trace2", cause))?;

    let launched = launch.and_then(|launch| {
        let spool = as_user(user.as_ref(), Spool::new).inspect_err(|cause| {
            let remedy = "set TMPDIR to a writable directory, or use --no-trace2";
            setup.notifier.say(format!("Git's Trace2 is not recorded: {cause}; {remedy}"));
        });
        let spool = spool.ok()?;
        let forwarder = Forwarder::new(&launch.command, listener.as_ref().map(Listener::target));
        launch.command.env("GIT_TRACE2_EVENT", spool.path());
        launch.command.env("GIT_TRACE2_EVENT_BRIEF", "0");
        launch.command.env("GIT_TRACE2_EVENT_NESTING", FULL_NESTING);
        Some((spool, forwarder))
    });
    if launched.is_none() && listener.is_none() {
        return Ok(None);
    }
    let (requests, inbox) = mpsc::channel();
    let (bell, is_enabled) = (Bell::new()?, !setup.options.start_disabled);
    let reader = Some(Reader { launched, listener, inbox, bell: bell.clone(), is_enabled });
    Ok(Some(Box::new(Trace2 { user, reader, requests, bell, thread: None })))
}

struct Trace2 {
    user: Option<User>,
    /// Until its thread starts.
    reader: Option<Reader>,
    requests: Sender<Request>,
    bell: Bell,
    thread: Option<JoinHandle<()>>,
}

/// Each is met once all that Git has written before it is stored.
enum Request {
    SetEnabled(bool),
    Confirm(Sender<()>),
    Finish,
}

impl Trace2 {
    fn ask(&self, request: Request) {
        let _ = self.requests.send(request);
        self.bell.ring();
    }
}

impl Source for Trace2 {
    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let Some(reader) = self.reader.take() else { return Ok(()) };
        for advice in reader.listener.iter().flat_map(Listener::advice) {
            (context.notifier.host)(Notice::Message(advice));
        }
        let (user, context) = (self.user.take(), context.clone());
        self.thread = Some(threads::spawn("trace2", move || {
            if let Err(cause) = as_user(user.as_ref(), || reader.run(&context)) {
                context.notifier.say(format!("Git's Trace2 is no longer recorded: {cause}"));
            }
        })?);
        Ok(())
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        self.ask(Request::SetEnabled(enabled));
        self.flush();
        Ok(())
    }

    fn flush(&mut self) {
        let (confirm, confirmed) = mpsc::channel();
        self.ask(Request::Confirm(confirm));
        let _ = confirmed.recv_timeout(CATCH_UP_PATIENCE);
    }

    fn finish(&mut self) {
        self.ask(Request::Finish);
        self.thread.take().map(threads::join);
    }
}

impl Drop for Trace2 {
    fn drop(&mut self) {
        self.finish();
    }
}

struct Reader {
    launched: Option<(Spool, Forwarder)>,
    listener: Option<Listener>,
    inbox: Receiver<Request>,
    bell: Bell,
    is_enabled: bool,
}

impl Reader {
    fn run(mut self, context: &Context) -> io::Result<()> {
        let mut frames = Frames::new(context.clone());
        let mut flushed_at = Instant::now();
        loop {
            self.wait(context.flush_interval);
            self.bell.silence();
            let requests: Vec<Request> = self.inbox.try_iter().collect();
            self.read(&mut frames, context)?;
            if !requests.is_empty() || flushed_at.elapsed() >= context.flush_interval {
                frames.flush();
                flushed_at = Instant::now();
            }
            for request in requests {
                match request {
                    Request::SetEnabled(enabled) => self.is_enabled = enabled,
                    Request::Confirm(confirm) => drop(confirm),
                    Request::Finish => {
                        frames.finish();
                        return Ok(());
                    }
                }
            }
        }
    }

    fn wait(&self, flush_interval: Duration) {
        let forwards = self.launched.as_ref().is_some_and(|(_, forwarder)| forwarder.has_target());
        let timeout = if forwards { flush_interval.min(FORWARD_INTERVAL) } else { flush_interval };
        let sockets = self.listener.iter().flat_map(Listener::sockets);
        let mut fds: Vec<_> =
            sockets.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        fds.push(PollFd::new(&self.bell, PollFlags::IN));
        let _ = poll(&mut fds, Timespec::try_from(timeout).ok().as_ref());
    }

    fn read(&mut self, frames: &mut Frames, context: &Context) -> io::Result<()> {
        frames.read_clocks();
        if let Some((spool, forwarder)) = &mut self.launched {
            spool.read(&mut |line| {
                let event = frames::parse(line);
                forwarder.pass_on(line, event.as_ref(), &context.notifier);
                if self.is_enabled {
                    frames.add(line, event);
                }
            })?;
        }
        let Some(listener) = &mut self.listener else { return Ok(()) };
        listener.read(&context.notifier, &mut |line| {
            if self.is_enabled {
                frames.add(line, frames::parse(line));
            }
        })
    }
}
