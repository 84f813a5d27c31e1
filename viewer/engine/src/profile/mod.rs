//! Where the time went: the stacks of a selection, and the views of them.

mod weigh;

pub use weigh::{Profile, Selection, Weight, WeightUnit, WeightedStack, weigh};
