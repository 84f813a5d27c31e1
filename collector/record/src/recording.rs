//! Starting a recording, and waiting for it.

use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use ringscope_perf::launch::Held;
use ringscope_perf::now_ns;
use ringscope_perf::user::User;
use ringscope_protocol::payload::NoteKind;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::command::{Launch, cannot_run};
use crate::control_socket::ControlSocket;
use crate::coordinator::Coordinator;
use crate::kernel::{Kernel, Plan};
use crate::output::{self, Entry, Inlet, Outlet, Writer};
use crate::source::{self, Context, Setup, Source};
use crate::target::Target;
use crate::{Control, Error, Options, Output, threads};

/// How long events wait to be written. After a crash, the file lacks at most this much.
const FILE_FLUSH: Duration = Duration::from_millis(400);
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
    kernel: Kernel,
    sources: Vec<Box<dyn Source>>,
    notifier: Notifier,
    outlet: Outlet,
}

/// What a recording tells its host while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// Something that the user should know. It is stored in the recording too.
    Message(String),
    /// A file was created and has its header.
    Opened(PathBuf),
    /// A part or a snapshot is complete, and the recording goes on.
    Finished(PathBuf),
    /// Nothing more is recorded. What is on its way is still being named and written.
    Finishing,
}

/// The totals of a recording.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// From the start of the recording.
    pub duration: Duration,
    /// Events that were recorded, including those overwritten since.
    pub events: u64,
    /// Events that found a ring full.
    pub lost: u64,
    /// The part of `lost` that is calls and regions, which do not pass through the kernel's rings.
    pub lost_in_programs: u64,
    /// Events that made way for newer ones.
    pub overwritten: u64,
    /// Over all parts and snapshots.
    pub written_bytes: u64,
    /// How many parts or snapshots were begun.
    pub files: u64,
    /// The newest file or directory.
    pub path: Option<PathBuf>,
    /// Whether events are being recorded.
    pub enabled: bool,
    /// The command's status, if it has ended and was not [taken](Recording::take_command).
    pub exit_status: Option<ExitStatus>,
}

/// Carries notices to the host, and messages into the recording as well.
#[derive(Clone)]
pub struct Notifier {
    pub host: Arc<dyn Fn(Notice) + Send + Sync>,
    inlet: Inlet,
}

impl Notifier {
    pub fn say(&self, message: impl Into<String>) {
        let message = message.into();
        self.inlet.send_now(Entry::note(NoteKind::Message, &message));
        (self.host)(Notice::Message(message));
    }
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
        let (inlet, outlet) = output::queue();
        let notifier = Notifier { host: Arc::new(on_notice), inlet };
        let invoker = options.act_as_sudo_user.then(User::behind_sudo).flatten();
        let mut launch = Launch::new(&options, invoker.as_ref())?;
        let mut target = Target::new(&options)?;
        let mut plan = Plan::new(&options, &target, &notifier)?;
        let output = match output {
            Output::Batches(receive) => {
                plan.hand_over_all(receive);
                Output::Writer(Box::new(std::io::sink()))
            }
            output => output,
        };
        let mut sources = source::prepare_all(&mut Setup {
            options: &options,
            target: &target,
            invoker: invoker.as_ref(),
            launch: launch.as_mut(),
            plan: &mut plan,
            notifier: &notifier,
        })?;
        let held = launch.map(Launch::fork).transpose()?;
        target.command_pid = held.as_ref().map(Held::pid);
        let kernel = Kernel::open(plan, &options, &target, &notifier)?;
        sources.iter_mut().try_for_each(|source| source.attach(&target))?;
        Ok(Prepared { options, output, invoker, target, held, kernel, sources, notifier, outlet })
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
        let Self { options, output, invoker, target, held, kernel, sources, notifier, outlet } =
            self;
        let (requests, inbox) = mpsc::channel();
        let control = Control(requests);
        let listen = |path| ControlSocket::listen(path, invoker.as_ref(), control.clone());
        let socket = options.control_socket.as_deref().map(listen).transpose()?;
        let context = Context {
            start_ns: now_ns(),
            flush_interval: flush_interval(&options, &output),
            control: control.clone(),
            inlet: notifier.inlet.clone(),
            notifier,
            next_stream: Arc::new(AtomicU32::new(kernel.first_free_stream())),
            compression_level: options.compression_level,
        };
        // Tasks are followed first and listed second, so that none falls between.
        kernel.follow_tasks()?;
        let program = options.command.first().cloned();
        let mut definitions = kernel.definitions(context.start_ns);
        definitions.tasks = target.tasks(kernel.sees_all_tasks(), program.as_ref().map(Path::new));
        let layout = kernel.layout();
        let writer =
            Writer::start(output, &options, invoker, definitions, layout, &context, outlet)?;

        let mut coordinator = Coordinator::new(options, target, kernel, writer, socket, context);
        let started = coordinator.start(sources).and_then(|()| {
            let release =
                |(held, program): (Held, _)| held.release().map_err(|e| cannot_run(program, e));
            held.zip(program.as_deref()).map(release).transpose()
        });
        let command = match started {
            Ok(command) => command,
            Err(error) => return coordinator.finish().and(Err(error)),
        };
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
    } else if options.switch_bytes.is_some() {
        PART_FLUSH
    } else {
        FILE_FLUSH
    }
}
