//! What libringscope.a and libringscope.so export.

mod c_api;
#[cfg(target_arch = "x86_64")]
pub mod hooks;

pub use c_api::publish_state;

#[cfg(panic = "abort")]
#[link(name = "c")]
unsafe extern "C" {}

#[cfg(panic = "abort")]
#[panic_handler]
fn abort_on_panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::abort() }
}
