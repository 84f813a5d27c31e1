//! Git's lines, scrubbed and put on the recording's clock, to frames.

use std::time::UNIX_EPOCH;

use ringscope_protocol::payload::{ClockPair, Trace2};
use serde_json::Value;

use crate::host;
use crate::source::{Context, Emitter};

/// A frame is sent once it has this much text. Larger ones compress little better.
const FRAME_BYTES: usize = 256 << 10;

/// `None` if the line is not an event.
pub fn parse(line: &[u8]) -> Option<Value> {
    let event: Value = serde_json::from_str(&String::from_utf8_lossy(line)).ok()?;
    event["event"].is_string().then_some(event)
}

pub struct Frames {
    context: Context,
    /// Opened by the first event, so that a recording without Git has no trace of this.
    emitter: Option<Emitter>,
    clocks: ClockPair,
    frame: Trace2,
    skipped_lines: u64,
}

impl Frames {
    pub fn new(context: Context) -> Self {
        let clocks = host::clock_pair();
        Self { context, emitter: None, clocks, frame: Trace2::default(), skipped_lines: 0 }
    }

    /// Git stamps its lines by the wall clock. With a fresh pair, a step of it spoils few lines.
    pub fn read_clocks(&mut self) {
        self.clocks = host::clock_pair();
    }

    /// A line that is not an event cannot be scrubbed with certainty, so it is only counted.
    pub fn add(&mut self, line: &[u8], event: Option<Value>) {
        let Some(event) = event else {
            self.skipped_lines += 1;
            return;
        };
        self.frame.times_ns.push(self.time_ns(&event).unwrap_or(0));
        self.frame.lines += &String::from_utf8_lossy(line);
        if self.frame.lines.len() >= FRAME_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        let frame = std::mem::take(&mut self.frame);
        if frame.times_ns.is_empty() {
            return;
        }
        let times_ns = frame.times_ns.iter().copied().filter(|&time_ns| time_ns != 0);
        let last_ns = times_ns.clone().max().unwrap_or_else(ringscope_perf::now_ns);
        let first_ns = times_ns.min().unwrap_or(last_ns);
        let emitter = self.emitter.get_or_insert_with(|| self.context.open_stream());
        emitter.emit(&frame, first_ns..=last_ns, frame.times_ns.len() as u64);
    }

    pub fn finish(self) {
        if let lines @ 1.. = self.skipped_lines {
            self.context.notifier.say(format!(
                "lines sent as Trace2 were not in its event format, and were left out: {lines}"
            ));
        }
    }

    fn time_ns(&self, event: &Value) -> Option<u64> {
        let wall = humantime::parse_rfc3339_weak(event["time"].as_str()?).ok()?;
        let wall_ns = u64::try_from(wall.duration_since(UNIX_EPOCH).ok()?.as_nanos()).ok()?;
        let time_ns =
            wall_ns.checked_add(self.clocks.monotonic_ns)?.checked_sub(self.clocks.wall_ns)?;
        Some(time_ns.min(ringscope_perf::now_ns()))
    }
}
