//! What a column's name says: whether it is the time, and its unit.

use ringscope_model::Unit;

/// How well a name fits a time column, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TimeName {
    /// `Time (ms)`, `timeStamp`.
    Moment,
    /// `elapsed`, `ms`: the time since the start, or the length of something.
    Elapsed,
    /// `sample time`.
    Qualified,
    /// `response time`.
    Length,
}

/// A unit of time: `10 ^ power × factor` nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct TimeUnit {
    pub power: u32,
    pub factor: i64,
}

const MOMENTS: &str = "time times timestamp tstamp stamp ts t date datetime epoch unix unixtime \
                       monotonic when zeit zeitstempel temps tiempo";
const LENGTHS: &str = "response latency duration cpu user sys system exec execution wait idle \
                       connect service processing gc avg mean min max total";
/// A number in these cannot be turned into a time. Spreadsheets count a `date` in days.
const UNCLEAR_UNITS: &str = "ticks cycles frames jiffies ps m date datetime";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// The words of a name, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    // A `µ` that was saved in another encoding must not leave `s` behind.
    let is_letter = |it: char| it.is_alphanumeric() || it == char::REPLACEMENT_CHARACTER;
    spaced.split(|it| !is_letter(it)).filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
}

pub(super) fn time_name(name: &str) -> Option<TimeName> {
    let words = words(name);
    let is_moment = |word: &String| is_among(MOMENTS, word);
    let is_elapsed = |word: &String| is_among("elapsed uptime", word);
    let is_unit = |(index, word): (usize, &String)| unit_at(index, word).is_some();
    let mut others = words.iter().enumerate().filter(|&it| !is_unit(it)).map(|it| it.1).peekable();
    if others.peek().is_none() {
        return (!words.is_empty()).then_some(TimeName::Elapsed);
    }
    match others.clone().any(|word| is_moment(word) || is_elapsed(word)) {
        false => None,
        true if others.clone().all(is_moment) => Some(TimeName::Moment),
        true if others.clone().any(|word| is_among(LENGTHS, word)) => Some(TimeName::Length),
        true if others.all(|word| is_moment(word) || is_elapsed(word)) => Some(TimeName::Elapsed),
        true => Some(TimeName::Qualified),
    }
}

pub(super) fn time_unit_in(name: &str) -> Option<TimeUnit> {
    words(name).iter().enumerate().rev().find_map(|(index, word)| unit_at(index, word))
}

pub(super) fn has_unclear_unit(name: &str) -> bool {
    name.contains(char::REPLACEMENT_CHARACTER)
        || words(name).iter().any(|word| is_among(UNCLEAR_UNITS, word))
}

/// At the start of a name, `min` is a minimum and `hour` a part of a date.
fn unit_at(index: usize, word: &str) -> Option<TimeUnit> {
    time_unit(word).filter(|unit| index > 0 || unit.factor == 1 || word.ends_with('s'))
}

pub(super) fn time_unit(word: &str) -> Option<TimeUnit> {
    let (power, factor) = match word.strip_suffix('s').filter(|it| it.len() > 2).unwrap_or(word) {
        "ns" | "nsec" | "nano" | "nanosecond" => (0, 1),
        "us" | "µs" | "μs" | "usec" | "µsec" | "micro" | "microsec" | "microsecond" => (3, 1),
        "ms" | "msec" | "milli" | "millisec" | "millisecond" => (6, 1),
        "s" | "sec" | "second" => (9, 1),
        "min" | "minute" => (9, 60),
        "h" | "hr" | "hrs" | "hour" => (9, 3600),
        _ if word == "days" => (9, 86_400),
        _ => return None,
    };
    Some(TimeUnit { power, factor })
}

/// Only units that need no conversion, so that the values stay as the file has them.
pub(super) fn value_unit(name: &str) -> Unit {
    let words = words(name);
    let before = words.len().checked_sub(2).map_or("", |index| &words[index]);
    let is_rate = name.trim_end_matches(char::is_alphabetic).trim_end().ends_with('/');
    match words.last().map(String::as_str) {
        _ if name.contains('%') => Unit::Percent,
        Some("percent" | "pct") => Unit::Percent,
        _ if is_rate || is_among("per k m g t ki mi gi kilo mega giga", before) => Unit::Count,
        Some("bytes") => Unit::Bytes,
        Some("ns" | "nsec" | "nanos" | "nanoseconds") => Unit::Nanoseconds,
        _ => Unit::Count,
    }
}
