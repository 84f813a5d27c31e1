//! A private tracefs instance, which is removed however the recorder ends.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::error::Error;

/// A name goes on with the owner's pid and a number.
const PREFIX: &str = "ringscope-";

/// Waits for the end of its input, which comes when the recorder dies. Removing the instance
/// unhooks its functions, but fails until the kernel has closed the recorder's other files.
const WATCHDOG: &str = r#"trap '' HUP INT TERM
read -r line
for try in 1 2 3 4 5 6 7 8 9 10; do
    [ -d "$0" ] && ! rmdir "$0" || exit 0
    sleep 1
done"#;

/// Every file that was opened in it must be closed before it is dropped.
pub struct Instance {
    dir: PathBuf,
    /// `None` on a machine without a shell, where the next recorder cleans up after a killed one.
    watchdog: Option<Child>,
}

impl Instance {
    pub fn create(tracefs: &Path) -> Result<Self, Error> {
        static NEXT: AtomicU32 = AtomicU32::new(0);

        let instances = tracefs.join("instances");
        remove_leftovers(&instances);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let dir = instances.join(format!("{PREFIX}{}-{number}", std::process::id()));
        let instance = Self { watchdog: start_watchdog(&dir).ok(), dir };
        // A killed recorder may have had this pid.
        let _ = fs::remove_dir(&instance.dir);
        fs::create_dir(&instance.dir).map_err(|cause| match cause.kind() {
            io::ErrorKind::PermissionDenied => needs_root(),
            _ => Error::io(format!("create {}", instance.dir.display()), cause),
        })?;
        Ok(instance)
    }

    /// Sets a setting, or adds to a list.
    pub fn write(&self, file: &str, value: &str) -> Result<(), Error> {
        let opened = OpenOptions::new().append(true).open(self.dir.join(file));
        let written = opened.and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()));
        written.map_err(|cause| Error::io(format!("set the function tracer's {file}"), cause))
    }

    /// Opens a file whose reads never wait.
    pub fn open(&self, file: &str) -> Result<File, Error> {
        let path = self.dir.join(file);
        let opened = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(&path);
        opened.map_err(|cause| Error::io(format!("open {}", path.display()), cause))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.dir);
        // `wait` closes its input first. It tries again if the above has failed.
        let _ = self.watchdog.as_mut().map(Child::wait);
    }
}

/// Reads a short file in one call. Some give nothing after the first, and others may have changed.
pub fn read_at_once(file: &File) -> io::Result<String> {
    let mut bytes = [0; 4096];
    let len_bytes = file.read_at(&mut bytes, 0)?;
    Ok(String::from_utf8_lossy(&bytes[..len_bytes]).into_owned())
}

fn start_watchdog(dir: &Path) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", WATCHDOG]).arg(dir).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
    // In a group of its own, it outlives a signal to the recorder's.
    shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Removes the instances of recorders that were killed together with their watchdogs.
fn remove_leftovers(instances: &Path) {
    for entry in fs::read_dir(instances).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-'));
        let owner = owner.and_then(|(pid, _)| pid.parse::<u32>().ok());
        if owner.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists()) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

pub fn needs_root() -> Error {
    let (action, remedy) = ("trace kernel functions".to_owned(), "run with sudo".to_owned());
    ringscope_perf::Error::Denied { action, remedy }.into()
}
