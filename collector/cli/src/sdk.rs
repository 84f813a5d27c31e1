//! `ringscope sdk`: the probe library for C and C++, which the binary carries.

use crate::terminal::note;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

pub static SHARED_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libringscope.so"));
static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libringscope.a"));
static HEADER: &[u8] = include_bytes!("../../probe/include/ringscope.h");

#[derive(clap::Args)]
pub struct Args {
    /// Where to write ringscope.h, libringscope.a and libringscope.so; made if need be
    dir: PathBuf,
}

pub fn run(Args { dir }: Args) -> Result<ExitCode> {
    fs::create_dir_all(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
    let files =
        [("ringscope.h", HEADER), ("libringscope.a", ARCHIVE), ("libringscope.so", SHARED_LIBRARY)];
    for (name, content) in files {
        let path = dir.join(name);
        replace(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let dir = dir.display();
    note!("wrote the SDK; build with: cc -I{dir} program.c {dir}/libringscope.a -pthread");
    Ok(ExitCode::SUCCESS)
}

/// Writing into a shared library would crash the programs that have it loaded.
fn replace(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let _ = fs::remove_file(path);
    fs::write(path, content)
}
