//! Where the time went: the stacks of a selection, and the views of them.
//!
//! [`weigh`] gives each distinct stack its weight. [`Paths`] then reshapes the stacks as the user
//! asked, and sums them up as a tree, by function or by line.

mod functions;
mod off_cpu;
mod paths;
mod python;
mod source_lines;
mod tree;
mod weigh;

pub use functions::{FunctionWeight, LineWeight, Neighbours};
pub use paths::{Paths, Transform};
pub use source_lines::FileLines;
pub use tree::CallNode;
pub use weigh::{Profile, Selection, Weight, WeightUnit, WeightedStack, default_weight, weigh};
