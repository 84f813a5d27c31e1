//! What recording with default flags does to the recorded program.

mod compare;
pub mod idle;
mod loads;

use super::round::Round;
use super::table::{Table, Target};
use anyhow::Result;
use compare::{Mode, Targets, compare};
pub use loads::PYTHON_LOAD;

const ON_ONE_CPU: &str = "taskset -c 1";

const BUSY_SERVER: Targets = Targets { time: Target::AtMost(1.05), p99: Target::AtMost(1.1) };

fn time_at_most(factor: f64) -> Targets {
    Targets { time: Target::AtMost(factor), p99: Target::None }
}

pub fn redis(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::redis(ON_ONE_CPU, 1)?, Mode::Default, time_at_most(1.15))
}

pub fn redis_off_cpu(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::redis(ON_ONE_CPU, 1)?, Mode::OffCpu, time_at_most(1.3))
}

pub fn redis_unprivileged(round: &Round, table: &mut Table) -> Result<()> {
    let targets = Targets { time: Target::None, p99: Target::None };
    compare(round, table, &loads::redis(ON_ONE_CPU, 1)?, Mode::Unprivileged, targets)
}

pub fn switches(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::switches(), Mode::Default, time_at_most(1.25))
}

pub fn redis_50_clients(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::redis("", 50)?, Mode::Default, BUSY_SERVER)
}

pub fn pgbench(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::pgbench(round)?, Mode::Default, BUSY_SERVER)
}

pub fn nginx(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::nginx(round)?, Mode::Default, BUSY_SERVER)
}

pub fn c_build(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::c_build(round)?, Mode::Default, BUSY_SERVER)
}

pub fn python(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::python(), Mode::Default, time_at_most(1.05))
}

pub fn java(round: &Round, table: &mut Table) -> Result<()> {
    compare(round, table, &loads::java(round)?, Mode::Default, time_at_most(1.05))
}
