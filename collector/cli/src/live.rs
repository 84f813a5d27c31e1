//! `ringscope live`: records to a file, and serves that file while it grows.

use crate::record::{self, record};
use crate::serve::{self, Catalog, Growing, Server, StopSignals};
use crate::terminal::note;
use anyhow::Result;
use clap::error::ErrorKind;
use ringscope_record::{Notice, Options, Output};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    recording: record::Args,
    #[command(flatten)]
    serving: serve::Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut options = args.recording.record.options();
    let output = args.recording.output.apply(&mut options)?;
    if let Some(reason) = obstacle(&options, &output) {
        let message = format!("live follows one growing file, so {reason}\n");
        return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message).into());
    }
    options.low_latency = true;

    let catalog = Catalog::new()?;
    let server = Some(Server::bind(&args.serving)?);
    let show = Arc::new(Mutex::new(Show {
        catalog: catalog.clone(),
        server,
        parts: Vec::new(),
        stop: None,
    }));
    let shared = show.clone();
    let status = record(options, output, move |notice| {
        shared.lock().expect("nothing panics under it").follow(notice);
    })?;

    let mut show = show.lock().expect("nothing panics under it");
    show.parts.clear();
    let Some(stop) = show.stop.take() else { return Ok(ExitCode::FAILURE) };
    stop.wait();
    catalog.let_viewers_catch_up();
    Ok(status)
}

fn obstacle(options: &Options, output: &Output) -> Option<&'static str> {
    match output {
        _ if options.overwrite => Some("it cannot --overwrite; `view` a snapshot of `record`"),
        Output::File(path) if path.is_file() || !path.exists() => None,
        Output::Directory(_) => Some("it cannot write a directory; `view` one from `record`"),
        _ => {
            Some("-o must name an ordinary file; for a pipe, use `record -o - | ringscope view -`")
        }
    }
}

struct Show {
    catalog: Catalog,
    /// It starts with the first file, so a recording that cannot start opens no browser.
    server: Option<Server>,
    /// A part is finished only after the next one has been opened.
    parts: Vec<(PathBuf, Growing)>,
    /// Set once the server runs.
    stop: Option<StopSignals>,
}

impl Show {
    fn follow(&mut self, notice: &Notice) {
        match notice {
            Notice::Opened(path) => {
                if let Err(error) = self.add_part(path) {
                    note!("error: cannot serve {}: {error:#}", path.display());
                }
            }
            Notice::Finished(path) => self.parts.retain(|(growing, _)| growing != path),
            _ => {}
        }
    }

    fn add_part(&mut self, path: &Path) -> Result<()> {
        self.parts.push((path.to_owned(), self.catalog.add_part(path)?));
        if let Some(server) = self.server.take() {
            let stop = StopSignals::catch()?;
            server.start(self.catalog.clone())?;
            self.stop = Some(stop);
        }
        Ok(())
    }
}
