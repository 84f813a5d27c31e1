//! A function that its runtime has named, so that no symbols are needed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

/// A function, and a line in it or 0.
pub(crate) type NamedLine = (Arc<NamedCode>, u32);

pub(crate) struct NamedCode {
    /// Equal for equal names, in any process. Never 0.
    pub id: u64,
    pub function: String,
    pub module: String,
    /// Empty if not known.
    pub file: String,
}

impl NamedCode {
    pub fn new(function: &str, module: &str, file: &str) -> Arc<Self> {
        let mut hasher = DefaultHasher::new();
        (function, module, file).hash(&mut hasher);
        let [function, module, file] = [function, module, file].map(str::to_owned);
        Arc::new(Self { id: hasher.finish() | 1, function, module, file })
    }
}
