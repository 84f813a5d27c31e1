//! `ringscope live`: records to a file, and serves that file while it grows.

mod disk_limit;
mod remote_control;

use crate::record::{self, record_steered};
use crate::serve::{self, Catalog, Growing, Server};
use crate::signals::StopSignals;
use crate::terminal::note;
use anyhow::Result;
use clap::error::ErrorKind;
use disk_limit::DiskLimit;
use remote_control::{Next, RemoteControl, lock};
use ringscope_record::{Notice, Options, Output};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    recording: record::Args,
    /// Record in parts, and delete the oldest so that all of them fit in SIZE, such as 20G
    #[arg(long, help_heading = "Output", value_name = "SIZE", value_parser = DiskLimit::parse)]
    max_disk: Option<DiskLimit>,
    #[command(flatten)]
    serving: serve::Options,
    /// Let browsers start, stop, snapshot and mark, and choose the process and the events
    #[arg(long, help_heading = "Serving")]
    allow_control: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut options = args.recording.record.options();
    let output = args.recording.output.apply(&mut options)?;
    let path = followed_path(&options, output).map_err(|reason| {
        let message = format!("live follows one growing file, so {reason}\n");
        clap::Error::raw(ErrorKind::ArgumentConflict, message)
    })?;
    options.low_latency = true;
    // Parts have their time in their names, so a new recording replaces no earlier one.
    options.switch_on_request |= args.allow_control;
    let part_bytes = args.max_disk.as_ref().map(DiskLimit::part_bytes);
    options.switch_bytes = options.switch_bytes.into_iter().chain(part_bytes).min();

    let (sender, next) = mpsc::channel();
    let remote = Arc::new(RemoteControl::new(options.clone(), args.allow_control, sender.clone()));
    let answering = remote.clone();
    let server = Server::bind(&args.serving)?.answering(move |request| answering.answer(request));
    let catalog = Catalog::new()?;
    let publisher = Arc::new(Mutex::new(Publisher {
        catalog: catalog.clone(),
        server: Some(server),
        is_serving: false,
        parts: Vec::new(),
        disk_limit: args.max_disk,
        next: sender,
    }));

    let live = Live { path, publisher, remote };
    let is_service = options.command.is_empty() && !io::stderr().is_terminal();
    let status = live.record(options, || {})?;
    if !lock(&live.publisher).is_serving {
        return Ok(ExitCode::FAILURE);
    }
    // Whatever supervises a service learns of a failure only by its exit.
    if !is_service || status == ExitCode::SUCCESS {
        live.serve_until_quit(&next);
    }
    catalog.let_viewers_catch_up();
    Ok(status)
}

fn followed_path(options: &Options, output: Output) -> Result<PathBuf, &'static str> {
    match output {
        _ if options.overwrite => Err("it cannot --overwrite; `view` a snapshot of `record`"),
        Output::File(path) if path.is_file() || !path.exists() => Ok(path),
        Output::Directory(_) => Err("it cannot write a directory; `view` one from `record`"),
        _ => Err("-o must name an ordinary file; for a pipe, use `record -o - | ringscope view -`"),
    }
}

struct Live {
    path: PathBuf,
    publisher: Arc<Mutex<Publisher>>,
    remote: Arc<RemoteControl>,
}

impl Live {
    fn record(&self, options: Options, on_start: impl FnOnce()) -> Result<ExitCode> {
        let publisher = self.publisher.clone();
        let status = record_steered(
            options,
            Output::File(self.path.clone()),
            move |notice| lock(&publisher).follow(notice),
            |control| {
                self.remote.set_control(Some(control));
                lock(&self.publisher).serve();
                on_start();
            },
        );
        self.remote.set_control(None);
        lock(&self.publisher).finish_parts(|_| true);
        status
    }

    /// Makes the further recordings that browsers ask for.
    fn serve_until_quit(&self, next: &Receiver<Next>) {
        let wait = |_| {
            note!("serving until Ctrl-C");
            next.recv()
        };
        while let Ok(Next::Record(options, reply)) = next.try_recv().or_else(wait) {
            if let Err(error) = self.record(*options, || drop(reply.send(Ok(())))) {
                note!("error: {error:#}");
                let _ = reply.send(Err(error));
            }
        }
    }
}

/// Offers the recorder's files to viewers, as they are opened and finished.
struct Publisher {
    catalog: Catalog,
    /// It starts with the first recording, so one that cannot start opens no browser.
    server: Option<Server>,
    is_serving: bool,
    /// A part is finished only after the next one has been opened.
    parts: Vec<(PathBuf, Growing)>,
    disk_limit: Option<DiskLimit>,
    next: Sender<Next>,
}

impl Publisher {
    fn follow(&mut self, notice: &Notice) {
        match notice {
            Notice::Opened(path) => {
                if let Err(error) = self.add_part(path) {
                    note!("error: cannot serve {}: {error:#}", path.display());
                }
            }
            Notice::Finished(path) => self.finish_parts(|part| part == path),
            _ => {}
        }
    }

    fn add_part(&mut self, path: &Path) -> Result<()> {
        if self.parts.is_empty() {
            self.catalog.retire_all();
        }
        self.parts.push((path.to_owned(), self.catalog.add_part(path)?));
        Ok(())
    }

    fn finish_parts(&mut self, is_finished: impl Fn(&Path) -> bool) {
        for (path, _growing) in self.parts.extract_if(.., |(path, _)| is_finished(path)) {
            self.disk_limit.iter_mut().for_each(|disk_limit| disk_limit.add(&path));
        }
    }

    fn serve(&mut self) {
        let Some(server) = self.server.take() else { return };
        let next = self.next.clone();
        let started = StopSignals::catch()
            .and_then(|signals| signals.on_first(move || drop(next.send(Next::Quit))))
            .and_then(|()| server.start(self.catalog.clone()));
        match started {
            Ok(()) => self.is_serving = true,
            Err(error) => note!("error: cannot serve the recording: {error:#}"),
        }
    }
}
