//! Chooses steps, cases or benchmarks by name.

/// The entries of `table` that the command line names, or all of them if it names none.
pub fn chosen<'a, T>(
    table: &'a [(&str, T)],
    names: &[&str],
) -> anyhow::Result<Vec<(&'a str, &'a T)>> {
    let known: Vec<&str> = table.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(name)) {
        anyhow::bail!("there is no `{unknown}`; choose from {}", known.join(", "));
    }
    let wanted = table.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
    Ok(wanted.map(|(name, entry)| (*name, entry)).collect())
}
