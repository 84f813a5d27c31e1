//! A model as a recording that stands alone, in the tables of `protocol/schema/excerpt.fbs`.
//!
//! The model is saved, not the frames that it came from. So any format can be converted, with the
//! names that were found for it, and a range can begin anywhere without losing what was known by then.

mod contents;
mod definitions;
mod output;
mod tables;
mod writer;

pub use writer::{write_excerpt, write_rscope};
