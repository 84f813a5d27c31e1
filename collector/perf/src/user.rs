//! A user's credentials, and acting with them.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use rustix::process::{Gid, Uid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    groups: Vec<Gid>,
    /// The name and the home directory, if the user database has the user.
    pub account: Option<(OsString, OsString)>,
}

impl User {
    /// The user who ran sudo, if this process is root because of it.
    pub fn behind_sudo() -> Option<Self> {
        let id = |variable| std::env::var(variable).ok()?.parse().ok().filter(|&id| id != u32::MAX);
        let uid = id("SUDO_UID").filter(|&uid| uid != 0 && rustix::process::geteuid().is_root())?;
        Some(Self::from_uid(uid, id("SUDO_GID")))
    }

    /// The user with this name or number.
    pub fn find(name: &str) -> Option<Self> {
        let text = CString::new(name).ok()?;
        // SAFETY: `look_up` passes valid pointers and the buffer's length, and the name is terminated.
        let found = look_up(None, |entry, buffer, len, result| unsafe {
            libc::getpwnam_r(text.as_ptr(), entry, buffer, len, result)
        });
        let uid = || name.parse().ok().filter(|&uid| uid != u32::MAX);
        found.or_else(|| Some(Self::from_uid(uid()?, None)))
    }

    fn from_uid(uid: u32, gid: Option<u32>) -> Self {
        // SAFETY: `look_up` passes valid pointers and the buffer's length.
        let found = look_up(gid, |entry, buffer, len, result| unsafe {
            libc::getpwuid_r(uid, entry, buffer, len, result)
        });
        found.unwrap_or(Self { uid, gid: gid.unwrap_or(uid), groups: Vec::new(), account: None })
    }

    /// Runs `work` with this user's credentials and no privilege, on a thread of its own.
    pub fn act<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        std::thread::scope(|scope| {
            let thread = scope.spawn(|| self.assume().and_then(|()| work()));
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Gives the calling thread, and no other, these credentials for good. It does not allocate.
    pub(crate) fn assume(&self) -> io::Result<()> {
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        set_thread_groups(&self.groups)?;
        set_thread_res_gid(gid, gid, gid)?;
        Ok(set_thread_res_uid(uid, uid, uid)?)
    }
}

fn look_up(
    gid: Option<u32>,
    query: impl FnOnce(*mut libc::passwd, *mut libc::c_char, usize, *mut *mut libc::passwd) -> i32,
) -> Option<User> {
    /// The kernel's `NGROUPS_MAX`.
    const MAX_GROUPS: usize = 65_536;

    let mut entry = std::mem::MaybeUninit::uninit();
    let mut buffer = vec![0; 64 << 10];
    let mut result = std::ptr::null_mut();
    query(entry.as_mut_ptr(), buffer.as_mut_ptr(), buffer.len(), &raw mut result);
    // SAFETY: the result is null or points to `entry`, whose terminated strings are in `buffer`.
    let (entry, name, home) = unsafe {
        let entry = result.as_ref()?;
        (entry, CStr::from_ptr(entry.pw_name), CStr::from_ptr(entry.pw_dir))
    };
    let gid = gid.unwrap_or(entry.pw_gid);
    let mut groups = vec![0; MAX_GROUPS];
    let mut count = MAX_GROUPS as i32;
    // SAFETY: the name is terminated, and `groups` has room for `count` entries.
    unsafe { libc::getgrouplist(name.as_ptr(), gid, groups.as_mut_ptr(), &raw mut count) };
    let groups = groups.into_iter().take(count as usize).map(Gid::from_raw).collect();
    let owned = |text: &CStr| OsStr::from_bytes(text.to_bytes()).to_owned();
    Some(User { uid: entry.pw_uid, gid, groups, account: Some((owned(name), owned(home))) })
}
