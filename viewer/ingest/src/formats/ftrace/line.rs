//! The columns of an ftrace line, whichever of them are switched on.
//!
//! ```text
//!     sh-131   (  131) [001] d..2.     6.691274: sched_wakeup: comm=sh pid=133
//!     sh-131     1d..2.   12us : sched_wakeup: comm=sh pid=133
//! ```

use crate::import::decimal;
use crate::import::kernel_text::Columns;
use crate::kernel::IrqContext;

pub(super) struct EventLine<'a> {
    pub columns: Columns<'a>,
    /// Its time is from a clock that counts cycles or events.
    pub has_counter_clock: bool,
    pub event: &'a str,
}

pub(super) fn parse(line: &str) -> Option<EventLine<'_>> {
    // A task's name may hold anything, so the search starts from the time and goes left.
    memchr::memchr_iter(b':', line.as_bytes()).take(8).find_map(|colon| {
        let (columns, time) = line[..colon].trim_end().rsplit_once(' ')?;
        let time_ns = time_ns(time)?;
        Some(EventLine {
            columns: Columns { time_ns, ..before_time(columns.trim_end())? },
            has_counter_clock: time.bytes().all(|byte| byte.is_ascii_digit()),
            event: line[colon + 1..].trim(),
        })
    })
}

fn time_ns(text: &str) -> Option<i64> {
    let marks = ['+', '!', '#', '*', '@', '$'];
    match text.trim_end_matches(marks).strip_suffix("us") {
        Some(microseconds) => decimal::scaled(microseconds.as_bytes(), 3),
        None if text.contains('.') => decimal::ns_from_seconds(text),

        None => text.parse().ok(),
    }
}

fn before_time(columns: &str) -> Option<Columns<'_>> {
    let (rest, last) = columns.rsplit_once(' ')?;
    let bracketed = |word: &str| word.strip_prefix('[')?.strip_suffix(']')?.parse().ok();
    let with_flags = || {
        let (task, cpu) = rest.trim_end().rsplit_once(' ')?;
        Some((task, bracketed(cpu)?, last))
    };
    let joined = || {
        let (cpu, flags) = last.split_at(last.find(|digit: char| !digit.is_ascii_digit())?);
        Some((rest, cpu.parse().ok()?, flags))
    };
    let without_flags = bracketed(last).map(|cpu| (rest, cpu, ""));
    let (task, cpu, flags) = without_flags.or_else(with_flags).or_else(joined)?;
    let (task, pid) = match task.trim_end().strip_suffix(')') {
        Some(task) => task.rsplit_once('(').map(|(task, pid)| (task, pid.trim().parse().ok()))?,
        None => (task, None),
    };
    Some(Columns { pid, cpu: Some(cpu), context: irq_context(flags), ..parse_task(task)? })
}

/// PREEMPT_RT has more flags, before this one too. No other flag uses its letters.
fn irq_context(flags: &str) -> IrqContext {
    match flags.bytes().find(|letter| b"hHzZs".contains(letter)) {
        Some(b's') => IrqContext::SoftIrq,
        Some(_) => IrqContext::HardIrq,
        None if flags.is_empty() => IrqContext::Unknown,
        None => IrqContext::Task,
    }
}

/// `name-tid`.
pub(super) fn parse_task(text: &str) -> Option<Columns<'_>> {
    let (name, tid) = text.trim().rsplit_once('-')?;
    let task_name = if name.starts_with("<.") { "" } else { name };
    Some(Columns { task_name, tid: Some(tid.parse().ok()?), ..Columns::default() })
}

/// `CPU:2 [LOST 31 EVENTS]` or `CPU:2 [31 EVENTS DROPPED]`, to the CPU and the count if given.
pub(super) fn parse_loss(line: &str) -> Option<(u32, u64)> {
    let (cpu, rest) = line.trim().strip_prefix("CPU:")?.split_once(" [")?;
    let count = rest.split(' ').find_map(|word| word.parse().ok());
    rest.contains("EVENTS").then_some((cpu.parse().ok()?, count.unwrap_or(1)))
}
