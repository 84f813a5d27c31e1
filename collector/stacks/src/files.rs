//! Finds the file behind a mapping, and makes sure that it is the one that was mapped.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ringscope_protocol::perf::Mapping;
use rustc_hash::FxHashMap;
use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};
use rustix::time::{ClockId, clock_gettime};

use crate::binary::{Binary, Elf, Stamp};
use crate::jit::{JitCode, TmpDirs};
use crate::processes::parse_maps_line;

const VDSO: &str = "[vdso]";
/// Past this many, the files that nothing maps any more are closed.
const KEPT_BINARIES: usize = 256;
/// The largest file that is copied to memory, and the most for all together.
const COPY_BYTES: u64 = 32 << 20;
const ALL_COPIES_BYTES: u64 = 256 << 20;
/// Package managers replace a file by renaming, which leaves an open one as it was.
const PACKAGED_DIRS: [&str; 6] = ["/usr", "/lib", "/lib64", "/bin", "/sbin", "/nix"];

/// Where binaries are looked for.
pub struct Files {
    /// `None` while the processes run.
    symfs: Option<PathBuf>,
    build_ids: FxHashMap<PathBuf, Vec<u8>>,
    binaries: FxHashMap<(PathBuf, Identity), Arc<Binary>>,
    tmp_dirs: TmpDirs,
    sweep_at_len: usize,
    copied_bytes: u64,
    next_id: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    Missing,
    Stamp(Stamp),
    BuildId(Vec<u8>),
}

pub(crate) struct Origin<'a> {
    pub mapping: &'a Mapping<'a>,
    pub parent_pid: Option<u32>,
    /// `None` for a mapping from before the recording.
    pub mapped_ns: Option<u64>,
}

impl Files {
    /// For processes that run now, in whatever mount namespace. Times are `CLOCK_MONOTONIC`.
    pub fn of_running_processes() -> Self {
        Self {
            symfs: None,
            build_ids: FxHashMap::default(),
            binaries: FxHashMap::default(),
            tmp_dirs: TmpDirs::default(),
            sweep_at_len: KEPT_BINARIES,
            copied_bytes: 0,
            next_id: 0,
        }
    }

    /// For an earlier recording, whose paths lie under `symfs`; that is `/` on its own machine.
    pub fn under(symfs: impl Into<PathBuf>) -> Self {
        Self { symfs: Some(symfs.into()), ..Self::of_running_processes() }
    }

    /// Uses the file at the recorded `path` only if it has this build id. An earlier recording's
    /// `[vdso]` is named only after this.
    pub fn expect_build_id(&mut self, path: impl Into<PathBuf>, build_id: &[u8]) {
        self.build_ids.insert(path.into(), build_id.to_vec());
    }

    pub(crate) fn jit(&mut self, pid: u32) -> JitCode {
        self.next_id += 1;
        match &self.symfs {
            Some(symfs) => JitCode::under(self.next_id, symfs, pid, &mut self.tmp_dirs),
            None => JitCode::of_running_process(self.next_id, pid, &mut self.tmp_dirs),
        }
    }

    pub(crate) fn binary(&mut self, origin: &Origin<'_>) -> Arc<Binary> {
        let mapping = origin.mapping;
        let path = mapping.path.strip_suffix(b" (deleted)").unwrap_or(mapping.path);
        let path = Path::new(OsStr::from_bytes(path));
        let build_id = match mapping.build_id {
            [] => self.build_ids.get(path).cloned().unwrap_or_default(),
            given => given.to_vec(),
        };
        if path == Path::new(VDSO) {
            // A 32-bit process has another vdso than ours.
            let may_be_ours = mapping.address > u64::from(u32::MAX)
                && (self.symfs.is_none() || !build_id.is_empty());
            let identity =
                if may_be_ours { Identity::BuildId(build_id.clone()) } else { Identity::Missing };
            return self.intern(path, identity, |_| {
                let elf = Elf::new(own_vdso().filter(|_| may_be_ours)?, true, path, Path::new("/"));
                elf.filter(|elf| elf.has_build_id(&build_id))
            });
        }
        if let Some(symfs) = self.symfs.clone() {
            return self.intern(path, Identity::BuildId(build_id.clone()), |_| {
                let elf = Elf::new(open_regular(&rooted(&symfs, path))?, false, path, &symfs);
                elf.filter(|elf| elf.has_build_id(&build_id))
            });
        }
        let Some((found, root, metadata)) = find_mapped(origin, path) else {
            return self.intern(path, Identity::Missing, |_| None);
        };
        self.intern(path, Identity::Stamp(Stamp::of(&metadata)), |files| {
            let file = open_regular(&found).filter(|file| {
                file.metadata().is_ok_and(|opened| opened.ino() == metadata.ino())
            })?;
            // `cp` writes into the very file that a short-lived process has just run.
            let wants_copy = origin.mapped_ns.is_some()
                && !PACKAGED_DIRS.iter().any(|dir| path.starts_with(dir))
                && metadata.len() <= COPY_BYTES.min(ALL_COPIES_BYTES - files.copied_bytes);
            match wants_copy.then(|| copy_to_memory(&file, metadata.len())).flatten() {
                Some(copy) => {
                    let elf = Elf::new(copy, true, path, &root)?;
                    files.copied_bytes += elf.copied_bytes().min(metadata.len());
                    Some(elf)
                }
                None => Elf::new(file, false, path, &root),
            }
        })
    }

