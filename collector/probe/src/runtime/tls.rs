//! Each thread's pointer to its state, which is null at first.

pub use imp::{set_thread, thread};

/// The initial-exec model, which Rust has no way to ask for. Any other would call into the dynamic
/// linker, which may allocate and may change vector registers.
#[cfg(all(feature = "sdk", target_arch = "x86_64"))]
mod imp {
    use core::arch::{asm, global_asm};

    global_asm!(
        ".pushsection .tbss,\"awT\",@nobits",
        ".balign 8",
        ".globl ringscope_thread",
        ".hidden ringscope_thread",
        ".type ringscope_thread,@tls_object",
        "ringscope_thread: .zero 8",
        ".popsection",
    );

    #[inline(always)]
    pub fn thread() -> *const () {
        let thread;
        // SAFETY: it reads this thread's copy of the word above.
        unsafe {
            asm!(
                "mov {0}, [rip + ringscope_thread@GOTTPOFF]",
                "mov {0}, fs:[{0}]",
                out(reg) thread,
                options(nostack, preserves_flags, readonly),
            );
        }
        thread
    }

    pub fn set_thread(thread: *const ()) {
        // SAFETY: it writes this thread's copy of the word above.
        unsafe {
            asm!(
                "mov {offset}, [rip + ringscope_thread@GOTTPOFF]",
                "mov fs:[{offset}], {thread}",
                offset = out(reg) _,
                thread = in(reg) thread.expose_provenance(),
                options(nostack, preserves_flags),
            );
        }
    }
}

/// Without the standard library there is no `thread_local!`.
#[cfg(all(feature = "sdk", not(target_arch = "x86_64")))]
mod imp {
    use core::sync::atomic::{AtomicU32, Ordering::*};

    const NO_KEY: u32 = u32::MAX;
    static KEY: AtomicU32 = AtomicU32::new(NO_KEY);

    #[inline]
    pub fn thread() -> *const () {
        match KEY.load(Acquire) {
            NO_KEY => core::ptr::null(),
            // SAFETY: the key was created and is never deleted.
            key => unsafe { libc::pthread_getspecific(key) }.cast(),
        }
    }

    pub fn set_thread(thread: *const ()) {
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and only a key that was created is used.
        unsafe {
            if KEY.load(Acquire) == NO_KEY && libc::pthread_key_create(&mut key, None) == 0 {
                let _ = KEY.compare_exchange(NO_KEY, key, Release, Relaxed);
            }
            if KEY.load(Acquire) != NO_KEY {
                libc::pthread_setspecific(KEY.load(Acquire), thread.cast());
            }
        }
    }
}

#[cfg(not(feature = "sdk"))]
mod imp {
    use core::cell::Cell;

    std::thread_local! {
        static THREAD: Cell<*const ()> = const { Cell::new(core::ptr::null()) };
    }

    #[inline(always)]
    pub fn thread() -> *const () {
        THREAD.get()
    }

    pub fn set_thread(thread: *const ()) {
        THREAD.set(thread);
    }
}
