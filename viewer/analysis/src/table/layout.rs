//! A whole report: its tables, and the lines around them.

use serde::{Deserialize, Serialize};

use super::rows::Table;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Block {
    Line(String),
    Table(Table),
    /// Ends a paragraph. Several in a row count as one, and those at either end as none.
    Gap,
}

impl Layout {
    pub fn line(&mut self, text: impl Into<String>) -> &mut Self {
        self.blocks.push(Block::Line(text.into()));
        self
    }

    pub fn table(&mut self, table: Table) -> &mut Self {
        self.blocks.push(Block::Table(table));
        self
    }

    pub fn gap(&mut self) -> &mut Self {
        self.blocks.push(Block::Gap);
        self
    }

    /// Those that have a title. The first is the report's main one.
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Table(table) if !table.title.is_empty() => Some(table),
            _ => None,
        })
    }
}

/// Each table is a paragraph.
impl<const N: usize> From<[Table; N]> for Layout {
    fn from(tables: [Table; N]) -> Self {
        let paragraphs = tables.into_iter().flat_map(|table| [Block::Table(table), Block::Gap]);
        Self { blocks: paragraphs.collect() }
    }
}
