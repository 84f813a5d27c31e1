//! How the host of a recording says what a snapshot shows. The recorder has no analysis of its own.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

type Explain = dyn Fn(&[PathBuf], &[Range<u64>]) -> Option<String> + Send + Sync;

/// Reads a snapshot, and says in one sentence what was late in it.
#[derive(Clone)]
pub struct Explainer(Arc<Explain>);

impl Explainer {
    /// `explain` gets the files of a snapshot, and the times on the recording's clock at which
    /// something may have been late. It returns `None` if nothing was.
    pub fn new(
        explain: impl Fn(&[PathBuf], &[Range<u64>]) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(explain))
    }

    pub(crate) fn explain(&self, files: &[PathBuf], times_ns: &[Range<u64>]) -> Option<String> {
        self.0(files, times_ns)
    }
}

impl std::fmt::Debug for Explainer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Explainer")
    }
}
