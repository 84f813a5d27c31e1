//! Code that a runtime compiled, and the `/tmp/perf-PID.map` in which it names it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};

use crate::files::path_of;

const MAX_MAP_BYTES: u64 = 256 << 20;

/// The generated code of one process.
pub(crate) struct JitCode {
    pub id: u64,
    /// Held open because the map may be written after the process, and its mounts, have gone.
    tmp: Option<Arc<File>>,
    /// As the process itself sees it.
    pid: u32,
}

/// The directories that hold maps, by device and inode. Most processes share one.
#[derive(Default)]
pub(crate) struct TmpDirs(FxHashMap<(u64, u64), Weak<File>>);

impl TmpDirs {
    fn open(&mut self, root: &Path) -> Option<Arc<File>> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let dir = File::from(rustix::fs::open(root.join("tmp"), flags, Mode::empty()).ok()?);
        let key = dir.metadata().map(|metadata| (metadata.dev(), metadata.ino())).ok()?;
        self.0.retain(|_, dir| dir.strong_count() > 0);
        let dir = self.0.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(dir));
        self.0.insert(key, Arc::downgrade(&dir));
        Some(dir)
    }
}

impl JitCode {
    pub fn under(id: u64, root: &Path, pid: u32, dirs: &mut TmpDirs) -> Self {
        Self { id, tmp: dirs.open(root), pid }
    }

    pub fn of_running_process(id: u64, pid: u32, dirs: &mut TmpDirs) -> Self {
        let status = std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        let own_pid = ids.and_then(|ids| ids.split_whitespace().last()?.parse().ok());
        let code =
            Self::under(id, format!("/proc/{pid}/root").as_ref(), own_pid.unwrap_or(pid), dirs);
        if code.tmp.is_some() { code } else { Self::under(id, "/".as_ref(), pid, dirs) }
    }

    /// Anyone can make a file in `/tmp`, so a link or a pipe is not followed.
    fn open_map(&self) -> Option<File> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let name = format!("perf-{}.map", self.pid);
        let handle =
            File::from(rustix::fs::openat(self.tmp.as_ref()?, name, flags, Mode::empty()).ok()?);
        handle.metadata().ok().filter(|metadata| metadata.is_file())?;
        File::open(path_of(&handle)).ok()
    }
}

/// What was read of one map so far.
#[derive(Default)]
pub(crate) struct JitMap {
    file: Option<File>,
    read_bytes: u64,
    /// The length and the name, by address.
    functions: BTreeMap<u64, (u64, Box<str>)>,
}

impl JitMap {
    /// Reads the whole lines that were added since the last time.
    pub fn refresh(&mut self, code: &JitCode) {
        self.file = self.file.take().or_else(|| code.open_map());
        let Some(mut file) = self.file.as_ref() else { return };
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
