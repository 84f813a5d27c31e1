//! Columns of text for a terminal. Every cell is made [`plain`], so it may come from a trace.

use crate::terminal::plain;
use std::fmt;
use unicode_width::UnicodeWidthStr;

/// A column's heading, and the side to which its cells are aligned.
#[derive(Clone, Copy)]
pub enum Column {
    Left(&'static str),
    Right(&'static str),
}

/// Without rows, it prints nothing.
pub struct Table<const N: usize> {
    columns: [Column; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(columns: [Column; N]) -> Self {
        Self { columns, rows: Vec::new() }
    }

    pub fn without_headings() -> Self {
        Self::new([Column::Left(""); N])
    }

    pub fn row(&mut self, cells: [String; N]) {
        self.rows.push(cells.map(|cell| plain(&cell).into_owned()));
    }

    pub fn blank_row(&mut self) {
        self.rows.push(std::array::from_fn(|_| String::new()));
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn write_line(
        &self,
        out: &mut fmt::Formatter,
        cells: &[String; N],
        widths: &[usize; N],
    ) -> fmt::Result {
        let mut line = String::new();
        for ((cell, width), column) in cells.iter().zip(widths).zip(self.columns) {
            let padding = " ".repeat(width - cell.width());
            match column {
                Column::Left(_) => line.extend([cell, &padding, "  "]),
                Column::Right(_) => line.extend([&padding, cell, "  "]),
            }
        }
        writeln!(out, "{}", line.trim_end())
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let headings =
            self.columns.map(|(Column::Left(text) | Column::Right(text))| text.to_owned());
        let widths: [usize; N] = std::array::from_fn(|column| {
            let lines = self.rows.iter().chain([&headings]);
            lines.fold(0, |width, line| width.max(line[column].width()))
        });
        if !self.is_empty() && headings.iter().any(|heading| !heading.is_empty()) {
            self.write_line(out, &headings, &widths)?;
            self.write_line(out, &widths.map(|width| "─".repeat(width)), &widths)?;
        }
        self.rows.iter().try_for_each(|row| self.write_line(out, row, &widths))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_around_wide_characters_and_escapes() {
        let mut table = Table::new([Column::Left("Name"), Column::Right("Count")]);
        table.row(["線程".into(), "7".into()]);
        table.row(["a\nbc".into(), "1,000".into()]);
        assert_eq!(table.to_string(), "Name   Count\n─────  ─────\n線程       7\na\\nbc  1,000\n");
    }
}
