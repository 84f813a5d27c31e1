//! The text of a `format` file.

use super::{Field, FormatError, symbols};
use crate::limits::MAX_FIELDS;

#[derive(Clone, Debug, PartialEq)]
pub struct TracepointFormat {
    name: String,
    id: u64,
    fields: Vec<Field>,
}

impl TracepointFormat {
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let (layout, print_format) = text.split_once("\nprint fmt:").unwrap_or((text, ""));
        let (mut name, mut id, mut fields) = (None, None, Vec::new());
        for (index, line) in layout.lines().map(str::trim).enumerate() {
            if let Some(rest) = line.strip_prefix("name:") {
                name = Some(rest.trim().to_owned());
            } else if let Some(rest) = line.strip_prefix("ID:") {
                id = rest.trim().parse().ok();
            } else if let Some(rest) = line.strip_prefix("field:") {
                if fields.len() == MAX_FIELDS {
                    return Err(FormatError::TooManyFields);
                }
                fields.push(Field::parse(rest).ok_or(FormatError::BadField(index + 1))?);
            }
        }
        for (name, symbols) in symbols::calls(print_format) {
            if let Some(field) = fields.iter_mut().find(|field| field.name() == name) {
                field.symbols.get_or_insert(symbols);
            }
        }
        Ok(Self {
            name: name.ok_or(FormatError::MissingLine("name:"))?,
            id: id.ok_or(FormatError::MissingLine("ID:"))?,
            fields,
        })
    }

    /// Without its system: `sched_switch`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The `config` with which perf opens it.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The tracepoint's own fields, without the `common_` ones.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.name().starts_with("common_"))
    }

    /// Any field, the common ones too.
    pub fn field(&self, name: &str) -> Result<&Field, FormatError> {
        self.fields.iter().find(|field| field.name() == name).ok_or_else(|| {
            FormatError::MissingField { tracepoint: self.name.clone(), field: name.to_owned() }
        })
    }
}
