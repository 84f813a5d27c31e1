//! Keeps a thread that empties a ring from waiting behind the program that fills it.

/// The shortest slice that the scheduler grants.
const SLICE_NS: u64 = 100_000;

/// Asks that the calling thread run soon after it wakes. It is for one that does little each time.
///
/// From Linux 6.12 any user can ask for a short slice, which comes first but gets no larger a share.
pub fn shorten_slice() {
    // SAFETY: the struct is plain integers.
    let mut attr: libc::sched_attr = unsafe { std::mem::zeroed() };
    let len_bytes = size_of_val(&attr);
    // SAFETY: the kernel writes at most `len_bytes`, and then reads as many as it wrote.
    unsafe {
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attr, len_bytes, 0) == 0
            && attr.sched_policy == libc::SCHED_OTHER as u32
        {
            attr.sched_runtime = SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attr, 0);
        }
    }
}

/// Makes the calling thread less nice by `steps`, if this user may.
pub fn raise_priority(steps: i32) {
    let _ = rustix::process::nice(-steps);
}
