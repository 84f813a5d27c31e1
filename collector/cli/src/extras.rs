//! `ringscope extras`: what a package installs beside the binary.

use crate::serve::VIEWER_FILES;
use crate::terminal::note;
use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write viewer/, completions/ and man/; made if need be
    dir: PathBuf,
}

/// `command` describes all of the command line.
pub fn run(Args { dir }: Args, command: Command) -> Result<ExitCode> {
    write_all(&dir, command).with_context(|| format!("cannot write to {}", dir.display()))?;
    note!("wrote viewer/, completions/ and man/ in {}", dir.display());
    Ok(ExitCode::SUCCESS)
}

fn write_all(dir: &Path, command: Command) -> io::Result<()> {
    let folder = |path: PathBuf| fs::create_dir_all(&path).map(|()| path);
    for (name, contents) in VIEWER_FILES {
        let path = dir.join("viewer").join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, contents)?;
    }
    let completions = folder(dir.join("completions"))?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut command.clone(), "ringscope", &completions)?;
    }
    clap_mangen::generate_to(command, folder(dir.join("man/man1"))?)
}
