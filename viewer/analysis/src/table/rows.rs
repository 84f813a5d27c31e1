//! A table and its rows.

use ringscope_model::TrackId;
use ringscope_model::time::TimeRange;
use serde::{Deserialize, Serialize};

use super::cell::Cell;
use super::column::Column;

/// Made by [`Table::of`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// One word, such as `Threads`. In lower case, it is the table's name for `--csv`. A table
    /// without one is part of a report's prose, and is not exported.
    pub title: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// Its columns explain themselves, so their titles are only for exports.
    pub is_headless: bool,
    /// Said below the rows, if there are any.
    pub notes: Vec<String>,
    /// Said in place of the rows, if there are none.
    pub when_empty: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// One for each column, and of its type.
    pub cells: Vec<Cell>,
    /// In a tree, how far its name is indented.
    pub depth: u32,
    /// A terminal sets it apart from the row above.
    pub starts_group: bool,
    /// A terminal, which can neither sort nor search, leaves it out.
    pub is_extra: bool,
    pub link: Option<Link>,
}

/// Where a row is on the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub track: TrackId,
    /// On the timeline's clock.
    pub range: Option<TimeRange>,
}

impl Table {
    pub fn name(&self) -> String {
        self.title.to_lowercase()
    }

    /// Those that have a value in some row, with their indices; all, if there are no rows. Exports
    /// keep the others too, so that one query fits every recording.
    pub fn filled_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.columns.iter().enumerate().filter(|&(index, _)| {
            self.rows.is_empty() || self.rows.iter().any(|row| row.cells[index] != Cell::Empty)
        })
    }
}
