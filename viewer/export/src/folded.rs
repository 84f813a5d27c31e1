//! Folded stacks, as flame graph tools read them: `main;work;parse 12`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ringscope_analysis::profile::Profile;
use ringscope_model::{Model, escape};

/// Stacks that differ only in their source lines become one line. The lines are sorted.
pub fn write_folded(model: &Model, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut lines: BTreeMap<Vec<&str>, u64> = BTreeMap::new();
    for stack in &profile.stacks {
        let frames = model.stacks.walk(stack.stack);
        let mut names: Vec<_> = frames.map(|frame| model.function_name(frame.function)).collect();
        names.reverse();
        let weight = lines.entry(names).or_default();
        *weight = weight.saturating_add(stack.weight);
    }
    for (names, weight) in lines {
        let names: Vec<_> = names.into_iter().map(escaped).collect();
        let stack = if names.is_empty() { "[unknown]".to_owned() } else { names.join(";") };
        writeln!(out, "{stack} {weight}")?;
    }
    Ok(())
}

/// The format has no way to quote its separators.
fn escaped(name: &str) -> String {
    escape::plain(name).replace(';', ":")
}
