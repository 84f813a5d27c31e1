//! Names for field values, from the `__print_symbolic` and `__print_flags` calls in `print fmt`.
//!
//! Only pairs whose value is a plain literal are taken: the rest would need a C compiler.

use crate::limits::MAX_FIELDS;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Symbols {
    are_flags: bool,
    pub(super) names: Vec<(i64, String)>,
}

impl Symbols {
    pub(super) fn name(&self, number: i64) -> Option<String> {
        if !self.are_flags {
            return self
                .names
                .iter()
                .find(|(value, _)| *value == number)
                .map(|(_, name)| name.clone());
        }
        let set = self.names.iter().filter(|(bits, _)| *bits != 0 && number & bits == *bits);
        let names: Vec<&str> = set.map(|(_, name)| name.as_str()).collect();
        (!names.is_empty()).then(|| names.join("|"))
    }
}

/// Each call that lists names, with the name of the field that it is about.
pub(super) fn calls(print_format: &str) -> impl Iterator<Item = (&str, Symbols)> {
    print_format.split("__print_").skip(1).take(MAX_FIELDS).filter_map(|call| {
        let (function, arguments) = call.split_once('(')?;
        let are_flags = function.starts_with("flags");
        if !are_flags && !function.starts_with("symbolic") {
            return None;
        }
        let mut pieces = arguments.split('{');
        let field = field_name(pieces.next()?)?;
        let names: Vec<_> = pieces.take(MAX_FIELDS).filter_map(pair).collect();
        (!names.is_empty()).then_some((field, Symbols { are_flags, names }))
    })
}

/// The field in `REC->name` or `REC->name & MASK`. A shifted field means other values.
fn field_name(expression: &str) -> Option<&str> {
    let (_, rest) = expression.split_once("REC->")?;
    let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let (name, operation) = rest.split_at(end);
    operation.trim_start_matches([' ', ')']).starts_with([',', '&']).then_some(name)
}

/// Reads `VALUE, "NAME" }`.
fn pair(text: &str) -> Option<(i64, String)> {
    let (value, rest) = text.split_once('}')?.0.split_once(',')?;
    let value = value.trim().trim_end_matches(['u', 'U', 'l', 'L']);
    let value = match value.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()? as i64,
        None => value.parse().ok()?,
    };
    Some((value, rest.split('"').nth(1)?.to_owned()))
}
