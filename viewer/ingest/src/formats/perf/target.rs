//! Where a perf.data file is read to.

use ringscope_model::Model;

use crate::binaries::Binaries;

/// The model, and the programs that the host lends.
pub(super) struct ReadTarget<'a> {
    pub model: &'a mut Model,
    pub binaries: Option<&'a mut (dyn Binaries + 'static)>,
}
