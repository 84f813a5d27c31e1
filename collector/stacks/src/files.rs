//! Finds the file behind a mapping, and makes sure that it is the one that was mapped.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ringscope_protocol::perf::Mapping;
use rustc_hash::FxHashMap;
use rustix::time::{ClockId, clock_gettime};

use crate::binary::{Binary, Elf};
use crate::copy::{self, ALL_COPIES_BYTES};
use crate::jit::{JitCode, TmpDirs};
use crate::kept_file::{Stamp, Use};
use crate::maps::parse_maps_line;
use crate::open::{open_regular, rooted};

const VDSO: &str = "[vdso]";
/// Binaries that nothing maps any more are kept for their next run, up to this many, and while all
/// copies take no more than this.
const KEPT_BINARIES: usize = 256;
const KEPT_BYTES: u64 = ALL_COPIES_BYTES / 4;

/// Where binaries are looked for.
pub struct Files {
    /// `None` while the processes run.
    symfs: Option<PathBuf>,
    build_ids: FxHashMap<PathBuf, Vec<u8>>,
    binaries: FxHashMap<(PathBuf, Identity), Arc<Binary>>,
    tmp_dirs: TmpDirs,
    sweep_at_len: usize,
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
    /// For processes that run now, in whatever mount namespace. Times are the kernel's.
    pub fn of_running_processes() -> Self {
        Self {
            symfs: None,
            build_ids: FxHashMap::default(),
            binaries: FxHashMap::default(),
            tmp_dirs: TmpDirs::default(),
            sweep_at_len: KEPT_BINARIES,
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
            Some(symfs) => JitCode::under(self.next_id, symfs, pid),
            None => JitCode::of_running_process(self.next_id, pid, &mut self.tmp_dirs),
        }
    }

    pub(crate) fn are_running(&self) -> bool {
        self.symfs.is_none()
    }

    /// The paths that may lead to a file of this process.
    pub(crate) fn ways_to(&self, pid: u32, path: &Path) -> Vec<PathBuf> {
        match &self.symfs {
            Some(symfs) => vec![rooted(symfs, path)],
            None => vec![rooted(format!("/proc/{pid}/root").as_ref(), path), path.to_owned()],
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
            return self.intern(path, identity, || {
                let vdso = own_vdso().filter(|_| may_be_ours)?;
                let elf = Elf::new(vdso, path, Path::new("/"), Vec::new(), Use::Symbols);
                elf.filter(|elf| elf.has_build_id(&build_id))
            });
        }
        if let Some(symfs) = self.symfs.clone() {
            return self.intern(path, Identity::BuildId(build_id.clone()), || {
                let file = open_regular(&rooted(&symfs, path))?;
                let elf = Elf::new(file, path, &symfs, Vec::new(), Use::Afterwards);
                elf.filter(|elf| elf.has_build_id(&build_id))
            });
        }
        let Some((found, root, metadata)) = find_mapped(origin, path) else {
            return self.intern(path, Identity::Missing, || None);
        };
        let how = if origin.mapped_ns.is_some() { Use::New } else { Use::Lasting };
        let binary = self.intern(path, Identity::Stamp(Stamp::of(&metadata)), || {
            let file = open_regular(&found).filter(|file| {
                file.metadata().is_ok_and(|opened| opened.ino() == metadata.ino())
            })?;
            let ways = std::iter::once(found).chain(links_to(mapping)).collect();
            Elf::new(file, path, &root, ways, how)
        });
        binary.elf.iter().for_each(|elf| elf.secure(how));
        binary
    }

    /// Of the binaries that nothing maps, closes those that are held open, and frees the copies if
    /// they are many.
    pub(crate) fn release_unused(&mut self) {
        let is_crowded =
            self.binaries.len() >= self.sweep_at_len || copy::copied_bytes() > KEPT_BYTES;
        let is_running = self.symfs.is_none();
        self.binaries.retain(|_, binary| {
            let is_in_the_way = is_running && binary.elf.as_ref().is_some_and(Elf::is_held_open);
            Arc::strong_count(binary) > 1 || !(is_crowded || is_in_the_way)
        });
        if is_crowded {
            self.sweep_at_len = self.binaries.len() + KEPT_BINARIES;
        }
    }

    fn intern(
        &mut self,
        path: &Path,
        identity: Identity,
        open: impl FnOnce() -> Option<Elf>,
    ) -> Arc<Binary> {
        let key = (path.to_owned(), identity);
        if let Some(binary) = self.binaries.get(&key) {
            return binary.clone();
        }
        if self.binaries.len() >= self.sweep_at_len {
            self.release_unused();
        }
        self.next_id += 1;
        let binary = Arc::new(Binary::new(self.next_id, path, open()));
        self.binaries.insert(key, binary.clone());
        binary
    }
}

/// A way to the mapped file, the root under which its debug files lie, and what it is like now.
fn find_mapped(origin: &Origin<'_>, path: &Path) -> Option<(PathBuf, PathBuf, Metadata)> {
    let Mapping { pid, inode, .. } = *origin.mapping;
    let root_of = |pid: u32| PathBuf::from(format!("/proc/{pid}/root"));
    // Once the process has gone, its parent is the likeliest to share its mounts.
    let roots = [Some(root_of(pid)), origin.parent_pid.map(root_of), Some("/".into())];
    let by_path = roots.into_iter().flatten().map(|root| (rooted(&root, path), root));
    let by_link = links_to(origin.mapping).into_iter().map(|link| (link, root_of(pid)));
    by_path.chain(by_link).filter(|_| path.is_absolute()).find_map(|(found, root)| {
        let metadata = std::fs::metadata(&found).ok()?;
        let is_same = metadata.is_file()
            && metadata.ino() == inode
            && !origin.mapped_ns.is_some_and(|mapped_ns| was_written_since(&metadata, mapped_ns));
        is_same.then_some((found, root, metadata))
    })
}

/// These two reach a file that has lost its name. The first needs privilege.
fn links_to(&Mapping { pid, address, len_bytes, .. }: &Mapping<'_>) -> [PathBuf; 2] {
    let end = address.saturating_add(len_bytes);
    [format!("/proc/{pid}/map_files/{address:x}-{end:x}"), format!("/proc/{pid}/exe")]
        .map(Into::into)
}

fn was_written_since(metadata: &Metadata, monotonic_ns: u64) -> bool {
    let ns = |seconds: i64, nanos: i64| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    let wall = clock_gettime(ClockId::Realtime);
    let wall_ns = ns(wall.tv_sec, wall.tv_nsec);
    let since = wall_ns - i128::from(ringscope_perf::now_ns()) + i128::from(monotonic_ns)..=wall_ns;
    // A time in the future only shows that a file server has another clock.
    since.contains(&ns(metadata.mtime(), metadata.mtime_nsec()))
}

fn own_vdso() -> Option<File> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let mut mappings = maps.split(|&byte| byte == b'\n').filter_map(parse_maps_line);
    let vdso = mappings.find(|mapping| mapping.path == VDSO.as_bytes())?;
    let mut bytes = vec![0; vdso.len_bytes as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, vdso.address).ok()?;
    copy::empty_file().filter(|mut file| file.write_all(&bytes).is_ok())
}
