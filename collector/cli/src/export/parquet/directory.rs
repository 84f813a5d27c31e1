//! The directory that holds a file for each table.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::export::destination::Destination;
use crate::inputs::Input;
use crate::sudo;

pub fn create(
    dir: &Path,
    tables: impl Iterator<Item = impl Display>,
    inputs: &[Input],
) -> Result<Vec<Destination>> {
    ensure!(dir != Path::new("-"), "parquet is a file for each table; name a directory");
    sudo::as_invoker(|| std::fs::create_dir_all(dir))
        .with_context(|| format!("cannot create the directory {}", dir.display()))?;
    tables.map(|table| Destination::create(&dir.join(format!("{table}.parquet")), inputs)).collect()
}
