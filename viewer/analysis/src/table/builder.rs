//! Makes a table from a list, column by column, so that a title stands beside its value.

use super::cell::Cell;
use super::column::{Column, ColumnType};
use super::rows::{Link, Row, Table};

/// Has one row for each item. An item is a reference, or a tuple of references and numbers.
#[must_use]
pub struct TableBuilder<T> {
    items: Vec<T>,
    table: Table,
}

impl Table {
    pub fn of<T: Copy>(title: &str, items: impl IntoIterator<Item = T>) -> TableBuilder<T> {
        let items: Vec<T> = items.into_iter().collect();
        let rows = vec![Row::default(); items.len()];
        TableBuilder { items, table: Table { title: title.into(), rows, ..Table::default() } }
    }
}

impl<T: Copy> TableBuilder<T> {
    /// `None` and empty text give an empty cell.
    pub fn column<V: Into<Cell>>(
        mut self,
        title: &str,
        column_type: ColumnType,
        value: impl Fn(T) -> V,
    ) -> Self {
        let column = Column { title: title.into(), column_type, is_extra: false, is_signed: false };
        self.table.columns.push(column);
        self.each_row(|row, item| {
            let cell = value(item).into();
            assert!(column_type.holds(&cell), "the column {title} cannot hold {cell:?}");
            row.cells.push(cell);
        })
    }

    /// A column that a terminal leaves out.
    pub fn extra_column<V: Into<Cell>>(
        self,
        title: &str,
        column_type: ColumnType,
        value: impl Fn(T) -> V,
    ) -> Self {
        self.column(title, column_type, value).last_column(|column| column.is_extra = true)
    }

    /// A column whose positive values get a `+`.
    pub fn signed_column<V: Into<Cell>>(
        self,
        title: &str,
        column_type: ColumnType,
        value: impl Fn(T) -> V,
    ) -> Self {
        self.column(title, column_type, value).last_column(|column| column.is_signed = true)
    }

    /// Makes it a tree, whose rows come depth first. Exports get the depth as a column.
    pub fn tree(self, depth: impl Fn(T) -> u32) -> Self {
        self.extra_column("Depth", ColumnType::Count, &depth)
            .each_row(|row, item| row.depth = depth(item))
    }

    /// A group starts wherever `key` changes.
    pub fn groups<K: PartialEq>(self, key: impl Fn(T) -> K) -> Self {
        let mut above = None;
        self.each_row(|row, item| {
            row.starts_group = above.replace(key(item)).is_some_and(|above| above != key(item));
        })
    }

    /// Marks the rows that a terminal leaves out. A [`note`](Self::note) should say so.
    pub fn extra_rows(self, is_extra: impl Fn(T) -> bool) -> Self {
        self.each_row(|row, item| row.is_extra = is_extra(item))
    }

    /// Where a click on a row leads in the page.
    pub fn links(self, link: impl Fn(T) -> Option<Link>) -> Self {
        self.each_row(|row, item| row.link = link(item))
    }

    pub fn headless(mut self) -> Self {
        self.table.is_headless = true;
        self
    }

    pub fn note(mut self, note: impl Into<Option<String>>) -> Self {
        self.table.notes.extend(note.into());
        self
    }

    pub fn when_empty(mut self, text: &str) -> Self {
        self.table.when_empty = text.into();
        self
    }

    pub fn finish(self) -> Table {
        self.table
    }

    fn each_row(mut self, mut change: impl FnMut(&mut Row, T)) -> Self {
        self.table.rows.iter_mut().zip(&self.items).for_each(|(row, &item)| change(row, item));
        self
    }

    fn last_column(mut self, change: fn(&mut Column)) -> Self {
        change(self.table.columns.last_mut().expect("one was just added"));
        self
    }
}
