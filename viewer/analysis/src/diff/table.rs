//! The changes of one kind as a table, for `ringscope diff` and the Compare panel.

use super::compare::Change;
use super::digest::{Kind, Unit};
use crate::table::ColumnType::{Count, Duration, Name, Number, Percent, Text};
use crate::table::Table;

pub fn changes_table(kind: Kind, changes: &[Change]) -> Table {
    // Where only some functions have durations, each row names its unit.
    let is_time = changes.iter().all(|change| change.unit == Unit::Ns);
    let value = if is_time { Duration } else { Number };
    Table::of(kind.title(), changes)
        .column(kind.title(), Name, Change::full_name)
        .column("Before", value, |it| it.before)
        .column("After", value, |it| it.after)
        .signed_column("Change", value, |it| it.change)
        .column("Unit", Text, |it| (!is_time && it.unit == Unit::Ns).then_some("ns"))
        .signed_column("%", Percent, |it| it.percent)
        .column("Verdict", Text, verdict)
        .column(&format!("{} before", kind.samples_title()), Count, |it| it.before_samples)
        .column("after", Count, |it| it.after_samples)
        .finish()
}

fn verdict(change: &Change) -> &'static str {
    match change.change.to_f64() {
        0.0 => "same",
        _ if !change.significant => "within noise",
        _ if change.before_samples == 0 => "▲ new",
        _ if change.after_samples == 0 => "▼ gone",
        ..0.0 => "▼ less",
        _ => "▲ more",
    }
}
