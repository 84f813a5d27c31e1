//! The values of the recording options.

use ringscope_protocol::profile::MAX_STACK_BYTES;
use ringscope_record::{CallGraph, Threads};
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

/// What `--switch-output` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Signal,
    Bytes(NonZeroU64),
    Every(Duration),
}

/// Such as `5s`, `1.5m` or `10ms`. A bare number is seconds.
pub fn time(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // To humantime a capital M is a month, which nobody means here.
        Err(_) => humantime::parse_duration(text).ok().filter(|_| !text.contains('M')),
    };
    time.ok_or_else(|| "expected a time such as 5s or 10ms".into())
}

/// A [`time`] that is not zero.
pub fn duration(text: &str) -> Result<Duration, String> {
    Some(time(text)?).filter(|time| !time.is_zero()).ok_or_else(|| "it must be above 0".into())
}

/// Such as `4K` or `16M`. A bare number is pages, as in perf.
pub fn ring_bytes(text: &str) -> Result<usize, String> {
    let pages = || text.parse::<usize>().ok()?.checked_mul(rustix::param::page_size());
    let len_bytes = pages().or_else(|| bytes(text)?.get().try_into().ok());
    let len_bytes = len_bytes.filter(|len| (1..usize::MAX / 2).contains(len));
    len_bytes.ok_or_else(|| "expected a size such as 4K or 16M, or a number of pages".into())
}

/// As in perf, `10M` is a size and `10m` is a time.
pub fn switch(text: &str) -> Result<Switch, String> {
    let has_unit = text.ends_with(char::is_alphabetic);
    match (text, duration(text), bytes(text)) {
        ("signal", ..) => Ok(Switch::Signal),
        (_, Ok(interval), _) if has_unit => Ok(Switch::Every(interval)),
        (_, _, Some(len_bytes)) => Ok(Switch::Bytes(len_bytes)),
        _ => Err("expected a size such as 100M, a time such as 30s, or `signal`".into()),
    }
}

/// As in perf, a bare size is bytes.
pub fn call_graph(text: &str) -> Result<CallGraph, String> {
    match (text, text.strip_prefix("dwarf,")) {
        ("fp", _) => Ok(CallGraph::FramePointers),
        ("none" | "no", _) => Ok(CallGraph::None),
        ("dwarf", _) => Ok(CallGraph::Dwarf { stack_bytes: None }),
        (_, Some(size)) => {
            let len_bytes = size.parse().ok().or_else(|| bytes(size)?.try_into().ok());
            // 64K is the natural way to ask for the most.
            let stack_bytes = len_bytes.filter(|len: &NonZeroU32| len.get() <= 64 << 10);
            let refusal = || format!("expected a size of at most {MAX_STACK_BYTES} bytes");
            Ok(CallGraph::Dwarf { stack_bytes: Some(stack_bytes.ok_or_else(refusal)?) })
        }
        _ => Err("expected fp, dwarf, dwarf,SIZE or none".into()),
    }
}

pub fn threads(text: &str) -> Result<Threads, String> {
    match text {
        "cpu" => Ok(Threads::Cpu),
        "core" => Ok(Threads::Core),
        "numa" => Ok(Threads::Numa),
        _ => text
            .parse()
            .map(Threads::Count)
            .map_err(|_| "expected cpu, core, numa or a number above 0".into()),
    }
}

fn bytes(text: &str) -> Option<NonZeroU64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let shift = match unit.to_ascii_uppercase().as_str() {
        "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        _ => return None,
    };
    NonZeroU64::new((number.parse::<f64>().ok()? * f64::from(1 << shift)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_times_are_told_apart() {
        assert_eq!(switch("10M"), Ok(Switch::Bytes((10 << 20).try_into().unwrap())));
        assert_eq!(switch("10m"), Ok(Switch::Every(Duration::from_secs(600))));
        assert_eq!(switch("0.5s"), Ok(Switch::Every(Duration::from_millis(500))));
        assert_eq!(duration("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(ring_bytes("4k"), Ok(4096));
        assert_eq!(ring_bytes("2"), Ok(2 * rustix::param::page_size()));
        for text in ["", "0", "0K", "-1K", "nan", "5x", "1e99G"] {
            assert!(switch(text).is_err() && duration(text).is_err(), "{text}");
            assert!(ring_bytes(text).is_err(), "{text}");
        }
    }
}
