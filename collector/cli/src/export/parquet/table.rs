//! Writes one Parquet file row by row, holding one row group at a time.

use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use std::io::Write;
use std::sync::Arc;

/// A reader works on one group in each thread, and skips whole groups by their statistics.
const GROUP_ROWS: usize = 128 << 10;
/// A group with very long texts ends sooner.
const GROUP_TEXT_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub enum Type {
    Integer,
    Float,
    Text,
    Flag,
}

/// Any column may hold a null.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Float(f64),
    Text(&'a str),
    Flag(bool),
}

pub struct Table<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Column>,
    text_bytes: usize,
}

/// Only the list of its own type is used.
#[derive(Default)]
struct Column {
    /// 1 for each value and 0 for each null.
    levels: Vec<i16>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    texts: Vec<ByteArray>,
    flags: Vec<bool>,
}

impl<W: Write + Send> Table<W> {
    pub fn new(out: W, columns: &[(&str, Type)]) -> Result<Self> {
        let declare = |&(name, column_type): &(&str, Type)| match column_type {
            Type::Integer => format!("optional int64 {name};"),
            Type::Float => format!("optional double {name};"),
            Type::Text => format!("optional binary {name} (STRING);"),
            Type::Flag => format!("optional boolean {name};"),
        };
        let fields: String = columns.iter().map(declare).collect();
        let schema = parse_message_type(&format!("message ringscope {{ {fields} }}"))?;
        let properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        let file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?;
        Ok(Self {
            file,
            columns: columns.iter().map(|_| Column::default()).collect(),
            text_bytes: 0,
        })
    }

    /// `parts`, end to end, have a cell of the right type for each column.
    pub fn row(&mut self, parts: &[&[Cell<'_>]]) -> Result<()> {
        for (column, &cell) in self.columns.iter_mut().zip(parts.iter().copied().flatten()) {
            column.levels.push(i16::from(!matches!(cell, Cell::Null)));
            match cell {
                Cell::Null => {}
                Cell::Integer(number) => column.integers.push(number),
                Cell::Float(number) => column.floats.push(number),
                Cell::Flag(flag) => column.flags.push(flag),
                Cell::Text(text) => {
                    // Most texts repeat the one above, whose bytes can be shared.
                    let above = column.texts.last().filter(|above| above.data() == text.as_bytes());
                    column.texts.push(above.cloned().unwrap_or_else(|| text.into()));
                    self.text_bytes += text.len();
                }
            }
        }
        if self.columns[0].levels.len() >= GROUP_ROWS || self.text_bytes >= GROUP_TEXT_BYTES {
            self.write_group()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.columns[0].levels.is_empty() {
            self.write_group()?;
        }
        self.file.close().map(drop)
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for column in self.columns.iter_mut().map(std::mem::take) {
            let mut writer = group.next_column()?.expect("the schema has each column");
            let levels = Some(&column.levels[..]);
            match writer.untyped() {
                ColumnWriter::Int64ColumnWriter(it) => {
                    it.write_batch(&column.integers, levels, None)
                }
                ColumnWriter::DoubleColumnWriter(it) => {
                    it.write_batch(&column.floats, levels, None)
                }
                ColumnWriter::ByteArrayColumnWriter(it) => {
                    it.write_batch(&column.texts, levels, None)
                }
                ColumnWriter::BoolColumnWriter(it) => it.write_batch(&column.flags, levels, None),
                _ => unreachable!("no other type is declared"),
            }?;
            writer.close()?;
        }
        self.text_bytes = 0;
        group.close().map(drop)
    }
}

impl From<i64> for Cell<'_> {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<u32> for Cell<'_> {
    fn from(number: u32) -> Self {
        Self::Integer(number.into())
    }
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Self::Integer(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<bool> for Cell<'_> {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

/// An empty text is not known.
impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        if text.is_empty() { Self::Null } else { Self::Text(text) }
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
