//! The fixed cost of a recording.

use super::cost::measure;
use super::round::Round;
use super::table::{Figure, Table, Target, Unit};
use anyhow::Result;

const ARGUMENTS: &str = "record -e cpu-clock -- true";

pub fn empty_command(round: &Round, table: &mut Table) -> Result<()> {
    let ours = measure(&mut round.ringscope(ARGUMENTS))?;
    let theirs = measure(&mut round.perf(ARGUMENTS))?;
    let target = Target::Ratio(0.2);
    let figure =
        Figure { name: "Start and stop", unit: Unit::Seconds, peer: "perf record", target };
    table.add(figure, ours.wall_s, theirs.wall_s);
    Ok(())
}
