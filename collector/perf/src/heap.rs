//! Keeps a recorder that runs for weeks from holding the memory of its largest job.

/// Gives the heap's free pages back to the kernel. Only glibc keeps them.
pub fn release_free_pages() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
