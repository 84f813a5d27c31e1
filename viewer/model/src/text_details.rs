//! Details that stay as the text of the file they came from until someone looks at them.

use serde_json::Value;

use crate::limits::MAX_FIELD_PREFIX_BYTES;
use crate::{FieldValue, FormatId};

/// Stand in the place of a tracepoint's format.
pub const JSON: FormatId = FormatId(u32::MAX);
pub const KEYS_AND_VALUES: FormatId = FormatId(u32::MAX - 1);

/// `None` if `format` is a tracepoint's.
pub(super) fn fields(format: FormatId, bytes: &[u8]) -> Option<Vec<(String, FieldValue)>> {
    match format {
        JSON => Some(json_fields(bytes)),
        KEYS_AND_VALUES => Some(printed_fields(&String::from_utf8_lossy(bytes))),
        _ => None,
    }
}

/// Nested objects become dotted names.
fn json_fields(bytes: &[u8]) -> Vec<(String, FieldValue)> {
    let text = String::from_utf8_lossy(bytes);
    let objects = serde_json::Deserializer::from_str(&text).into_iter();
    let Ok(objects) = objects.collect::<Result<Vec<Value>, _>>() else {
        return vec![("args".to_owned(), FieldValue::Text(text.into_owned()))];
    };
    let mut pending: Vec<_> =
        objects.into_iter().rev().map(|value| (String::new(), value)).collect();
    let mut fields = Vec::new();
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::Object(members) if name.len() < MAX_FIELD_PREFIX_BYTES => {
                let dot = if name.is_empty() { "" } else { "." };
                let members = members.into_iter().rev();
                pending.extend(members.map(|(key, value)| (format!("{name}{dot}{key}"), value)));
            }
            value if name.is_empty() => fields.push(("args".to_owned(), json_value(value))),
            value => fields.push((name, json_value(value))),
        }
    }
    fields
}

fn json_value(value: Value) -> FieldValue {
    match value {
        Value::String(text) => FieldValue::Text(text),
        Value::Number(number) => printed_value(&number.to_string()),
        other => FieldValue::Text(other.to_string()),
    }
}

/// A word without a key belongs to the value before it, since names may hold spaces.
fn printed_fields(text: &str) -> Vec<(String, FieldValue)> {
    let is_key = |key: &str| {
        !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let mut fields: Vec<(&str, String)> = Vec::new();
    for word in text.split_whitespace().filter(|word| *word != "==>") {
        let unbracketed = word.strip_prefix('[').and_then(|word| word.strip_suffix(']'));
        let pair = unbracketed.unwrap_or(word).split_once('=').filter(|(key, _)| is_key(key));
        match (pair, fields.last_mut()) {
            (Some((key, value)), _) => fields.push((key, value.to_owned())),
            (None, Some((_, value))) => value.extend([" ", word]),
            (None, None) => fields.push(("text", word.to_owned())),
        }
    }
    let typed =
        |(key, value): (&str, String)| (key.to_owned(), printed_value(value.trim_end_matches(',')));
    fields.into_iter().map(typed).collect()
}

fn printed_value(text: &str) -> FieldValue {
    let address = || u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let float =
        || text.parse().ok().filter(|number: &f64| number.is_finite() && text.contains('.'));
    (text.parse().ok().map(FieldValue::Signed))
        .or_else(|| text.parse().ok().map(FieldValue::Unsigned))
        .or_else(|| address().map(FieldValue::Address))
        .or_else(|| float().map(FieldValue::Float))
        .unwrap_or_else(|| FieldValue::Text(text.to_owned()))
}
