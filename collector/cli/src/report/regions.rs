//! `report regions`.

use std::io::{self, Write};

use ringscope_analysis::report::RegionsReport;
use ringscope_model::format::count;

use super::milliseconds;
use crate::table::Column::{Left, Right};
use crate::table::Table;

pub fn write(report: &RegionsReport, out: &mut dyn Write) -> io::Result<()> {
    if report.regions.is_empty() {
        return writeln!(
            out,
            "No regions. They come from Git's Trace2 and from the probe library."
        );
    }
    let mut table = Table::new([
        Right("Total"),
        Right("Self"),
        Right("Count"),
        Right("Median"),
        Right("p99"),
        Right("Max"),
        Left("Category"),
        Left("Region"),
    ]);
    for region in &report.regions {
        table.row([
            milliseconds(region.total_ns),
            milliseconds(region.self_ns),
            count(region.count),
            milliseconds(region.p50_ns),
            milliseconds(region.p99_ns),
            milliseconds(region.max_ns),
            region.category.clone(),
            match region.unclosed {
                0 => region.name.clone(),
                unclosed => format!("{} ({} never ended)", region.name, count(unclosed)),
            },
        ]);
    }
    writeln!(out, "{table}\nTimes are in ms.")
}
