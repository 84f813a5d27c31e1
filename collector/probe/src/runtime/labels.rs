//! From the strings that a region or a mark is given to the id of its definition, quickly.
//!
//! The strings' addresses lead to the id that they had last time. A buffer may hold other text by
//! now, so that is compared, unless both strings lie where nothing can change them.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicU16, AtomicU64, AtomicUsize, Ordering::*};

use super::names;
use crate::shared::layout::{Kind, MAX_DEFINITIONS};

const RECENT_BITS: u32 = 12;

/// Ids by the hash of the keys that they were last given with.
static RECENT: [AtomicU16; 1 << RECENT_BITS] = [const { AtomicU16::new(0) }; _];
/// By id: the keys of constants that spell its category and its name, or zeros.
static CONSTANTS: [[AtomicU64; 2]; MAX_DEFINITIONS] =
    [const { [AtomicU64::new(0), AtomicU64::new(0)] }; _];
/// The start and the end of the program's read-only segments. A library's may be unloaded.
static READ_ONLY: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];

/// A string as one of the APIs takes it.
pub trait Text: Copy {
    /// Not zero. Constant strings with the same key are equal.
    fn key(self) -> u64;
    fn bytes<'a>(self) -> &'a [u8]
    where
        Self: 'a;
    /// `stored` is followed by a zero.
    fn equals(self, stored: &[u8]) -> bool;
}

impl Text for &str {
    #[inline(always)]
    fn key(self) -> u64 {
        self.as_ptr().addr() as u64 | (self.len().min(u16::MAX.into()) as u64) << 48
    }

    fn bytes<'a>(self) -> &'a [u8]
    where
        Self: 'a,
    {
        self.as_bytes()
    }

    #[inline(always)]
    fn equals(self, stored: &[u8]) -> bool {
        self.as_bytes() == stored
    }
}

pub fn start() {
    unsafe extern "C" fn on_program(
        program: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: the C library passes a description with that many headers.
        let (base, headers) = unsafe {
            let program = &*program;
            (
                program.dlpi_addr as usize,
                core::slice::from_raw_parts(program.dlpi_phdr, program.dlpi_phnum.into()),
            )
        };
        let loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        for (index, header) in
            loaded.take_while(|header| header.p_flags & libc::PF_W == 0).enumerate()
        {
            let start = base + header.p_vaddr as usize;
            if index == 0 {
                READ_ONLY[0].store(start, Relaxed);
            }
            READ_ONLY[1].store(start + header.p_memsz as usize, Relaxed);
        }
        1
    }
    // SAFETY: the callback only reads. It stops after the first object, which is the program.
    unsafe { libc::dl_iterate_phdr(Some(on_program), core::ptr::null_mut()) };
}

/// The id, if the strings are constants that have been seen before.
#[inline(always)]
pub fn known<T: Text>(category: T, name: T) -> Option<usize> {
    let id = usize::from(recent(category, name).load(Relaxed)) % MAX_DEFINITIONS;
    let [known_category, known_name] = &CONSTANTS[id];
    (known_category.load(Relaxed) == category.key() && known_name.load(Relaxed) == name.key())
        .then_some(id)
}

/// The id, for any strings. The library must have started.
#[inline]
pub fn id<T: Text>(category: T, name: T) -> usize {
    let recent = recent(category, name);
    let id = usize::from(recent.load(Acquire));
    let (stored_category, stored_name) = names::text(id);
    if name.equals(stored_name) && category.equals(stored_category) {
        return id;
    }
    let id = names::intern(Kind::Label, false, category.bytes(), name.bytes());
    let read_only = READ_ONLY[0].load(Relaxed)..READ_ONLY[1].load(Relaxed);
    let is_constant = |text: T| read_only.contains(&text.bytes().as_ptr().addr());
    if is_constant(category) && is_constant(name) && id != names::OVERFLOW_ID {
        // If two threads do this at once, any mixture of their keys spells the same label.
        CONSTANTS[id][0].store(category.key(), Relaxed);
        CONSTANTS[id][1].store(name.key(), Relaxed);
    }
    recent.store(id as u16, Release);
    id
}

#[inline(always)]
fn recent<T: Text>(category: T, name: T) -> &'static AtomicU16 {
    &RECENT[(names::mix(category.key(), name.key()) >> (u64::BITS - RECENT_BITS)) as usize]
}
