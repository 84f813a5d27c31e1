//! Collects Git's Trace2 events, and leaves the user's own Trace2 targets as they are.
//!
//! Git writes each of its formats to one target only, so we take a format that the user has no
//! target for, or read their log beside them. `route` chooses. A variable of ours still hides a
//! target that we could not know of, as under another `HOME`: `relay` serves those.

mod directory;
mod frames;
mod input;
mod reader;
mod relay;
mod route;
mod settings;
mod spool;
mod tail;

use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use ringscope_perf::user::User;

use crate::command::as_user;
use crate::error::Error;
use crate::notice::Notice;
use crate::source::{Context, Setup, Source};
use crate::threads::{self, Bell};
use input::Input;
use reader::{Reader, Request};
pub use relay::serve_on_stdin as run_trace2_relay;

/// How long the recorder waits for what Git has written, before a snapshot or a switch.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);

pub fn prepare(setup: &mut Setup<'_>) -> Result<Option<Box<dyn Source>>, Error> {
    let options = setup.options;
    let launch = setup.launch.as_deref_mut().filter(|_| options.trace2);
    let user = launch.as_ref().map_or(setup.invoker, |launch| launch.user.as_ref()).cloned();
    let listen = |place| as_user(user.as_ref(), || Input::listen(place));
    let listener = options.trace2_listen.as_ref().map(listen).transpose();
    let listener = listener.map_err(|cause| Error::io("listen for Trace2", cause))?;
    let listened = listener.as_ref().and_then(Input::target);

    let route = launch.and_then(|launch| {
        let route = route::open(launch, &options.trace2_relay, listened);
        route
            .inspect_err(|it| setup.notifier.say(format!("Git's Trace2 is not recorded: {it}")))
            .ok()
    });
    if route.is_none() && listener.is_none() {
        return Ok(None);
    }
    let (requests, inbox) = mpsc::channel();
    let (bell, is_enabled) = (Bell::new()?, !options.start_disabled);
    let reader = Some(Reader { route, listener, inbox, bell: bell.clone(), is_enabled });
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

impl Trace2 {
    fn ask(&self, request: Request) {
        let _ = self.requests.send(request);
        self.bell.ring();
    }
}

impl Source for Trace2 {
    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let Some(reader) = self.reader.take() else { return Ok(()) };
        for advice in reader.listener.iter().flat_map(Input::advice) {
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
        let _ = confirmed.recv_timeout(FLUSH_TIMEOUT);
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
