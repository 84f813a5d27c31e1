//! Git's event format (JSON lines) and its perf format (columns).

use core::fmt::{Result, Write};

use super::line::{Calendar, Json, Plain, Seconds};
use crate::runtime::names::Name;
use crate::runtime::totals::Totals;
use crate::shared::layout::Kind;

/// Stands where Git names the source line that made an event.
const FILE: &str = "ringscope";
const VERSION: &str = concat!("ringscope-probe-", env!("CARGO_PKG_VERSION"));

pub type Format = fn(&mut dyn Write, &Session, &Origin, &Event) -> Result;

/// The process and the moment of an event.
pub struct Session<'a> {
    pub sid: &'a [u8],
    pub unix_ns: u64,
    pub utc_offset_s: i64,
    pub elapsed_ns: u64,
}

pub struct Origin<'a> {
    pub thread: &'a [u8],
    /// How many regions are open around the event.
    pub nesting: usize,
}

impl Origin<'_> {
    pub const MAIN: Self = Self { thread: b"main", nesting: 0 };
}

pub enum Event<'a> {
    Version,
    /// Each argument is followed by a zero.
    Start {
        arguments: &'a [u8],
    },
    ThreadStart,
    ThreadExit {
        elapsed_ns: u64,
    },
    RegionEnter {
        label: Name,
    },
    RegionLeave {
        label: Name,
        elapsed_ns: u64,
    },
    Data {
        key: Name,
        value: Option<f64>,
        elapsed_ns: u64,
    },
    Totals {
        name: Name,
        totals: Totals,
        is_share: bool,
    },
    Exit {
        code: i32,
    },
    AtExit {
        code: i32,
    },
}

impl Event<'_> {
    fn name(&self) -> &'static str {
        match self {
            Self::Version => "version",
            Self::Start { .. } => "start",
            Self::ThreadStart => "thread_start",
            Self::ThreadExit { .. } => "thread_exit",
            Self::RegionEnter { .. } => "region_enter",
            Self::RegionLeave { .. } => "region_leave",
            Self::Data { .. } => "data",
            Self::Totals { name, is_share, .. } => match (name.kind, is_share) {
                (Kind::Timer, true) => "th_timer",
                (Kind::Timer, false) => "timer",
                (_, true) => "th_counter",
                (_, false) => "counter",
            },
            Self::Exit { .. } => "exit",
            Self::AtExit { .. } => "atexit",
        }
    }

    /// Git's `t_rel`.
    fn elapsed_ns(&self) -> Option<u64> {
        match *self {
            Self::ThreadExit { elapsed_ns }
            | Self::RegionLeave { elapsed_ns, .. }
            | Self::Data { elapsed_ns, .. } => Some(elapsed_ns),
            _ => None,
        }
    }

    fn subject(&self) -> Option<&Name> {
        match self {
            Self::RegionEnter { label: name }
            | Self::RegionLeave { label: name, .. }
            | Self::Data { key: name, .. }
            | Self::Totals { name, .. } => Some(name),
            _ => None,
        }
    }
}

fn split_arguments(arguments: &[u8]) -> impl Iterator<Item = (bool, &[u8])> {
    let arguments = arguments.strip_suffix(&[0]).unwrap_or(arguments).split(|&byte| byte == 0);
    arguments.enumerate().map(|(index, argument)| (index == 0, argument))
}

