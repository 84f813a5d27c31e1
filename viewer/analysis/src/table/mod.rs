//! Results laid out once, as tables of typed columns, for the terminal, CSV, Parquet and the page.
//!
//! Cells hold exact values. A column's type says how they are shown, aligned and stored.

mod builder;
mod cell;
mod column;
mod csv;
mod layout;
mod rows;

pub use builder::TableBuilder;
pub use cell::Cell;
pub use column::{Column, ColumnType};
pub use layout::{Block, Layout};
pub use rows::{Link, Row, Table};
