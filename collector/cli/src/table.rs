//! Tables and reports as text for a terminal. All text is escaped, so it may come from a trace.
//!
//! A row is always one line, whatever the terminal's width, so `grep` and `less -S` work on it.

use std::io::{self, BufWriter, Write};

use comfy_table::{CellAlignment, ColumnConstraint, LineStyle, TableStyle, Width};
use ringscope_analysis::table::{Block, Cell, Column, ColumnType, Layout, Row, Table};
use ringscope_model::escape::plain;
use ringscope_model::format;

/// comfy-table holds every padded cell in memory, so it gets this many rows at a time.
const BATCH_ROWS: usize = 1000;
/// A text that other columns follow is cut to this, so that one row cannot widen all without end.
const MAX_PADDED_CHARS: usize = 200;
/// Deeper levels of a tree get no more indentation, and a number instead.
const MAX_INDENT: u32 = 60;
const FULL_BAR_CHARS: f64 = 20.0;
/// With the space that comfy-table puts between two columns, this sets them two apart.
const PADDING: u16 = 1;

/// Writes `layout` to standard output.
pub fn print(layout: &Layout) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    write_layout(layout, &mut out)?;
    out.flush()
}

fn write_layout(layout: &Layout, out: &mut impl Write) -> io::Result<()> {
    let is_shown = |block: &&Block| match block {
        Block::Table(table) if table.rows.is_empty() => !table.when_empty.is_empty(),
        Block::Table(table) => !table.notes.is_empty() || shown_rows(table).next().is_some(),
        Block::Line(_) | Block::Gap => true,
    };
    let blocks: Vec<_> = layout.blocks.iter().filter(is_shown).collect();
    let paragraphs = blocks.split(|block| matches!(block, Block::Gap)).filter(|it| !it.is_empty());
    let mut has_milliseconds = false;
    for (index, paragraph) in paragraphs.enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        for block in paragraph {
            match block {
                Block::Line(text) => writeln!(out, "{}", plain(text))?,
                Block::Table(table) => write_table(table, &mut has_milliseconds, out)?,
                Block::Gap => {}
            }
        }
    }
    Ok(())
}

/// `has_milliseconds` says whether an earlier table has said its unit already.
fn write_table(table: &Table, has_milliseconds: &mut bool, out: &mut impl Write) -> io::Result<()> {
    if table.rows.is_empty() {
        return writeln!(out, "{}", plain(&table.when_empty));
    }
    let mut columns: Vec<_> = table.filled_columns().filter(|(_, it)| !it.is_extra).collect();
    columns.sort_by_key(|(_, column)| column.column_type == ColumnType::Name);
    write_rows(table, &columns, out)?;

    let mut notes: Vec<&str> = table.notes.iter().map(String::as_str).collect();
    if columns.iter().any(|(_, column)| column.column_type == ColumnType::Milliseconds)
        && !std::mem::replace(has_milliseconds, true)
    {
        notes.insert(0, "Times are in ms.");
    }
    if notes.is_empty() { Ok(()) } else { writeln!(out, "\n{}", plain(&notes.join(" "))) }
}

fn shown_rows(table: &Table) -> impl Iterator<Item = &Row> {
    table.rows.iter().filter(|row| !row.is_extra)
}

