//! `ringscope extras`: what a package installs beside the binary.

use crate::serve::VIEWER_FILES;
use crate::terminal::note;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write viewer/; made if need be
    dir: PathBuf,
}

pub fn run(Args { dir }: Args) -> Result<ExitCode> {
    write_all(&dir).with_context(|| format!("cannot write to {}", dir.display()))?;
    note!("wrote viewer/ in {}", dir.display());
    Ok(ExitCode::SUCCESS)
}

fn write_all(dir: &Path) -> io::Result<()> {
    for (name, contents) in VIEWER_FILES {
        let path = dir.join("viewer").join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, contents)?;
    }
    Ok(())
}
