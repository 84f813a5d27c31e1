//! One exact value in a table.

use ringscope_model::Number;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    /// Not known, or without meaning in this row.
    Empty,
    Integer(i64),
    Float(f64),
    Text(String),
}

impl Cell {
    /// Orders the cells of one column. Empty ones sort below every value.
    pub fn sort_key(&self) -> Option<(i64, i64, &str)> {
        // An integer in the order of `f64::total_cmp`.
        let rank = |value: f64| {
            let bits = value.to_bits() as i64;
            if bits < 0 { bits ^ i64::MAX } else { bits }
        };
        match self {
            Self::Empty => None,
            Self::Integer(value) => Some((rank(*value as f64), *value, "")),
            Self::Float(value) => Some((rank(*value), 0, "")),
            Self::Text(text) => Some((0, 0, text)),
        }
    }
}

impl From<i64> for Cell {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<u32> for Cell {
    fn from(value: u32) -> Self {
        Self::Integer(value.into())
    }
}

impl From<u64> for Cell {
    fn from(value: u64) -> Self {
        Self::Integer(value.try_into().unwrap_or(i64::MAX))
    }
}

impl From<f64> for Cell {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<Number> for Cell {
    fn from(number: Number) -> Self {
        match number {
            Number::Whole(value) => Self::Integer(value),
            Number::Real(value) => Self::Float(value),
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        if text.is_empty() { Self::Empty } else { Self::Text(text) }
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_sort_by_their_exact_value() {
        let is_sorted = |cells: &[Cell]| cells.is_sorted_by(|a, b| a.sort_key() < b.sort_key());
        assert!(is_sorted(&[Cell::Empty, (-3i64).into(), (i64::MAX - 1).into(), i64::MAX.into()]));
        assert!(is_sorted(&[
            Cell::Empty,
            (-2.5).into(),
            (-0.5).into(),
            0.25.into(),
            1i64.into(),
            9.5.into()
        ]));
    }
}
