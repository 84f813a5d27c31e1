//! Which column is the time, going by names and values, and what its cells mean.

use super::cells::{self, NotNumber};
use super::headers::{self, TimeName, TimeUnit};
use super::rows::Row;
use crate::import::dates::{self, DayOrder};
use crate::import::decimal;

const HOUR_NS: i64 = 3_600_000_000_000;
const DAY_NS: i64 = 24 * HOUR_NS;

pub(super) struct TimeColumn {
    pub column: usize,
    /// The time of day, where it is apart from the date.
    pub clock_column: Option<usize>,
    /// Of times that are numbers.
    unit: Option<TimeUnit>,
    decimal_mark: Option<char>,
    day_order: Option<DayOrder>,
    is_newest_first: bool,
    /// The last time of day, and the midnights that were passed up to it.
    last_clock: Option<(i64, i64)>,
}

/// What a column's values look like, in the order of their claim to be the time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// A date, or a Unix time or a time of day under a fitting name.
    Absolute,
    OrderedNumbers,
    OrderedClocks,
    Unordered,
    /// One date in all rows, without a time of day.
    OneDate,
}

/// A number or a time, as no column is named.
pub(super) fn is_value(cell: &str) -> bool {
    cells::number(split_unit(cell).0, Some('.')).is_ok()
        || is_date(cell)
        || dates::parse_clock(cell).is_some()
}

pub(super) fn is_date(cell: &str) -> bool {
    dates::parse_date(cell, None).is_some() || dates::is_unclear_date(cell)
}

/// As in `1.5 ms`.
fn split_unit(cell: &str) -> (&str, Option<TimeUnit>) {
    let number = cell.trim_end_matches(char::is_alphabetic);
    headers::time_unit(&cell[number.len()..]).map_or((cell, None), |unit| (number, Some(unit)))
}

impl TimeColumn {
    /// `rows` are the first of the file.
    pub fn find(names: &[String], rows: &[&Row], decimal_mark: Option<char>) -> Option<Self> {
        // The first rows may lack their time.
        let values = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.cells.get(column));
            let cells: Vec<&str> =
                cells.map(String::as_str).filter(|it| !cells::is_blank(it)).collect();
            let values: Vec<&str> = cells.iter().copied().filter(|it| is_value(it)).collect();
            Some(values).filter(|values| !values.is_empty() && 2 * values.len() >= cells.len())
        };
        let columns = || (0..names.len()).filter_map(|column| Some((column, values(column)?)));
        let clock_column = columns()
            .filter(|(_, values)| dates::parse_clock(values[0]).is_some())
            .min_by_key(|&(column, _)| {
                headers::time_name(&names[column]).unwrap_or(TimeName::Length)
            })
            .map(|(column, _)| column);
        let ranked = columns().filter_map(|(column, values)| {
            let claim = claim(&names[column], &values, decimal_mark, clock_column.is_some())?;
            let name = headers::time_name(&names[column]).unwrap_or(TimeName::Qualified);
            Some(((claim, !is_date(values[0]), name, column), values))
        });
        let ((.., column), values) = ranked.min_by_key(|(rank, _)| *rank)?;

        let is_date_alone = is_date(values[0]) && !values[0].contains(':');
        let clocks: Vec<i64> = values.iter().filter_map(|cell| dates::parse_clock(cell)).collect();
        let steps = clocks.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        let direction: i64 =
            steps.filter(|step| step.unsigned_abs() < DAY_NS as u64 / 2).map(i64::signum).sum();
        let numbers = || values.iter().filter_map(|cell| cells::number(cell, decimal_mark).ok());
        let counts_days =
            headers::time_unit_in(&names[column]).is_none() && are_spreadsheet_dates(numbers());
        Some(Self {
            column,
            clock_column: clock_column.filter(|_| is_date_alone),
            unit: unit_of(&names[column], numbers().next()).filter(|_| !counts_days),
            decimal_mark,
            day_order: DayOrder::of(values.iter().copied()),
            is_newest_first: direction < 0,
            last_clock: None,
        })
    }

    /// `Ok(None)` for a row without a time. An error says why its time cannot be read safely.
    pub fn read(&mut self, row: &Row) -> Result<Option<i64>, String> {
        let text = row.cell(self.column);
        if let Some(date_ns) = dates::parse_date(text, self.day_order) {
            let clock_ns = self.clock_column.map_or(Some(0), |it| dates::parse_clock(row.cell(it)));
            return Ok(clock_ns.and_then(|clock_ns| date_ns.checked_add(clock_ns)));
        }
        let (number, own_unit) = split_unit(text);
        match (cells::plain_number(number, self.decimal_mark), own_unit.or(self.unit)) {
            (Ok(number), Some(unit)) => Ok(decimal::scaled(number.as_bytes(), unit.power)
                .and_then(|ns| ns.checked_mul(unit.factor))),
            (Ok(_), None) => Err(format!(
                "the time {text} has no known unit; name its column time_s, time_ms, time_us, time_ns or time_days"
            )),
            (Err(NotNumber::Ambiguous), _) => Err(cells::ambiguous_number(text)),
            _ if dates::is_unclear_date(text) => Err(format!(
                "the date {text} can be read in more than one way; write dates as 2024-03-01T12:00:00Z"
            )),
            _ => Ok(dates::parse_clock(text).map(|clock_ns| self.across_midnight(clock_ns))),
        }
    }

    /// A step of over half a day against the order of the rows passes midnight. So does one of
    /// nearly a day along it, where rows around midnight are a little out of order.
    fn across_midnight(&mut self, clock_ns: i64) -> i64 {
        let (last_ns, mut days) = self.last_clock.unwrap_or((clock_ns, 0));
        let step_ns = clock_ns.saturating_sub(last_ns);
        let is_against = (step_ns < 0) != self.is_newest_first;
        let least_ns = if is_against { DAY_NS / 2 } else { DAY_NS - HOUR_NS };
        if (least_ns..DAY_NS).contains(&step_ns.saturating_abs()) && clock_ns.max(last_ns) < DAY_NS
        {
            days -= step_ns.signum();
        }
        self.last_clock = Some((clock_ns, days));
        clock_ns.saturating_add(days.saturating_mul(DAY_NS))
    }
}

