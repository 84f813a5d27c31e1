//! `report calls`.

use std::io::{self, Write};

use ringscope_analysis::report::{CallEdge, CallsReport};
use ringscope_model::format::{count, duration};

use super::milliseconds;
use crate::table::Column::{Left, Right};
use crate::table::Table;

/// How many functions get their callers and callees listed, and how many of each. JSON has all.
const FUNCTIONS_IN_GRAPH: usize = 20;
const EDGES_IN_GRAPH: usize = 5;

pub fn write(report: &CallsReport, out: &mut dyn Write) -> io::Result<()> {
    if report.functions.is_empty() {
        return writeln!(out, "No calls. Record them with --functions or --kernel-functions.");
    }
    if report.functions.iter().any(|function| function.total_ns.is_some()) {
        write_times(report, out)?;
    } else {
        write_counts(report, out)?;
    }
    write_graph(report, out)
}

fn write_times(report: &CallsReport, out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new([
        Right("Total"),
        Right("Self"),
        Right("On CPU"),
        Right("Calls"),
        Right("Slowest"),
        Right("At"),
        Left("Function"),
    ]);
    for function in &report.functions {
        let slowest = function.slowest;
        table.row([
            function.total_ns.map(milliseconds).unwrap_or_default(),
            function.self_ns.map(milliseconds).unwrap_or_default(),
            function.on_cpu_ns.map(milliseconds).unwrap_or_default(),
            count(function.calls),
            slowest.map(|call| duration(call.duration_ns)).unwrap_or_default(),
            slowest.map(|call| milliseconds(call.start_ns)).unwrap_or_default(),
            function.name.clone(),
        ]);
    }
    writeln!(out, "{table}\nTimes are in ms.")
}

fn write_counts(report: &CallsReport, out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new([Right("Calls"), Left("Function")]);
    for function in &report.functions {
        table.row([count(function.calls), function.name.clone()]);
    }
    writeln!(
        out,
        "{table}\nOnly entries were recorded. For durations, build with -finstrument-functions."
    )
}

fn write_graph(report: &CallsReport, out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new([Right("Calls"), Left("Callers (<-) and callees (->)")]);
    for function in report.functions.iter().take(FUNCTIONS_IN_GRAPH) {
        if !table.is_empty() {
            table.blank_row();
        }
        table.row([count(function.calls), function.name.clone()]);
        add_edges(&mut table, "<-", &function.callers);
        add_edges(&mut table, "->", &function.callees);
    }
    write!(out, "\n{table}")?;
    if report.functions.len() > FUNCTIONS_IN_GRAPH {
        writeln!(out, "\nThese are the first {FUNCTIONS_IN_GRAPH} functions; --json has all.")?;
    }
    Ok(())
}

fn add_edges(table: &mut Table<2>, arrow: &str, edges: &[CallEdge]) {
    let (listed, rest) = edges.split_at(edges.len().min(EDGES_IN_GRAPH));
    for edge in listed {
        table.row([count(edge.calls), format!("  {arrow} {}", edge.name)]);
    }
    if !rest.is_empty() {
        let calls = rest.iter().map(|edge| edge.calls).sum();
        table.row([count(calls), format!("  {arrow} {} more", rest.len())]);
    }
}
