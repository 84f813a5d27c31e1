//! One field of a tracepoint: where it lies, and its value in a given record.

use std::borrow::Cow;
use std::fmt;

use super::symbols::Symbols;
use crate::perf::{Cursor, text_until_nul};

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    name: String,
    offset: u16,
    size: u16,
    signed: bool,
    place: Place,
    shape: Shape,
    pub(super) symbols: Option<Symbols>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Inline,
    /// An array of size 0, which takes the rest of the record.
    Trailing,
    /// `__data_loc`: the field holds a length and an offset from the start of the record.
    Absolute,
    /// `__rel_loc`: the offset counts from the end of the field.
    Relative,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Number,
    Address,
    Text,
    Numbers { each_bytes: u8 },
    Bytes,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Address(u64),
    /// Invalid UTF-8 is replaced. Control characters are not.
    Text(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Bytes(&'a [u8]),
}

impl Field {
    /// Reads `TYPE NAME; offset:N; size:N; signed:N;`.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (declaration, rest) = line.split_once(';')?;
        let number = |key: &str| -> Option<u16> {
            rest.split(';').find_map(|part| part.trim().strip_prefix(key))?.trim().parse().ok()
        };
        let (offset, size) = (number("offset:")?, number("size:")?);
        let declaration = declaration.trim();
        let (declaration, dimension) = match declaration.strip_suffix(']') {
            Some(open) => open.split_once('[').map(|(name, count)| (name.trim(), Some(count)))?,
            None => (declaration, None),
        };
        let name_at = declaration.rfind([' ', '*'])? + 1;
        let (c_type, name) = declaration.split_at(name_at);
        let place = match c_type.split(' ').next() {
            Some("__data_loc") => Place::Absolute,
            Some("__rel_loc") => Place::Relative,
            _ if size == 0 => Place::Trailing,
            _ => Place::Inline,
        };
        let shape = if place == Place::Inline && dimension.is_none() {
            scalar_shape(c_type, name, size)
        } else {
            array_shape(c_type, size, dimension.and_then(|count| count.parse().ok()))
        };
        let signed = number("signed:") == Some(1);
        Some(Self { name: name.to_owned(), offset, size, signed, place, shape, symbols: None })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether [`number`](Self::number) reads it.
    pub fn is_number(&self) -> bool {
        matches!(self.shape, Shape::Number | Shape::Address)
    }

    /// The field's bytes in `raw`; `None` if they lie outside it.
    #[inline]
    pub fn bytes<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        let (offset, size) = (usize::from(self.offset), usize::from(self.size));
        let from_field = raw.get(offset..)?;
        let base = match self.place {
            Place::Inline => return from_field.get(..size),
            Place::Trailing => return Some(from_field),
            Place::Absolute => 0,
            Place::Relative => offset + size,
        };
        let mut location = Cursor::new(from_field);
        let (start, len) = (location.u16()?, location.u16()?);
        raw.get(base + usize::from(start)..)?.get(..usize::from(len))
    }

    /// An integer field of any width. An unsigned one over `i64::MAX` wraps.
    #[inline]
    pub fn number(&self, raw: &[u8]) -> Option<i64> {
        self.bytes(raw).filter(|_| self.is_number()).map(|bytes| integer(bytes, self.signed))
    }

    /// A string field, up to its NUL.
    #[inline]
    pub fn text<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        self.bytes(raw).map(text_until_nul)
    }

    pub fn value<'a>(&self, raw: &'a [u8]) -> Option<Value<'a>> {
        let bytes = self.bytes(raw)?;
        let number = |bytes: &[u8]| match integer(bytes, self.signed) {
            number if self.signed => Value::Signed(number),
            number => Value::Unsigned(number as u64),
        };
        Some(match self.shape {
            Shape::Number => number(bytes),
            Shape::Address => Value::Address(integer(bytes, false) as u64),
            Shape::Text => Value::Text(String::from_utf8_lossy(text_until_nul(bytes))),
            Shape::Numbers { each_bytes } => {
                Value::List(bytes.chunks_exact(each_bytes.into()).map(number).collect())
            }
            Shape::Bytes => Value::Bytes(bytes),
        })
    }

    /// The kernel's name for a value of this field, such as `NET_RX` or `D|K`, if it prints one.
    pub fn symbol(&self, number: i64) -> Option<String> {
        self.symbols.as_ref()?.name(number)
    }
}

fn scalar_shape(c_type: &str, name: &str, size: u16) -> Shape {
    let names_code =
        matches!(name, "ip" | "parent_ip" | "call_site") || name.starts_with("__probe_");
    match size {
        1 | 2 | 4 | 8 if c_type.contains('*') || names_code => Shape::Address,
        1 | 2 | 4 | 8 => Shape::Number,
        _ => Shape::Bytes,
    }
}

fn array_shape(c_type: &str, size: u16, count: Option<u16>) -> Shape {
    let has = |word: &str| c_type.split([' ', '[']).any(|part| part == word);
    if has("char") && !has("unsigned") && !c_type.contains('*') {
        return Shape::Text;
    }
    let by_type =
        [(["u16", "s16", "short"], 2), (["u32", "s32", "int"], 4), (["u64", "s64", "__u64"], 8)]
            .into_iter()
            .find_map(|(names, bytes)| names.into_iter().any(has).then_some(bytes));
    match count.and_then(|count| size.checked_div(count)).or(by_type) {
        Some(each @ (2 | 4 | 8)) => Shape::Numbers { each_bytes: each as u8 },
        _ => Shape::Bytes,
    }
}

/// `bytes` holds 1, 2, 4 or 8 of them.
#[inline]
fn integer(bytes: &[u8], signed: bool) -> i64 {
    let unsigned = match *bytes {
        [a, b, c, d] => u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    };
    let spare_bits = 64 - 8 * bytes.len() as u32;
    if signed { (unsigned << spare_bits) as i64 >> spare_bits } else { unsigned as i64 }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(number) => write!(f, "{number}"),
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
                }
                f.write_str("]")
            }
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
        }
    }
}