fn claim(name: &str, values: &[&str], mark: Option<char>, has_clocks: bool) -> Option<Claim> {
    let (fit, first) = (headers::time_name(name), values[0]);
    let is_constant = values.len() > 1 && values.iter().all(|value| *value == first);
    if is_date(first) {
        let is_one_date = is_constant && (first.contains(':') || !has_clocks);
        return Some(if is_one_date { Claim::OneDate } else { Claim::Absolute });
    }
    let is_clock = dates::parse_clock(first).is_some();
    let number = |cell: &&str| match is_clock {
        true => dates::parse_clock(cell).map(|ns| ns as f64),
        false => cells::number(split_unit(cell).0, mark.or(Some('.'))).ok(),
    };
    let numbers: Vec<f64> = values.iter().filter_map(number).collect();
    let is_ordered = !is_constant && (numbers.is_sorted() || numbers.iter().rev().is_sorted());
    let is_unix =
        |&number: &f64| unit_of(name, Some(number)).is_some_and(|unit| is_unix_time(number, unit));
    Some(match fit {
        None => (is_clock && is_ordered).then_some(Claim::OrderedClocks)?,
        Some(TimeName::Length) => (is_ordered && values.len() > 2).then_some(Claim::Unordered)?,
        Some(_) if !is_constant && (is_clock || numbers.iter().all(is_unix)) => Claim::Absolute,
        Some(_) if is_ordered => Claim::OrderedNumbers,
        Some(_) => Claim::Unordered,
    })
}

/// Without a unit in its name, a Unix time tells its own by its length, and a small number is seconds.
fn unit_of(name: &str, first: Option<f64>) -> Option<TimeUnit> {
    let units = [9, 6, 3, 0].map(|power| TimeUnit { power, factor: 1 });
    let first = first.unwrap_or(0.0);
    let is_seconds = first.abs() < 1e9 && !headers::has_unclear_unit(name);
    (headers::time_unit_in(name))
        .or_else(|| units.into_iter().find(|&unit| is_unix_time(first, unit)))
        .or(is_seconds.then_some(units[0]))
}

/// From 2001 to 2096.
fn is_unix_time(number: f64, unit: TimeUnit) -> bool {
    (1e18..4e18).contains(&(number * 10f64.powi(unit.power as i32) * unit.factor as f64))
}

/// Days since 1900, of this century, and with fractions that are whole seconds of a day. Seconds
/// since a boot can be as large, but fall so only by chance.
fn are_spreadsheet_dates(mut numbers: impl Iterator<Item = f64> + Clone) -> bool {
    let is_near_whole = |number: f64, within: f64| (number - number.round()).abs() < within;
    numbers
        .clone()
        .all(|it| (36_526.0..73_051.0).contains(&it) && is_near_whole(it * 86_400.0, 0.005))
        && numbers.any(|it| !is_near_whole(it * 1e4, 1e-3))
}
