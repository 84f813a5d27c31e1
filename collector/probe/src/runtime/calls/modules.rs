//! Which file each address belongs to. Records carry the answer, so the collector can name them
//! after the process has gone, or has put another library at the same address.

use core::mem;
use core::ptr::null_mut;
use core::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering::*,
};

use super::maps::{self, Mapping};
use crate::runtime::{handover, memory, names, state, system};
use crate::shared::layout::{
    self, CODE_ADDRESS_BITS, Header, Kind, MAX_MODULES, Module, address_from_code,
};

const PAGE_BITS: u32 = 12;
const CACHED_PAGES: usize = 4096;
/// Enough for the collector to read the symbols of a very large program.
const MAX_SELECTION_WAIT_NS: u64 = 20_000_000_000;

// SAFETY: the table is made of atomics, for which zero is valid.
static MODULES: [LoadedModule; MAX_MODULES] = unsafe { mem::zeroed() };
/// The highest index in use.
static LAST_MODULE: AtomicUsize = AtomicUsize::new(0);
/// The code of the first byte of recently seen pages.
static PAGES: [AtomicU64; CACHED_PAGES] = [const { AtomicU64::new(0) }; _];

struct LoadedModule {
    module: Module,
    /// A library was closed since this one was last seen to be mapped.
    is_doubted: AtomicBool,
    /// Zero until it is known, then 1 for no and 2 for yes.
    has_return_hooks: AtomicU8,
    selection: AtomicPtr<AtomicU8>,
    /// The session that `selection` is ready for.
    selected_for: AtomicU32,
}

/// An address, with the index of its module.
#[inline(always)]
pub fn code(address: usize) -> u64 {
    recent_code(address).unwrap_or_else(|| code_of_new_page(address))
}

/// The same if its page was seen lately.
#[inline(always)]
pub fn recent_code(address: usize) -> Option<u64> {
    let page = address >> PAGE_BITS;
    let cached = PAGES[page % CACHED_PAGES].load(Acquire);
    (address_from_code(cached) >> PAGE_BITS == page as u64)
        .then_some(cached | (address % (1 << PAGE_BITS)) as u64)
}

/// The same for a function, if it is to be recorded.
#[inline(always)]
pub fn selected_code(address: usize, selective: bool) -> Option<u64> {
    let code = code(address);
    (!selective || is_selected(code)).then_some(code)
}

/// Whether the function's module was compiled with `-minstrument-return=call`.
#[inline(always)]
pub fn has_return_hooks(code: u64) -> bool {
    let answer = &loaded(code).has_return_hooks;
    if answer.load(Relaxed) == 0 {
        let address = address_from_code(code) as usize;
        let found = system::unnoticed(|| maps::find(address, |it| Some(calls_return_hook(it))));
        answer.store(1 + u8::from(found == Some(true)), Relaxed);
    }
    answer.load(Relaxed) == 2
}

/// Copies the table to the header of a forked child.
pub fn publish_modules(header: &Header) {
    for (index, loaded) in all() {
        publish(header, index);
        // A request that another thread had under way went to the parent's memory.
        if loaded.selected_for.load(Relaxed) != loaded.module.asked.load(Relaxed) {
            loaded.module.asked.store(0, Relaxed);
        }
    }
}

#[cfg(feature = "preload")]
pub fn doubt_all() {
    all().for_each(|(_, loaded)| loaded.is_doubted.store(true, Relaxed));
    PAGES.iter().filter(|page| page.load(Relaxed) != 0).for_each(|page| page.store(0, Release));
}

#[inline(always)]
fn loaded(code: u64) -> &'static LoadedModule {
    &MODULES[(code >> CODE_ADDRESS_BITS) as usize % MAX_MODULES]
}

fn all() -> impl Iterator<Item = (usize, &'static LoadedModule)> {
    let used = MODULES.iter().enumerate().take(LAST_MODULE.load(Acquire) + 1);
    used.filter(|(_, loaded)| loaded.module.len.load(Acquire) != 0)
}

#[cold]
#[inline(never)]
fn code_of_new_page(address: usize) -> u64 {
    let holds_address = |(_, loaded): &(usize, &LoadedModule)| {
        let offset = (address as u64).wrapping_sub(loaded.module.start.load(Relaxed));
        offset < loaded.module.len.load(Relaxed) && !loaded.is_doubted.load(Relaxed)
    };
    let index = match all().find(holds_address) {
        Some((index, _)) => index,
        None => system::unnoticed(|| maps::find(address, add)).unwrap_or(0),
    };
    let code = (index as u64) << CODE_ADDRESS_BITS | address_from_code(address as u64);
    PAGES[(address >> PAGE_BITS) % CACHED_PAGES].store(code >> PAGE_BITS << PAGE_BITS, Release);
    code
}

