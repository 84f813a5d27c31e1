//! The private directory, and the one file in it to which every Git process appends.
//!
//! One file keeps the events in the order in which they happened, and needs no watch on the
//! directory. What was read is punched out of it, so it takes no room however long it gets.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use rustix::fs::{FallocateFlags, fallocate};
use tempfile::TempDir;

use super::tail::{OnLine, Tail};

const FILE_NAME: &str = "events";

/// Removes the directory when it is dropped. Git then goes on without a word.
pub struct Spool {
    directory: TempDir,
    file: File,
    tail: Tail,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("ringscope-trace2-").permissions(Permissions::from_mode(0o700));
        let directory = builder.tempdir()?;
        let path = directory.path().join(FILE_NAME);
        let file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
        Ok(Self { directory, file, tail: Tail::default() })
    }

    pub fn path(&self) -> PathBuf {
        self.directory.path().join(FILE_NAME)
    }

    pub fn read(&mut self, on_line: &mut OnLine<'_>) -> io::Result<()> {
        // No further than its present end, or a busy writer could keep us here.
        let new_bytes = self.file.metadata()?.len().saturating_sub(self.tail.read_bytes());
        if new_bytes > 0 {
            self.tail.read((&self.file).take(new_bytes), on_line)?;
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            // Where the file system cannot, the file only takes more room.
            let _ = fallocate(&self.file, punch, 0, self.tail.read_bytes());
        }
        Ok(())
    }
}
