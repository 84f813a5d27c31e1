//! `ringscope view`: serves the viewer, with files or without.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, io, thread};

use anyhow::{Context, Result};
use ringscope_ingest::binaries::SavedNames;

use crate::inputs::Input;
use crate::load;
use crate::reading::Reading;
use crate::serve::{self, Catalog, Server};
use crate::signals::StopSignals;
use crate::terminal::note;

#[derive(clap::Args)]
pub struct Args {
    /// Files or directories that form one timeline; `-` shows standard input as it arrives
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    serving: serve::Options,

    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let inputs = args.reading.open(&args.files)?;
    let names = load::prepare_for_viewer(&inputs, args.reading.binaries())?;
    let server = Server::bind(&args.serving)?;
    let catalog = Catalog::new()?;
    for input in inputs {
        match input.len_bytes {
            Some(_) => catalog.add(input.name(), input.file, input.shift_ns),
            None => spool(input, &catalog)?,
        }
    }
    if let Some(names) = names {
        let mut file = nameless_file()?;
        file.write_all(&names).context("cannot write a temporary file; set TMPDIR")?;
        catalog.add(SavedNames::INPUT_NAME.to_owned(), file, 0);
    }
    let stop = StopSignals::catch()?;
    server.start(catalog)?;
    stop.wait();
    Ok(ExitCode::SUCCESS)
}

fn nameless_file() -> Result<File> {
    tempfile::tempfile().with_context(|| {
        format!("cannot create a file in {}; set TMPDIR", env::temp_dir().display())
    })
}

/// Copies a pipe into a nameless file, so that every viewer can read it from the start.
fn spool(mut input: Input, catalog: &Catalog) -> Result<()> {
    let mut file = nameless_file()?;
    let growing = catalog.add_growing(input.name(), file.try_clone()?, input.shift_ns);
    thread::Builder::new().name("spool".into()).spawn(move || {
        if let Err(error) = io::copy(&mut input.file, &mut file) {
            note!("stopped reading {}: {error}", input.path.display());
        }
        drop(growing);
    })?;
    Ok(())
}
