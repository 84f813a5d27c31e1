//! A table with a header: which column is what, found from the file's first rows.

use std::borrow::Cow;

use ringscope_model::Unit;
use ringscope_model::limits::MAX_COLUMNS;

use super::cells::{self, NotNumber};
use super::time;
use crate::formats::decimal;

/// The header is looked for in this many rows, and the decimal mark in as many after it.
const PROBED_ROWS: usize = 200;

pub(super) struct Table {
    pub delimiter: char,
    /// From 1.
    pub header_line: u64,
    pub names: Vec<String>,
    pub decimal_mark: Option<char>,
    /// `None` for a table that has no time.
    pub time_column: Option<usize>,
    /// The time of day, where it is apart from the date.
    pub clock_column: Option<usize>,
    /// In a table with one value a row, what says which counter that is.
    pub name_column: Option<usize>,
    /// The power of ten from a time that is a number to nanoseconds.
    scale: Option<u32>,
}

type Row<'a> = Vec<Cow<'a, str>>;

impl Table {
    pub fn find(text: &str, delimiter: char) -> Option<Self> {
        let rows =
            text.lines().zip(1..).map(|(line, number)| (number, cells::split(line, delimiter)));
        let has_cells = |row: &Row<'_>| row.iter().filter(|cell| !cell.is_empty()).count() >= 2;
        let rows: Vec<(u64, Row<'_>)> =
            rows.filter(|(_, row)| has_cells(row)).take(2 * PROBED_ROWS).collect();
        let is_data = |row: &Row<'_>| row.iter().any(|cell| is_value(cell));
        let is_header = |index: &usize| {
            let (row, mut after) = (&rows[*index].1, rows[index + 1..].iter().map(|(_, row)| row));
            let first = after.by_ref().take(2).find(|row| is_data(row));
            row.len() <= MAX_COLUMNS
                && row.iter().any(|cell| !cell.is_empty() && !is_value(cell))
                && first.is_some_and(|first| first.len() <= row.len() + 1)
        };
        let names_time = |index: &usize| {
            let row = &rows[*index].1;
            let column = row.iter().position(|name| time::rank_as_time(name).is_some());
            column.is_some_and(|column| {
                row.get(column + 1).is_none_or(|next| time::parse_date(next).is_none())
            })
        };
        let headers = || (0..rows.len().min(PROBED_ROWS)).filter(is_header);
        let is_all_names = |index: &usize| !is_data(&rows[*index].1) && is_data(&rows[index + 1].1);
        let header = (headers().filter(is_all_names).find(names_time))
            .or_else(|| headers().find(names_time))
            .or_else(|| headers().find(is_all_names))?;
        let data: Vec<&Row<'_>> =
            rows[header + 1..].iter().map(|(_, row)| row).filter(|row| is_data(row)).collect();
        let (header_line, header_row) = &rows[header];
        let mut names: Vec<String> =
            header_row.iter().map(|name| name.trim_start_matches(['#', ' ']).to_owned()).collect();
        // A row of units may stand between the names and the data.
        if let Some((_, above)) = header.checked_sub(1).map(|above| &rows[above])
            && let Some(column) = above.iter().position(|name| time::rank_as_time(name).is_some())
            && let Some(unit) = header_row.get(column).filter(|unit| time::words(unit).len() == 1)
            && time::scale_in_name(unit).is_some()
        {
            names = above.iter().map(|name| name.to_string()).collect();
            names[column] = format!("time {unit}");
        }
        Some(Self::new(delimiter, *header_line, names, &data))
    }

    fn new(delimiter: char, header_line: u64, names: Vec<String>, data: &[&Row<'_>]) -> Self {
        let cells =
            |column: usize| data.iter().map(move |row| row.get(column).map_or("", AsRef::as_ref));
        // The first rows may lack their time.
        let first = |column: usize| {
            let is_time = time::rank_as_time(&names[column]).is_some()
                && 2 * cells(column).filter(|cell| is_value(cell)).count() > data.len();
            cells(column).find(|cell| !is_time || is_value(cell)).unwrap_or("")
        };
        let rank = |column: usize| match time::rank_as_time(&names[column]) {
            _ if time::parse_date(first(column)).is_some()
                || time::is_ambiguous_date(first(column)) =>
            {
                Some(0)
            }
            rank => rank.filter(|_| is_value(first(column))).map(|rank| rank + 1),
        };
        let columns = || 0..names.len();
        let time_column =
            columns().filter_map(|column| Some((rank(column)?, column))).min().map(|best| best.1);
        let is_date_alone = time_column
            .is_some_and(|column| rank(column) == Some(0) && !first(column).contains(':'));
        let is_name = |column: &usize| {
            let words = ["name", "counter", "metric", "event", "series"];
            words.iter().any(|word| names[*column].eq_ignore_ascii_case(word))
                && !is_value(first(*column))
        };
        let mut marks =
            data.iter().flat_map(|row| row.iter()).filter_map(|cell| cells::decimal_mark_in(cell));
        let has_commas = data.iter().flat_map(|row| row.iter()).any(|cell| cell.contains(','));
        // Semicolons part the cells where commas are taken for decimals.
        let by_delimiter = match delimiter {
            ',' => Some('.'),
            ';' if has_commas => Some(','),
            _ => None,
        };
        let decimal_mark = marks.next().or(by_delimiter);
        let scale = time_column.and_then(|column| {
            let by_size =
                || time::scale_from_size(cells::number(first(column), decimal_mark).ok()?);
            time::scale_in_name(&names[column]).or_else(by_size)
        });
        Self {
            delimiter,
            header_line,
            decimal_mark,
            time_column,
            clock_column: columns()
                .find(|&column| is_date_alone && time::parse_clock(first(column)).is_some()),
            name_column: columns().find(is_name),
            scale,
            names,
        }
    }

    /// `Ok(None)` for a row without a time. An error says why its time cannot be read safely.
    pub fn time_ns(&self, row: &Row<'_>) -> Result<Option<i64>, String> {
        let cell = |column: Option<usize>| row.get(column?).map(AsRef::as_ref);
        let Some(text) = cell(self.time_column) else { return Ok(None) };
        if let Some(date_ns) = time::parse_date(text) {
            let clock_ns = cell(self.clock_column).map_or(Some(0), time::parse_clock);
            return Ok(clock_ns.and_then(|clock_ns| date_ns.checked_add(clock_ns)));
        }
        match (cells::plain_number(text, self.decimal_mark), self.scale) {
            (Ok(number), Some(scale)) => Ok(decimal::scaled(number.as_bytes(), scale)),
            (Ok(_), None) => Err(format!(
                "the time {text} has no unit; name its column time_s, time_ms, time_us or time_ns"
            )),
            (Err(NotNumber::Ambiguous), _) => Err(ambiguous_number(text)),
            _ if time::is_ambiguous_date(text) => Err(format!(
                "the date {text} can be read in more than one way; write dates as 2024-03-01T12:00:00Z"
            )),
            _ => Ok(time::parse_clock(text)),
        }
    }

    pub fn is_value_column(&self, column: usize) -> bool {
        ![self.time_column, self.clock_column, self.name_column].contains(&Some(column))
    }
}

pub(super) fn ambiguous_number(text: &str) -> String {
    format!("the comma in {text} may mark decimals or thousands; write numbers as 1234.5")
}

/// Only units that need no conversion, so that the values stay as the file has them.
pub(super) fn unit_in_name(name: &str) -> Unit {
    match time::words(name).last().map(String::as_str) {
        _ if name.contains('%') => Unit::Percent,
        Some("percent" | "pct") => Unit::Percent,
        Some("bytes") => Unit::Bytes,
        Some("ns") => Unit::Nanoseconds,
        _ => Unit::Count,
    }
}

/// A number or a time, as no column is named.
fn is_value(cell: &str) -> bool {
    cells::number(cell, Some('.')).is_ok()
        || time::parse_date(cell).or_else(|| time::parse_clock(cell)).is_some()
        || time::is_ambiguous_date(cell)
}
