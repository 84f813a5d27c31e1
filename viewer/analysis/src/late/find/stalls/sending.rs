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
/// A thread that sends in one of this many samples, and in two at least, is answering.
const ANSWERING_SHARE_DIVISOR: f64 = 10.0;
/// Fewer samples may miss a thread's sending by chance.
const MIN_SAMPLES: f64 = 100.0;

/// How much a thread sends on sockets during a stretch of work, in samples.
#[derive(Default)]
pub(super) struct Sending {
    sending: f64,
    all: f64,
    /// Of `all`, at its share before and after.
    expected: f64,
}

impl Sending {
    pub fn during(model: &Model, stretch: &Candidate) -> Self {
        let is_on_cpu = |event| !Measure::is_off_cpu(model.samples.events()[event].measure);
        let mut tracks = model.samples.tracks().iter();
        let Some(&(.., track)) = tracks.find(|it| it.1 == stretch.thread && is_on_cpu(it.0)) else {
            return Self::default();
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
        let all = (inside.end - inside.start) as f64;
        let expected = (sending(before) + sending(after)) / near * all;
        Self { sending: sending(inside), all, expected }
    }

    pub fn goes_on(&self) -> bool {
        self.sending >= (self.all / ANSWERING_SHARE_DIVISOR).max(2.0)
    }

    /// The stretch has many samples, and sends in none.
    pub fn is_absent(&self) -> bool {
        self.all >= MIN_SAMPLES && self.sending == 0.0
    }

    /// The thread usually sends, and all but stopped.
    pub fn has_stopped(&self) -> bool {
        self.expected >= MIN_EXPECTED && self.sending * FALL < self.expected
    }
}
