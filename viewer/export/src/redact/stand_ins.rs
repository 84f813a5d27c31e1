//! Made-up names. One text always gets the same one, and it says nothing about the text.

use rustc_hash::FxHashMap;

/// By the word that they begin with.
#[derive(Default)]
pub(super) struct StandIns(FxHashMap<&'static str, FxHashMap<String, usize>>);

impl StandIns {
    /// Such as `file-c`. Letters tell them apart, since threads whose names differ only in their
    /// digits count as alike.
    pub fn name(&mut self, kind: &'static str, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        let (mut rest, mut letters) = (self.number(kind, text), Vec::new());
        while let Some(digits) = rest.checked_sub(1) {
            letters.push(char::from(b'a' + (digits % 26) as u8));
            rest = digits / 26;
        }
        format!("{kind}-{}", letters.iter().rev().collect::<String>())
    }

    /// Names that differ only in their digits still do.
    pub fn program(&mut self, name: &str) -> String {
        let role = name.replace(|c: char| c.is_ascii_digit(), "");
        match self.name("program", &format!("/{role}")) {
            _ if name.is_empty() => String::new(),
            stand_in if role == name => stand_in,
            stand_in => format!("{stand_in}{}", self.number("numbered", name)),
        }
    }

    /// Counts from 1.
    fn number(&mut self, kind: &'static str, text: &str) -> usize {
        let known = self.0.entry(kind).or_default();
        let next = known.len() + 1;
        known.get(text).copied().unwrap_or_else(|| *known.entry(text.to_owned()).or_insert(next))
    }
}
