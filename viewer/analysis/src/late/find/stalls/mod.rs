//! Finds stalls: moments at which a thread was held up far longer than is usual for its role.
//!
//! [`StallWatch`] learns what is usual from all threads, and proposes the outliers. Once those are
//! explained, it tells the ones in which somebody was held up from the ones in which all were idle.

mod confirm;
mod histogram;
mod history;
mod outliers;
mod sending;
mod stretch;
mod watch;

pub(super) use watch::StallWatch;
