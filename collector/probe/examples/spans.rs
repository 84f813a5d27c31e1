//! The spans of a program that uses `tracing`, as regions.

use tracing_subscriber::prelude::*;

fn main() {
    tracing_subscriber::registry().with(ringscope_probe::RegionLayer::new()).init();
    for _ in 0..3 {
        let _request = tracing::info_span!(target: "server", "request").entered();
        tracing::info_span!(target: "server", "parse").in_scope(std::thread::yield_now);
    }
}
