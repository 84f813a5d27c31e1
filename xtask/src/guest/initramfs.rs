//! The guest's only file system: busybox, ringscope, the disk's drivers and the cases' scripts.

use super::machine::Machine;
use crate::process::{Run, command};
use anyhow::Result;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use tempfile::NamedTempFile;

/// In the order in which they must be loaded.
const MODULES: &[&str] = &[
    "virtio_ring",
    "virtio",
    "virtio_pci_modern_dev",
    "virtio_pci_legacy_dev",
    "virtio_pci",
    "virtio_blk",
];

/// `scripts` are (name, text).
pub fn build(
    machine: &Machine,
    ringscope: &Path,
    scripts: &[(&str, &str)],
) -> Result<NamedTempFile> {
    let staging = tempfile::tempdir()?;
    let root = staging.path();
    fs::set_permissions(root, Permissions::from_mode(0o755))?;
    for dir in ["bin", "cases", "dev", "modules", "proc", "results", "sys", "tmp"] {
        fs::create_dir(root.join(dir))?;
    }

    let busybox = machine.busybox()?;
    fs::copy(&busybox, root.join("bin/busybox"))?;
    for applet in command(&busybox, "--list").read()?.lines().filter(|name| *name != "busybox") {
        symlink("busybox", root.join("bin").join(applet))?;
    }
    fs::copy(ringscope, root.join("bin/ringscope"))?;
    for library in command("ldd", "").arg(ringscope).read()?.split_whitespace() {
        if library.starts_with('/') {
            command("cp", "--dereference --parents").arg(library).arg(root).run()?;
        }
    }
    for (position, module) in MODULES.iter().enumerate() {
        if let Some(file) = machine.module(module)? {
            fs::copy(file, root.join(format!("modules/{position}-{module}")))?;
        }
    }
    for (name, script) in scripts {
        fs::write(root.join("cases").join(name), [include_str!("prelude.sh"), script].concat())?;
    }
    fs::write(root.join("init"), include_str!("init.sh"))?;
    fs::set_permissions(root.join("init"), Permissions::from_mode(0o755))?;

    let archive = NamedTempFile::new()?;
    let mut cpio = command("sh", "-c");
    cpio.arg("bin/find . | bin/cpio -o -H newc")
        .current_dir(root)
        .stdout(archive.reopen()?)
        .read()?;
    Ok(archive)
}
