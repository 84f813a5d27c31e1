//! Names, creates and removes the files of a recording, with the invoking user's credentials.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ringscope_perf::user::User;

use super::replace::Replacement;
use crate::command::as_user;
use crate::control::Draft;
use crate::error::Error;
use crate::options::{Options, Output};

/// Where stalls and deadlines take snapshots, which nobody may be there to remove.
const DEFAULT_MAX_SNAPSHOTS: usize = 32;

/// The empty files of one part.
pub struct Opened {
    /// The file or the directory; `None` for a pipe.
    pub path: Option<PathBuf>,
    pub files: Vec<OpenFile>,
}

impl Opened {
    pub fn ordinary_files(&self) -> Vec<(PathBuf, Arc<File>)> {
        self.files.iter().filter_map(|it| it.path.clone().zip(it.file.clone())).collect()
    }
}

pub struct OpenFile {
    pub path: Option<PathBuf>,
    pub sink: Box<dyn Write + Send>,
    /// What `sink` writes to, if that is an ordinary file.
    file: Option<Arc<File>>,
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
    /// The files with which the recording ends, unless another part begins.
    pub last: Vec<(PathBuf, Arc<File>)>,
}

impl Files {
    /// Also creates the first part, or for a flight recorder the last.
    pub fn create(
        output: Output,
        options: &Options,
        owner: Option<User>,
        reader_count: usize,
    ) -> Result<(Self, Opened, Replacement), Error> {
        let is_unattended = options.overwrite && options.watches_latency();
        let default = if is_unattended { DEFAULT_MAX_SNAPSHOTS } else { usize::MAX };
        let max_parts = options.switch_max_files.map_or(default, usize::from);
        let (parts, last) = Default::default();
        let mut files = Self { base: None, reader_count: None, owner, max_parts, parts, last };
        let base = match output {
            Output::File(path) => path,
            Output::Directory(path) => {
                files.reader_count = Some(reader_count);
                path
            }
            Output::Writer(sink) => {
                let file = OpenFile { path: None, sink, file: None };
                let opened = Opened { path: None, files: vec![file] };
                return Ok((files, opened, Replacement::new(None)));
            }
            Output::Batches(_) => unreachable!("batches are handed over before they are packed"),
        };
        files.base = Some(base.clone());
        let is_part = options.switches_output() && !options.overwrite;
        let (first, replacement) = if is_part { files.create_next()? } else { files.open(base)? };
        files.last = first.ordinary_files();
        first.path.iter().filter(|_| is_part).for_each(|path| files.add_part(path));
        Ok((files, first, replacement))
    }

    /// Creates `NAME.TIME.EXTENSION`, or `DIR/TIME/`. The names sort by age.
    pub fn create_next(&self) -> Result<(Opened, Replacement), Error> {
        let base =
            self.base.as_ref().filter(|base| self.reader_count.is_some() || !is_stream(base));
        let base = base.ok_or_else(|| Error::refused("a pipe or a device has no further parts"))?;
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S.%6fZ").to_string();
        let path = match (self.reader_count, base.extension()) {
            (Some(_), _) => base.join(time),
            (None, Some(extension)) => base.with_extension(time).with_added_extension(extension),
            (None, None) => base.with_added_extension(time),
        };
        self.open(path)
    }

    /// Files in memory, as many as a part has.
    pub fn create_draft(&self) -> Result<(Opened, Draft), Error> {
        let create = |_| {
            rustix::fs::memfd_create("snapshot", rustix::fs::MemfdFlags::CLOEXEC)
                .map(|fd| Arc::new(fd.into()))
        };
        let draft: Result<Draft, _> = (0..self.reader_count.unwrap_or(1)).map(create).collect();
        let draft = draft.map_err(|cause| Error::io("take a snapshot in memory", cause))?;
        let open =
            |file: &Arc<File>| OpenFile { path: None, sink: Box::new(file.clone()), file: None };
        Ok((Opened { path: None, files: draft.iter().map(open).collect() }, draft))
    }

    /// Counts a part, and removes those beyond the limit. One that the user has moved is gone anyway.
    pub fn add_part(&mut self, path: &Path) {
        if self.max_parts != usize::MAX {
            self.parts.push_back(path.to_owned());
        }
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

    /// Writes the last files anew if they were deleted while they were open, as by a recorded
    /// `git clean` or `make clean`. Returns their paths.
    pub fn restore_deleted(&self) -> Result<Vec<&Path>, Error> {
        let is_deleted = |file: &File| file.metadata().is_ok_and(|it| it.nlink() == 0);
        let mut restored = Vec::new();
        for (path, file) in self.last.iter().filter(|(_, file)| is_deleted(file)) {
            let (mut file, mut replacement) = (&**file, Replacement::new(self.owner.clone()));
            let outcome = as_user(self.owner.as_ref(), || {
                replacement.create_directory(path.parent().unwrap_or(Path::new("")))?;
                file.rewind()?;
                io::copy(&mut file, &mut replacement.create_file(path)?)
            });
            let action = || format!("restore {}, which was deleted meanwhile", path.display());
            outcome.map_err(|cause| Error::io(action(), cause))?;
            replacement.commit();
            restored.push(path.as_path());
        }
        Ok(restored)
    }

    fn open(&self, path: PathBuf) -> Result<(Opened, Replacement), Error> {
        let mut replacement = Replacement::new(self.owner.clone());
        let files = as_user(self.owner.as_ref(), || {
            let Some(count) = self.reader_count else {
                return Ok(vec![create(path.clone(), &mut replacement)?]);
            };
            replacement.create_directory(&path)?;
            let files =
                (0..count).map(|reader| create(reader_file(&path, reader), &mut replacement));
            let files = files.collect::<io::Result<_>>()?;
            // An earlier recording may have had more readers.
            let surplus = (count..).map(|reader| reader_file(&path, reader));
            for file in surplus.take_while(|file| file.exists()) {
                replacement.move_away(&file)?;
            }
            Ok(files)
        });
        let files =
            files.map_err(|cause| Error::io(format!("create {}", path.display()), cause))?;
        Ok((Opened { path: Some(path), files }, replacement))
    }
}

fn reader_file(dir: &Path, reader: usize) -> PathBuf {
    dir.join(format!("reader-{reader}.rscope"))
}

fn create(path: PathBuf, replacement: &mut Replacement) -> io::Result<OpenFile> {
    if is_stream(&path) {
        let sink = Box::new(File::options().write(true).open(&path)?);
        return Ok(OpenFile { path: Some(path), sink, file: None });
    }
    let file = Arc::new(replacement.create_file(&path)?);
    Ok(OpenFile { path: Some(path), sink: Box::new(file.clone()), file: Some(file) })
}

/// Whether `path` names a pipe, a device or an open descriptor, which cannot be replaced.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|dir| path.starts_with(dir))
        || path.metadata().is_ok_and(|file| !file.is_file())
}
