//! The tables of a report as Parquet files.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use ringscope_analysis::table::{Cell, Column, Layout, Table};
use ringscope_model::Model;

use super::directory;
use super::table::{self as file, Type};
use crate::inputs::Input;

pub fn write_report_tables(
    dir: &Path,
    inputs: &[Input],
    model: &Model,
    layout: &Layout,
) -> Result<()> {
    let destinations = directory::create(dir, layout.tables().map(Table::name), inputs)?;
    layout.tables().zip(destinations).try_for_each(|(table, destination)| {
        destination.write(model, |out| write(table, out).map_err(io::Error::other))
    })
}

fn write(table: &Table, out: impl Write + Send) -> parquet::errors::Result<()> {
    let names: Vec<_> = table.columns.iter().map(column_name).collect();
    let types = table.columns.iter().map(|column| match column.column_type {
        it if it.is_text() => Type::Text,
        it if it.is_float() => Type::Float,
        _ => Type::Integer,
    });
    let columns: Vec<_> = names.iter().map(String::as_str).zip(types).collect();
    let mut file = file::Table::new(out, &columns)?;
    for row in &table.rows {
        let cells = row.cells.iter().zip(&columns).map(|cell| match cell {
            (Cell::Empty, _) => file::Cell::Null,
            (Cell::Integer(value), (_, Type::Float)) => file::Cell::Float(*value as f64),
            (Cell::Integer(value), _) => file::Cell::Integer(*value),
            (Cell::Float(value), _) => file::Cell::Float(*value),
            (Cell::Text(text), _) => file::Cell::Text(text),
        });
        file.row(&[&cells.collect::<Vec<_>>()])?;
    }
    file.finish()
}

/// `Max delay (ns)` becomes `max_delay_ns`.
fn column_name(column: &Column) -> String {
    let title = column.exact_title().to_lowercase();
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}
