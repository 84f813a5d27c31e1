//! Whether the shared memory is this process's own, or still its parent's.
//!
//! A child that is made by `clone` or `_Fork` runs no fork handler, and would write to its parent's
//! memory. But the kernel empties one page in every child, and each way to that memory is masked
//! with a word of that page. That adds no branch, and the child finds nothing until it has its own.

use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

/// As large as the largest page, so that nothing else is emptied with it.
#[cfg_attr(target_arch = "x86_64", repr(C, align(4096)))]
#[cfg_attr(not(target_arch = "x86_64"), repr(C, align(65536)))]
struct Page {
    mask: AtomicUsize,
    is_restarting: AtomicBool,
}

static PAGE: Page = Page { mask: AtomicUsize::new(0), is_restarting: AtomicBool::new(false) };
/// False before Linux 4.14, where only the fork handler tells of a child.
static IS_WIPED_ON_FORK: AtomicBool = AtomicBool::new(false);

/// A pointer, because the linker may copy a variable into the program that uses it.
#[cfg(feature = "sdk")]
#[unsafe(export_name = "rs_own_mask_")]
static MASK: &AtomicUsize = &PAGE.mask;

/// All ones if the memory is this process's own, and otherwise zero.
#[inline(always)]
pub fn mask() -> usize {
    PAGE.mask.load(Relaxed)
}

#[inline(always)]
pub fn is_own() -> bool {
    PAGE.mask.load(Acquire) != 0
}

pub fn start() {
    let page = ptr::from_ref(&PAGE).cast_mut().cast();
    // SAFETY: the page holds nothing else, and is valid when zero.
    let status = unsafe { libc::madvise(page, size_of::<Page>(), libc::MADV_WIPEONFORK) };
    IS_WIPED_ON_FORK.store(status == 0, Relaxed);
    claim();
}

pub fn claim() {
    PAGE.mask.store(usize::MAX, Release);
}

/// For the fork handler.
pub fn wipe_unless_the_kernel_has() {
    if !IS_WIPED_ON_FORK.load(Relaxed) {
        PAGE.mask.store(0, Relaxed);
        PAGE.is_restarting.store(false, Relaxed);
    }
}

/// True once in each child.
pub fn begin_restart() -> bool {
    !is_own() && !PAGE.is_restarting.swap(true, Relaxed)
}
