//! Tells one long piece of work from many short ones, in a thread that never gets to sleep.
//!
//! A server that is merely overloaded goes on answering, and its samples show that.

use ringscope_model::{Measure, Model};

use crate::evidence::has_any;
use crate::late::candidate::Candidate;

const SENDING: [&str; 3] = ["tcp_sendmsg", "unix_stream_sendmsg", "udp_sendmsg"];
/// Of the time around the stretch, only this many samples on each side are looked at.
const NEAR_SAMPLES: u64 = 500;
/// At the thread's usual share, the stretch would have had so many samples in which it sends.
const MIN_EXPECTED: f64 = 8.0;
/// It has fewer than one in this many of those.
const FALL: f64 = 10.0;

/// Whether the thread usually sends on sockets, and all but stopped during `stretch`.
pub(super) fn fell_silent(model: &Model, stretch: &Candidate) -> bool {
    let is_on_cpu = |event| !Measure::is_off_cpu(model.samples.events()[event].measure);
    let mut tracks = model.samples.tracks().iter();
    let Some(&(.., track)) = tracks.find(|it| it.1 == stretch.thread && is_on_cpu(it.0)) else {
        return false;
    };
    let lane = model.tracks[track].lane();
    let inside = lane.indices(stretch.range);
    let sending = |indices| {
        let rows = lane.rows_by_index(indices);
        rows.filter(|row| has_any(model, row.stack(), &SENDING)).count() as f64
    };
    let before = inside.start.saturating_sub(NEAR_SAMPLES)..inside.start;
    let after = inside.end..lane.len().min(inside.end + NEAR_SAMPLES);
    let near = (before.end - before.start + after.end - after.start).max(1) as f64;
    let expected = (sending(before) + sending(after)) / near * (inside.end - inside.start) as f64;
    expected >= MIN_EXPECTED && sending(inside) * FALL < expected
}
