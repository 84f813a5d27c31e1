//! Byte strings that rows point to, such as the fields of an event.

use std::num::NonZeroU64;

use ringscope_protocol::varint;
use serde::{Deserialize, Serialize};

use super::Store;
use super::pages::PageId;

/// A page is sealed once it is this long, so every blob starts at a smaller offset.
const PAGE_BITS: u32 = 16;

/// Fits a row's `value` or `aux`, where 0 stands for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobId(NonZeroU64);

impl BlobId {
    pub fn from_code(code: u64) -> Option<Self> {
        NonZeroU64::new(code).map(Self)
    }

    pub fn code(id: Option<Self>) -> u64 {
        id.map_or(0, |id| id.0.get())
    }
}

pub struct Blobs {
    store: Store,
    sealed: Vec<PageId>,
    open: Vec<u8>,
}

impl Blobs {
    pub fn new(store: Store) -> Self {
        Self { store, sealed: Vec::new(), open: Vec::new() }
    }

    /// Stores `parts` as one blob.
    pub fn add(&mut self, parts: &[&[u8]]) -> BlobId {
        let place = (self.sealed.len() as u64) << PAGE_BITS | self.open.len() as u64;
        varint::put(&mut self.open, parts.iter().map(|part| part.len() as u64).sum());
        for part in parts {
            self.open.extend_from_slice(part);
        }
        if self.open.len() >= 1 << PAGE_BITS {
            self.sealed.push(self.store.put(&self.open));
            self.open.clear();
        }
        BlobId(NonZeroU64::MIN.saturating_add(place))
    }

    pub fn read<T>(&self, id: BlobId, read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let place = id.0.get() - 1;
        let sealed =
            self.sealed.get((place >> PAGE_BITS) as usize).map(|&page| self.store.get(page));
        let page = sealed.as_deref().unwrap_or(&self.open);
        let mut bytes = page.get((place % (1 << PAGE_BITS)) as usize..)?;
        let len = varint::take(&mut bytes)?;
        read(bytes.get(..len as usize)?)
    }
}
