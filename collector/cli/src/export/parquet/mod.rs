//! A directory of Parquet files, one for each table. `docs/export.md` describes the columns.

mod rows;
mod table;

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ringscope_analysis::report::Filter;
use ringscope_model::Model;
use rows::{Rows, TABLES};
use table::Table;

use super::Destination;
use crate::inputs::Input;
use crate::sudo;

/// Every table is written, even without rows, so that one query fits all exports.
pub fn export(
    dir: &Path,
    inputs: &[Input],
    filter: &Filter,
    read: impl FnOnce() -> Result<Model>,
) -> Result<()> {
    ensure!(dir != Path::new("-"), "parquet is a file for each table; give -o a directory");
    sudo::as_invoker(|| std::fs::create_dir_all(dir))
        .with_context(|| format!("cannot create the directory {}", dir.display()))?;
    let paths = TABLES.iter().map(|table| dir.join(format!("{}.parquet", table.name)));
    let destinations: Vec<_> =
        paths.map(|path| Destination::create(&path, inputs)).collect::<Result<_>>()?;
    let model = read()?;
    let keys = rows::new_keys(&model);
    for (layout, destination) in TABLES.iter().zip(destinations) {
        destination.write(&model, |out| {
            let written = Table::new(out, &layout.columns.concat()).and_then(|mut table| {
                (layout.fill)(&Rows { model: &model, filter, keys: &keys }, &mut table)?;
                table.finish()
            });
            written.map_err(io::Error::other)
        })?;
    }
    Ok(())
}
