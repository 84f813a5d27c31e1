//! Opening files that other processes have chosen.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};

use object::ReadCache;
use rustix::fs::{Mode, OFlags};

pub(crate) fn rooted(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// The path is someone else's choice, and opening a pipe or a device can block or have effects.
pub(crate) fn open_regular(path: &Path) -> Option<File> {
    let handle =
        File::from(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?);
    handle.metadata().ok().filter(Metadata::is_file)?;
    File::open(path_of(&handle)).ok()
}

/// A path that leads to an open file, whatever became of its name.
pub(crate) fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}

pub(crate) type Parsed<'a> = object::File<'a, &'a ReadCache<File>>;

/// Reads the parts of an ELF file that `read` asks for.
pub(crate) fn parse<T>(path: &Path, read: impl FnOnce(&Parsed<'_>) -> Option<T>) -> Option<T> {
    let cache = ReadCache::new(File::open(path).ok()?);
    read(&object::File::parse(&cache).ok()?)
}
