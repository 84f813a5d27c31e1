//! Records what programs write with the probe library, and their function calls.
//!
//! One thread polls the shared memory of all of them. The programs never wake it, since that would
//! cost them a system call.

mod collector;
mod discovery;
mod functions;
mod outbox;
mod preload;
mod process;
mod program;
mod rendezvous;
mod sites;
mod span_stream;
mod tally;
mod timebase;
mod totals;
mod vocabulary;

use std::os::fd::AsFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

use ringscope_probe::collector::{self as shared, MAX_DEPTH_LIMIT, MAX_RING_CALLS, Settings};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::error::Error;
use crate::options::Options;
use crate::probe_options::OnFull;
use crate::process_tree::ProcessTree;
use crate::procfs;
use crate::source::{Context, Setup, Source};
use crate::target::{Target, Who};
use crate::threads::{self, Bell};
use collector::{Collector, Waiting};
use functions::Selector;
use rendezvous::Rendezvous;
use timebase::Timebase;

/// Lets a thread make calls at full speed for several times as long as the collector sleeps.
const DEFAULT_RING_CALLS: usize = 1 << 19;
const DEFAULT_KEPT_CALLS: usize = 1 << 16;

pub fn prepare(setup: &mut Setup<'_>) -> Result<Option<Box<dyn Source>>, Error> {
    let options = setup.options;
    let attached = match &setup.target.who {
        Who::Attached(tasks) => tasks.iter().map(|task| task.pid).collect(),
        _ => Vec::new(),
    };
    let launch = setup.launch.as_deref_mut().filter(|_| attached.is_empty());
    if launch.is_none() && attached.is_empty() {
        return match options.functions {
            Some(_) => Err(Error::refused("functions are recorded in a command, or with -p")),
            None => Ok(None),
        };
    }
    let mut timebase = Timebase::new();
    let settings = settings(options, &mut timebase)?;
    let selector = Selector::new(options.functions.as_ref())?;
    let library = options.functions.as_ref().and_then(|functions| functions.library);
    let is_for_other_user = launch.as_ref().is_none_or(|launch| launch.user.is_some());
    let rendezvous = match Rendezvous::new(settings, is_for_other_user) {
        Ok(rendezvous) => rendezvous,
        Err(error) if options.functions.is_some() => return Err(error),
        Err(error) => {
            setup.notifier.say(format!("counters and regions are not recorded: {error}"));
            return Ok(None);
        }
    };
    if let Some(launch) = launch {
        if let Some(library) = library {
            preload::preload(library, &mut launch.command)?;
        }
        rendezvous.invite(&mut launch.command);
    }
    let tree = ProcessTree::new(options.pids.iter().copied().filter_map(procfs::process_of));
    let options = options.clone();
    let waiting = Waiting { options, rendezvous, timebase, selector, attached, tree };
    Ok(Some(Box::new(Probes { waiting: Some(waiting), running: None })))
}

/// All but the token and the socket.
fn settings(options: &Options, timebase: &mut Timebase) -> Result<Settings<'static>, Error> {
    let on_full = match options.on_full {
        OnFull::Drop => shared::OnFull::Drop,
        OnFull::Wait => shared::OnFull::Wait,
    };
    let mut settings = Settings {
        token: 0,
        clock: timebase.clock(),
        regions_on_full: on_full,
        calls_on_full: if options.overwrite { shared::OnFull::Overwrite } else { on_full },
        ring_calls: 0,
        max_depth: 0,
        min_ticks: 0,
        selective: false,
        socket: "",
    };
    let Some(functions) = &options.functions else { return Ok(settings) };
    if !cfg!(target_arch = "x86_64") {
        return Err(Error::refused("the function hooks exist only for x86-64"));
    }
    let default_calls = if options.overwrite { DEFAULT_KEPT_CALLS } else { DEFAULT_RING_CALLS };
    settings.ring_calls = functions.ring_calls.map_or(default_calls, usize::from);
    settings.max_depth = functions.max_depth.map_or(0, usize::from);
    settings.min_ticks = timebase.ticks_from_duration(functions.min_duration);
    settings.selective = functions.is_selective();
    if settings.ring_calls > MAX_RING_CALLS {
        return Err(Error::refused(format!("a ring holds at most {MAX_RING_CALLS} calls")));
    }
    if settings.max_depth > MAX_DEPTH_LIMIT {
        return Err(Error::refused(format!("a depth limit is at most {MAX_DEPTH_LIMIT}")));
    }
    Ok(settings)
}

struct Probes {
    waiting: Option<Waiting>,
    running: Option<Running>,
}

struct Running {
    requests: Sender<(Request, Sender<()>)>,
    bell: Bell,
    thread: JoinHandle<()>,
}

enum Request {
    /// Is answered once the programs that are already running have been attached to.
    Ready,
    SetEnabled(bool),
    Flush,
    Finish,
}

impl Probes {
    /// Waits until the request is carried out.
    fn ask(&self, request: Request) {
        let (done, is_done) = mpsc::channel();
        if let Some(running) = &self.running
            && running.requests.send((request, done)).is_ok()
        {
            running.bell.ring();
            let _ = is_done.recv();
        }
    }
}

impl Source for Probes {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        if let Some(waiting) = self.waiting.as_mut().filter(|it| it.attached.is_empty()) {
            waiting.tree = ProcessTree::new(target.command_pid.filter(|_| procfs::is_ours()));
        }
        Ok(())
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let Some(waiting) = self.waiting.take() else { return Ok(()) };
        let ((requests, inbox), bell) = (mpsc::channel(), Bell::new()?);
        let (context, rung) = (context.clone(), bell.clone());
        let work = move || run(Collector::new(waiting, &context), &inbox, &rung);
        self.running = Some(Running { requests, bell, thread: threads::spawn("probes", work)? });
        self.ask(Request::Ready);
        Ok(())
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        self.ask(Request::SetEnabled(enabled));
        Ok(())
    }

    fn flush(&mut self) {
        self.ask(Request::Flush);
    }

    fn finish(&mut self) {
        self.ask(Request::Finish);
        if let Some(running) = self.running.take() {
            threads::join(running.thread);
        }
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        self.finish();
    }
}

fn run(mut collector: Collector, inbox: &Receiver<(Request, Sender<()>)>, bell: &Bell) {
    loop {
        let sleep = Timespec::try_from(collector.poll()).ok();
        let mut fds = [bell.as_fd(), collector.socket()]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        if poll(&mut fds, sleep.as_ref()).is_err() || fds[0].revents().is_empty() {
            continue;
        }
        bell.silence();
        // Dropping `_done` is the answer.
        for (request, _done) in inbox.try_iter() {
            match request {
                Request::Ready => {}
                Request::SetEnabled(enabled) => collector.set_enabled(enabled),
                Request::Flush => collector.flush(),
                Request::Finish => return collector.finish(),
            }
        }
    }
}
