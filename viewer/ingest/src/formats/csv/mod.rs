//! Counters as CSV: a time column and named value columns, or the output of `perf stat -I -x`.

mod cells;
mod perf_stat;
mod table;
mod time;

use cells::NotNumber;
use ringscope_model::limits::MAX_FIELD_PREFIX_BYTES;
use ringscope_model::{DiagnosticKind, Model, Owner, TrackKind};
use table::Table;

use super::file::shifted;
use super::lines::{self, LineReader};
use super::series::SeriesSet;
use super::{File, OwnClock};
use crate::importer::{Head, Importer, LoadError};
use crate::text::{Line, head_text};

/// A comma comes last, since it may also be part of a number.
const DELIMITERS: [char; 4] = ['\t', ';', '|', ','];
/// Times that begin sooner than this count from the start of a measurement, not from the boot.
const ELAPSED_START_NS: i64 = 2_000_000_000;

struct CsvReader {
    file: File,
    dialect: Dialect,
    values: Values,
    /// Why the file cannot be read safely.
    problem: Option<String>,
}

enum Dialect {
    PerfStat { delimiter: char },
    Table(Table),
}

#[derive(Default)]
struct Values {
    series: SeriesSet,
    /// The earliest and the latest time.
    extent: Option<(i64, i64)>,
    /// By column: whether it has held a number, how many other cells, and the first one's line.
    columns: Vec<(bool, u64, u64)>,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let text = head_text(head.bytes);
    if text.contains('\0') || text.trim_start().starts_with(['{', '[', '<']) {
        return None;
    }
    let tables = DELIMITERS.into_iter().filter_map(|delimiter| Table::find(&text, delimiter));
    let table = tables.min_by_key(|table| table.time_column.is_none());
    let lines = || text.lines().filter(|line| !line.trim().is_empty()).take(10);
    let perf_stat = DELIMITERS
        .into_iter()
        .find(|&delimiter| lines().any(|line| perf_stat::parse(line, delimiter).is_some()));
    let dialect = match (table, perf_stat) {
        (Some(table), _) if table.time_column.is_some() => Dialect::Table(table),
        (_, Some(delimiter)) => Dialect::PerfStat { delimiter },
        (table, None) => Dialect::Table(table.filter(|table| table.header_line == 1)?),
    };
    let file = File::new(head, "csv");
    Some(lines::importer(
        head,
        CsvReader { file, dialect, values: Values::default(), problem: None },
    ))
}

impl LineReader for CsvReader {
    const EXPECTED: &str = "rows with a time";

    fn file(&mut self) -> &mut File {
        &mut self.file
    }

    fn read(&mut self, model: &mut Model, line: Line<'_>) -> bool {
        let is_filler = |character: char| character.is_whitespace() || ",;|\"".contains(character);
        if self.problem.is_some() || line.text.starts_with('#') || line.text.chars().all(is_filler)
        {
            return true;
        }
        let source = self.file.source(model);
        let owner = Owner::Machine(source);
        let time_ns = match &self.dialect {
            Dialect::PerfStat { delimiter } => match perf_stat::parse(line.text, *delimiter) {
                Some(row) => Some(self.values.add_stat_row(model, owner, &row)),
                None => return perf_stat::is_metric(line.text, *delimiter),
            },
            Dialect::Table(table) if line.number <= table.header_line => return true,
            Dialect::Table(table) => {
                let added = self.values.add_table_row(model, owner, table, line);
                added
                    .map_err(|problem| {
                        self.problem = Some(format!("line {}: {problem}", line.number))
                    })
                    .ok()
                    .flatten()
            }
        };
        let Some(time_ns) = time_ns else { return false };
        let (first_ns, last_ns) = self.values.extent.unwrap_or((time_ns, time_ns));
        self.values.extent = Some((first_ns.min(time_ns), last_ns.max(time_ns)));
        model.sources[source].count_events("rows", 1);
        true
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        let Values { series, extent, columns } = std::mem::take(&mut self.values);
        if let Some(problem) = self.problem.take() {
            return Err(self.file.error(problem));
        }
        let Some((first_ns, last_ns)) = extent.filter(|_| !series.is_empty()) else {
            return Err(self.file.error(
                "this table is not a recording: counters as CSV need a column named `time`, or one \
                 of ISO dates, and columns of numbers",
            ));
        };
        let (clock, first_ns) = match &self.dialect {
            Dialect::PerfStat { .. } => (OwnClock::Elapsed, 0),
            Dialect::Table(_) if first_ns < ELAPSED_START_NS => (OwnClock::Elapsed, first_ns),
            Dialect::Table(_) => (OwnClock::from_first_time(first_ns), first_ns),
        };
        let offset_ns = self.file.place(model, clock, first_ns);
        model.cover(shifted(last_ns, offset_ns));
        series.write(model, self.file.format, offset_ns, model.keeps_events);
        if let Dialect::Table(table) = &self.dialect {
            for (name, &(has_numbers, others, line)) in table.names.iter().zip(&columns) {
                let what = if has_numbers { "cells that are not numbers" } else { "no numbers" };
                let message = format!("column `{name}` has {what}, first in line {line}");
                self.file.note(model, DiagnosticKind::Skipped, others, &message);
            }
        }
        Ok(())
    }
}

impl Values {
    fn add_stat_row(&mut self, model: &mut Model, owner: Owner, row: &perf_stat::StatRow) -> i64 {
        let name = model.strings.intern(&row.name);
        let kind = TrackKind::Counter { unit: row.unit, cumulative: true };
        if let Some(value) = row.value {
            self.series.add(model.store(), (owner, name), row.time_ns, value, || kind);
        }
        row.time_ns
    }

    /// Returns the row's time, if it has one.
    fn add_table_row(
        &mut self,
        model: &mut Model,
        owner: Owner,
        table: &Table,
        line: Line<'_>,
    ) -> Result<Option<i64>, String> {
        let row = cells::split(line.text, table.delimiter);
        let Some(time_ns) = table.time_ns(&row)? else { return Ok(None) };
        if row.iter().skip(table.names.len()).any(|cell| !cell.is_empty()) {
            return Err(
                "it has more cells than the header; quote numbers that hold commas".to_owned()
            );
        }
        let counter = table.name_column.and_then(|column| row.get(column));
        self.columns.resize(table.names.len(), (false, 0, 0));
        for (column, (cell, name)) in row.iter().zip(&table.names).enumerate() {
            if !table.is_value_column(column) || name.is_empty() || cells::is_blank(cell) {
                continue;
            }
            let (has_numbers, others, first_line) = &mut self.columns[column];
            let value = match cells::number(cell, table.decimal_mark) {
                Ok(value) => value,
                Err(NotNumber::Ambiguous) => return Err(table::ambiguous_number(cell)),
                Err(NotNumber::Text) => {
                    *first_line = if *others == 0 { line.number } else { *first_line };
                    *others += 1;
                    continue;
                }
            };
            *has_numbers = true;
            let name = match counter {
                Some(counter) if name.eq_ignore_ascii_case("value") => {
                    model.strings.intern(counter)
                }
                Some(counter) => {
                    let most = MAX_FIELD_PREFIX_BYTES;
                    model.strings.intern(&format!("{counter:.most$} {name:.most$}"))
                }
                None => model.strings.intern(name),
            };
            let unit = || table::unit_in_name(&model.strings[name]);
            self.series.add(model.store(), (owner, name), time_ns, value, || TrackKind::Counter {
                unit: unit(),
                cumulative: false,
            });
        }
        Ok(Some(time_ns))
    }
}
