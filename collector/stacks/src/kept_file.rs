//! An ELF file that can be read later, without being held open until then.
//!
//! An open file keeps its disk space when it is deleted, and its file system from being unmounted.
//! So its parts are copied: at once if it may vanish, and otherwise when they are first needed.
//! Only a file for which there is no room is held open, until no process maps it any more.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

use crate::copy::{ALL_COPIES_BYTES, Parts, SparseCopy, len_of};
use crate::open::{open_regular, path_of};

/// The most that is copied at once with its DWARF, while mappings and samples wait.
const PROMPT_BYTES: u64 = 32 << 20;
/// Files that can wait leave the other half of the room to those that cannot.
const UNHURRIED_LIMIT_BYTES: u64 = ALL_COPIES_BYTES / 2;
/// A file in one of these that has not changed for [`SETTLED`] is taken to stay.
const PACKAGED_DIRS: [&str; 6] = ["/usr", "/lib", "/lib64", "/bin", "/sbin", "/nix"];
const SETTLED: Duration = Duration::from_hours(1);

/// Tells one content of a file from the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    device: u64,
    inode: u64,
    len_bytes: u64,
    written: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            len_bytes: metadata.len(),
            written: (metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

/// When a file comes to be needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// It was mapped before the recording, by a process that is likely to go on.
    Lasting,
    /// It has just been mapped, perhaps for a moment.
    New,
    /// Only its symbols are wanted, now.
    Symbols,
    /// The recording is over, so holding it open harms nobody.
    Afterwards,
}

pub(crate) struct KeptFile {
    /// Paths that may still lead to it.
    ways: Vec<PathBuf>,
    stamp: Stamp,
    /// It has its name in our own mount namespace, which outlasts its process.
    is_in_our_root: bool,
    is_packaged: bool,
    tables: OnceLock<Option<Content>>,
    /// Used if the tables were copied without it.
    dwarf: OnceLock<Option<Content>>,
}

enum Content {
    Copy { copy: SparseCopy, has_dwarf: bool },
    Original(File),
}

impl KeptFile {
    /// `file` is what its process knows as `path`.
    pub fn new(file: &File, path: &Path, mut ways: Vec<PathBuf>) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        let stamp = Stamp::of(&metadata);
        let changed = UNIX_EPOCH + Duration::from_secs(metadata.ctime().try_into().unwrap_or(0));
        ways.insert(0, path.to_owned());
        Some(Self {
            ways,
            stamp,
            is_in_our_root: path.metadata().is_ok_and(|ours| Stamp::of(&ours) == stamp),
            is_packaged: PACKAGED_DIRS.iter().any(|dir| path.starts_with(dir))
                && changed.elapsed().is_ok_and(|age| age >= SETTLED),
            tables: OnceLock::new(),
            dwarf: OnceLock::new(),
        })
    }

    /// Takes now what may be gone later. `opened` is the file, if the caller has it open.
    pub fn secure(&self, opened: Option<File>, how: Use) {
        let (prompt_bytes, limit_bytes) = match how {
            Use::Lasting if self.is_in_our_root => return,
            Use::New if self.is_in_our_root && self.is_packaged => return,
            Use::Lasting => (0, UNHURRIED_LIMIT_BYTES),
            Use::New => (PROMPT_BYTES, ALL_COPIES_BYTES),
            Use::Symbols => (0, ALL_COPIES_BYTES),
            Use::Afterwards => (0, 0),
        };
        self.tables.get_or_init(|| {
            self.take(opened.or_else(|| self.reopen())?, prompt_bytes, limit_bytes)
        });
    }

    /// Where its headers, symbols and unwind tables can be read for as long as this lives.
    pub fn tables_path(&self) -> Option<PathBuf> {
        self.tables().map(Content::path)
    }

    /// The same with its DWARF.
    pub fn dwarf_path(&self) -> Option<PathBuf> {
        let take = || {
            let file = self.reopen()?;
            let copy = SparseCopy::new(&file, &Parts::of(&file)?.all(), UNHURRIED_LIMIT_BYTES);
            self.content(file, copy.map(|copy| (copy, true)))
        };
        match self.tables()? {
            Content::Copy { has_dwarf: false, .. } => self.dwarf.get_or_init(take).as_ref(),
            whole => Some(whole),
        }
        .map(Content::path)
    }

    pub fn is_held_open(&self) -> bool {
        self.originals().next().is_some()
    }

    /// False once it was written over while held open: it then holds other code, and its pages may
    /// be gone.
    pub fn is_intact(&self) -> bool {
        self.originals().all(|file| self.is_same(file))
    }

    fn tables(&self) -> Option<&Content> {
        let take = || self.take(self.reopen()?, PROMPT_BYTES, UNHURRIED_LIMIT_BYTES);
        self.tables.get_or_init(take).as_ref()
    }

    fn take(&self, file: File, prompt_bytes: u64, limit_bytes: u64) -> Option<Content> {
        let parts = Parts::of(&file)?;
        let copy_of =
            |parts: &[_], has_dwarf| Some((SparseCopy::new(&file, parts, limit_bytes)?, has_dwarf));
        let all = Some(parts.all()).filter(|all| len_of(all) <= prompt_bytes);
        let whole = all.and_then(|all| copy_of(&all, true));
        let copy = whole.or_else(|| copy_of(&parts.tables, parts.dwarf.is_empty()));
        self.content(file, copy)
    }

    /// `None` if the file has changed, perhaps while it was copied.
    fn content(&self, file: File, copy: Option<(SparseCopy, bool)>) -> Option<Content> {
        self.is_same(&file).then(|| match copy {
            Some((copy, has_dwarf)) => Content::Copy { copy, has_dwarf },
            None => Content::Original(file),
        })
    }

    fn reopen(&self) -> Option<File> {
        self.ways.iter().filter_map(|way| open_regular(way)).find(|file| self.is_same(file))
    }

    fn is_same(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|now| Stamp::of(&now) == self.stamp)
    }

    fn originals(&self) -> impl Iterator<Item = &File> {
        [&self.tables, &self.dwarf].into_iter().filter_map(|content| match content.get()? {
            Some(Content::Original(file)) => Some(file),
            _ => None,
        })
    }
}

impl Content {
    fn path(&self) -> PathBuf {
        match self {
            Self::Copy { copy, .. } => path_of(&copy.file),
            Self::Original(file) => path_of(file),
        }
    }
}
