//! How large rings are.

use crate::host;
use crate::options::Options;

/// Holds the busiest CPU's events for tens of milliseconds in which its reader cannot run.
const DEFAULT_BYTES: usize = 4 << 20;
/// The default for all CPUs of a large machine together.
const DEFAULT_TOTAL_BYTES: usize = 256 << 20;
/// What the kernel grants any user for each CPU, and what perf uses.
pub const MODEST_BYTES: usize = 512 << 10;

/// A CPU has at most this many rings.
const RINGS_PER_CPU: usize = 4;

/// The size for a user whom the limit on locked memory leaves alone.
pub fn by_default(cpu_count: usize) -> usize {
    (DEFAULT_TOTAL_BYTES / cpu_count).clamp(MODEST_BYTES, DEFAULT_BYTES)
}

/// What the user asked for. A flight recorder's size is that of its history instead.
pub fn asked(options: &Options) -> Option<usize> {
    options.ring_bytes.filter(|_| !options.overwrite)
}

/// The most for each of this many rings. Root has no lock limit, and would find the end of memory
/// the hard way.
pub fn affordable(ring_count: usize) -> usize {
    let bytes = usize::try_from(host::memory_bytes() / 4).unwrap_or(usize::MAX) / ring_count;
    1 << bytes.max(MODEST_BYTES).ilog2()
}

/// These rings are no locked memory.
pub fn of_bpf(options: &Options, cpu_count: usize) -> usize {
    asked(options).unwrap_or(by_default(cpu_count)).min(affordable(cpu_count * RINGS_PER_CPU))
}
