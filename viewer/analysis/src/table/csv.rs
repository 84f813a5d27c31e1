//! A table as CSV, for `report --csv` and the page's Copy CSV.

use ringscope_model::escape::plain;

use super::cell::Cell;
use super::rows::{Row, Table};

/// What a spreadsheet takes for the start of a formula, also in the full width of CJK locales.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

impl Table {
    /// The titles, and then the exact values of `rows`, which are its own in any order.
    pub fn csv_lines<'a>(
        &self,
        rows: impl IntoIterator<Item = &'a Row>,
    ) -> impl Iterator<Item = String> {
        let line = |fields: Vec<String>| fields.join(",") + "\n";
        let titles = self.columns.iter().map(|column| quoted(&column.exact_title())).collect();
        let rows = rows.into_iter().map(|row| row.cells.iter().map(field).collect());
        std::iter::once(titles).chain(rows).map(line)
    }
}

fn field(cell: &Cell) -> String {
    match cell {
        Cell::Integer(value) => value.to_string(),
        Cell::Float(value) if value.is_finite() => value.to_string(),
        Cell::Text(text) => quoted(text),
        Cell::Float(_) | Cell::Empty => String::new(),
    }
}

/// A spreadsheet splits pasted text at tabs and line ends whatever the quotes say, so those are
/// spelled out. In many locales it splits at semicolons, so a formula may also start after one.
fn quoted(text: &str) -> String {
    let mut field = String::from('"');
    for part in plain(text).split_inclusive(';') {
        let start = part.trim_start_matches(|c: char| c == '"' || c.is_whitespace());
        if start.starts_with(FORMULA_STARTS) {
            field.push('\'');
        }
        field += &part.replace('"', "\"\"");
    }
    field + "\""
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::column::ColumnType::{Duration, Name, Number};

    #[test]
    fn text_stays_text_and_values_stay_exact() {
        let rows = [
            ("=cmd(\"x\")", Some(1_234_567i64), -1.5),
            (" @a,\n+b\t\u{9b}\u{202e}", None, f64::NEG_INFINITY),
            ("a;-1;\"=2", Some(-1), 0.1),
        ];
        let table = Table::of("Rows", rows)
            .column("Name", Name, |row| row.0)
            .column("Total", Duration, |row| row.1)
            .extra_column("Ratio", Number, |row| row.2)
            .extra_rows(|_| true)
            .finish();
        let expected = r#""Name","Total (ns)","Ratio"
"'=cmd(""x"")",1234567,-1.5
"' @a,\n+b\t\u{9b}\u{202e}",,
"a;'-1;'""=2",-1,0.1
"#;
        assert_eq!(table.csv_lines(&table.rows).collect::<String>(), expected);
    }
}