pub fn write_event(
    out: &mut dyn Write,
    session: &Session,
    origin: &Origin,
    event: &Event,
) -> Result {
    let Calendar { date: [year, month, day], time: [hour, minute, second], microsecond } =
        Calendar::from_unix_ns(session.unix_ns);
    write!(out, r#"{{"event":"{}","sid":{}"#, event.name(), Json(session.sid))?;
    write!(out, r#","thread":{},"time":"{year}-{month:02}-{day:02}"#, Json(origin.thread))?;
    write!(out, r#"T{hour:02}:{minute:02}:{second:02}.{microsecond:06}Z""#)?;
    write!(out, r#","file":"{FILE}","line":1"#)?;
    if let Event::Start { .. } | Event::Data { .. } | Event::Exit { .. } | Event::AtExit { .. } =
        event
    {
        write!(out, r#","t_abs":{}"#, Seconds(session.elapsed_ns))?;
    }
    if let Some(elapsed_ns) = event.elapsed_ns() {
        write!(out, r#","t_rel":{}"#, Seconds(elapsed_ns))?;
    }
    if let Event::RegionEnter { .. } | Event::RegionLeave { .. } | Event::Data { .. } = event {
        write!(out, r#","nesting":{}"#, origin.nesting + 1)?;
    }
    if let Some(subject) = event.subject() {
        write!(out, r#","category":{}"#, Json(subject.category))?;
    }
    match event {
        Event::Version => write!(out, r#","evt":"3","exe":"{VERSION}""#)?,
        Event::Start { arguments } => {
            for (is_first, argument) in split_arguments(arguments) {
                write!(out, "{}{}", if is_first { r#","argv":["# } else { "," }, Json(argument))?;
            }
            out.write_char(']')?;
        }
        Event::ThreadStart | Event::ThreadExit { .. } => {}
        Event::RegionEnter { label } | Event::RegionLeave { label, .. } => {
            write!(out, r#","label":{}"#, Json(label.name))?;
        }
        Event::Data { key, value, .. } => {
            write!(out, r#","key":{},"value":""#, Json(key.name))?;
            value.iter().try_for_each(|value| write!(out, "{value}"))?;
            out.write_char('"')?;
        }
        Event::Totals { name, totals: Totals([count, total, min, max]), .. } => {
            write!(out, r#","name":{}"#, Json(name.name))?;
            if name.kind == Kind::Timer {
                write!(out, r#","intervals":{count},"t_total":{}"#, Seconds(*total))?;
                write!(out, r#","t_min":{},"t_max":{}"#, Seconds(*min), Seconds(*max))?;
            } else {
                write!(out, r#","count":{count}"#)?;
            }
        }
        Event::Exit { code } | Event::AtExit { code } => write!(out, r#","code":{code}"#)?,
    }
    out.write_str("}\n")
}

pub fn write_perf(
    out: &mut dyn Write,
    session: &Session,
    origin: &Origin,
    event: &Event,
) -> Result {
    let local_ns = session.unix_ns.saturating_add_signed(session.utc_offset_s * 1_000_000_000);
    let Calendar { time: [hour, minute, second], microsecond, .. } =
        Calendar::from_unix_ns(local_ns);
    let depth = session.sid.iter().filter(|&&byte| byte == b'/').count();
    write!(out, "{hour:02}:{minute:02}:{second:02}.{microsecond:06} {FILE}:{:<18} | d{depth}", 1)?;
    write!(out, " | {:24} | {:12} |     | ", Plain(origin.thread), event.name())?;
    let has_t_abs = !matches!(event, Event::Version | Event::Totals { .. });
    for time_ns in [has_t_abs.then_some(session.elapsed_ns), event.elapsed_ns()] {
        match time_ns {
            Some(time_ns) => write!(out, "{:9} | ", Seconds(time_ns))?,
            None => write!(out, "{:9} | ", "")?,
        }
    }
    write!(out, "{:12} | ", Plain(event.subject().map_or(&[], |subject| subject.category)))?;
    (0..origin.nesting).try_for_each(|_| out.write_str(".."))?;
    match event {
        Event::Version => out.write_str(VERSION)?,
        Event::Start { arguments } => {
            for (is_first, argument) in split_arguments(arguments) {
                write!(out, "{}{}", if is_first { "" } else { " " }, Plain(argument))?;
            }
        }
        Event::ThreadStart | Event::ThreadExit { .. } => {}
        Event::RegionEnter { label } | Event::RegionLeave { label, .. } => {
            write!(out, "label:{}", Plain(label.name))?;
        }
        Event::Data { key, value, .. } => {
            write!(out, "{}:", Plain(key.name))?;
            value.iter().try_for_each(|value| write!(out, "{value}"))?;
        }
        Event::Totals { name, totals: Totals([count, total, min, max]), .. } => {
            write!(out, "name:{} ", Plain(name.name))?;
            if name.kind == Kind::Timer {
                let (total, min, max) = (Seconds(*total), Seconds(*min), Seconds(*max));
                write!(out, "intervals:{count} total:{total} min:{min} max:{max}")?;
            } else {
                write!(out, "value:{count}")?;
            }
        }
        Event::Exit { code } | Event::AtExit { code } => write!(out, "code:{code}")?,
    }
    out.write_char('\n')
}
