//! `ringscope view`: serves the viewer, with files or without.

use crate::inputs::{self, Input};
use crate::load;
use crate::serve::{self, Catalog, Server};
use crate::terminal::note;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, io, thread};

#[derive(clap::Args)]
pub struct Args {
    /// Files or directories that form one timeline; `-` shows standard input as it arrives
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    serving: serve::Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let inputs = inputs::open(&args.files)?;
    let server = Server::bind(&args.serving)?;
    let catalog = Catalog::new()?;
    for input in inputs {
        match input.len_bytes {
            Some(_) => {
                load::check_format(&input)?;
                catalog.add(input.name(), input.file);
            }
            None => spool(input, &catalog)?,
        }
    }
    let stop = serve::StopSignals::catch()?;
    server.start(catalog)?;
    stop.wait();
    Ok(ExitCode::SUCCESS)
}

/// Copies a pipe into a nameless file, so that every viewer can read it from the start.
fn spool(mut input: Input, catalog: &Catalog) -> Result<()> {
    let mut file = tempfile::tempfile().with_context(|| {
        format!("cannot create a file in {}; set TMPDIR", env::temp_dir().display())
    })?;
    let growing = catalog.add_growing(input.name(), file.try_clone()?);
    thread::Builder::new().name("spool".into()).spawn(move || {
        if let Err(error) = io::copy(&mut input.file, &mut file) {
            note!("stopped reading {}: {error}", input.path.display());
        }
        drop(growing);
    })?;
    Ok(())
}
