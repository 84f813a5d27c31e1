//! Code that a runtime compiled, and the `/tmp/perf-PID.map` in which it names it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use procfs::FromRead;
use procfs::process::Status;
use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};

use crate::copy::{ALL_COPIES_BYTES, SparseCopy};
use crate::open::path_of;

const MAX_MAP_BYTES: u64 = 256 << 20;

/// The generated code of one process.
pub(crate) struct JitCode {
    pub id: u64,
    location: Mutex<MapLocation>,
    /// As the process itself sees it.
    pid: u32,
}

enum MapLocation {
    /// A directory that we reach by its name.
    Named(PathBuf),
    /// The process's own `/tmp`. It is held open while the process lives, since the map may be
    /// written at the last moment, and the mounts go with the process.
    Held(Arc<File>),
    Copied(Option<SparseCopy>),
}

/// The directories that hold maps, by device and inode. Most processes share one.
#[derive(Default)]
pub(crate) struct TmpDirs(FxHashMap<(u64, u64), Weak<File>>);

impl TmpDirs {
    /// `None` for our own `/tmp` too.
    fn open(&mut self, root: &Path) -> Option<Arc<File>> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let dir = File::from(rustix::fs::open(root.join("tmp"), flags, Mode::empty()).ok()?);
        let key = dir.metadata().map(|metadata| (metadata.dev(), metadata.ino())).ok()?;
        if Path::new("/tmp").metadata().is_ok_and(|ours| (ours.dev(), ours.ino()) == key) {
            return None;
        }
        self.0.retain(|_, dir| dir.strong_count() > 0);
        let dir = self.0.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(dir));
        self.0.insert(key, Arc::downgrade(&dir));
        Some(dir)
    }
}

impl JitCode {
    pub fn under(id: u64, root: &Path, pid: u32) -> Self {
        Self { id, location: MapLocation::Named(root.join("tmp")).into(), pid }
    }

    pub fn of_running_process(id: u64, pid: u32, dirs: &mut TmpDirs) -> Self {
        let status = std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        // The kernel cuts a name within a character, and the parser takes only UTF-8.
        let status = Status::from_read(String::from_utf8_lossy(&status).as_bytes()).ok();
        let own_pid = status.and_then(|it| it.nspid?.pop()).map_or(pid, i32::cast_unsigned);
        match dirs.open(format!("/proc/{pid}/root").as_ref()) {
            Some(dir) => Self { id, location: MapLocation::Held(dir).into(), pid: own_pid },
            None => Self::under(id, "/".as_ref(), own_pid),
        }
    }

    /// The process has ended, and its file systems must be free to go.
    pub fn let_go(&self) {
        let mut location = self.location.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(*location, MapLocation::Held(_)) {
            let copy = self.open_in(&location).and_then(|map| {
                let whole = 0..map.metadata().ok()?.len();
                SparseCopy::new(&map, &[whole], ALL_COPIES_BYTES)
            });
            *location = MapLocation::Copied(copy);
        }
    }

    fn open_map(&self) -> Option<File> {
        self.open_in(&self.location.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Anyone can make a file in `/tmp`, so a link or a pipe is not followed.
    fn open_in(&self, location: &MapLocation) -> Option<File> {
        let dir = match location {
            MapLocation::Named(dir) => dir.clone(),
            MapLocation::Held(dir) => path_of(dir),
            MapLocation::Copied(copy) => return File::open(path_of(&copy.as_ref()?.file)).ok(),
        };
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let path = dir.join(format!("perf-{}.map", self.pid));
        let handle = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
        handle.metadata().ok().filter(|metadata| metadata.is_file())?;
        File::open(path_of(&handle)).ok()
    }
}

/// What was read of one map so far.
#[derive(Default)]
pub(crate) struct JitMap {
    read_bytes: u64,
    /// The length and the name, by address.
    functions: BTreeMap<u64, (u64, Box<str>)>,
}

impl JitMap {
    /// Reads the whole lines that were added since the last time.
    pub fn refresh(&mut self, code: &JitCode) {
        let Some(mut file) = code.open_map() else { return };
        if file.metadata().is_ok_and(|written_anew| written_anew.len() < self.read_bytes) {
            self.read_bytes = 0;
        }
        if file.seek(SeekFrom::Start(self.read_bytes)).is_err() {
            return;
        }
        let mut reader = BufReader::new(file.take(MAX_MAP_BYTES - self.read_bytes));
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.read_bytes += line.len() as u64;
            if let Some((address, len_bytes, name)) = parse_line(&String::from_utf8_lossy(&line)) {
                let replaced = address..address.saturating_add(len_bytes);
                self.functions.extract_if(replaced, |_, _| true).for_each(drop);
                self.functions.insert(address, (len_bytes, name.into()));
            }
            line.clear();
        }
    }

    pub fn name(&self, address: u64) -> Option<&str> {
        let (start, (len_bytes, name)) = self.functions.range(..=address).next_back()?;
        (address - start < *len_bytes).then_some(name)
    }
}

/// `ADDRESS LENGTH name`, with both numbers in hexadecimal.
fn parse_line(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (address, rest) = line.trim().split_once(' ')?;
    let (len_bytes, name) = rest.trim_start().split_once(' ')?;
    Some((hex(address)?, hex(len_bytes)?, name.trim_start()))
}
