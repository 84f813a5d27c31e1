//! What the user has changed about the outline.

use ringscope_engine::view::GroupKey;
use ringscope_model::TrackId;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowKey {
    Group(GroupKey),
    Track(TrackId),
}

#[derive(Clone, Debug, Default)]
pub struct Arrangement {
    pub filter: String,
    pub pinned: Vec<TrackId>,
    pub hidden: FxHashSet<RowKey>,
    pub open: FxHashMap<RowKey, bool>,
    pub heights: FxHashMap<TrackId, f64>,
    /// Whether a counter shows its rate instead of its value.
    pub rates: FxHashMap<TrackId, bool>,
    /// Places among siblings. A row with none follows those that have one.
    pub places: FxHashMap<RowKey, usize>,
}

impl Arrangement {
    pub(super) fn place(&self, key: RowKey) -> usize {
        self.places.get(&key).copied().unwrap_or(usize::MAX)
    }
}
