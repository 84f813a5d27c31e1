//! Which column is the time, and what its cells mean.

use crate::formats::decimal;

const DAY_S: i64 = 86_400;

/// The words of a column's name, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// How well a name fits a time column: 0 for `Time (ms)`, 1 for `sample time`.
pub(super) fn rank_as_time(name: &str) -> Option<u8> {
    const NAMES: &str =
        "time timestamp ts t date datetime elapsed uptime epoch unix unixtime monotonic zeit temps";
    let is_time = |word: &String| NAMES.split(' ').any(|name| name == word);
    let words = words(name);
    match words.iter().all(|word| is_time(word) || scale_of_unit(word).is_some()) {
        true => (!words.is_empty()).then_some(0),
        false => words.iter().any(is_time).then_some(1),
    }
}

/// The power of ten from the unit in a column's name to nanoseconds.
pub(super) fn scale_in_name(name: &str) -> Option<u32> {
    words(name).iter().find_map(|word| scale_of_unit(word))
}

fn scale_of_unit(word: &str) -> Option<u32> {
    Some(match word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word) {
        "ns" | "nsec" | "nano" | "nanosecond" => 0,
        "us" | "µs" | "μs" | "usec" | "micro" | "microsecond" => 3,
        "ms" | "msec" | "milli" | "millisecond" => 6,
        "s" | "sec" | "second" => 9,
        _ => return None,
    })
}

/// Without a unit, a Unix time tells its own by its length, and any other time is in seconds.
/// `None` for a number that is too large for that.
pub(super) fn scale_from_size(first: f64) -> Option<u32> {
    let is_unix = |scale: &u32| (1e18..4e18).contains(&(first * 10f64.powi(*scale as i32)));
    [9, 6, 3, 0].into_iter().find(is_unix).or((first.abs() < 1e9).then_some(9))
}

/// Nanoseconds since 1970 of `2024-03-01T12:00:00.5+01:00` and its looser forms, such as with a
/// space, `2024/03/01` or `1.3.2024`. Without a zone it is taken as UTC.
pub(super) fn parse_date(text: &str) -> Option<i64> {
    let (date, clock) = text.split_once(['T', 't', ' ']).unwrap_or((text, "0:0"));
    let mut parts =
        date.trim_end_matches(',').split(['-', '/', '.']).map(|part| part.parse::<u16>().ok());
    let (year, month, day) = match (parts.next()??, parts.next()??, parts.next()??, parts.next()) {
        (year @ 1000.., month, day, None) => (year, month, day),
        (day, month, year @ 1000.., None) if date.contains('.') => (year, month, day),
        _ => return None,
    };
    if !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }
    let clock = clock.trim_end_matches(['Z', 'z']).trim_end_matches("UTC").trim_end_matches("GMT");
    let (clock, zone) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let seconds = days_since_1970(year.into(), month.into(), day.into()) * DAY_S - zone_s(zone)?;
    seconds.checked_mul(1_000_000_000)?.checked_add(parse_clock(clock)?)
}

/// Nanoseconds since midnight of `12:00`, `12:00:00,5` or `1:00:00 PM`.
pub(super) fn parse_clock(text: &str) -> Option<i64> {
    let text = text.trim().to_ascii_lowercase().replace(',', ".");
    let mut parts = text.trim_end_matches(['a', 'p', 'm']).trim_end().splitn(3, ':');
    let mut whole = || parts.next()?.parse::<u16>().ok().map(i64::from);
    let (hours, minutes) = (whole()?, whole()?);
    let hours =
        if text.ends_with('m') { hours % 12 + 12 * i64::from(text.ends_with("pm")) } else { hours };
    let seconds_ns = parts.next().map_or(Some(0), decimal::ns_from_seconds)?;
    seconds_ns.checked_add((hours * 60 + minutes) * 60_000_000_000)
}

/// Such as `03/01/2024`, which may be in January or in March.
pub(super) fn is_ambiguous_date(text: &str) -> bool {
    let parts: Vec<&str> = text.split(' ').next().unwrap_or("").split(['/', '-']).collect();
    parts.len() == 3
        && parts[0].starts_with(|digit: char| digit.is_ascii_digit())
        && parse_date(text).is_none()
}

fn zone_s(zone: &str) -> Option<i64> {
    let Some((sign, digits)) = zone.trim().split_at_checked(1) else { return Some(0) };
    let digits = digits.replace(':', "");
    let number = i64::from(digits.parse::<u16>().ok()?);
    let minutes = if digits.len() <= 2 { number * 60 } else { number / 100 * 60 + number % 100 };
    Some(if sign == "-" { -60 * minutes } else { 60 * minutes })
}

fn days_since_1970(year: i64, month: i64, day: i64) -> i64 {
    // Years that begin in March have their leap day at the end.
    let (year, month) = if month <= 2 { (year - 1, month + 9) } else { (year, month - 3) };
    let days_before_year = year * 365 + year / 4 - year / 100 + year / 400;
    days_before_year + (153 * month + 2) / 5 + day - 719_469
}
