//! The value of one field of an event or a span.

use std::fmt;

use ringscope_protocol::tracepoint::Value;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FieldValue {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Address(u64),
    /// A number for which the kernel has a name.
    Named(i64, String),
    Text(String),
    List(Vec<FieldValue>),
}

impl From<Value<'_>> for FieldValue {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Signed(number) => Self::Signed(number),
            Value::Unsigned(number) => Self::Unsigned(number),
            Value::Address(address) => Self::Address(address),
            Value::List(items) => Self::List(items.into_iter().map(Self::from).collect()),
            other => Self::Text(other.to_string()),
        }
    }
}

impl FieldValue {
    /// The value for a plot.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Signed(number) | Self::Named(number, _) => Some(number as f64),
            Self::Unsigned(number) | Self::Address(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Text(_) | Self::List(_) => None,
        }
    }

    /// A number, a string or an array. An address is a string, since JSON readers round it.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Signed(number) | Self::Named(number, _) => (*number).into(),
            Self::Unsigned(number) => (*number).into(),
            Self::Float(number) => (*number).into(),
            Self::Address(_) | Self::Text(_) => self.to_string().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
        }
    }
}

impl fmt::Display for FieldValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(number) => write!(f, "{number}"),
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number}"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Named(_, text) | Self::Text(text) => f.write_str(text),
            Self::List(items) => {
                let items: Vec<String> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
        }
    }
}
