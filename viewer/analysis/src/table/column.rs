//! What a column holds, and how its values read.

use ringscope_model::format;
use serde::{Deserialize, Serialize};

use super::cell::Cell;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub title: String,
    pub column_type: ColumnType,
    /// A terminal, which is short of width, leaves it out.
    pub is_extra: bool,
    /// It holds changes, so what is positive gets a `+`.
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnType {
    /// The text that says what a row is about, of any length. A terminal puts it last, and the
    /// page gives it the width that is left. A table has one at most.
    Name,
    Text,
    /// A pid or a CPU's number: an integer without separators.
    Id,
    /// An integer.
    Count,
    /// A float, or an integer where that is exact.
    Number,
    /// Nanoseconds, each shown in the unit that suits it.
    Duration,
    /// Nanoseconds that a terminal shows in ms throughout, so that their sizes show at a glance.
    Milliseconds,
    /// Nanoseconds since the start of the recording.
    Time,
    /// A float that is a part of one, shown as a percentage.
    Share,
    /// The same, which a terminal draws as a bar.
    Bar,
    /// A float that is a percentage already.
    Percent,
}

impl ColumnType {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Name | Self::Text)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Number | Self::Share | Self::Bar | Self::Percent)
    }

    pub fn is_nanoseconds(self) -> bool {
        matches!(self, Self::Duration | Self::Milliseconds | Self::Time)
    }

    pub(super) fn holds(self, cell: &Cell) -> bool {
        match cell {
            Cell::Empty => true,
            Cell::Integer(_) => self == Self::Number || !(self.is_text() || self.is_float()),
            Cell::Float(_) => self.is_float(),
            Cell::Text(_) => self.is_text(),
        }
    }
}

impl Column {
    /// One of its cells as people read it. Text is as it came from the trace.
    pub fn text(&self, cell: &Cell) -> String {
        let (text, is_positive) = match cell {
            Cell::Empty => (String::new(), false),
            Cell::Text(text) => (text.clone(), false),
            Cell::Integer(value) => (self.integer_text(*value), *value > 0),
            Cell::Float(value) => (self.float_text(*value), *value > 0.0),
        };
        if self.is_signed && is_positive { format!("+{text}") } else { text }
    }

    /// The title over exact values, which names their unit.
    pub fn exact_title(&self) -> String {
        format!("{}{}", self.title, if self.column_type.is_nanoseconds() { " (ns)" } else { "" })
    }

    fn integer_text(&self, value: i64) -> String {
        match self.column_type {
            ColumnType::Id => value.to_string(),
            ColumnType::Duration | ColumnType::Milliseconds => format::duration(value),
            ColumnType::Time => format::time(value),
            _ if value < 0 => format!("-{}", format::count(value.unsigned_abs())),
            _ => format::count(value.unsigned_abs()),
        }
    }

    fn float_text(&self, value: f64) -> String {
        match self.column_type {
            ColumnType::Share | ColumnType::Bar => format::percent(value),
            ColumnType::Percent => format!("{value:.1}%"),
            _ => format::number(value),
        }
    }
}
