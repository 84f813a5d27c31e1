//! The files that a server offers. Inputs are only ever added, so an index names one for good.

use super::token::random_hex;
use anyhow::Result;
use ringscope_protocol::socket::InputInfo;
use rustix::fs::OFlags;
use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};
use tokio::sync::watch;

/// How long viewers get to fetch the end of a recording when the server is told to stop.
const CATCH_UP_TIME: Duration = Duration::from_secs(3);
const CATCH_UP_POLL: Duration = Duration::from_millis(10);

/// A handle to the list; clones share it.
#[derive(Clone)]
pub struct Catalog {
    recording: Arc<str>,
    inputs: watch::Sender<Vec<Arc<Served>>>,
    /// It has a receiver for each viewer that still has something coming.
    pending_viewers: watch::Sender<()>,
}

pub(super) struct Served {
    name: String,
    contents: Contents,
    shift_ns: i64,
    /// It is no longer offered to viewers that join.
    is_retired: AtomicBool,
}

enum Contents {
    Growing(Arc<File>),
    Complete(Arc<File>),
    /// The part with which a recording ended.
    Last(Arc<File>, PathBuf),
    /// A finished part is not held open, so that deleting it frees its space.
    Closed(PathBuf, Metadata),
}

/// Keeps an input growing, and so the recording live. Drop it after the last byte is written, and
/// after the input that continues it has been added.
pub struct Growing {
    catalog: Catalog,
    index: usize,
    name: String,
    file: Arc<File>,
    path: Option<PathBuf>,
}

impl Catalog {
    pub fn new() -> Result<Self> {
        let (inputs, pending_viewers) = Default::default();
        Ok(Self { recording: random_hex()?.into(), inputs, pending_viewers })
    }

    /// Offers a file that is complete, for viewers to show `shift_ns` later.
    pub fn add(&self, name: String, file: File, shift_ns: i64) {
        self.push(Served::new(name, Contents::Complete(Arc::new(file)), shift_ns));
    }

    /// Offers a file that is still being written.
    pub fn add_growing(&self, name: String, file: File, shift_ns: i64) -> Growing {
        let file = Arc::new(file);
        let index = self.push(Served::new(name.clone(), Contents::Growing(file.clone()), shift_ns));
        Growing { catalog: self.clone(), index, name, file, path: None }
    }

    /// Offers a file that a recorder is writing, and may later delete.
    pub fn add_part(&self, path: &Path) -> io::Result<Growing> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut growing = self.add_growing(name, crate::sudo::as_invoker(|| File::open(path))?, 0);
        growing.path = Some(path.to_owned());
        Ok(growing)
    }

    /// Offers none of the present parts to viewers that join from now on, and lets go of the files.
    pub fn retire_all(&self) {
        self.inputs.send_modify(|inputs| {
            for input in inputs {
                if let Contents::Last(file, path) = &input.contents
                    && let Ok(metadata) = file.metadata()
                {
                    let closed = Contents::Closed(path.clone(), metadata);
                    *input = Arc::new(Served::new(input.name.clone(), closed, input.shift_ns));
                }
                input.is_retired.store(true, Ordering::Relaxed);
            }
        });
    }

    fn push(&self, input: Served) -> usize {
        let mut index = 0;
        self.inputs.send_modify(|inputs| {
            index = inputs.len();
            inputs.push(Arc::new(input));
        });
        index
    }

    /// Waits, for a short while at most, until every viewer has all that it asked for.
    pub fn let_viewers_catch_up(&self) {
        let start = Instant::now();
        while self.pending_viewers.receiver_count() > 0 && start.elapsed() < CATCH_UP_TIME {
            thread::sleep(CATCH_UP_POLL);
        }
    }

    /// [`Catalog::let_viewers_catch_up`] waits for as long as the result lives.
    pub(super) fn expect_more(&self) -> watch::Receiver<()> {
        self.pending_viewers.subscribe()
    }

    /// Tells this run of the server from every other.
    pub(super) fn recording(&self) -> &str {
        &self.recording
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Vec<Arc<Served>>> {
        self.inputs.subscribe()
    }
}

impl Served {
    fn new(name: String, contents: Contents, shift_ns: i64) -> Self {
        Self { name, contents, shift_ns, is_retired: AtomicBool::new(false) }
    }

    /// Whether a viewer that joins now is told of it.
    pub fn is_offered(&self) -> bool {
        if let Contents::Closed(path, _) = &self.contents
            && !self.is_retired.load(Ordering::Relaxed)
            && !path.exists()
        {
            self.is_retired.store(true, Ordering::Relaxed);
        }
        !self.is_retired.load(Ordering::Relaxed)
    }

    pub fn info(&self, id: u32) -> InputInfo {
        let mut info =
            InputInfo::new(id, self.name.clone(), self.len_bytes().unwrap_or(0), self.is_growing());
        info.shift_ns = self.shift_ns;
        info
    }

    pub fn is_growing(&self) -> bool {
        matches!(self.contents, Contents::Growing(_))
    }

    pub fn len_bytes(&self) -> io::Result<u64> {
        match &self.contents {
            Contents::Growing(file) | Contents::Complete(file) | Contents::Last(file, _) => {
                Ok(file.metadata()?.len())
            }
            Contents::Closed(_, metadata) => Ok(metadata.len()),
        }
    }

    pub fn open(&self) -> io::Result<Arc<File>> {
        let (path, was) = match &self.contents {
            Contents::Growing(file) | Contents::Complete(file) | Contents::Last(file, _) => {
                return Ok(file.clone());
            }
            Contents::Closed(path, metadata) => (path, metadata),
        };
        // Anything may have taken the name meanwhile, even a pipe that would block.
        let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits().cast_signed();
        let file = File::options().read(true).custom_flags(flags).open(path)?;
        let identity = |of: &Metadata| (of.dev(), of.ino(), of.uid(), of.len());
        match identity(&file.metadata()?) == identity(was) {
            true => Ok(Arc::new(file)),
            false => Err(io::Error::other("another file has taken its name")),
        }
    }
}

impl Drop for Growing {
    fn drop(&mut self) {
        let is_continued = self.index + 1 < self.catalog.inputs.borrow().len();
        let contents = match (self.path.take(), self.file.metadata()) {
            (Some(path), Ok(metadata)) if is_continued => Contents::Closed(path, metadata),
            (Some(path), _) => Contents::Last(self.file.clone(), path),
            _ => Contents::Complete(self.file.clone()),
        };
        let shift_ns = self.catalog.inputs.borrow()[self.index].shift_ns;
        let input = Arc::new(Served::new(std::mem::take(&mut self.name), contents, shift_ns));
        self.catalog.inputs.send_modify(|inputs| inputs[self.index] = input);
    }
}
