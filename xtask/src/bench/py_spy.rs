//! The shares of Python's functions, beside those that py-spy finds in the same work.

use super::round::Round;
use super::slowdown::PYTHON_LOAD;
use super::table::{Figure, Table, Target, Unit};
use crate::cargo::target_dir;
use crate::process::{Run, command};
use anyhow::{Context, Result};
use std::collections::{HashMap, HashSet};

const PY_SPY: &str = "py-spy==0.4.4";

pub fn shares(round: &Round, table: &mut Table) -> Result<()> {
    let dir = target_dir()?.join("py-spy");
    if !dir.exists() {
        command("pip3", &format!("install --quiet {PY_SPY} --target")).arg(&dir).read()?;
    }
    let load = ["--", "/usr/bin/python3", "-c", PYTHON_LOAD];
    round.ringscope("record -o r.rscope").args(load).read()?;
    let mut py_spy =
        command(dir.join("bin/py-spy"), "record --rate 500 --format raw --output theirs");
    // It sometimes fails to wait for a child that has ended, after it has written its file.
    py_spy.args(load).current_dir(round.dir).output()?;
    let theirs = totals(&std::fs::read_to_string(round.dir.join("theirs"))?)?;
    let ours = totals(&round.ringscope("export --format folded -o - r.rscope").read()?)?;
    let difference =
        |(name, share): (&String, &f64)| (share - ours.get(name).unwrap_or(&0.0)).abs();
    let largest = theirs.iter().map(difference).fold(0.0, f64::max);
    let name = "Largest difference in a function's total, in points";
    table.add(
        Figure {
            name,
            unit: Unit::Count,
            peer: "the 5 that are allowed",
            target: Target::Ratio(1.0),
        },
        largest,
        5.0,
    );
    Ok(())
}

/// In percent of folded stacks, by the name without its class or its place.
fn totals(folded: &str) -> Result<HashMap<String, f64>> {
    let (mut totals, mut all) = (HashMap::<String, f64>::new(), 0.0);
    for line in folded.lines() {
        let (stack, count) = line.rsplit_once(' ').context("a line has no count")?;
        let count: f64 = count.parse()?;
        let names =
            stack.split(';').filter_map(|frame| frame.split(" (").next()?.rsplit('.').next());
        for name in names.filter(|name| !name.is_empty()).collect::<HashSet<_>>() {
            *totals.entry(name.to_owned()).or_default() += count;
        }
        all += count;
    }
    Ok(totals.into_iter().map(|(name, count)| (name, 100.0 * count / all)).collect())
}
