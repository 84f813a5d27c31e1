//! Saving the wide vector registers, which the C library's string functions clear.

use core::arch::asm;
use core::arch::x86_64::__cpuid;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// SSE, AVX and the three parts of AVX-512.
const COMPONENTS: u32 = 0b1110_0110;
/// Where the last of them ends in the standard format.
const AREA_WORDS: usize = 2688 / 8;
const HEADER_WORDS: core::ops::Range<usize> = 512 / 8..576 / 8;

#[repr(C, align(64))]
struct Area([MaybeUninit<u64>; AREA_WORDS]);

#[inline(always)]
pub fn keeping_vectors<T>(work: impl FnOnce() -> T) -> T {
    if !has_xsave() {
        return work();
    }
    let mut area = Area([MaybeUninit::uninit(); _]);
    for word in &mut area.0[HEADER_WORDS] {
        // SAFETY: the word is valid for writing. Volatile, so that this does not become `memset`.
        unsafe { word.as_mut_ptr().write_volatile(0) };
    }
    let area = &raw mut area;
    // SAFETY: the area is aligned and large enough, and its header is zero.
    unsafe {
        asm!("xsave64 [{}]", in(reg) area, in("eax") COMPONENTS, in("edx") 0, options(nostack))
    };
    let result = work();
    // SAFETY: it loads what was just saved, into registers that are declared as changed.
    unsafe {
        asm!("xrstor64 [rdi]", in("rdi") area, in("eax") COMPONENTS, in("edx") 0, clobber_abi("C"), options(nostack));
    }
    result
}

/// The answer is kept, because `cpuid` traps in a virtual machine.
fn has_xsave() -> bool {
    const UNKNOWN: u8 = 2;
    const OSXSAVE_BIT: u32 = 27;
    static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);
    if ANSWER.load(Relaxed) == UNKNOWN {
        ANSWER.store((__cpuid(1).ecx >> OSXSAVE_BIT & 1) as u8, Relaxed);
    }
    ANSWER.load(Relaxed) == 1
}
