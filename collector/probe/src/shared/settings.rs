//! How a collector wants a program recorded. One line of text carries it, in the environment of a
//! launched program and in the header of an attached one, so a program never waits to be told.

use core::fmt;

use super::clock::Clock;
use super::layout::{SpanBufferKind, VERSION};

/// The variable that holds the settings of a launched program.
pub const VARIABLE: &core::ffi::CStr = c"RINGSCOPE_PROBE";

/// The most calls that a thread's ring can be asked to hold.
pub const MAX_RING_CALLS: usize = 1 << 24;

/// The highest limit on the depth of calls that can be asked for.
pub const MAX_DEPTH_LIMIT: usize = 1024;

/// Two records make a region.
const REGION_RING_RECORDS: usize = 1 << 18;

/// The fewest records in a ring, which also sets how deep its stack can be.
const MIN_RING_RECORDS: usize = 1 << 10;

/// What a thread does when its ring is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFull {
    Drop,
    Wait,
    Overwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings<'a> {
    /// Proves to the collector that a program was given these settings.
    pub token: u64,
    pub clock: Clock,
    pub regions_on_full: OnFull,
    pub calls_on_full: OnFull,
    /// How many calls a ring holds; 0 leaves the function hooks off.
    pub ring_calls: usize,
    /// Deeper calls are left out; 0 sets no limit.
    pub max_depth: usize,
    /// Shorter calls are left out.
    pub min_ticks: u64,
    /// The collector says for each module which of its functions to record.
    pub selective: bool,
    /// The path of the collector's socket.
    pub socket: &'a str,
}

impl<'a> Settings<'a> {
    /// Reads what [`fmt::Display`] wrote.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let mut fields = str::from_utf8(text).ok()?.splitn(10, ',');
        let mut number = |max: u64| fields.next()?.parse().ok().filter(|&value: &u64| value <= max);
        let on_full = |code: u64| [OnFull::Drop, OnFull::Wait, OnFull::Overwrite][code as usize];
        if number(u64::MAX)? != u64::from(VERSION) {
            return None;
        }
        Some(Self {
            token: number(u64::MAX)?,
            clock: [Clock::Monotonic, Clock::Tsc][number(1)? as usize],
            regions_on_full: on_full(number(1)?),
            calls_on_full: on_full(number(2)?),
            ring_calls: number(MAX_RING_CALLS as u64)? as usize,
            max_depth: number(MAX_DEPTH_LIMIT as u64)? as usize,
            min_ticks: number(u64::MAX)?,
            selective: number(1)? == 1,
            socket: fields.next()?,
        })
    }

    /// The length of a ring in records: a power of two.
    pub fn ring_records(&self, buffer: SpanBufferKind) -> usize {
        // A ring that is overwritten has slack, so that it can be copied while it is written.
        let records_per_call = if self.calls_on_full == OnFull::Overwrite { 4 } else { 2 };
        match buffer {
            SpanBufferKind::Regions => REGION_RING_RECORDS,
            SpanBufferKind::Calls => {
                (self.ring_calls * records_per_call).next_power_of_two().max(MIN_RING_RECORDS)
            }
        }
    }
}

impl fmt::Display for Settings<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = [
            u64::from(VERSION),
            self.token,
            self.clock as u64,
            self.regions_on_full as u64,
            self.calls_on_full as u64,
            self.ring_calls as u64,
            self.max_depth as u64,
            self.min_ticks,
            u64::from(self.selective),
        ];
        numbers.iter().try_for_each(|number| write!(out, "{number},"))?;
        out.write_str(self.socket)
    }
}
