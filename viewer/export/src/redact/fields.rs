//! The fields of events and spans. They can hold anything, so only a few keep their text.

use ringscope_model::{CALLER_FIELD, CALLER_FILE_FIELD, ERROR_FIELD, RESOURCE_FIELD};
use ringscope_protocol::excerpt::{DetailColumns, FieldKind, SavedField};
use ringscope_protocol::table;

use super::names::Redaction;

/// A number with one of these in its name is an address or a user.
const IDENTIFYING_NUMBERS: [&str; 3] = ["addr", "uid", "gid"];

pub(super) fn redact_fields(columns: DetailColumns, names: &mut Redaction) -> DetailColumns {
    let mut redacted = table!(DetailColumns {
        labels: columns.labels.clone(),
        cpus: columns.cpus.clone(),
        field_counts: columns.field_counts.clone(),
    });
    for SavedField { name, kind, number, text } in columns.fields() {
        // A list's items have no name. They may be the bytes of an address or of a text.
        let is_identifying = name.is_empty()
            || (name != "tgid" && IDENTIFYING_NUMBERS.iter().any(|part| name.contains(part)));
        let number = match kind {
            FieldKind::List => number,
            FieldKind::Signed | FieldKind::Unsigned | FieldKind::Float | FieldKind::Named
                if !is_identifying =>
            {
                number
            }
            _ => 0,
        };
        let text = match name {
            _ if text.is_empty() => String::new(),
            "prev_state" => names.term(text),
            _ if kind == FieldKind::Named => names.term(text),
            CALLER_FIELD => names.function(text),
            CALLER_FILE_FIELD => names.module(text),
            RESOURCE_FIELD => names.any_resource(text),
            ERROR_FIELD
                if text.starts_with('E') && text.bytes().all(|it| it.is_ascii_uppercase()) =>
            {
                text.to_owned()
            }
            _ if name.ends_with("comm") => names.any_task(text),
            _ => names.opaque("text", text),
        };
        redacted.push_field(SavedField {
            name: &names.field_name(name),
            kind,
            number,
            text: &text,
        });
    }
    redacted
}
