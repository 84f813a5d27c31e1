//! The numbers of all rows, gathered by counter.

use ringscope_model::limits::MAX_FIELD_PREFIX_BYTES;
use ringscope_model::{Model, Owner, TrackKind};

use super::cells::{self, NotNumber};
use super::headers;
use super::layout::ColumnLayout;
use super::perf_stat::StatRow;
use super::rows::Row;
use crate::import::series::SeriesSet;

#[derive(Default)]
pub(super) struct ColumnValues {
    pub series: SeriesSet,
    pub columns: Vec<ColumnTally>,
}

#[derive(Clone, Default)]
pub(super) struct ColumnTally {
    pub has_numbers: bool,
    /// Cells that are neither numbers nor blank, and the line of the first.
    pub others: Option<(u64, u64)>,
}

impl ColumnValues {
    pub fn add_stat_row(&mut self, model: &mut Model, owner: Owner, row: &StatRow) {
        let name = model.strings.intern(&row.name);
        let kind = TrackKind::Counter { unit: row.unit, cumulative: true };
        if let Some(value) = row.value {
            self.series.add(model.store(), (owner, name), row.time_ns, value, || kind);
        }
    }

    /// Returns the row's time, if it has one. An error says why the row cannot be read safely.
    pub fn add_row(
        &mut self,
        model: &mut Model,
        owner: Owner,
        layout: &mut ColumnLayout,
        row: &Row,
    ) -> Result<Option<i64>, String> {
        let time_ns = layout.time.as_mut().map(|time| time.read(row)).transpose()?;
        let Some(time_ns) = time_ns.flatten() else { return Ok(None) };
        if row.cells.iter().skip(layout.names.len()).any(|cell| !cell.is_empty()) {
            return Err("it has more cells than the header; quote numbers that hold commas".into());
        }
        let counter = layout.name_column.map(|column| row.cell(column));
        self.columns.resize(layout.names.len(), ColumnTally::default());
        for (column, (cell, name)) in row.cells.iter().zip(&layout.names).enumerate() {
            if !layout.is_value_column(column) || name.is_empty() || cells::is_blank(cell) {
                continue;
            }
            let tally = &mut self.columns[column];
            let value = match cells::number(cell, layout.decimal_mark) {
                Ok(value) => value,
                Err(NotNumber::Ambiguous) => return Err(cells::ambiguous_number(cell)),
                Err(NotNumber::Text) => {
                    tally.others.get_or_insert((0, row.lines.0)).0 += 1;
                    continue;
                }
            };
            tally.has_numbers = true;
            let name = match counter {
                Some(counter) if name.eq_ignore_ascii_case("value") => {
                    model.strings.intern(counter)
                }
                Some(counter) => {
                    let most = MAX_FIELD_PREFIX_BYTES;
                    model.strings.intern(&format!("{counter:.most$} {name:.most$}"))
                }
                None => model.strings.intern(name),
            };
            let unit = || headers::value_unit(&model.strings[name]);
            let kind = || TrackKind::Counter { unit: unit(), cumulative: false };
            self.series.add(model.store(), (owner, name), time_ns, value, kind);
        }
        Ok(Some(time_ns))
    }
}
