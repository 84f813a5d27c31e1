//! The values in tables: how each kind is shown, sorted and copied.

use ringscope_model::format;

/// One value in a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Empty,
    Text(String),
    /// A pid or a CPU's number: sorted as a number, and shown without separators.
    Id(i64),
    Count(u64),
    Number(f64),
    /// Nanoseconds.
    Duration(i64),
    /// Nanoseconds since the start of the recording.
    Time(i64),
    /// A part of one, shown as a percentage over a bar.
    Share(f64),
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn shown(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) => text.clone(),
            Self::Id(id) => id.to_string(),
            Self::Count(count) => format::count(*count),
            Self::Number(value) => format::number(*value),
            Self::Duration(ns) => format::duration(*ns),
            Self::Time(ns) => format::time(*ns),
            Self::Share(share) => format::percent(*share),
        }
    }

    /// Empty cells sort below every value, and text above every number.
    pub fn sort_key(&self) -> (i64, Option<&str>) {
        // Integers in the order of `f64::total_cmp`.
        let bits = self.rank().to_bits() as i64;
        let number = if bits < 0 { bits ^ i64::MAX } else { bits };
        (number, if let Self::Text(text) = self { Some(text) } else { None })
    }

    fn rank(&self) -> f64 {
        match *self {
            Self::Empty => f64::NEG_INFINITY,
            Self::Text(_) => f64::INFINITY,
            Self::Count(count) => count as f64,
            Self::Id(value) | Self::Duration(value) | Self::Time(value) => value as f64,
            Self::Number(value) | Self::Share(value) => value,
        }
    }

    fn csv(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) => csv_text(text),
            Self::Count(count) => count.to_string(),
            Self::Id(value) | Self::Duration(value) | Self::Time(value) => value.to_string(),
            Self::Number(value) | Self::Share(value) => value.to_string(),
        }
    }
}

/// A table as CSV, with exact values. The title of a column of times gains its unit.
pub fn csv(titles: &[&str], rows: &[&[Cell]]) -> String {
    let header = titles.iter().enumerate().map(|(column, title)| {
        let is_time =
            |row: &&[Cell]| matches!(row.get(column), Some(Cell::Duration(_) | Cell::Time(_)));
        csv_text(&format!("{title}{}", if rows.iter().any(is_time) { " (ns)" } else { "" }))
    });
    let mut lines = vec![header.collect::<Vec<_>>().join(",")];
    lines.extend(rows.iter().map(|row| row.iter().map(Cell::csv).collect::<Vec<_>>().join(",")));
    lines.join("\n") + "\n"
}

/// Quotes text, and disarms what a spreadsheet would take for a formula. Control characters go,
/// since a spreadsheet splits pasted text at tabs and line ends whatever the quotes say.
fn csv_text(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copied_text_cannot_become_a_formula() {
        let rows: [&[Cell]; 2] = [
            &[Cell::text("=cmd(\"x\")"), Cell::Duration(1_234_567)],
            &[Cell::text("\t@a,\n+b"), Cell::Number(-1.5)],
        ];
        let expected = "\"Name\",\"Total (ns)\"\n\"'=cmd(\"\"x\"\")\",1234567\n\"' @a, +b\",-1.5\n";
        assert_eq!(csv(&["Name", "Total"], &rows), expected);
    }

    #[test]
    fn cells_sort_by_value_rather_than_by_their_text() {
        let mut cells = [Cell::Duration(2_000_000), Cell::Empty, Cell::Duration(900)];
        cells.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));
        assert_eq!(cells.map(|cell| cell.shown()), ["", "900 ns", "2 ms"]);
    }
}
