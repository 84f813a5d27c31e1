//! Starting a recording, and waiting for it.

use std::path::Path;
use std::process::Child;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use ringscope_perf::launch::Held;
use ringscope_perf::now_ns;
use ringscope_perf::user::User;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::command::{Launch, cannot_run};
use crate::control::Control;
use crate::control_socket::ControlSocket;
use crate::coordinator::Coordinator;
use crate::entry::{self, Outlet};
use crate::error::Error;
use crate::layout::Layout;
use crate::notice::{Notice, Notifier};
use crate::options::{Options, Output};
use crate::output::{self, Writer};
use crate::source::{Context, Setup, Source};
use crate::summary::Summary;
use crate::target::Target;
use crate::{sources, threads};

/// How long events wait to be written. After a crash, the file lacks at most this much.
const FILE_FLUSH: Duration = Duration::from_millis(400);
/// A flight recorder writes nothing until a snapshot, which flushes for itself.
const HISTORY_FLUSH: Duration = Duration::from_secs(1);
/// For parts that are cut by size: the streams of one part end at most this far apart.
const PART_FLUSH: Duration = Duration::from_millis(100);
/// For someone who is watching. Each flush wakes every reader.
const LIVE_FLUSH: Duration = Duration::from_millis(25);

/// A running recording. Dropping it stops it.
pub struct Recording {
    control: Control,
    command: Option<Child>,
    coordinator: Option<JoinHandle<Result<Summary, Error>>>,
}

/// A recording that is checked and ready: its events are open and its command is forked, but
/// nothing is written and nothing runs. This is the moment to install signal handlers, which the
/// command must not be forked with.
pub struct Prepared {
    options: Options,
    output: Output,
    invoker: Option<User>,
    target: Target,
    held: Option<Held>,
    sources: Vec<Box<dyn Source>>,
    notifier: Notifier,
    outlet: Outlet,
}

impl Recording {
    /// Starts recording, and the command if there is one.
    pub fn start(options: Options, output: Output) -> Result<Self, Error> {
        Self::prepare(options, output, drop)?.start()
    }

    /// Does all that can fail before a file is touched. `on_notice` is called from any thread.
    pub fn prepare(
        options: Options,
        output: Output,
        on_notice: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Prepared, Error> {
        output::check(&options, &output)?;
        let (inlet, outlet) = entry::queue();
        let notifier = Notifier { host: Arc::new(on_notice), inlet };
        let invoker = options.act_as_sudo_user.then(User::behind_sudo).flatten();
        let mut launch = Launch::new(&options, invoker.as_ref())?;
        let mut target = Target::new(&options)?;
        target.left_out().into_iter().for_each(|message| notifier.say(message));
        let (output, receive) = match output {
            Output::Batches(receive) => (Output::Writer(Box::new(std::io::sink())), Some(receive)),
            output => (output, None),
        };
        let mut setup = Setup {
            options: &options,
            target: &target,
            invoker: invoker.as_ref(),
            launch: launch.as_mut(),
            notifier: &notifier,
        };
        let mut sources = sources::prepare(&mut setup, receive)?;
        let held = launch.map(Launch::fork).transpose()?;
        target.command_pid = held.as_ref().map(Held::pid);
        sources.iter_mut().try_for_each(|source| source.attach(&target))?;
        Ok(Prepared { options, output, invoker, target, held, sources, notifier, outlet })
    }

    /// A handle for other threads.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Hands over the command, to signal it or to wait for it when it outlives the recording.
    pub fn take_command(&mut self) -> Option<Child> {
        self.command.take()
    }

    /// Waits until the command, the target, the duration or [`Control::stop`] ends the recording.
    pub fn wait(mut self) -> Result<Summary, Error> {
        let outcome =
            threads::join(self.coordinator.take().expect("only `wait` and `drop` take it"));
        let exit_status = self.command.as_mut().and_then(|command| command.try_wait().ok()?);
        outcome.map(|summary| Summary { exit_status, ..summary })
    }

    /// Ends the recording now. A command goes on.
    pub fn stop(self) -> Result<Summary, Error> {
        self.control.stop();
        self.wait()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.control.stop();
        let _ = self.coordinator.take().map(JoinHandle::join);
    }
}

impl Prepared {
    /// Creates the output, enables the events and lets the command run.
    pub fn start(self) -> Result<Recording, Error> {
        let Self { options, output, invoker, target, held, mut sources, notifier, outlet } = self;
        let (requests, inbox) = mpsc::channel();
        let control = Control::new(requests);
        let listen = |path| ControlSocket::listen(path, invoker.as_ref(), control.clone());
        let socket = options.control_socket.as_deref().map(listen).transpose()?;
        // Tasks are followed first and listed second, so that none falls between.
        let (start_ns, mut layout) = (now_ns(), Layout::default());
        sources.iter_mut().try_for_each(|source| source.declare(start_ns, &mut layout))?;
        let program = options.command.first().cloned();
        layout.definitions.tasks =
            target.tasks(layout.sees_all_tasks(), program.as_ref().map(Path::new));
        let context = Context {
            start_ns,
            flush_interval: flush_interval(&options, &output),
            control: control.clone(),
            meter: Arc::default(),
            misses: Arc::default(),
            inlet: notifier.inlet.clone(),
            notifier,
            next_stream: Arc::new(AtomicU32::new(layout.first_free_stream())),
            compression_level: options.compression_level,
        };
        let (writer, replacement) =
            Writer::start(output, &options, invoker, layout, &context, outlet)?;

        let mut coordinator = Coordinator::new(options, target, writer, socket, context);
        let started = coordinator.start(sources).and_then(|()| {
            let release =
                |(held, program): (Held, _)| held.release().map_err(|e| cannot_run(program, e));
            held.zip(program.as_deref()).map(release).transpose()
        });
        let command = match started {
            Ok(command) => command,
            Err(error) => return coordinator.finish().and(Err(error)),
        };
        replacement.commit();
        let coordinator = Some(threads::spawn("control", move || coordinator.run(inbox))?);
        let recording = Recording { control: control.clone(), command, coordinator };
        if let Some(pid) = recording.command.as_ref().map(Pid::from_child) {
            threads::spawn("command", move || {
                // The command is left for its owner to reap, so its id stays its own till then.
                let flags = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
                let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), flags));
                control.stop();
            })?;
        }
        Ok(recording)
    }
}

fn flush_interval(options: &Options, output: &Output) -> Duration {
    let is_file = matches!(output, Output::File(_) | Output::Directory(_));
    if options.low_latency || options.switch_event.is_some() || !is_file {
        LIVE_FLUSH
    } else if options.overwrite {
        HISTORY_FLUSH
    } else if options.switch_bytes.is_some() {
        PART_FLUSH
    } else {
        FILE_FLUSH
    }
}
