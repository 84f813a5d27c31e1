//! Names, creates and removes the files of a recording, with the invoking user's credentials.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ringscope_perf::user::User;

use crate::command::as_user;
use crate::error::Error;
use crate::options::{Options, Output};

/// The empty files of one part.
pub struct Opened {
    /// The file or the directory; `None` for a pipe.
    pub path: Option<PathBuf>,
    pub files: Vec<OpenFile>,
}

pub struct OpenFile {
    pub path: Option<PathBuf>,
    pub sink: Box<dyn Write + Send>,
}

pub struct Files {
    /// The path that the user gave; `None` for a pipe.
    base: Option<PathBuf>,
    /// For a directory, how many files it has.
    reader_count: Option<usize>,
    owner: Option<User>,
    max_parts: usize,
    /// The parts that count towards `max_parts`, oldest first.
    parts: VecDeque<PathBuf>,
}

impl Files {
    /// Also creates the first part, or for a flight recorder the last.
    pub fn create(
        output: Output,
        options: &Options,
        owner: Option<User>,
        reader_count: usize,
    ) -> Result<(Self, Opened), Error> {
        let max_parts = options.switch_max_files.map_or(usize::MAX, usize::from);
        let mut files =
            Self { base: None, reader_count: None, owner, max_parts, parts: VecDeque::new() };
        let base = match output {
            Output::File(path) => path,
            Output::Directory(path) => {
                files.reader_count = Some(reader_count);
                path
            }
            Output::Writer(sink) => {
                return Ok((
                    files,
                    Opened { path: None, files: vec![OpenFile { path: None, sink }] },
                ));
            }
            Output::Batches(_) => unreachable!("batches are handed over before they are packed"),
        };
        files.base = Some(base.clone());
        let first = if options.switches_output() && !options.overwrite {
            files.create_next()?
        } else {
            files.open(base)?
        };
        Ok((files, first))
    }

    /// Creates `NAME.TIME.EXTENSION`, or `DIR/TIME/`. The names sort by age.
    pub fn create_next(&mut self) -> Result<Opened, Error> {
        let base =
            self.base.as_ref().filter(|base| self.reader_count.is_some() || !is_stream(base));
        let base = base.ok_or_else(|| Error::refused("a pipe or a device has no further parts"))?;
        let time = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        let time = time.replace(['-', ':'], "");
        let path = match (self.reader_count, base.extension()) {
            (Some(_), _) => base.join(time),
            (None, Some(extension)) => base.with_extension(time).with_added_extension(extension),
            (None, None) => base.with_added_extension(time),
        };
        let opened = self.open(path.clone())?;
        if self.max_parts != usize::MAX {
            self.parts.push_back(path);
        }
        Ok(opened)
    }

    /// Removes the parts beyond the limit. One that the user has moved away is gone anyway.
    pub fn remove_oldest(&mut self) {
        let surplus = self.parts.len().saturating_sub(self.max_parts);
        for part in self.parts.drain(..surplus) {
            let _ = as_user(self.owner.as_ref(), || match self.reader_count {
                None => fs::remove_file(&part),
                Some(count) => (0..count)
                    .try_for_each(|reader| fs::remove_file(reader_file(&part, reader)))
                    .and_then(|()| fs::remove_dir(&part)),
            });
        }
    }

    fn open(&self, path: PathBuf) -> Result<Opened, Error> {
        let create = |path: PathBuf| {
            let sink = Box::new(create_file(&path)?);
            Ok(OpenFile { path: Some(path), sink })
        };
        let files = as_user(self.owner.as_ref(), || {
            let Some(count) = self.reader_count else { return Ok(vec![create(path.clone())?]) };
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            // An earlier recording may have had more readers.
            let surplus = (count..).map(|reader| reader_file(&path, reader));
            surplus.take_while(|file| file.exists()).try_for_each(|file| set_aside(&file))?;
            (0..count).map(|reader| create(reader_file(&path, reader))).collect()
        });
        let files =
            files.map_err(|cause| Error::io(format!("create {}", path.display()), cause))?;
        Ok(Opened { path: Some(path), files })
    }
}

fn reader_file(dir: &Path, reader: usize) -> PathBuf {
    dir.join(format!("reader-{reader}.rscope"))
}

/// Never writes into an existing file, whose owner, mode and other links are not ours to choose.
fn create_file(path: &Path) -> io::Result<File> {
    if is_stream(path) {
        return OpenOptions::new().write(true).open(path);
    }
    set_aside(path)?;
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

/// Whether `path` names a pipe, a device or an open descriptor, which cannot be replaced.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|dir| path.starts_with(dir))
        || path.metadata().is_ok_and(|file| !file.is_file())
}

fn set_aside(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        // Such as `mktemp` makes. It is not worth an older `.old`.
        Ok(file) if file.len() == 0 => fs::remove_file(path),
        _ => fs::rename(path, path.with_added_extension("old")),
    }
}
