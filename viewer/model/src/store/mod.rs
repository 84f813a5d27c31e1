//! Time series of any size: lanes of rows, and the bytes that rows point to.
//!
//! Everything is append-only. Sealed data lives in pages that may move to the host's [`Spill`];
//! the summaries above them stay in memory. No answer depends on what is spilled.

mod blobs;
mod block;
mod buckets;
mod lane;
mod pages;
mod row;
mod sorter;
#[cfg(test)]
mod tests;

pub use blobs::{BlobId, Blobs};
pub use lane::{Lane, Rows};
pub use pages::{Spill, Store, StoreUsage};
pub use row::{Class, Row, Summary};
pub use sorter::{Sortable, Sorter};
