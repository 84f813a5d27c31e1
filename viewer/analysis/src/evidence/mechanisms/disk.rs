//! Reading, writing and syncing files.

use crate::evidence::interrupts::Role;
use crate::evidence::{CauseKind, Mechanism, Phrase, Sleep};
use crate::words;

pub(super) const ALL: &[&Mechanism] = &[&DISK];

const SYNC_CALLS: [&str; 6] = ["fsync", "fdatasync", "sync", "syncfs", "msync", "sync_file_range"];

/// A journal's thread or a worker ends many of these waits, on the disk's behalf.
const IO_WAITS: [&str; 6] = [
    "io_schedule",
    "folio_wait_",
    "wait_on_page_",
    "jbd2_log_wait_commit",
    "wait_transaction_locked",
    "xlog_wait_on_iclog",
];

static DISK: Mechanism =
    Mechanism { reason: "disk", kind: CauseKind::Io, explains, describe, ..Mechanism::DEFAULT };

fn explains(sleep: &Sleep<'_>) -> bool {
    sleep.is_io
        || sleep.interrupt_role() == Some(Role::Disk)
        || SYNC_CALLS.contains(&sleep.syscall())
        || sleep.is_in(&IO_WAITS)
}

fn describe(it: &Phrase<'_>) -> String {
    let disk = it.shares.iter().find_map(|share| share.cause.device).map(words::disk);
    let on = disk.map_or_else(String::new, |disk| format!(" on {disk}"));
    format!("waiting for I/O{on}{}{}", it.in_syscall(), it.resource_after("of"))
}