    fn intern(
        &mut self,
        path: &Path,
        identity: Identity,
        open: impl FnOnce(&mut Self) -> Option<Elf>,
    ) -> Arc<Binary> {
        let key = (path.to_owned(), identity);
        if let Some(binary) = self.binaries.get(&key) {
            return binary.clone();
        }
        let is_short_of_memory = self.copied_bytes > ALL_COPIES_BYTES - COPY_BYTES;
        if self.binaries.len() >= self.sweep_at_len || is_short_of_memory {
            self.binaries.retain(|_, binary| Arc::strong_count(binary) > 1);
            self.sweep_at_len = self.binaries.len() + KEPT_BINARIES;
            let kept = self.binaries.values().filter_map(|binary| binary.elf.as_ref());
            self.copied_bytes = kept.map(Elf::copied_bytes).sum::<u64>().min(ALL_COPIES_BYTES);
        }
        self.next_id += 1;
        let binary = Arc::new(Binary::new(self.next_id, path, open(self)));
        self.binaries.insert(key, binary.clone());
        binary
    }
}

/// A way to the mapped file, the root under which its debug files lie, and what it is like now.
fn find_mapped(origin: &Origin<'_>, path: &Path) -> Option<(PathBuf, PathBuf, Metadata)> {
    let Mapping { pid, address, len_bytes, inode, .. } = *origin.mapping;
    let root_of = |pid: u32| PathBuf::from(format!("/proc/{pid}/root"));
    // Once the process has gone, its parent is the likeliest to share its mounts.
    let roots = [Some(root_of(pid)), origin.parent_pid.map(root_of), Some("/".into())];
    let by_path = roots.into_iter().flatten().map(|root| (rooted(&root, path), root));
    // These two reach a file that has lost its name. The first needs privilege.
    let end = address.saturating_add(len_bytes);
    let links = [format!("/proc/{pid}/map_files/{address:x}-{end:x}"), format!("/proc/{pid}/exe")];
    let by_link = links.into_iter().map(|link| (link.into(), root_of(pid)));
    by_path.chain(by_link).filter(|_| path.is_absolute()).find_map(|(found, root)| {
        let metadata = std::fs::metadata(&found).ok()?;
        let is_same = metadata.is_file()
            && metadata.ino() == inode
            && !origin.mapped_ns.is_some_and(|mapped_ns| was_written_since(&metadata, mapped_ns));
        is_same.then_some((found, root, metadata))
    })
}

fn was_written_since(metadata: &Metadata, monotonic_ns: u64) -> bool {
    let ns = |seconds: i64, nanos: i64| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    let now = |clock| {
        let time = clock_gettime(clock);
        ns(time.tv_sec, time.tv_nsec)
    };
    let wall_ns = now(ClockId::Realtime);
    let since = wall_ns - now(ClockId::Monotonic) + i128::from(monotonic_ns)..=wall_ns;
    // A time in the future only shows that a file server has another clock.
    since.contains(&ns(metadata.mtime(), metadata.mtime_nsec()))
}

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

fn copy_to_memory(bytes: impl Read, len_bytes: u64) -> Option<File> {
    let mut copy = File::from(memfd_create("ringscope-binary", MemfdFlags::CLOEXEC).ok()?);
    let copied_bytes = std::io::copy(&mut bytes.take(len_bytes), &mut copy).ok()?;
    (copied_bytes == len_bytes).then_some(copy)
}

fn own_vdso() -> Option<File> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let mut mappings = maps.split(|&byte| byte == b'\n').filter_map(parse_maps_line);
    let vdso = mappings.find(|mapping| mapping.path == VDSO.as_bytes())?;
    let mut bytes = vec![0; vdso.len_bytes as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, vdso.address).ok()?;
    copy_to_memory(&bytes[..], vdso.len_bytes)
}
