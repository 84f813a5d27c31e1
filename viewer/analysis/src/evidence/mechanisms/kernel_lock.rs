//! The kernel's sleeping locks.

use ringscope_model::{Model, StackId};

use crate::evidence::{Mechanism, Phrase, WakerRole, frames};

pub(super) const ALL: &[&Mechanism] = &[&ADDRESS_SPACE, &KERNEL_LOCK];

const SLOW_PATHS: [&str; 4] =
    ["rwsem_down_", "__mutex_lock", "percpu_rwsem_wait", "rt_mutex_slowlock"];

/// What takes the lock of an address space, as the lock's direct caller.
const ADDRESS_SPACE_USERS: [&str; 18] = [
    "mmap_",
    "lock_mm_and_find_vma",
    "do_user_addr_fault",
    "do_page_fault",
    "vm_mmap_pgoff",
    "__vm_munmap",
    "do_mprotect_pkey",
    "madvise_",
    "do_madvise",
    "do_mlock",
    "do_mremap",
    "__do_sys_mremap",
    "__do_sys_brk",
    "__x64_sys_brk",
    "__mm_populate",
    "dup_mm",
    "__access_remote_vm",
    "m_start",
];

static ADDRESS_SPACE: Mechanism = Mechanism {
    reason: "mmap lock",
    explains: |sleep| {
        let taker = sleep.wait.and_then(|wait| taker(sleep.model, wait.details.stack));
        let is_user = |name: &str| ADDRESS_SPACE_USERS.iter().any(|it| name.starts_with(it));
        // The stack of a sleeping task may lack the scheduler's functions, and the lock's are such.
        (sleep.is_uninterruptible || sleep.is_in(&["rwsem_down_"])) && taker.is_some_and(is_user)
    },
    waker: WakerRole::Followed,
    describe: |it| {
        let (call, holder) = (it.in_syscall(), it.holder_after("held by"));
        format!("waiting{call} for its address space's mmap lock{holder}")
    },
    ..Mechanism::DEFAULT
};

static KERNEL_LOCK: Mechanism = Mechanism {
    reason: "kernel lock",
    explains: |sleep| sleep.is_in(&SLOW_PATHS),
    waker: WakerRole::Followed,
    describe,
    ..Mechanism::DEFAULT
};

/// The function that asked for the lock.
fn taker(model: &Model, stack: StackId) -> Option<&str> {
    let is_locking = |name: &&str| {
        ["rwsem", "mutex", "down_read", "down_write"].iter().any(|part| name.contains(part))
    };
    frames::kernel_functions(model, stack).find(|name| !is_locking(name))
}

fn describe(it: &Phrase<'_>) -> String {
    let taker = taker(it.model, it.cause.stack).map_or_else(String::new, |it| format!(" ({it})"));
    let (call, on, holder) = (it.in_syscall(), it.resource_after("on"), it.holder_after("held by"));
    format!("waiting{call}{on} for a kernel lock{taker}{holder}")
}
