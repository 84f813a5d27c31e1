//! A directory of Parquet files, one for each table. `docs/export.md` describes the columns.

mod directory;
mod report;
mod rows;
mod table;

use std::io;
use std::path::Path;

use anyhow::Result;
pub use report::write_report_tables;
use ringscope_analysis::report::Filter;
use ringscope_model::Model;
use rows::{Rows, TABLES};
use table::Table;

use crate::inputs::Input;

/// Every table is written, even without rows, so that one query fits all exports.
pub fn export(
    dir: &Path,
    inputs: &[Input],
    read: impl FnOnce() -> Result<(Model, Filter)>,
) -> Result<()> {
    let destinations = directory::create(dir, TABLES.iter().map(|table| table.name), inputs)?;
    let (model, filter) = read()?;
    let keys = rows::new_keys(&model);
    for (layout, destination) in TABLES.iter().zip(destinations) {
        destination.write(&model, |out| {
            let written = Table::new(out, &layout.columns.concat()).and_then(|mut table| {
                (layout.fill)(&Rows { model: &model, filter: &filter, keys: &keys }, &mut table)?;
                table.finish()
            });
            written.map_err(io::Error::other)
        })?;
    }
    Ok(())
}
