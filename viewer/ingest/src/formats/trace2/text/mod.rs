//! The two formats that are meant for people: perf, in columns, and normal, in prose.
//!
//! Unless it is brief, a line starts with the local time of day and a place in Git's source.

mod lineage;
mod normal;
mod perf;
mod words;

pub(super) use lineage::Lineage;

use super::event::{Trace2Event, pid_from_sid, wall_ns_from_text};
use crate::text::Line;

const MINUTE_NS: i64 = 60_000_000_000;
const DAY_NS: i64 = 24 * 60 * MINUTE_NS;
/// Every time zone is a multiple of this away from UTC.
const ZONE_STEP_NS: i64 = 15 * MINUTE_NS;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextFormat {
    Perf,
    Normal,
    BriefNormal,
}

impl TextFormat {
    pub fn sniff(head: &str) -> Option<Self> {
        let has = |format: Self| head.lines().any(|line| format.parse(line).is_some());
        // Its lines look like any text, so only the two that every process begins with will do.
        let begins_process = |(first, second): (&str, &str)| {
            let version = first.strip_prefix("version ");
            version.is_some_and(|rest| rest.starts_with(char::is_numeric))
                && second.starts_with("start ")
        };
        let is_brief_normal = || head.lines().zip(head.lines().skip(1)).any(begins_process);
        let format = [Self::Perf, Self::Normal].into_iter().find(|&format| has(format));
        format.or_else(|| is_brief_normal().then_some(Self::BriefNormal))
    }

    fn parse(self, line: &str) -> Option<ParsedLine<'_>> {
        // A progress meter on the same terminal ends its text with CR.
        let line = line.rsplit('\r').next()?;
        let (time_of_day_ns, rest) =
            split_prefix(line).map_or((None, line), |(ns, rest)| (Some(ns), rest));
        let (depth, event) = match self {
            Self::Perf => perf::parse(rest).map(|(depth, event)| (Some(depth), event))?,
            Self::Normal if time_of_day_ns.is_none() => return None,
            Self::Normal | Self::BriefNormal => (None, normal::parse(rest)?),
        };
        Some(ParsedLine { time_of_day_ns, depth, event })
    }
}

struct ParsedLine<'a> {
    time_of_day_ns: Option<i64>,
    /// How many Git processes are above this one.
    depth: Option<u32>,
    event: Trace2Event<'a>,
}

pub(super) struct TextFile {
    format: TextFormat,
    /// In a directory, each file has one process and is named after it.
    own_sid: Option<String>,
    /// The wall-clock time of the last line.
    last_wall_ns: Option<i64>,
    /// The last event has an argument with a line end in it.
    is_in_quotes: bool,
}

impl TextFile {
    pub fn new(format: TextFormat, name: &str) -> Self {
        let name = name.rsplit(['/', '\\']).next().unwrap_or(name);
        let own_sid = pid_from_sid(name).map(|_| name.to_owned());
        Self { format, own_sid, last_wall_ns: None, is_in_quotes: false }
    }

    pub fn parse<'a>(&mut self, lineage: &mut Lineage, line: Line<'a>) -> Option<Trace2Event<'a>> {
        let ParsedLine { time_of_day_ns, depth, mut event } = self.format.parse(line.text)?;
        // Git ends every line, and text that is cut can still look whole.
        if line.is_unended && event.kind != "atexit" {
            return None;
        }
        self.is_in_quotes = event.get("argv").is_some() && words::ends_in_quotes(line.text, false);
        event.wall_ns = time_of_day_ns.map(|ns| self.wall_ns(lineage, ns));
        event.sid = lineage.identify(&event, depth, self.own_sid.as_deref()).into();
        Some(event)
    }

    /// Whether a line that is no event belongs to the one before.
    pub fn continues(&mut self, line: &str) -> bool {
        let continues = self.is_in_quotes;
        self.is_in_quotes = continues && words::ends_in_quotes(line, true);
        continues
    }

    /// A line has no date and no zone. They are chosen to put the file's first line just after a
    /// time that is known to be near.
    fn wall_ns(&mut self, lineage: &mut Lineage, time_of_day_ns: i64) -> i64 {
        let at_or_after = |time: i64, step: i64, of: i64| time + (of - time).rem_euclid(step);
        let wall_ns = match (self.last_wall_ns, self.own_sid.as_deref().and_then(wall_ns_from_sid))
        {
            (None, known) if known.is_some() || lineage.zone_ns.is_none() => {
                let near = known.or(lineage.wall_start_ns);
                let wall_ns = near.map_or(time_of_day_ns, |near| {
                    at_or_after(near - MINUTE_NS, ZONE_STEP_NS, time_of_day_ns)
                });
                lineage.zone_ns = Some(wall_ns - time_of_day_ns);
                wall_ns
            }
            (last, _) => {
                let same_day = time_of_day_ns + lineage.zone_ns.unwrap_or(0);
                // Lines of different processes are a little out of order; a long way back is a new day.
                last.map_or(same_day, |last| at_or_after(last - 60 * MINUTE_NS, DAY_NS, same_day))
            }
        };
        *self.last_wall_ns.insert(ringscope_model::time::clamp_time(wall_ns))
    }
}

/// Splits off `HH:MM:SS.uuuuuu file:line`.
fn split_prefix(line: &str) -> Option<(i64, &str)> {
    let (time, rest) = line.split_once(' ').filter(|(time, _)| time.len() == 15)?;
    let time_of_day_ns = wall_ns_from_text(&format!("1970-01-01T{time}"))?;
    let is_place =
        |word: &str| word.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    let rest =
        rest.split_once(' ').filter(|(place, _)| is_place(place)).map_or(rest, |(_, rest)| rest);
    Some((time_of_day_ns, rest.trim_start()))
}

/// From `20261225T084016.221815Z-...`.
fn wall_ns_from_sid(sid: &str) -> Option<i64> {
    wall_ns_from_text(sid.get(..15)?)
}
