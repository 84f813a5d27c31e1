//! One event, with the fields of Git's JSON format whatever format it came in.

use std::borrow::Cow;

use ringscope_model::FieldValue;
use ringscope_model::limits::MAX_FIELD_PREFIX_BYTES;
use ringscope_model::time::clamp_time;

use crate::import::dates;

pub(super) const MAIN_THREAD: &str = "main";

pub(super) type Fields = Vec<(String, FieldValue)>;

#[derive(Debug, Default)]
pub(super) struct Trace2Event<'a> {
    pub kind: Cow<'a, str>,
    /// The process's session id, after those of its ancestors, with `/` between them.
    pub sid: Cow<'a, str>,
    pub thread: Cow<'a, str>,
    /// Since the Unix epoch.
    pub wall_ns: Option<i64>,
    pub fields: Vec<(Cow<'a, str>, FieldValue)>,
}

impl Trace2Event<'_> {
    pub fn set(&mut self, name: &'static str, value: FieldValue) {
        self.fields.push((name.into(), value));
    }

    pub fn get(&self, name: &str) -> Option<&FieldValue> {
        self.fields.iter().find(|field| field.0 == name).map(|field| &field.1)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.get(name)? {
            FieldValue::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        match self.get(name)? {
            FieldValue::Signed(number) => Some(*number),
            FieldValue::Text(text) => text.parse().ok(),
            other => other.number().map(|number| number as i64),
        }
    }

    /// A field that Git writes in seconds.
    pub fn duration_ns(&self, name: &str) -> Option<i64> {
        Some(clamp_time((self.get(name)?.number()? * 1e9).round() as i64).max(0))
    }

    pub fn argv(&self) -> Vec<String> {
        match self.get("argv") {
            Some(FieldValue::List(arguments)) => {
                arguments.iter().map(ToString::to_string).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Those of `names` that it has.
    pub fn pick(&self, names: &[&str]) -> Fields {
        let field = |&name: &&str| Some((name.to_owned(), self.get(name)?.clone()));
        names.iter().filter_map(field).collect()
    }

    /// What a `data` or `data_json` event says, named so that each number can be plotted apart.
    pub fn data(&self) -> Fields {
        let texts = ["category", "key"].map(|name| self.text(name).unwrap_or_default());
        let [category, key] =
            texts.map(|text| &text[..text.floor_char_boundary(MAX_FIELD_PREFIX_BYTES)]);
        let values = self.fields.iter().filter_map(|(name, value)| {
            let value = match value {
                FieldValue::Text(text) => number_or_text(text),
                other => other.clone(),
            };
            Some((format!("{category}:{key}{}", name.strip_prefix("value")?), value))
        });
        values.collect()
    }
}

/// An object id can look like a number with an exponent, so only plain decimals count.
pub(super) fn number_or_text(text: &str) -> FieldValue {
    let decimal = || text.parse().ok().filter(|_| text.contains('.')).map(FieldValue::Float);
    let number = text.parse().ok().map(FieldValue::Signed).or_else(decimal);
    number.unwrap_or_else(|| FieldValue::Text(text.to_owned()))
}

/// The pid in the last part of a sid such as `20261225T084016.221815Z-H0a7c9cdf-P00003503`.
pub(super) fn pid_from_sid(sid: &str) -> Option<u32> {
    let (_, digits) = sid.rsplit('/').next()?.rsplit_once("-P")?;
    u32::from_str_radix(digits.get(..8)?, 16).ok()
}

/// The sids of the processes above, nearest first. They need not be in the log.
pub(super) fn ancestors(sid: &str) -> impl Iterator<Item = &str> {
    /// Each costs a look-up, and Git never nests anywhere near this deep.
    const MAX_ANCESTORS: usize = 64;

    sid.rmatch_indices('/').map(|(end, _)| &sid[..end]).take(MAX_ANCESTORS)
}

/// A time in UTC such as `2026-12-25T08:40:16.221815Z` or `20261225T084016Z`.
pub(super) fn wall_ns_from_text(text: &str) -> Option<i64> {
    dates::parse_date(text, None).map(clamp_time)
}
