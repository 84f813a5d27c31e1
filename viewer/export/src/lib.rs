//! Writes a model, or the part that a filter selects, in the formats of other tools and in our own.
//!
//! Writers pass on small pieces as they go, so give them a buffered output.

mod chrome;
mod excerpt;
mod folded;
mod html;
mod pprof;
mod redact;
mod rows;

pub use chrome::write_chrome;
pub use excerpt::{write_excerpt, write_rscope};
pub use folded::write_folded;
pub use html::{FindingPlace, FirstView, ViewerFiles, write_html};
pub use pprof::write_pprof;
pub use redact::{Kept, Redaction, RedactionRules};
pub use rows::{fields, rows_within};
