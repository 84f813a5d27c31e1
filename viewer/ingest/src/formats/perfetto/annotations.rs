//! An event's debug annotations, as the JSON of its arguments.

use ringscope_model::Model;
use serde_json::{Map, Value as Json};

use super::sequence::{ANNOTATION_NAMES, ANNOTATION_TEXTS, Sequence};
use crate::import::protobuf::{Fields, Value};

/// What lies deeper is left out.
const MAX_DEPTH: usize = 8;
/// An interned text is cut to this, since each event gets a copy.
const MAX_INTERNED_BYTES: usize = 1024;

/// The annotations in the fields of `message` with this number.
pub(super) fn object(
    model: &Model,
    sequence: &Sequence,
    message: &Fields<'_>,
    number: u32,
    depth: usize,
) -> Map<String, Json> {
    let member = |annotation: Fields<'_>| {
        let name = annotation.get(10).map(text);
        let name = name
            .unwrap_or_else(|| interned(model, sequence, ANNOTATION_NAMES, annotation.number(1)));
        (name, value(model, sequence, &annotation, depth))
    };
    message.all(number).map(Value::fields).map(member).collect()
}

fn value(model: &Model, sequence: &Sequence, annotation: &Fields<'_>, depth: usize) -> Json {
    let read = |(number, field): (u32, Value<'_>)| {
        Some(match number {
            2 => (field.number() != 0).into(),
            3 => field.number().into(),
            4 => (field.number() as i64).into(),
            5 => f64::from_bits(field.number()).into(),
            6 => text(field).into(),
            7 => format!("{:#x}", field.number()).into(),
            9 => serde_json::from_slice(field.bytes()).unwrap_or_else(|_| text(field).into()),
            17 => interned(model, sequence, ANNOTATION_TEXTS, field.number()).into(),
            11 if depth < MAX_DEPTH => object(model, sequence, annotation, 11, depth + 1).into(),
            12 if depth < MAX_DEPTH => annotation
                .all(12)
                .map(|it| value(model, sequence, &it.fields(), depth + 1))
                .collect(),
            _ => return None,
        })
    };
    annotation.clone().find_map(read).unwrap_or_default()
}

fn interned(model: &Model, sequence: &Sequence, kind: u32, id: u64) -> String {
    let text = &model.strings[sequence.text(kind, id)];
    text[..text.floor_char_boundary(MAX_INTERNED_BYTES)].to_owned()
}

fn text(value: Value<'_>) -> String {
    String::from_utf8_lossy(value.bytes()).into_owned()
}
