//! The rows of `perf stat -I -x`: `time[,CPU0 | ,S0,cpus],value,unit,event[,cgroup],run time,...`.

use ringscope_model::Unit;

use super::cells;
use super::rows::Row;
use crate::import::decimal;

pub(super) struct StatRow {
    pub time_ns: i64,
    pub name: String,
    pub unit: Unit,
    /// In this interval. `None` where perf did not count.
    pub value: Option<f64>,
}

pub(super) fn parse(row: &Row) -> Option<StatRow> {
    let mut cells = row.cells.iter().map(String::as_str).peekable();
    let is_number = |cell: &&str| cells::number(cell, Some('.')).is_ok();
    let time_ns = decimal::ns_from_seconds(&cells.next()?.replace(',', "."))?;
    let place = cells.next_if(|cell| !is_number(cell) && !cell.starts_with('<'));
    let is_group =
        |place: &str| place.starts_with(['S', 'N']) && place[1..].starts_with(char::is_numeric);
    let _cpus_in_group = cells.next_if(|_| place.is_some_and(is_group));
    // Where the decimal mark is a comma, perf writes it even if it also parts the cells.
    let (whole, fraction) = (cells.next()?, cells.next_if(is_number).unwrap_or(""));
    let value = match whole.starts_with("<not") {
        true => None,
        false if fraction.is_empty() => Some(whole.replace(',', ".").parse::<f64>().ok()?),
        false => Some(format!("{whole}.{fraction}").parse().ok()?),
    };
    let (unit, factor) = match cells.next()? {
        "msec" => (Unit::Nanoseconds, 1e6),
        "ns" => (Unit::Nanoseconds, 1.0),
        "MiB" => (Unit::Bytes, f64::from(1 << 20)),
        _ => (Unit::Count, 1.0),
    };
    let mut name = cells.next().filter(|name| !name.is_empty() && !is_number(name))?.to_owned();
    // The terms of `cpu/event=0x3c,umask=0/` may be parted by the delimiter too.
    let mut is_among_terms = name.matches('/').count() == 1 && name.contains('=');
    while is_among_terms {
        let term = cells.next()?;
        name.extend([",", term]);
        is_among_terms = !term.contains('/');
    }
    let cgroup = cells.next_if(|cell| !cell.is_empty() && !is_number(cell));
    let _run_time = cells.find(is_number)?;
    name.extend(cgroup.into_iter().chain(place).flat_map(|place| [" ", place]));
    Some(StatRow { time_ns, name, unit, value: value.map(|value| value * factor) })
}

/// A further metric of the row before has a time and no value, and `--summary` repeats the sums.
pub(super) fn is_derived(row: &Row) -> bool {
    let mut runs = row.cells.windows(3).take(4);
    row.cell(0) == "summary" || runs.any(|cells| cells.iter().all(String::is_empty))
}
