//! Finds the kernel's tracing file system, and reads tracepoints from it.

use std::io::ErrorKind;
use std::path::Path;

use rustix::mount::{MountFlags, mount};

use crate::error::Error;

const MOUNT_POINT: &str = "/sys/kernel/tracing";
const UNDER_DEBUGFS: &str = "/sys/kernel/debug/tracing";

/// Where tracefs is mounted. A user who is allowed to mounts it if need be.
pub fn root() -> Result<&'static Path, Error> {
    let events = |root: &str| Path::new(root).join("events").metadata();
    match events(MOUNT_POINT) {
        Ok(_) => return Ok(Path::new(MOUNT_POINT)),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(denied()),
        Err(_) => {}
    }
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    let mounted = mount("nodev", MOUNT_POINT, "tracefs", flags, None);
    // Another recorder may have mounted it meanwhile, so look before judging the result.
    if let Some(root) = [MOUNT_POINT, UNDER_DEBUGFS].into_iter().find(|root| events(root).is_ok()) {
        return Ok(Path::new(root));
    }
    match mounted {
        Ok(()) | Err(rustix::io::Errno::PERM | rustix::io::Errno::ACCESS) => Err(Error::Denied {
            action: format!("mount tracefs on {MOUNT_POINT}"),
            remedy: "run with sudo".to_owned(),
        }),
        Err(cause) => Err(Error::unsupported("tracefs", format!("mounting it failed: {cause}"))),
    }
}

/// Every tracepoint as `system:name`, sorted.
pub(crate) fn tracepoints() -> Result<Vec<String>, Error> {
    let mut names: Vec<String> = read("available_events")?.lines().map(str::to_owned).collect();
    names.sort_unstable();
    Ok(names)
}

/// A tracepoint's id and the text that describes its fields; `None` if there is no such event.
pub(crate) fn format(system: &str, name: &str) -> Result<Option<(u64, String)>, Error> {
    let is_name = |part: &str| !part.is_empty() && !part.contains(['/', '.', '\0']);
    if !is_name(system) || !is_name(name) {
        return Ok(None);
    }
    let text = match read(&format!("events/{system}/{name}/format")) {
        Err(Error::Io { cause, .. })
            if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
        {
            return Ok(None);
        }
        text => text?,
    };
    let id = text.lines().find_map(|line| line.strip_prefix("ID:")?.trim().parse().ok());
    Ok(id.map(|id| (id, text)))
}

pub(crate) fn read(file: &str) -> Result<String, Error> {
    let path = root()?.join(file);
    match std::fs::read(&path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(denied()),
        Err(error) => Err(Error::io(format!("read {}", path.display()), error)),
    }
}

fn denied() -> Error {
    Error::Denied {
        action: format!("read tracepoints from {MOUNT_POINT}"),
        remedy: format!(
            "run with sudo, or open it to your group: \
             sudo mount -o remount,mode=750,gid=$(id -g) {MOUNT_POINT}"
        ),
    }
}
