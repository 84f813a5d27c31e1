//! Where an export goes. A file appears whole or not at all, so a failure costs no older one.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ringscope_model::Model;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};
use tempfile::{NamedTempFile, TempPath};

use crate::inputs::Input;
use crate::progress::Progress;
use crate::{load, sudo};

const BUFFER_BYTES: usize = 256 << 10;

pub struct Destination {
    path: PathBuf,
    file: BufWriter<File>,
    /// `None` for a pipe or a device.
    unfinished: Option<Unfinished>,
}

enum Unfinished {
    /// In this directory. No signal can leave it behind.
    Nameless(PathBuf),
    /// On a file system that has no nameless files.
    Named(TempPath),
}

impl Unfinished {
    fn create(dir: &Path) -> io::Result<(File, Self)> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        if let Ok(file) = rustix::fs::open(dir, flags, Mode::RUSR | Mode::WUSR) {
            return Ok((file.into(), Self::Nameless(dir.to_owned())));
        }
        let (file, path) = NamedTempFile::new_in(dir).map_err(|error| error.kind())?.into_parts();
        Ok((file, Self::Named(path)))
    }

    fn persist(self, file: &File, path: &Path) -> io::Result<()> {
        let own = format!("/proc/self/fd/{}", file.as_raw_fd());
        let link = |name: &Path| Ok(linkat(CWD, &own, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        let named = match self {
            Self::Nameless(dir) => tempfile::Builder::new().make_in(dir, link)?.into_temp_path(),
            Self::Named(named) => named,
        };
        Ok(named.persist(path)?)
    }
}

impl Destination {
    /// Fails now, and not after a long load, if `path` cannot be written or is one of `inputs`.
    /// A new file has mode 0600, as a recording has.
    pub fn create(path: &Path, inputs: &[Input]) -> Result<Self> {
        let existing = fs::metadata(path).ok();
        let is_it = |input: &Input| {
            let pair = input.file.metadata().ok().filter(|it| it.is_file()).zip(existing.as_ref());
            pair.is_some_and(|(a, b)| (a.dev(), a.ino()) == (b.dev(), b.ino()))
        };
        ensure!(!inputs.iter().any(is_it), "{} is an input; choose another name", path.display());
        let is_locked =
            |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        let is_recorded = path.is_file() && File::open(path).is_ok_and(is_locked);
        ensure!(!is_recorded, "a recorder is writing {}; choose another name", path.display());
        // A link stays, and its target is replaced.
        let real_path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let open = || match &existing {
            _ if path == Path::new("-") => {
                Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), None))
            }
            Some(existing) if !existing.is_file() => Ok((File::create(path)?, None)),
            _ => {
                let dir = real_path
                    .parent()
                    .filter(|dir| *dir != Path::new(""))
                    .unwrap_or(Path::new("."));
                let (file, unfinished) = Unfinished::create(dir)?;
                Ok((file, Some(unfinished)))
            }
        };
        let (file, unfinished) =
            sudo::as_invoker(open).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { path: real_path, file: BufWriter::with_capacity(BUFFER_BYTES, file), unfinished })
    }

    /// Lets `write` write what it reads from `model`, and then puts the file in its place.
    pub fn write(
        mut self,
        model: &Model,
        write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> Result<()> {
        // What reads a pipe may be using the terminal.
        let is_file = self.file.get_ref().metadata().is_ok_and(|it| it.is_file());
        let _progress = is_file.then(|| Progress::busy("writing"));
        let cannot_write = || format!("cannot write {}", self.path.display());
        write(&mut self.file).and_then(|()| self.file.flush()).with_context(cannot_write)?;
        load::check_store(model)?;
        let Some(unfinished) = self.unfinished else { return Ok(()) };
        sudo::as_invoker(|| unfinished.persist(self.file.get_ref(), &self.path))
            .with_context(cannot_write)
    }
}
