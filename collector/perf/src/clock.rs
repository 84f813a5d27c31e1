//! The clock that stamps every record.

use std::sync::LazyLock;

/// The time on the clock that stamps every record, in nanoseconds: `CLOCK_MONOTONIC` as the kernel
/// has it, without the offset of a time namespace.
pub fn now_ns() -> u64 {
    static OFFSET_NS: LazyLock<i64> = LazyLock::new(|| namespace_offset_ns().unwrap_or(0));
    let offset_ns = *OFFSET_NS;
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    (now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64).wrapping_sub(offset_ns as u64)
}

fn namespace_offset_ns() -> Option<i64> {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let mut numbers = offsets.strip_prefix("monotonic")?.split_whitespace().map(str::parse::<i64>);
    Some(numbers.next()?.ok()? * 1_000_000_000 + numbers.next()?.ok()?)
}
