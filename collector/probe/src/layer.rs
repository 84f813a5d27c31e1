//! The bridge from the `tracing` crate.

use tracing_core::{Subscriber, span::Id};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::runtime::{self, events};

/// Makes a region of each stay in a span, with the span's target as its category.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(ringscope_probe::RegionLayer::new()).init();
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct RegionLayer;

impl RegionLayer {
    /// A layer that records every span that the subscriber's filters let through.
    pub const fn new() -> Self {
        Self
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for RegionLayer {
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if runtime::is_enabled()
            && let Some(span) = context.metadata(id)
        {
            events::enter_region(span.target(), span.name());
        }
    }

    fn on_exit(&self, _: &Id, _: Context<'_, S>) {
        if runtime::is_enabled() {
            events::leave_region();
        }
    }
}
