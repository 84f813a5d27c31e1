//! Git's lines, put on the recording's clock and in order, to frames.

use std::collections::HashMap;

use ringscope_perf::now_ns;
use ringscope_protocol::payload::{ClockPair, Trace2};
use serde_json::Value;

use crate::host;
use crate::source::{Context, Emitter};

/// A frame is sent once it has this much text. Larger ones compress little better.
const FRAME_BYTES: usize = 1 << 20;

pub struct Frames {
    context: Context,
    /// Opened by the first event, so that a recording without Git has no trace of this.
    emitter: Option<Emitter>,
    clocks: ClockPair,
    lines: Vec<Line>,
    len_bytes: usize,
    /// By session id, the latest time among `lines`.
    latest_ns: HashMap<String, u64>,
    unwritten_lost: u64,
    lost: u64,
}

struct Line {
    /// Its time, or a later one if that keeps the lines of its process in their order.
    order_ns: u64,
    time_ns: u64,
    text: String,
}

impl Frames {
    pub fn new(context: Context) -> Self {
        Self {
            context,
            emitter: None,
            clocks: host::clock_pair(),
            lines: Vec::new(),
            len_bytes: 0,
            latest_ns: HashMap::new(),
            unwritten_lost: 0,
            lost: 0,
        }
    }

    /// Git stamps its lines by the wall clock. With a fresh pair, a step of it spoils few lines.
    pub fn read_clocks(&mut self) {
        self.clocks = host::clock_pair();
    }

    pub fn has_events(&self) -> bool {
        self.emitter.is_some()
    }

    /// A line that is not an event cannot be scrubbed with certainty, so it is only counted.
    pub fn add(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line).into_owned();
        let event: Value = serde_json::from_str(&text).unwrap_or_default();
        if !event["event"].is_string() {
            return self.count_lost();
        }
        let time_ns = self.time_ns(&event).unwrap_or(0);
        let sid = event["sid"].as_str().unwrap_or_default().to_owned();
        let latest_ns = self.latest_ns.entry(sid).or_default();
        *latest_ns = time_ns.max(*latest_ns);
        self.len_bytes += text.len();
        self.lines.push(Line { order_ns: *latest_ns, time_ns, text });
        if self.len_bytes >= FRAME_BYTES {
            self.flush();
        }
    }

    pub fn count_lost(&mut self) {
        self.unwritten_lost += 1;
        self.lost += 1;
    }

    pub fn flush(&mut self) {
        let mut frame = Trace2::default();
        frame.lost = std::mem::take(&mut self.unwritten_lost);
        if self.lines.is_empty() && frame.lost == 0 {
            return;
        }
        self.lines.sort_by_key(|line| line.order_ns);
        (frame.times_ns, frame.lines) =
            self.lines.drain(..).map(|line| (line.time_ns, line.text)).unzip();
        self.len_bytes = 0;
        self.latest_ns.clear();
        let times_ns = frame.times_ns.iter().copied().filter(|&time_ns| time_ns != 0);
        let last_ns = times_ns.clone().max().unwrap_or_else(now_ns);
        let first_ns = times_ns.min().unwrap_or(last_ns);
        let emitter = self.emitter.get_or_insert_with(|| self.context.open_stream());
        if frame.lost > 0 {
            emitter.count_dropped(frame.lost);
        }
        emitter.emit(&frame, first_ns..=last_ns, frame.times_ns.len() as u64);
    }

    pub fn finish(mut self) {
        self.flush();
        if let lost @ 1.. = self.lost {
            self.context.notifier.say(format!(
                "at least {lost} of Git's events are missing: they were cut off, unreadable or \
                 not in its event format"
            ));
        }
    }

    fn time_ns(&self, event: &Value) -> Option<u64> {
        let wall: jiff::Timestamp = event["time"].as_str()?.parse().ok()?;
        let wall_ns = u64::try_from(wall.as_nanosecond()).ok()?;
        let time_ns =
            wall_ns.checked_add(self.clocks.monotonic_ns)?.checked_sub(self.clocks.wall_ns)?;
        Some(time_ns.min(now_ns()))
    }
}