fn add(mapping: &Mapping) -> Option<usize> {
    let header = memory::header()?;
    let path = names::intern(Kind::Path, false, &[], mapping.path) as u32;
    let len = (mapping.end - mapping.start) as u64;
    let wanted = [mapping.start as u64, mapping.file_offset, mapping.inode, len];
    let is_same = |(_, loaded): &(usize, &LoadedModule)| {
        let numbers = numbers(&loaded.module).map(|number| number.load(Relaxed));
        numbers == wanted && loaded.module.path.load(Relaxed) == path
    };
    if let Some((index, loaded)) = all().find(is_same) {
        loaded.is_doubted.store(false, Relaxed);
        return Some(index);
    }
    let grow = |last| (last + 1 < MAX_MODULES).then_some(last + 1);
    let Ok(index) = LAST_MODULE.fetch_update(AcqRel, Relaxed, grow).map(|last| last + 1) else {
        header.refused.fetch_add(1, Relaxed);
        return None;
    };
    // The shared copy comes first: another thread may use the module as soon as it is in the table.
    describe(&header.modules[index], path, wanted);
    describe(&MODULES[index].module, path, wanted);
    header.modules_used.fetch_max(index as u32 + 1, Release);
    Some(index)
}

/// In the order in which they are stored.
fn numbers(module: &Module) -> [&AtomicU64; 4] {
    [&module.start, &module.file_offset, &module.inode, &module.len]
}

fn describe(module: &Module, path: u32, values: [u64; 4]) {
    module.path.store(path, Relaxed);
    numbers(module).into_iter().zip(values).for_each(|(to, value)| to.store(value, Release));
}

fn publish(header: &Header, index: usize) {
    let module = &MODULES[index].module;
    let values = numbers(module).map(|number| number.load(Relaxed));
    describe(&header.modules[index], module.path.load(Relaxed), values);
    header.modules_used.fetch_max(index as u32 + 1, Release);
}

#[inline(always)]
fn is_selected(code: u64) -> bool {
    let loaded = loaded(code);
    let session = layout::session_from_state(state::load());
    if loaded.selected_for.load(Acquire) != session {
        ask_for_selection((code >> CODE_ADDRESS_BITS) as usize, session);
    }
    let offset = address_from_code(code).wrapping_sub(loaded.module.start.load(Relaxed)) as usize;
    let bits = loaded.selection.load(Acquire);
    // SAFETY: a selection has a bit for each byte of its module, and stays mapped.
    !bits.is_null()
        && (offset as u64) < loaded.module.len.load(Relaxed)
        && unsafe { &*bits.add(offset / 8) }.load(Relaxed) >> (offset % 8) & 1 != 0
}

/// Only the collector can match names, so the first call into a module waits for it.
#[cold]
#[inline(never)]
fn ask_for_selection(index: usize, session: u32) {
    let Some(header) = memory::header() else { return };
    let (loaded, shared) = (&MODULES[index], &header.modules[index]);
    let len_bytes = loaded.module.len.load(Relaxed).div_ceil(8) as usize;
    if len_bytes != 0 && loaded.module.asked.swap(session, AcqRel) != session {
        let area = system::unnoticed(|| memory::allocate(null_mut(), len_bytes));
        loaded.selection.store(area.map_or(null_mut(), |area| area.start.cast()), Release);
        shared.selection_area.store(area.map_or(0, |area| area.index), Relaxed);
        shared.asked.store(session, Release);
    }
    let is_answered = || len_bytes == 0 || shared.answered.load(Acquire) == session;
    handover::wait_for_collector(|waited_ns| is_answered() || waited_ns > MAX_SELECTION_WAIT_NS);
    if loaded.selected_for.swap(session, AcqRel) != session && !is_answered() {
        header.unanswered.fetch_add(1, Relaxed);
    }
}

/// A module that was linked with the hook calls it directly, and any other imports it by name.
fn calls_return_hook(mapping: &Mapping) -> bool {
    unsafe extern "C" {
        fn __return__();
    }
    const CALL: u8 = 0xe8;
    // SAFETY: the ranges are mapped and readable, in a module that is running.
    let bytes = |(start, end): (usize, usize)| unsafe {
        core::slice::from_raw_parts(start as *const u8, end - start)
    };
    let hook = __return__ as unsafe extern "C" fn() as usize;
    if (mapping.start..mapping.end).contains(&hook) && mapping.is_readable {
        let instructions = bytes((mapping.start, mapping.end)).array_windows();
        return instructions.zip(mapping.start + 5..).any(|(&[opcode, a, b, c, d], next)| {
            opcode == CALL
                && next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]) as _) == hook
        });
    }
    mapping
        .file_start
        .is_some_and(|range| bytes(range).array_windows().any(|it| it == b"\0__return__\0"))
}
