//! A temporary directory in which each Git process makes a file, so that it never waits for us.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::host;

const PREFIX: &str = "ringscope-trace2-";
/// A place with less room is passed over.
const MIN_FREE_BYTES: u64 = 4 << 20;
/// Runs when its input closes, which not even SIGKILL of the owner prevents. Git cannot add files
/// to a directory that has been moved.
const CLEANER: &str = r#"trap '' HUP INT QUIT TERM; read _; mv "$0" "$0-"; rm -rf "$0-""#;

/// Removes the directory when it is dropped. Git then goes on without a word.
pub struct Spool {
    path: PathBuf,
    cleaner: Option<Child>,
    _parent: TempDir,
    _lock: File,
}

impl Spool {
    /// Memory comes first: what is not scrubbed yet stays off the disk, and out of the command's
    /// `TMPDIR`. A shared spool takes files from any user who knows its random name.
    pub fn new(is_shared: bool) -> io::Result<Self> {
        let places = ["/dev/shm".into(), std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        let mut places = places.into_iter().filter(|place| has_room(place, MIN_FREE_BYTES));
        places.find_map(|place| Self::create_in(&place, is_shared).ok()).ok_or_else(|| {
            io::Error::other("no temporary directory has room; set TMPDIR, or use --no-trace2")
        })
    }

    fn create_in(place: &Path, is_shared: bool) -> io::Result<Self> {
        remove_abandoned(place);
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        let parent = builder.tempdir_in(place)?;
        let lock = File::open(parent.path())?;
        lock.lock()?;
        let name = host::read_line("/proc/sys/kernel/random/uuid");
        let path = parent.path().join(name.ok_or(io::ErrorKind::NotFound)?);
        fs::create_dir(&path)?;
        if is_shared {
            fs::set_permissions(&path, Permissions::from_mode(0o1733))?;
            fs::set_permissions(parent.path(), Permissions::from_mode(0o711))?;
        }
        let mut cleaner = Command::new("/bin/sh");
        cleaner.args(["-c", CLEANER]).arg(parent.path()).env_clear().current_dir("/");
        cleaner.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { path, cleaner: cleaner.spawn().ok(), _parent: parent, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_full(&self) -> bool {
        !has_room(&self.path, 1)
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        // Git cannot add files to it from here on.
        let _ = fs::rename(&self.path, self.path.with_file_name("closed"));
        if let Some(cleaner) = &mut self.cleaner {
            let _ = cleaner.kill().and_then(|()| cleaner.wait());
        }
    }
}

fn has_room(place: &Path, len_bytes: u64) -> bool {
    // A size of 0 is no limit.
    rustix::fs::statvfs(place).is_ok_and(|it| {
        (it.f_blocks == 0 || it.f_bavail.saturating_mul(it.f_frsize) >= len_bytes)
            && (it.f_files == 0 || it.f_favail > 0)
    })
}

/// Removes our user's spools whose cleaner was killed as well. One is locked before it is filled.
fn remove_abandoned(place: &Path) {
    for entry in fs::read_dir(place).into_iter().flatten().flatten() {
        let is_ours =
            |it: fs::Metadata| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw();
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(is_ours)
            && fs::read_dir(entry.path()).is_ok_and(|mut inside| inside.next().is_some())
            && File::open(entry.path()).is_ok_and(|spool| spool.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
