//! Where a process keeps the names of its generated code: `/tmp/perf-PID.map`, or a jitdump.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use procfs::FromRead;
use procfs::process::Status;
use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};

use crate::copy::{ALL_COPIES_BYTES, SparseCopy};
use crate::open::{open_regular, path_of};

/// The generated code of one process.
pub(crate) struct JitCode {
    pub id: u64,
    location: Mutex<MapLocation>,
    /// As the process itself sees it.
    pid: u32,
    /// False for an earlier recording.
    pub is_running: bool,
    /// The name of its program's file, if that is known.
    pub program: String,
    /// The paths that may lead to its jitdump.
    pub dump: OnceLock<Vec<PathBuf>>,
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
        let (location, (program, dump)) =
            (MapLocation::Named(root.join("tmp")).into(), Default::default());
        Self { id, location, pid, is_running: false, program, dump }
    }

    pub fn of_running_process(id: u64, pid: u32, dirs: &mut TmpDirs) -> Self {
        let status = std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        // The kernel cuts a name within a character, and the parser takes only UTF-8.
        let status = Status::from_read(String::from_utf8_lossy(&status).as_bytes()).ok();
        let own_pid = status.and_then(|it| it.nspid?.pop()).map_or(pid, i32::cast_unsigned);
        let mut code = Self { is_running: true, ..Self::under(id, "/".as_ref(), own_pid) };
        if let Some(dir) = dirs.open(format!("/proc/{pid}/root").as_ref()) {
            code.location = MapLocation::Held(dir).into();
        }
        let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        code.program = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        code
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

    pub(super) fn open_dump(&self) -> Option<File> {
        self.dump.get()?.iter().find_map(|way| open_regular(way))
    }

    /// What makes its runtime name its code.
    pub fn advice(&self) -> String {
        let remedy = match self.program.split(['.', '-']).next().unwrap_or_default() {
            "node" | "nodejs" => {
                "start Node with `--perf-basic-prof --interpreted-frames-native-stack`, \
                                  which NODE_OPTIONS may hold too"
            }
            "deno" => {
                "start Deno with `--v8-flags=--perf-basic-prof,--interpreted-frames-native-stack`"
            }
            "java" => {
                "record with sudo and the default --call-graph, or start Java 17 or later with `-XX:+UnlockDiagnosticVMOptions \
                       -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer`"
            }
            "dotnet" => "start it with DOTNET_PerfMapEnabled=1",
            _ => "have its runtime write /tmp/perf-PID.map or a jitdump",
        };
        format!("the code that {} generated has no names; {remedy}", self.program)
    }

    pub(super) fn open_map(&self) -> Option<File> {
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
