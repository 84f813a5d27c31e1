//! Turns the `FILE...` of a command line into open files.

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

pub const STDIN_NAME: &str = "standard input";
const CTF_METADATA: &str = "metadata";
const MAX_CTF_DEPTH: usize = 6;

/// One file to read.
pub struct Input {
    pub path: PathBuf,
    pub file: File,
    /// Unknown for a pipe, which can be read only once.
    pub len_bytes: Option<u64>,
    /// How much later the user wants its events.
    pub shift_ns: i64,
    /// The user named its directory, so it need not be a recording.
    pub may_be_stray: bool,
}

/// Opens every path. A directory stands for the files in it, and `-` for standard input.
pub fn open(paths: &[PathBuf]) -> Result<Vec<Input>> {
    // A directory of rotated parts can hold more files than the usual soft limit.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let mut inputs = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            inputs.push(Input::stdin()?);
        } else if path.is_dir() {
            for file in files_in(path)? {
                inputs.push(Input { may_be_stray: true, ..Input::open(&file)? });
            }
        } else {
            inputs.push(Input::open(path)?);
        }
    }
    Ok(inputs)
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        Self::new(path.to_owned(), file)
    }

    fn stdin() -> Result<Self> {
        let stdin = io::stdin();
        ensure!(!stdin.is_terminal(), "standard input is a terminal; pipe a recording into it");
        Self::new(STDIN_NAME.into(), stdin.as_fd().try_clone_to_owned()?.into())
    }

    pub fn new(path: PathBuf, file: File) -> Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self {
            path,
            file,
            len_bytes: metadata.is_file().then_some(metadata.len()),
            shift_ns: 0,
            may_be_stray: false,
        })
    }

    /// The file's name without its directory.
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy().into_owned()
    }
}

/// The files in `dir` by name, except hidden ones and the `.old` copies of earlier recordings.
/// Those of a rotated recording are one level down, in a directory for each part.
fn files_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut parts) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))? {
        let entry = entry?;
        let name = entry.file_name();
        let name = name.as_encoded_bytes();
        if !name.starts_with(b".") && !name.ends_with(b".old") && entry.path().is_file() {
            files.push(entry.path());
        } else if entry.file_type()?.is_dir() && entry.path().join("reader-0.rscope").is_file() {
            parts.push(entry.path());
        }
    }
    if files.is_empty() {
        files = parts.iter().map(|part| files_in(part)).collect::<Result<Vec<_>>>()?.concat();
    }
    if files.is_empty() {
        files.extend(ctf_metadata_below(dir, MAX_CTF_DEPTH));
    }
    ensure!(!files.is_empty(), "the directory {} holds no recording", dir.display());
    // The streams of a CTF trace need no signature, so its description is looked at first.
    files.sort_by_cached_key(|file| (!file.ends_with(CTF_METADATA), file.clone()));
    Ok(files)
}

/// LTTng keeps its traces in directories such as `ust/uid/1000/64-bit`. The loader names the format.
fn ctf_metadata_below(dir: &Path, depth: usize) -> Option<PathBuf> {
    let entries = fs::read_dir(dir).ok()?.flatten();
    let mut below = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
    Some(dir.join(CTF_METADATA))
        .filter(|file| file.is_file())
        .or_else(|| below.find_map(|it| ctf_metadata_below(&it.path(), depth.checked_sub(1)?)))
}
