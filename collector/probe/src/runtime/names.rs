//! Interning of categories and names, without a lock.
//!
//! The table is private, and each new definition is copied to the header. Two threads that define
//! one name at once make two definitions, of which only one is ever used.

use core::mem;
use core::sync::atomic::{AtomicU16, AtomicU32, Ordering::*};

use super::memory;
use crate::shared::layout::{
    BLOCK_WORDS, Header, Kind, MAX_DEFINITIONS, MAX_NAME_BYTES, Names, TEXT_BYTES, timer,
};

/// The id of every name that found the table full. Its words are never read.
pub const OVERFLOW_ID: usize = 0;

const INDEX_BITS: u32 = (2 * MAX_DEFINITIONS).ilog2();

// SAFETY: the table is made of atomics, for which zero is valid.
static NAMES: Names = unsafe { mem::zeroed() };
static WORDS_USED: AtomicU32 = AtomicU32::new(0);
/// Ids by the hash of their text, with linear probing. Zero is a free place.
static INDEX: [AtomicU16; 1 << INDEX_BITS] = [const { AtomicU16::new(0) }; _];

/// A finished definition.
#[derive(Clone, Copy)]
pub struct Name {
    pub kind: Kind,
    pub per_thread: bool,
    pub category: &'static [u8],
    pub name: &'static [u8],
    pub word: usize,
}

pub fn start() {
    WORDS_USED.store(timer::WORDS as u32, Relaxed);
    define(Kind::Label, false, b"ringscope", b"(too many names)");
}

/// The id of a definition, which is made if there is none. The library must have started.
#[inline(never)]
pub fn intern(kind: Kind, per_thread: bool, category: &[u8], name: &[u8]) -> usize {
    let category = shortened(category);
    let name = if kind == Kind::Path { name } else { shortened(name) };
    let hash = category.iter().chain(name).fold(kind as u64, |hash, &byte| mix(hash, byte.into()));
    let is_wanted = |id: u16| {
        get(id.into()).is_some_and(|it| (it.kind, it.category, it.name) == (kind, category, name))
    };
    let mut made = None;
    // The index is at most half full, so this ends.
    for place in INDEX.iter().cycle().skip((hash >> (64 - INDEX_BITS)) as usize) {
        let mut id = place.load(Acquire);
        if id == 0 {
            made = made.or_else(|| define(kind, per_thread, category, name));
            let Some(new) = made else { break };
            match place.compare_exchange(0, new as u16, AcqRel, Acquire) {
                Ok(_) => return new,
                Err(other) => id = other,
            }
        }
        if is_wanted(id) {
            return id.into();
        }
    }
    if let Some(header) = memory::header() {
        header.refused.fetch_add(1, Relaxed);
    }
    OVERFLOW_ID
}

#[inline]
pub fn get(id: usize) -> Option<Name> {
    let definition = NAMES.definitions.get(id)?;
    let kind = Kind::from_code(definition.kind.load(Acquire))?;
    let (category, name) = text(id);
    let per_thread = definition.per_thread.load(Relaxed) != 0;
    Some(Name { kind, per_thread, category, name, word: definition.word.load(Relaxed) as usize })
}

pub fn all() -> impl Iterator<Item = Name> {
    (0..definitions_used()).filter_map(get)
}

/// Copies the whole table to a new header.
pub fn publish_all(header: &Header) {
    (0..definitions_used()).for_each(|id| publish(header, id));
}

#[inline(always)]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(5) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn definitions_used() -> usize {
    NAMES.definitions_used.load(Acquire) as usize
}

/// The category and the name of a finished definition.
#[inline(always)]
pub fn text(id: usize) -> (&'static [u8], &'static [u8]) {
    let definition = &NAMES.definitions[id % MAX_DEFINITIONS];
    let category_len = usize::from(definition.category_len.load(Relaxed));
    let name_len = definition.name_len.load(Relaxed) as usize;
    // SAFETY: `define` kept the text within the table, and it is never written again.
    unsafe {
        let category = NAMES.text.as_ptr().cast::<u8>().add(definition.text_at.load(Relaxed) as _);
        (
            core::slice::from_raw_parts(category, category_len),
            core::slice::from_raw_parts(category.add(category_len + 1), name_len),
        )
    }
}

/// Cuts a long name, but not within a UTF-8 character.
fn shortened(text: &[u8]) -> &[u8] {
    let is_boundary = |&len: &usize| text.get(len).is_none_or(|byte| byte & 0xc0 != 0x80);
    let len = text.len().min(MAX_NAME_BYTES);
    &text[..(len.saturating_sub(3)..=len).rev().find(is_boundary).unwrap_or(len)]
}

fn define(kind: Kind, per_thread: bool, category: &[u8], name: &[u8]) -> Option<usize> {
    let claim = |used: &AtomicU32, amount: usize, len: usize| {
        let grow = |used| (used as usize + amount <= len).then_some(used + amount as u32);
        used.fetch_update(Relaxed, Relaxed, grow).ok()
    };
    let word = claim(&WORDS_USED, kind.words(), BLOCK_WORDS)?;
    let text_at = claim(&NAMES.text_used, category.len() + name.len() + 2, TEXT_BYTES)?;
    let id = claim(&NAMES.definitions_used, 1, MAX_DEFINITIONS)? as usize;

    let text = category.iter().chain(&[0]).chain(name);
    NAMES.text[text_at as usize..].iter().zip(text).for_each(|(to, &byte)| to.store(byte, Relaxed));
    let definition = &NAMES.definitions[id];
    definition.per_thread.store(per_thread.into(), Relaxed);
    definition.category_len.store(category.len() as u8, Relaxed);
    definition.name_len.store(name.len() as u32, Relaxed);
    definition.text_at.store(text_at, Relaxed);
    definition.word.store(word, Relaxed);
    definition.kind.store(kind as u8, Release);
    publish(memory::header()?, id);
    Some(id)
}

fn publish(header: &Header, id: usize) {
    let Some(name) = get(id) else { return };
    let (from, to) = (&NAMES.definitions[id], &header.names.definitions[id]);
    let text_at = from.text_at.load(Relaxed);
    for at in (text_at as usize..).take(name.category.len() + 1 + name.name.len()) {
        header.names.text[at].store(NAMES.text[at].load(Relaxed), Relaxed);
    }
    to.per_thread.store(name.per_thread.into(), Relaxed);
    to.category_len.store(name.category.len() as u8, Relaxed);
    to.name_len.store(name.name.len() as u32, Relaxed);
    to.text_at.store(text_at, Relaxed);
    to.word.store(name.word as u32, Relaxed);
    to.kind.store(name.kind as u8, Release);
    header.names.definitions_used.fetch_max(id as u32 + 1, Release);
}
