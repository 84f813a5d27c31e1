//! A table with a header: which column is what, found from the file's first rows.

use ringscope_model::limits::MAX_COLUMNS;
use rustc_hash::FxHashSet;

use super::rows::{self, Row};
use super::time_column::{TimeColumn, is_date, is_value};
use super::{cells, headers};

/// The header is looked for in this many rows, and what the columns hold in as many after it.
const PROBED_ROWS: usize = 200;

pub(super) struct ColumnLayout {
    /// The first and the last line of the header, from 1.
    pub header_lines: (u64, u64),
    /// No two are equal, unless they are empty.
    pub names: Vec<String>,
    pub decimal_mark: Option<char>,
    /// `None` for a table that has no time.
    pub time: Option<TimeColumn>,
    /// In a table with one value a row, what says which counter that is.
    pub name_column: Option<usize>,
}

impl ColumnLayout {
    pub fn find(text: &str, delimiter: u8) -> Option<Self> {
        let has_cells = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count() >= 2;
        let rows: Vec<Row> =
            rows::split(text, delimiter).filter(has_cells).take(2 * PROBED_ROWS).collect();
        let header = header_index(&rows)?;
        let data: Vec<&Row> = rows[header + 1..].iter().filter(|row| is_data(row)).collect();
        let names = distinct(names(&rows[header], header.checked_sub(1).map(|it| &rows[it])));

        let cells = || data.iter().flat_map(|row| &row.cells);
        // Semicolons part the cells where commas are taken for decimals.
        let by_delimiter = match delimiter {
            b',' => Some('.'),
            b';' if cells().any(|cell| cell.contains(',')) => Some(','),
            _ => None,
        };
        let decimal_mark = cells().find_map(|cell| cells::decimal_mark_in(cell)).or(by_delimiter);
        let is_name = |&column: &usize| {
            let words = ["name", "counter", "metric", "event", "series"];
            words.iter().any(|word| names[column].eq_ignore_ascii_case(word))
                && !data.first().is_some_and(|row| is_value(row.cell(column)))
        };
        Some(Self {
            header_lines: rows[header].lines,
            decimal_mark,
            time: TimeColumn::find(&names, &data, decimal_mark),
            name_column: (0..names.len()).find(is_name),
            names,
        })
    }

    pub fn is_value_column(&self, column: usize) -> bool {
        let is_time =
            |time: &TimeColumn| time.column == column || time.clock_column == Some(column);
        self.name_column != Some(column) && !self.time.as_ref().is_some_and(is_time)
    }
}

fn is_data(row: &Row) -> bool {
    row.cells.iter().any(|cell| is_value(cell))
}

fn header_index(rows: &[Row]) -> Option<usize> {
    let is_header = |&index: &usize| {
        let (cells, first) =
            (&rows[index].cells, rows[index + 1..].iter().take(2).find(|it| is_data(it)));
        cells.len() <= MAX_COLUMNS
            && cells.iter().any(|cell| !cell.is_empty() && !is_value(cell))
            && first.is_some_and(|first| first.cells.len() <= cells.len() + 1)
    };
    let names_time = |&index: &usize| {
        let column = rows[index].cells.iter().position(|name| headers::time_name(name).is_some());
        column.is_some_and(|column| !is_date(rows[index].cell(column + 1)))
    };
    let candidates = || (0..rows.len().min(PROBED_ROWS)).filter(is_header);
    let is_all_names = |&index: &usize| !is_data(&rows[index]) && is_data(&rows[index + 1]);
    let is_alone = |&index: &usize| {
        rows.len() == 1
            && !is_data(&rows[index])
            && headers::time_name(rows[index].cell(0)) == Some(headers::TimeName::Moment)
    };
    (candidates().filter(is_all_names).find(names_time))
        .or_else(|| candidates().find(names_time))
        .or_else(|| candidates().find(is_all_names))
        .or_else(|| Some(0).filter(is_alone))
}

/// A row of units may stand between the names and the data. It is then what was taken for the header.
fn names(header: &Row, above: Option<&Row>) -> Vec<String> {
    let tidy =
        |name: &str| name.trim_start_matches('#').split_whitespace().collect::<Vec<_>>().join(" ");
    let unit = |column: usize| header.cell(column).trim_matches(['(', ')', '[', ']']);
    let names_units = |above: &&Row| {
        let column = above.cells.iter().position(|name| headers::time_name(name).is_some());
        column.is_some_and(|column| headers::time_unit(&unit(column).to_lowercase()).is_some())
    };
    let with_unit = |(column, name): (usize, &String)| match unit(column) {
        unit if cells::is_blank(unit) => tidy(name),
        unit => format!("{} ({unit})", tidy(name)),
    };
    match above.filter(names_units) {
        Some(above) => above.cells.iter().enumerate().map(with_unit).collect(),
        None => header.cells.iter().map(|name| tidy(name)).collect(),
    }
}

/// A name that was taken gets the number of its column.
fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut taken = FxHashSet::default();
    for (name, number) in names.iter_mut().zip(1..) {
        while !name.is_empty() && !taken.insert(name.clone()) {
            *name = format!("{name} (column {number})");
        }
    }
    names
}
