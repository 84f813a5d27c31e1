//! Finds the file that a `--span` names, as the target sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ringscope_stacks::probes::{ProbeFile, ProbeFileError, Unwinding};
use rustix::fs::{Mode, OFlags, ResolveFlags};

use crate::error::Error;

const LIBRARY_DIRS: [&str; 4] = ["/usr/lib64", "/usr/lib", "/usr/local/lib", "/lib"];
const PROGRAM_DIRS: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The files of that name which these processes have mapped, even if they were replaced since. Failing
/// that, the one that is found under their root, or else under ours.
pub fn open(name: &Path, pids: &BTreeSet<u32>) -> Result<Vec<ProbeFile>, Error> {
    let candidates = candidates(name);
    let ours =
        candidates.iter().find(|path| path.is_file()).and_then(|path| path.canonicalize().ok());
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    let mut add = |way: &Path, path: &Path, root: &Path| match way.metadata() {
        Ok(file) if seen.insert((file.dev(), file.ino())) => {
            let file = ProbeFile::open(way, path, root).map_err(|error| refusal(path, error));
            files.push((file, root.to_owned()));
            true
        }
        known => known.is_ok(),
    };
    // All code of the processes that have mapped it, by device and inode.
    let mut mapped = BTreeMap::new();
    let mut is_found = false;
    for pid in pids {
        let (root, maps) =
            (root_of(*pid), std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default());
        let mappings = maps.split(|&byte| byte == b'\n').filter_map(code_mapping);
        let mappings = mappings
            .map(|(range, path)| (PathBuf::from(format!("/proc/{pid}/map_files/{range}")), path));
        let mut has_it = false;
        for (way, path) in mappings.clone() {
            if path == name || Some(path) == ours.as_deref() || is_called(path, name) {
                has_it |= add(&way, path, &root);
            }
        }
        if has_it {
            is_found = true;
            mapped.extend(mappings.filter_map(|(way, _)| {
                way.metadata().ok().map(|file| ((file.dev(), file.ino()), way))
            }));
        }
    }
    for root in pids.iter().map(|&pid| root_of(pid)).filter(|_| !is_found).collect::<Vec<_>>() {
        let Ok(dir) = std::fs::File::open(&root) else { continue };
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let open = |path| {
            Some((
                rustix::fs::openat2(&dir, path, flags, Mode::empty(), ResolveFlags::IN_ROOT)
                    .ok()?,
                path,
            ))
        };
        if let Some((fd, path)) = candidates.iter().filter(|path| path.is_absolute()).find_map(open)
        {
            is_found |= add(Path::new(&format!("/proc/self/fd/{}", fd.as_raw_fd())), path, &root);
        }
    }
    if !is_found && !ours.is_some_and(|path| add(&path, &path, Path::new("/"))) {
        return Err(Error::refused(format!(
            "there is no program or library {}; give its path, as in --span ./server:handle",
            name.display()
        )));
    }
    let with_libraries = |(file, root): (Result<ProbeFile, Error>, PathBuf)| {
        let mut file = file?;
        let unwinds = |way: &PathBuf| Unwinding::read(way).is_some_and(|it| it.throws_or_catches);
        file.allows_return_probes = file.allows_return_probes
            && match mapped.is_empty() {
                // Until a program runs, nothing is known of its plugins.
                true => {
                    !file.loads_plugins
                        && file.libraries.iter().all(|name| never_unwinds(name, &root))
                }
                false => !mapped.values().any(unwinds),
            };
        Ok(file)
    };
    files.into_iter().map(with_libraries).collect()
}

/// Nothing is known of a library that is not in the usual directories.
fn never_unwinds(library: &Path, root: &Path) -> bool {
    let paths = candidates(library);
    let mut under_root = paths.iter().filter_map(|it| Some(root.join(it.strip_prefix("/").ok()?)));
    under_root.find_map(|path| Unwinding::read(&path)) == Some(Unwinding::default())
}

fn root_of(pid: u32) -> PathBuf {
    format!("/proc/{pid}/root").into()
}

/// A bare name is looked for as a program, as a library, and in the present directory.
fn candidates(name: &Path) -> Vec<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        return vec![name.to_owned()];
    }
    let of_user = std::env::var_os("PATH").unwrap_or_default();
    let programs = std::env::split_paths(&of_user).chain(std::env::split_paths(PROGRAM_DIRS));
    let multiarch = ["/usr/lib", "/lib"]
        .map(|dir| format!("{dir}/{}-linux-gnu", std::env::consts::ARCH).into());
    let dirs = programs.chain(multiarch).chain(LIBRARY_DIRS.map(PathBuf::from));
    dirs.map(|dir| dir.join(name)).chain([name.to_owned()]).collect()
}

/// `libssl` and `libssl.so` stand for `libssl.so.3`.
fn is_called(path: &Path, name: &Path) -> bool {
    let rest =
        path.file_name().and_then(|it| it.as_bytes().strip_prefix(name.as_os_str().as_bytes()));
    rest.is_some_and(|rest| {
        rest.is_empty()
            || rest.starts_with(b".so")
            || (rest.starts_with(b".") && name.to_string_lossy().contains(".so"))
    })
}

/// The addresses, as `map_files` has them, and the path of a line of `maps` that is a file's code.
fn code_mapping(line: &[u8]) -> Option<(String, &Path)> {
    let mut words = line.splitn(6, |&byte| byte == b' ');
    let (start, end) = str::from_utf8(words.next()?).ok()?.split_once('-')?;
    let path =
        words.next().filter(|access| access.contains(&b'x')).and(words.last())?.trim_ascii_start();
    let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
    let range = format!("{}-{}", start.trim_start_matches('0'), end.trim_start_matches('0'));
    path.starts_with(b"/").then(|| (range, Path::new(OsStr::from_bytes(path))))
}

fn refusal(path: &Path, error: ProbeFileError) -> Error {
    let reason = match error {
        ProbeFileError::NotReadable => "this user cannot read it as a file; run with sudo",
        ProbeFileError::NotElf => {
            "it is no ELF program or library; for a script, name its interpreter"
        }
        ProbeFileError::OtherArchitecture => "it is not 64-bit code for this machine",
    };
    Error::refused(format!("cannot probe {}: {reason}", path.display()))
}
