//! QEMU, busybox and a kernel, unpacked from Debian's packages without installing them.
//!
//! The machine has no network and is emulated in software, so it needs no privilege. Its timing is
//! loose: cases assert counts, order and lower bounds.

use crate::apt;
use crate::process::{Run, command, on_path};
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// Four CPUs on two NUMA nodes: CPUs 0 and 1 on the first, 2 and 3 on the second.
///
/// One thread emulates them all. With a thread each, the guest can hang while its kernel patches
/// its own code, as it does to turn a tracepoint on or off.
const HARDWARE: &str = "-accel tcg,thread=single -machine pc -cpu qemu64 \
    -nodefaults -no-user-config -nic none -display none -no-reboot \
    -m 1536 -smp 4,sockets=2,cores=2,threads=1 \
    -object memory-backend-ram,id=near,size=768M -numa node,nodeid=0,cpus=0-1,memdev=near \
    -object memory-backend-ram,id=far,size=768M -numa node,nodeid=1,cpus=2-3,memdev=far";
const KERNEL_ARGUMENTS: &str = "console=ttyS0 quiet panic=-1 nokaslr mitigations=off";
const TIME_LIMIT_S: &str = "900";
const RESULTS_DISK_BYTES: u64 = 256 << 20;

pub struct Machine {
    dir: PathBuf,
}

impl Machine {
    /// Downloads the packages into `dir`, unless an earlier run did.
    pub fn fetch(dir: &Path) -> Result<Self> {
        let complete = dir.join("complete");
        if !complete.exists() {
            ensure!(
                cfg!(target_arch = "x86_64") && on_path("apt-get"),
                "the guest is made of Debian's packages for x86-64, and needs such a host"
            );
            eprintln!("xtask: downloading QEMU, busybox and a kernel into {}", dir.display());
            download(dir).or_else(|_| apt::update().and_then(|()| download(dir)))?;
            File::create(complete)?;
        }
        Ok(Self { dir: dir.to_owned() })
    }

    pub fn busybox(&self) -> Result<PathBuf> {
        let places = ["busybox/bin/busybox", "busybox/usr/bin/busybox"].map(|at| self.dir.join(at));
        places.into_iter().find(|path| path.exists()).context("found no busybox")
    }

    /// The file of a kernel module, unless it is built in.
    pub fn module(&self, module: &str) -> Result<Option<PathBuf>> {
        let file = format!("{module}.ko");
        find(&self.dir.join("kernel"), |name| name.trim_end_matches(".xz") == file)
    }

    /// Runs the guest until it powers off, and unpacks into `results` what it wrote to its disk.
    pub fn boot(&self, initramfs: &Path, results: &Path) -> Result<()> {
        let kernel = find(&self.dir.join("kernel"), |name| name.starts_with("vmlinuz-"))?;
        let qemu = self.dir.join("qemu");
        let libraries = [qemu.join("usr/lib/x86_64-linux-gnu"), qemu.join("lib/x86_64-linux-gnu")];
        File::create(results.join("disk.tar"))?.set_len(RESULTS_DISK_BYTES)?;

        let mut emulator = command("timeout", "--foreground");
        emulator.arg(TIME_LIMIT_S).arg(qemu.join("usr/bin/qemu-system-x86_64"));
        for firmware in ["usr/share/qemu", "usr/share/seabios"] {
            emulator.arg("-L").arg(qemu.join(firmware));
        }
        let ran = emulator
            .args(HARDWARE.split_whitespace())
            .arg("-kernel")
            .arg(kernel.context("found no kernel")?)
            .arg("-initrd")
            .arg(initramfs)
            .args(["-append", KERNEL_ARGUMENTS, "-serial", "file:console.log"])
            .args(["-drive", "file=disk.tar,format=raw,if=virtio"])
            .env("LD_LIBRARY_PATH", std::env::join_paths(&libraries)?)
            .env("QEMU_MODULE_DIR", libraries[0].join("qemu"))
            .current_dir(results)
            .stdin(Stdio::null())
            .run();
        ran.with_context(|| {
            let console = fs::read_to_string(results.join("console.log")).unwrap_or_default();
            format!("the guest did not finish. Its console:\n{console}")
        })?;
        command("tar", "--extract --touch --file disk.tar").current_dir(results).run()?;
        Ok(fs::remove_file(results.join("disk.tar"))?)
    }
}

fn download(dir: &Path) -> Result<()> {
    let depends = command("apt-cache", "depends linux-image-amd64").read()?;
    let mut images = depends.split_whitespace().filter(|word| word.starts_with("linux-image-"));
    let kernel = images.nth(1).context("apt knows no kernel behind linux-image-amd64")?;
    apt::unpack(&[kernel], &dir.join("kernel"))?;
    apt::unpack(&["busybox-static"], &dir.join("busybox"))?;
    let qemu = ["qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios"];
    apt::unpack_with_dependencies(&qemu, &dir.join("qemu"))
}

/// Some file under `dir` whose name is `wanted`.
fn find(dir: &Path, wanted: impl Fn(&str) -> bool) -> Result<Option<PathBuf>> {
    let mut dirs = vec![dir.to_owned()];
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                dirs.push(entry.path());
            } else if wanted(&entry.file_name().to_string_lossy()) {
                return Ok(Some(entry.path()));
            }
        }
    }
    Ok(None)
}
