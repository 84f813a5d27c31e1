//! The event format: one JSON object a line.

use std::borrow::Cow;
use std::fmt;

use ringscope_model::FieldValue;
use ringscope_model::limits::MAX_FIELD_PREFIX_BYTES;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::event::{MAIN_THREAD, Trace2Event, wall_ns_from_text};

/// Other output may stand before the object, such as a progress meter or a line that was cut.
pub(super) fn parse(line: &str) -> Option<Trace2Event<'_>> {
    let from = |start: usize| {
        let mut json = serde_json::Deserializer::from_str(&line[start..]);
        let event = json.deserialize_map(EventVisitor).ok()?;
        (!event.kind.is_empty()).then_some(event)
    };
    from(line.find('{')?).or_else(|| from(line.rfind(r#"{"event""#)?))
}

/// A plain `Cow` would always copy.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct EventVisitor;

impl<'a> Visitor<'a> for EventVisitor {
    type Value = Trace2Event<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a Trace2 event")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Trace2Event<'a>, A::Error> {
        let fields = Vec::with_capacity(10);
        let mut event =
            Trace2Event { thread: MAIN_THREAD.into(), fields, ..Trace2Event::default() };
        while let Some(Text(name)) = map.next_key()? {
            match &*name {
                "event" => event.kind = map.next_value::<Text>()?.0,
                "sid" => event.sid = map.next_value::<Text>()?.0,
                "thread" => event.thread = map.next_value::<Text>()?.0,
                "time" => event.wall_ns = wall_ns_from_text(&map.next_value::<Text>()?.0),
                _ => add_field(&mut event, name, map.next_value()?),
            }
        }
        Ok(event)
    }
}

/// Each member of an object becomes a field of its own, such as `value.count`.
pub(super) fn add_field<'a>(event: &mut Trace2Event<'a>, name: Cow<'a, str>, value: Value) {
    match value {
        Value::Object(members) if name.len() < MAX_FIELD_PREFIX_BYTES => {
            for (member, value) in members {
                add_field(event, format!("{name}.{member}").into(), value);
            }
        }
        value => event.fields.push((name, field_value(value))),
    }
}

fn field_value(value: Value) -> FieldValue {
    match value {
        Value::String(text) => FieldValue::Text(text),
        Value::Array(items) => FieldValue::List(items.into_iter().map(field_value).collect()),
        other => {
            let integer = other.as_i64().map(FieldValue::Signed);
            let number = integer.or_else(|| other.as_f64().map(FieldValue::Float));
            number.unwrap_or_else(|| FieldValue::Text(other.to_string()))
        }
    }
}
