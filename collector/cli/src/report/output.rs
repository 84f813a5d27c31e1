//! The forms in which a report is written.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use ringscope_analysis::report::{Report, Request};
use ringscope_analysis::table::{Layout, Table};
use ringscope_model::Model;

use crate::inputs::Input;
use crate::{export, table};

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct OutputArgs {
    /// Print one JSON object, with times in nanoseconds
    #[arg(long)]
    json: bool,
    /// Print the report's first table, or the one of this name, with every row and exact values
    #[arg(long, value_name = "TABLE", num_args = 0..=1, require_equals = true)]
    csv: Option<Option<String>>,
    /// Write each of the report's tables to DIR/TABLE.parquet
    #[arg(long, value_name = "DIR")]
    parquet: Option<PathBuf>,
}

impl OutputArgs {
    pub fn is_json(&self) -> bool {
        self.json
    }

    pub fn is_one_table(&self) -> bool {
        self.csv.is_some()
    }

    pub fn write(
        &self,
        report: &dyn Report,
        model: &Model,
        request: &Request,
        inputs: &[Input],
    ) -> Result<()> {
        let mut out = BufWriter::new(io::stdout());
        if self.json {
            report.write_json(&mut out)?;
            writeln!(out)?;
            return Ok(out.flush()?);
        }
        let layout = report.layout(model, request);
        match (&self.csv, &self.parquet) {
            (Some(name), _) => {
                let table = find_table(&layout, name.as_deref())?;
                table.csv_lines(&table.rows).try_for_each(|line| out.write_all(line.as_bytes()))?;
                Ok(out.flush()?)
            }
            (_, Some(dir)) => export::write_report_tables(dir, inputs, model, &layout),
            _ => Ok(table::print(&layout)?),
        }
    }
}

fn find_table<'a>(layout: &'a Layout, name: Option<&str>) -> Result<&'a Table, clap::Error> {
    layout.tables().find(|table| name.is_none_or(|name| table.name() == name)).ok_or_else(|| {
        let names: Vec<_> = layout.tables().map(Table::name).collect();
        let message = format!("--csv= takes one of this report's tables: {}\n", names.join(", "));
        clap::Error::raw(ErrorKind::InvalidValue, message)
    })
}
