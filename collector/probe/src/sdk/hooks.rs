//! The symbols that instrumented programs refer to.

use core::arch::naked_asm;
use core::ffi::c_int;

use super::handlers;
use crate::runtime::state::STATE;

/// Defines a hook that is called where arguments or results are still in their registers.
///
/// It saves every register that may hold one and that the handler may change. The handler's usual
/// path has only legacy SSE instructions, which leave the upper parts of vector registers alone;
/// its other paths go through `keeping_vectors`.
macro_rules! transparent_hook {
    ($name:ident, $handler:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "push rbp",
                ".cfi_adjust_cfa_offset 8",
                ".cfi_offset rbp, -16",
                "mov rbp, [rip + {state}@GOTPCREL]",
                "mov rbp, [rbp]",
                "cmp dword ptr [rbp], 0",
                "je 2f",
                "mov rbp, rsp",
                ".cfi_def_cfa_register rbp",
                "and rsp, -16",
                "sub rsp, 208",
                ".set .Lat, 0",
                ".irp register, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7",
                "movaps [rsp + .Lat], \\register",
                ".set .Lat, .Lat + 16",
                ".endr",
                ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
                "mov [rsp + .Lat], \\register",
                ".set .Lat, .Lat + 8",
                ".endr",
                "lea rdi, [rbp + 8]",
                "mov rsi, [rbp]",
                "call {handler}",
                ".set .Lat, 0",
                ".irp register, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7",
                "movaps \\register, [rsp + .Lat]",
                ".set .Lat, .Lat + 16",
                ".endr",
                ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
                "mov \\register, [rsp + .Lat]",
                ".set .Lat, .Lat + 8",
                ".endr",
                "mov rsp, rbp",
                ".cfi_def_cfa_register rsp",
                "2:",
                "pop rbp",
                ".cfi_adjust_cfa_offset -8",
                ".cfi_restore rbp",
                "ret",
                ".cfi_endproc",
                state = sym STATE,
                handler = sym $handler,
            )
        }
    };
}

/// Defines a hook that is called as an ordinary function. The handler gets the stack pointer too.
macro_rules! ordinary_hook {
    ($name:ident, $handler:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name(function: usize, returns_to: usize) {
            naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "mov rax, [rip + {state}@GOTPCREL]",
                "mov rax, [rax]",
                "cmp dword ptr [rax], 0",
                "mov rdx, rsp",
                "jne {handler}",
                "ret",
                ".cfi_endproc",
                state = sym STATE,
                handler = sym $handler,
            )
        }
    };
}

transparent_hook!(mcount, handlers::on_mcount);
transparent_hook!(_mcount, handlers::on_mcount);
transparent_hook!(__fentry__, handlers::on_fentry);
transparent_hook!(__return__, handlers::on_return);
ordinary_hook!(__cyg_profile_func_enter, handlers::on_enter);
ordinary_hook!(__cyg_profile_func_exit, handlers::on_exit);

// The start-up code of `-pg` calls these to run gprof, with its SIGPROF timer and its gmon.out.
// Taking their place keeps it off.

#[unsafe(no_mangle)]
extern "C" fn __monstartup(_low_pc: usize, _high_pc: usize) {}

#[unsafe(no_mangle)]
extern "C" fn monstartup(_low_pc: usize, _high_pc: usize) {}

#[unsafe(no_mangle)]
extern "C" fn moncontrol(_mode: c_int) {}

#[unsafe(no_mangle)]
extern "C" fn _mcleanup() {}

/// Another library may get the addresses of this one, and must not get its names.
#[cfg(feature = "preload")]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut core::ffi::c_void) -> c_int {
    type Dlclose = unsafe extern "C" fn(*mut core::ffi::c_void) -> c_int;
    // SAFETY: the next definition is the C library's, which has this type.
    let result = unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"dlclose".as_ptr());
        core::mem::transmute::<*mut core::ffi::c_void, Option<Dlclose>>(next)
            .map_or(-1, |next| next(handle))
    };
    crate::runtime::calls::modules::doubt_all();
    result
}
