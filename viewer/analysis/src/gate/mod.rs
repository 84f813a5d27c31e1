//! The verdicts of `diff --fail-over` and `report late --fail`, as the reasons to fail.
//!
//! A gate fails for what it sees, and also wherever missing data could hide a failure.

mod deadlines;
mod growth;

pub use deadlines::deadline_failures;
pub use growth::growth_failures;
