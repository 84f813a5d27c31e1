//! Which cgroup a process is in, in version 1 or 2.

use std::path::{Path, PathBuf};

use procfs::process::{MountInfo, Process};

/// Its path within the hierarchy of version 1 that has `controller`, or with `None` that of version 2.
pub fn path_of(pid: u32, controller: Option<&str>) -> Option<String> {
    let mut groups = Process::new(pid as i32).ok()?.cgroups().ok()?.into_iter();
    let group = groups.find(|group| match controller {
        Some(controller) => group.controllers.iter().any(|it| it == controller),
        None => group.hierarchy == 0,
    });
    Some(group?.pathname)
}

/// Where the hierarchy that has one controller is mounted.
pub struct Hierarchy {
    /// `None` in version 2.
    pub controller: Option<&'static str>,
    mount: MountInfo,
}

impl Hierarchy {
    pub fn with(controller: &'static str) -> Option<Self> {
        let mounts = Process::myself().ok()?.mountinfo().ok()?.0;
        let is_version_1 =
            |it: &&MountInfo| it.fs_type == "cgroup" && it.super_options.contains_key(controller);
        let version_1 = mounts.iter().find(is_version_1);
        let mount = version_1.or_else(|| mounts.iter().find(|it| it.fs_type == "cgroup2"))?;
        Some(Self { controller: version_1.map(|_| controller), mount: mount.clone() })
    }

    pub fn mount_point(&self) -> &Path {
        &self.mount.mount_point
    }

    /// `None` above what is mounted, as in a container.
    pub fn dir_of(&self, path: &Path) -> Option<PathBuf> {
        Some(self.mount.mount_point.join(path.strip_prefix(&self.mount.root).ok()?))
    }
}
