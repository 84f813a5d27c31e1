//! The functions behind `include/ringscope.h`, which has tested the enable flag before it calls.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::{AtomicIsize, Ordering::*};

use crate::runtime::labels::Text;
use crate::runtime::{events, names, process, thread, values};
use crate::shared::layout::Kind;

/// The header's `RS_UNSET_`.
const UNSET: isize = isize::MIN / 2;

/// The header's `struct rs_site_`.
#[repr(C)]
struct Site {
    category: CText,
    name: CText,
    per_thread: c_int,
    /// A gauge's id, or else the offset of the first word in bytes.
    key: AtomicIsize,
}

impl Site {
    #[inline]
    fn key(&self, kind: Kind) -> usize {
        usize::try_from(self.key.load(Acquire)).unwrap_or_else(|_| self.resolve(kind))
    }

    #[inline]
    fn word(&self, kind: Kind) -> usize {
        self.key(kind) / size_of::<u64>()
    }

    #[cold]
    fn resolve(&self, kind: Kind) -> usize {
        if process::started().is_none() {
            return 0;
        }
        let id =
            names::intern(kind, self.per_thread != 0, self.category.bytes(), self.name.bytes());
        let key =
            if kind == Kind::Gauge { id } else { values::word_from_id(id) * size_of::<u64>() };
        self.key.store(key as isize, Release);
        key
    }
}

/// A C string that lasts for the call, or null for an empty one.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct CText(*const c_char);

impl CText {
    #[inline(always)]
    fn pointer(self) -> *const c_char {
        if self.0.is_null() { c"".as_ptr() } else { self.0 }
    }
}

impl Text for CText {
    #[inline(always)]
    fn key(self) -> u64 {
        !(self.0.addr() as u64)
    }

    fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: the program passes a C string.
        unsafe { CStr::from_ptr(self.pointer()) }.to_bytes()
    }

    #[inline(always)]
    fn equals(self, stored: &[u8]) -> bool {
        // SAFETY: both are C strings.
        unsafe { libc::strcmp(self.pointer(), stored.as_ptr().cast()) == 0 }
    }
}

/// Returns the address of the thread's block, for the header to add to by itself from now on.
#[unsafe(no_mangle)]
extern "C" fn rs_counter_add_(counter: &Site, amount: u64) -> isize {
    values::add(counter.word(Kind::Counter), amount);
    let block = thread::existing().map(|thread| thread.block.as_ptr().expose_provenance());
    block
        .filter(|&address| address < UNSET.unsigned_abs())
        .map_or(UNSET, |address| address as isize)
}

#[unsafe(no_mangle)]
extern "C" fn rs_timer_start_(timer: &Site) {
    values::start_timer(timer.word(Kind::Timer));
}

#[unsafe(no_mangle)]
extern "C" fn rs_timer_stop_(timer: &Site) {
    values::stop_timer(timer.word(Kind::Timer));
}

#[unsafe(no_mangle)]
extern "C" fn rs_gauge_set_(gauge: &Site, value: f64) {
    events::set_gauge(gauge.key(Kind::Gauge), value);
}

#[unsafe(no_mangle)]
extern "C" fn rs_region_enter_(category: CText, name: CText) {
    events::enter_region(category, name);
}

#[unsafe(no_mangle)]
extern "C" fn rs_region_leave_() {
    events::leave_region();
}

#[unsafe(no_mangle)]
extern "C" fn rs_mark_(category: CText, name: CText) {
    events::mark(category, name);
}
