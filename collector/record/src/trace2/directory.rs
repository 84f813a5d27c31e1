//! Follows a directory in which Git makes one file for each process.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{FallocateFlags, fallocate};

use super::spool::Spool;
use super::tail::Tail;

/// The file to which Git writes one last process once there are `trace2.maxFiles`.
pub const DISCARD_FILE: &str = "git-trace2-discard";

/// The file of one process, and what the caller keeps about it.
pub struct Log<S> {
    pub name: OsString,
    pub metadata: Metadata,
    pub state: S,
}

pub enum Change<'a, S> {
    Line(&'a mut Log<S>, &'a [u8]),
    Closed(&'a mut Log<S>),
    /// Events are missing, for this reason.
    Lost(&'static str),
}

/// Files that were there before are left alone.
pub struct Directory<S> {
    path: PathBuf,
    watch: OwnedFd,
    /// The files that are still open for writing. Their names begin with the time, so parents
    /// come before their children.
    growing: BTreeMap<OsString, Growing<S>>,
    /// In a spool, a file loses its name when it is found, and its contents when they are read.
    spool: Option<Spool>,
}

struct Growing<S> {
    log: Log<S>,
    file: File,
    tail: Tail,
    has_exited: bool,
}

impl<S: Default> Directory<S> {
    pub fn new(path: &Path) -> io::Result<Self> {
        let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&watch, path, WatchFlags::CREATE | WatchFlags::CLOSE_WRITE)?;
        Ok(Self { path: path.to_owned(), watch, growing: BTreeMap::new(), spool: None })
    }

    pub fn spool(is_shared: bool) -> io::Result<Self> {
        let spool = Spool::new(is_shared)?;
        let directory = Self::new(spool.path())?;
        Ok(Self { spool: Some(spool), ..directory })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_writers(&self) -> bool {
        !self.growing.is_empty()
    }

    pub fn read(&mut self, on_change: &mut dyn FnMut(Change<'_, S>)) {
        let (mut created, closed, has_overflowed) = self.changes();
        if has_overflowed && self.spool.is_some() {
            let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
            created.extend(entries.map(|entry| entry.file_name()));
        } else if has_overflowed {
            on_change(Change::Lost("Git commands were missed; raise fs.inotify.max_queued_events"));
        }
        let is_full = self.spool.as_ref().is_some_and(Spool::is_full);
        let mut older = std::mem::take(&mut self.growing);
        let names: BTreeSet<_> = older.keys().cloned().chain(created).collect();
        for name in names {
            let mut growing = match older.remove(&name).map_or_else(|| self.open(&name), Ok) {
                Ok(growing) => growing,
                // Its creation is reported after an overflow has had it read.
                Err(error) if error.kind() == io::ErrorKind::NotFound && self.spool.is_some() => {
                    continue;
                }
                Err(_) => {
                    on_change(Change::Lost("the Trace2 file of a Git process could not be read"));
                    continue;
                }
            };
            growing.read(self.spool.is_some(), on_change);
            if !(closed.contains(&name) || has_overflowed && growing.has_exited) {
                self.growing.insert(name, growing);
                continue;
            }
            let is_cut = growing.tail.is_within_line() || growing.tail.read_bytes() == 0;
            if is_cut || (is_full && !growing.has_exited) {
                on_change(Change::Lost(
                    "Git could not write all its events: their directory was full",
                ));
            } else if name == DISCARD_FILE {
                on_change(Change::Lost("Git left out commands because of trace2.maxFiles"));
            }
            on_change(Change::Closed(&mut growing.log));
        }
    }

    /// The files that were created and closed, and whether that is not all.
    fn changes(&self) -> (BTreeSet<OsString>, BTreeSet<OsString>, bool) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut changes = inotify::Reader::new(&self.watch, &mut buffer);
        let (mut created, mut closed, mut has_overflowed) =
            (BTreeSet::new(), BTreeSet::new(), false);
        while let Ok(change) = changes.next() {
            let name = change.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
            has_overflowed |= change.events().contains(ReadFlags::QUEUE_OVERFLOW);
            match change.events().contains(ReadFlags::CREATE) {
                true => created.extend(name),
                false => closed.extend(name),
            }
        }
        (created, closed, has_overflowed)
    }

    fn open(&self, name: &OsStr) -> io::Result<Growing<S>> {
        let path = self.path.join(name);
        let open = |write| {
            let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
            File::options().read(true).write(write).custom_flags(flags).open(&path)
        };
        let opened = open(self.spool.is_some()).or_else(|_| open(false));
        let opened = opened.and_then(|file| Ok((file.metadata()?, file)));
        if self.spool.is_some() {
            let _ = fs::remove_file(&path);
        }
        let (metadata, file) = opened?;
        // A link would be someone else's file, with their credentials.
        if !metadata.is_file() || metadata.nlink() > 1 {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let log = Log { name: name.to_owned(), metadata, state: S::default() };
        Ok(Growing { log, file, tail: Tail::default(), has_exited: false })
    }
}

impl<S> AsFd for Directory<S> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.watch.as_fd()
    }
}

impl<S> Growing<S> {
    fn read(&mut self, frees: bool, on_change: &mut dyn FnMut(Change<'_, S>)) {
        // No further than its present end, or a busy writer could keep us here.
        let len_bytes = self.file.metadata().map_or(0, |file| file.len());
        let new_bytes = len_bytes.saturating_sub(self.tail.read_bytes());
        let _ = self.tail.read((&self.file).take(new_bytes), &mut |line| {
            self.has_exited = line.windows(6).take(128).any(|word| word == b"atexit");
            on_change(Change::Line(&mut self.log, line));
        });
        if frees && new_bytes > 0 {
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            // Where the file system cannot, the file only takes more room.
            let _ = fallocate(&self.file, punch, 0, self.tail.read_bytes());
        }
    }
}
