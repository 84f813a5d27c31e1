//! Counters as CSV: a time column and named value columns, or the output of `perf stat -I -x`.

mod cells;
mod headers;
mod layout;
mod perf_stat;
mod rows;
mod time_column;
mod values;

use layout::ColumnLayout;
use ringscope_model::limits::MAX_LINE_BYTES;
use ringscope_model::{DiagnosticKind, Model, Owner};
use rows::{Row, RowSplitter};
use time_column::is_value;
use values::ColumnValues;

use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::{ImportedFile, OwnClock, shifted};
use crate::import::lines::{self, LineReader};
use crate::importer::Importer;
use crate::text::{Line, head_text};

/// A comma comes last, since it may also be part of a number.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// Times that begin sooner than this count from the start of a measurement, not from the boot.
const ELAPSED_START_NS: i64 = 2_000_000_000;

struct CsvReader {
    file: ImportedFile,
    rows: RowSplitter,
    /// `None` for the rows of `perf stat`.
    layout: Option<ColumnLayout>,
    values: ColumnValues,
    /// The earliest and the latest time.
    extent: Option<(i64, i64)>,
    last_line: u64,
    /// Why the file cannot be read safely.
    problem: Option<String>,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let text = head_text(head.bytes);
    if text.contains('\0') || text.trim_start().starts_with(['{', '[', '<']) {
        return None;
    }
    let layouts =
        DELIMITERS.into_iter().filter_map(|it| Some((it, ColumnLayout::find(&text, it)?)));
    let table = layouts.min_by_key(|(_, layout)| layout.time.is_none());
    let is_perf_stat =
        |&it: &u8| rows::split(&text, it).take(10).any(|row| perf_stat::parse(&row).is_some());
    // Words such as `msec` can make a row of `perf stat` pass for a header. A true one has no numbers.
    let is_plain = |layout: &ColumnLayout| !layout.names.iter().any(|name| is_value(name));
    let (delimiter, layout) = match (table, DELIMITERS.into_iter().find(is_perf_stat)) {
        (Some((delimiter, layout)), _) if layout.time.is_some() && is_plain(&layout) => {
            (delimiter, Some(layout))
        }
        (_, Some(delimiter)) => (delimiter, None),
        (Some((delimiter, layout)), None)
            if layout.time.is_some() || layout.header_lines.0 == 1 =>
        {
            (delimiter, Some(layout))
        }
        _ => return None,
    };
    let (file, rows) = (ImportedFile::new(head, "csv"), RowSplitter::new(delimiter));
    let (values, extent, last_line, problem) = Default::default();
    Some(lines::importer(
        head,
        CsvReader { file, rows, layout, values, extent, last_line, problem },
    ))
}

impl LineReader for CsvReader {
    const EXPECTED: &str = "rows with a time";

    fn file(&mut self) -> &mut ImportedFile {
        &mut self.file
    }

    fn read(&mut self, model: &mut Model, line: Line<'_>) -> bool {
        let header_end = self.layout.as_ref().map_or(0, |layout| layout.header_lines.1);
        if self.problem.is_some() || line.number <= header_end {
            return true;
        }
        self.last_line = line.number;
        let Some(row) = self.rows.push(line.number, line.text) else {
            let too_long = self.rows.unfinished().filter(|&(_, len)| len > MAX_LINE_BYTES);
            self.problem = too_long.map(|(line, _)| unclosed_quote(line));
            return !line.is_unended;
        };
        row.cell(0).starts_with('#')
            || row.cells.iter().all(String::is_empty)
            || self.add(model, &row)
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        let ColumnValues { series, columns } = std::mem::take(&mut self.values);
        let swallowing = self.rows.unfinished().filter(|&(line, _)| line < self.last_line);
        if let Some(problem) = self.problem.take().or(swallowing.map(|it| unclosed_quote(it.0))) {
            return Err(self.file.error(problem));
        }
        if self.last_line == 0 {
            return Err(self.file.error("this table has a header and no rows"));
        }
        let Some((first_ns, last_ns)) = self.extent.filter(|_| !series.is_empty()) else {
            return Err(self.file.error(
                "this table is not a recording: counters as CSV need a column named `time`, or one \
                 of ISO dates, and columns of numbers",
            ));
        };
        let (clock, first_ns) = match &self.layout {
            None => (OwnClock::Elapsed, 0),
            Some(_) if first_ns < ELAPSED_START_NS => (OwnClock::Elapsed, first_ns),
            Some(_) => (OwnClock::from_first_time(first_ns), first_ns),
        };
        let offset_ns = self.file.place(model, clock, first_ns);
        model.cover(shifted(last_ns, offset_ns));
        series.write(model, self.file.format, offset_ns, model.events.are_kept());
        for (name, tally) in self.layout.iter().flat_map(|layout| &layout.names).zip(columns) {
            let Some((count, line)) = tally.others else { continue };
            let what = if tally.has_numbers { "cells that are not numbers" } else { "no numbers" };
            let message = format!("column `{name}` has {what}, first in line {line}");
            self.file.note(model, DiagnosticKind::Skipped, count, &message);
        }
        Ok(())
    }
}

impl CsvReader {
    /// Returns whether the row was of use.
    fn add(&mut self, model: &mut Model, row: &Row) -> bool {
        let source = self.file.source(model);
        let owner = Owner::Machine(source);
        let time_ns = match &mut self.layout {
            Some(layout) => {
                self.values.add_row(model, owner, layout, row).unwrap_or_else(|problem| {
                    self.problem = Some(format!("line {}: {problem}", row.lines.0));
                    None
                })
            }
            None => {
                let Some(row) = perf_stat::parse(row) else { return perf_stat::is_derived(row) };
                self.values.add_stat_row(model, owner, &row);
                Some(row.time_ns)
            }
        };
        let Some(time_ns) = time_ns else { return false };
        let (first_ns, last_ns) = self.extent.unwrap_or((time_ns, time_ns));
        self.extent = Some((first_ns.min(time_ns), last_ns.max(time_ns)));
        model.sources[source].count_events("rows", 1);
        true
    }
}

fn unclosed_quote(line: u64) -> String {
    format!(
        "line {line}: a quote is never closed; close it, or write it as two inside a quoted cell"
    )
}
