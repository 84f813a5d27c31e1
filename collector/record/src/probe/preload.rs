//! Puts `libringscope.so` where a command and all its descendants can preload it.
//!
//! They keep `LD_PRELOAD` for as long as they live, which may be long after the recorder, and under
//! any user. So the file is never removed: each build has one, which all recordings share.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::BuildHasher;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use rustc_hash::FxBuildHasher;
use rustix::fs::StatVfsMountFlags;

use crate::error::Error;

/// Every user can reach these. Those that are cleaned least often come first.
const PARENTS: [&str; 4] = ["/var/cache", "/var/tmp", "/tmp", "/dev/shm"];

pub fn preload(library: &[u8], command: &mut Command) -> Result<(), Error> {
    let parents = PARENTS.into_iter().map(PathBuf::from).chain([std::env::temp_dir()]);
    let mut installed =
        Err(io::Error::other("each is mounted noexec; set TMPDIR to one that is not"));
    for parent in parents.filter(|parent| is_suitable(parent)) {
        installed = installed.or_else(|_| install(library, &parent));
    }
    let path =
        installed.map_err(|e| Error::io("put libringscope.so in a temporary directory", e))?;
    let mut preloads = path.into_os_string();
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        preloads.extend([OsStr::new(":"), &others]);
    }
    // AddressSanitizer ends a program in which another library is loaded before its own.
    let mut sanitizer = OsString::from("verify_asan_link_order=0:");
    sanitizer.extend(std::env::var_os("ASAN_OPTIONS"));
    command.env("LD_PRELOAD", preloads).env("ASAN_OPTIONS", sanitizer);
    Ok(())
}

fn install(library: &[u8], parent: &Path) -> io::Result<PathBuf> {
    let uid = rustix::process::geteuid().as_raw();
    let dir = parent.join(format!("ringscope-{uid}"));
    match DirBuilder::new().mode(0o755).create(&dir) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    // The name is known to all, and whoever can write there chooses the code that the command runs.
    let found = dir.symlink_metadata()?;
    if !found.is_dir() || found.uid() != uid || found.mode() & 0o022 != 0 {
        return Err(io::Error::other(format!("others may write to {}", dir.display())));
    }
    fs::set_permissions(&dir, Permissions::from_mode(0o755))?;

    let path = dir.join(format!("libringscope-{:016x}.so", FxBuildHasher.hash_one(library)));
    if fs::read(&path).is_ok_and(|bytes| bytes == library) {
        // Cleaners of temporary directories go by age.
        File::open(&path)?.set_modified(SystemTime::now())?;
    } else {
        let mut file = tempfile::NamedTempFile::new_in(&dir)?;
        file.write_all(library)?;
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        file.persist(&path)?;
    }
    Ok(path)
}

fn is_suitable(parent: &Path) -> bool {
    // These two characters separate the entries of LD_PRELOAD.
    parent.is_absolute()
        && parent.to_str().is_some_and(|text| !text.contains([' ', ':']))
        && rustix::fs::statvfs(parent)
            .is_ok_and(|it| !it.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_copy_is_replaced_and_an_open_directory_is_refused() {
        let parent = tempfile::tempdir().unwrap();
        let path = install(b"library", parent.path()).unwrap();
        fs::write(&path, "other").unwrap();
        assert_eq!(install(b"library", parent.path()).unwrap(), path);
        assert_eq!(fs::read(&path).unwrap(), b"library");

        fs::set_permissions(path.parent().unwrap(), Permissions::from_mode(0o777)).unwrap();
        assert!(install(b"library", parent.path()).is_err());
    }
}
