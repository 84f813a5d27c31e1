//! What the packets of one writer have said once, and later only refer to.

use ringscope_model::{Model, StrId};
use rustc_hash::FxHashMap;

use crate::import::protobuf::Fields;

/// The fields of `InternedData` that hold an id and a text.
pub(super) const CATEGORIES: u32 = 1;
pub(super) const NAMES: u32 = 2;
pub(super) const ANNOTATION_NAMES: u32 = 3;
pub(super) const ANNOTATION_TEXTS: u32 = 29;

#[derive(Default)]
pub(super) struct Sequence {
    /// None of its packets was lost since it last began anew.
    pub is_whole: bool,
    pub clock: u32,
    pub track: u64,
    interned: FxHashMap<(u32, u64), StrId>,
}

impl Sequence {
    pub fn begin_anew(&mut self) {
        *self = Self { is_whole: true, ..Self::default() };
    }

    pub fn set_defaults(&mut self, defaults: &Fields<'_>) {
        self.clock = defaults.number(58) as u32;
        self.track = defaults.get(11).map_or(0, |it| it.fields().number(11));
    }

    pub fn intern(&mut self, model: &mut Model, data: Fields<'_>) {
        for (kind, entry) in
            data.filter(|it| matches!(it.0, CATEGORIES..=ANNOTATION_NAMES | ANNOTATION_TEXTS))
        {
            let entry = entry.fields();
            self.interned
                .insert((kind, entry.number(1)), model.strings.intern_bytes(entry.bytes(2)));
        }
    }

    /// Empty if it is not known.
    pub fn text(&self, kind: u32, id: u64) -> StrId {
        self.interned.get(&(kind, id)).copied().unwrap_or_default()
    }
}