/// A last column of text needs no padding, so it may be of any length: comfy-table lays out only
/// its title, and each text is put at the end of its line.
fn write_rows(table: &Table, columns: &[(usize, &Column)], out: &mut impl Write) -> io::Result<()> {
    let unpadded = columns.last().filter(|(_, column)| column.column_type.is_text());
    let padded = &columns[..columns.len() - usize::from(unpadded.is_some())];
    let rows: Vec<_> = shown_rows(table).collect();
    let batch = |rows: &[&Row], has_titles: bool| {
        let mut batch = comfy_table::Table::new();
        let rule = LineStyle::none().fill('─').junction(' ');
        batch.load_style(TableStyle::new().header_separator(rule));
        if has_titles {
            batch.set_header(columns.iter().map(|(_, column)| plain(&column.title)));
        }
        batch.add_rows(rows.iter().map(|row| {
            let cells = padded.iter().map(|&(index, column)| cut(cell_text(row, index, column)));
            cells.chain(unpadded.map(|_| String::new()))
        }));
        batch
    };
    let mut widths = vec![1; columns.len()];
    for rows in rows.chunks(BATCH_ROWS) {
        let needed = batch(rows, !table.is_headless).column_max_content_widths();
        widths.iter_mut().zip(needed).for_each(|(width, needed)| *width = needed.max(*width));
    }
    for (number, rows) in rows.chunks(BATCH_ROWS).enumerate() {
        let mut batch = batch(rows, number == 0 && !table.is_headless);
        for ((place, (_, column)), width) in batch.column_iter_mut().zip(columns).zip(&widths) {
            let is_left = column.column_type.is_text() || column.column_type == ColumnType::Bar;
            place.set_cell_alignment(if is_left {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
            place.set_padding((0, PADDING));
            place.set_constraint(ColumnConstraint::Absolute(Width::Fixed(width + PADDING)));
        }
        let lines: Vec<_> = batch.lines().collect();
        let (titles, lines) = lines.split_at(lines.len() - rows.len());
        for line in titles {
            // The rule runs through the padding too.
            writeln!(
                out,
                "{}",
                line.replace("─ ", "  ").strip_suffix('─').unwrap_or(line).trim_end()
            )?;
        }
        for (line, row) in lines.iter().zip(rows) {
            let end = unpadded.map(|&(index, column)| cell_text(row, index, column));
            let blank = end.as_ref().map_or(0, |_| usize::from(widths[padded.len()] + PADDING));
            let line = format!("{}{}", &line[..line.len() - blank], end.unwrap_or_default());
            writeln!(out, "{}{}", if row.starts_group { "\n" } else { "" }, line.trim_end())?;
        }
    }
    Ok(())
}

fn cell_text(row: &Row, index: usize, column: &Column) -> String {
    match (column.column_type, &row.cells[index]) {
        (ColumnType::Name, Cell::Text(text)) => indent(row.depth) + &plain(text),
        (_, Cell::Text(text)) => plain(text).into_owned(),
        (ColumnType::Milliseconds, &Cell::Integer(ns)) => milliseconds(ns),
        (ColumnType::Time, &Cell::Integer(ns)) => {
            format::time_in_steps(ns, 1_000, 1_000_000_000).replace('\u{2009}', "")
        }
        (ColumnType::Share, Cell::Float(share)) => format!("{:.2}%", share * 100.0),
        (ColumnType::Bar, Cell::Float(share)) => {
            "■".repeat((share.min(1.0) * FULL_BAR_CHARS).round() as usize)
        }
        (_, cell) => column.text(cell),
    }
}

fn cut(text: String) -> String {
    match text.char_indices().nth(MAX_PADDED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn indent(depth: u32) -> String {
    match depth {
        ..=MAX_INDENT => " ".repeat(depth as usize * 2),
        _ => format!("{depth:>0$} ", MAX_INDENT as usize * 2 - 1),
    }
}

fn milliseconds(ns: i64) -> String {
    let microseconds = (ns.unsigned_abs() + 500) / 1000;
    let sign = if ns < 0 { "-" } else { "" };
    match ns {
        0 => "-".into(),
        _ => format!("{sign}{}.{:03}", format::count(microseconds / 1000), microseconds % 1000),
    }
}

#[cfg(test)]
mod tests {
    use ColumnType::{Count, Milliseconds, Name, Text};

    use super::*;

    fn text(table: Table) -> String {
        let mut out = Vec::new();
        write_layout(&[table].into(), &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn columns_line_up_around_wide_characters_and_escapes() {
        let table = Table::of("", [("線程", 7u64), ("a\nbc", 1000)])
            .column("Name", Text, |row| row.0)
            .column("Count", Count, |row| row.1);
        assert_eq!(
            text(table.finish()),
            "Name   Count\n─────  ─────\n線程       7\na\\nbc  1,000\n"
        );
    }

    #[test]
    fn the_name_comes_last_and_what_is_extra_or_empty_is_left_out() {
        let table =
            Table::of("", [("main", 0, 2_500_000i64), ("\u{202e}x", 1, 0), ("small", 1, 1)])
                .column("Function", Name, |row| row.0)
                .column("Total", Milliseconds, |row| row.2)
                .column("Unknown", Count, |_| None::<u64>)
                .tree(|row| row.1)
                .extra_rows(|row| row.2 == 1);
        let expected = "Total  Function\n─────  ────────\n2.500  main\n    -    \\u{202e}x\n\nTimes are in ms.\n";
        assert_eq!(text(table.finish()), expected);
    }

    #[test]
    fn many_rows_share_their_widths_and_one_long_text_widens_them_only_so_far() {
        let (long, rows) = ("x".repeat(100_000), 2 * BATCH_ROWS as u64 + 1);
        let name = |row| if row == rows { &long[..] } else { "a" };
        let table = Table::of("", 1..=rows).column("Thread", Text, name).column("Name", Name, name);
        let text = text(table.headless().finish());
        let starts: Vec<_> = text
            .lines()
            .map(|line| line.chars().count() - line.rsplit(' ').next().unwrap().len())
            .collect();
        assert_eq!(starts, vec![MAX_PADDED_CHARS + 3; rows as usize]);
        assert!(text.ends_with(&format!("…  {long}\n")));
    }
}
