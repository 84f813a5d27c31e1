//! Puts new files in the place of older ones, in a way that a failed start can take back.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ringscope_perf::user::User;

use crate::command::as_user;

/// Dropping it removes what was created and puts back what was there, unless it is committed.
pub struct Replacement {
    owner: Option<User>,
    changes: Vec<Change>,
}

enum Change {
    CreatedDirectory(PathBuf),
    CreatedFile(PathBuf),
    /// An older file waits under another name, so that its own `.old` is not lost yet.
    Moved {
        from: PathBuf,
        to: PathBuf,
    },
}

/// The methods that make changes are to be called with the owner's credentials.
impl Replacement {
    pub fn new(owner: Option<User>) -> Self {
        Self { owner, changes: Vec::new() }
    }

    pub fn create_directory(&mut self, path: &Path) -> io::Result<()> {
        let is_missing = |dir: &&Path| !dir.as_os_str().is_empty() && !dir.exists();
        let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
        self.changes.extend(missing.iter().rev().map(|&dir| Change::CreatedDirectory(dir.into())));
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    /// Never writes into an existing file, whose owner, mode and other links are not ours to
    /// choose. The new one is locked for as long as it is open.
    pub fn create_file(&mut self, path: &Path) -> io::Result<File> {
        self.move_away(path)?;
        let file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
        lock(&file)?;
        self.changes.push(Change::CreatedFile(path.to_owned()));
        Ok(file)
    }

    pub fn move_away(&mut self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Ok(());
        }
        let _locks = [claim(path)?, claim(&old_name(path))?];
        let to = path.with_added_extension(format!("{}.old", std::process::id()));
        fs::rename(path, &to)?;
        self.changes.push(Change::Moved { from: path.to_owned(), to });
        Ok(())
    }

    /// An older file that cannot become `.old` stays under the name that it waited under.
    pub fn commit(mut self) {
        self.finish(|change| match change {
            Change::Moved { from, to } => match to.symlink_metadata()?.len() {
                // Such as `mktemp` makes. It is not worth an older `.old`.
                0 => fs::remove_file(to),
                _ => fs::rename(to, old_name(&from)),
            },
            _ => Ok(()),
        });
    }

    fn finish(&mut self, apply: fn(Change) -> io::Result<()>) {
        let changes = std::mem::take(&mut self.changes);
        if !changes.is_empty() {
            let _ = as_user(self.owner.as_ref(), || {
                changes.into_iter().rev().for_each(|change| _ = apply(change));
                Ok(())
            });
        }
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        self.finish(|change| match change {
            Change::CreatedDirectory(path) => fs::remove_dir(path),
            Change::CreatedFile(path) => fs::remove_file(path),
            // Another recorder has taken the name meanwhile.
            Change::Moved { from, to } if from.exists() => fs::rename(to, old_name(&from)),
            Change::Moved { from, to } => fs::rename(to, from),
        });
    }
}

fn old_name(path: &Path) -> PathBuf {
    path.with_added_extension("old")
}

/// Fails if a recorder is writing `path`. Until the result is dropped, no other can claim it.
fn claim(path: &Path) -> io::Result<Option<File>> {
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    match File::options().read(true).custom_flags(flags).open(path) {
        Ok(file) => {
            lock(&file)?;
            let is_same = identity(file.metadata()?) == identity(path.symlink_metadata()?);
            if is_same { Ok(Some(file)) } else { Err(in_use()) }
        }
        // Another user's recording cannot be opened, but its lock is listed.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let file = identity(path.symlink_metadata()?);
            let mut locks = procfs::locks().unwrap_or_default().into_iter();
            match locks.any(|it| (rustix::fs::makedev(it.devmaj, it.devmin), it.inode) == file) {
                true => Err(in_use()),
                false => Ok(None),
            }
        }
        Err(_) => Ok(None),
    }
}

/// A file system without locks is written to all the same.
fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(in_use()),
        _ => Ok(()),
    }
}

fn in_use() -> io::Error {
    io::Error::other("another recorder is writing it; end that one, or choose another -o")
}
