//! What a folder of other tools' files says that each of them holds.

use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Expected {
    pub path: PathBuf,
    pub total: Option<u64>,
    pub switches: Option<u64>,
    /// Of any thread.
    pub longest_delay_ms: Option<f64>,
    /// Functions, and how often each is called.
    pub calls: Vec<(String, u64)>,
}

/// From each subfolder's `MANIFEST.tsv`, and from the tables in the folder's `README.md`.
pub fn read(corpus: &Path) -> Result<Vec<Expected>> {
    let mut all = Vec::new();
    let entries =
        fs::read_dir(corpus).with_context(|| format!("cannot read {}", corpus.display()))?;
    for entry in entries {
        let dir = entry?.path();
        let manifest = fs::read_to_string(dir.join("MANIFEST.tsv")).unwrap_or_default();
        for row in manifest.lines().skip(1) {
            all.push(
                from_manifest(&dir, row).with_context(|| format!("cannot read the row {row}"))?,
            );
        }
    }
    let mut dir = corpus.to_owned();
    for line in fs::read_to_string(corpus.join("README.md")).unwrap_or_default().lines() {
        match line.strip_prefix("## ") {
            Some(name) => dir = corpus.join(name.trim()),
            None => all.extend(from_table(&dir, line)),
        }
    }
    all.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(all)
}

fn from_manifest(dir: &Path, row: &str) -> Option<Expected> {
    let mut cells = row.split('\t');
    let (path, total) = (dir.join(cells.next()?), cells.next()?.parse().ok()?);
    Some(Expected { path, total: Some(total), ..Expected::default() })
}

/// ``| `file` | 504, of which 100 `function` | switches | 1.5 ms |``, of which any count may be left out.
fn from_table(dir: &Path, row: &str) -> Option<Expected> {
    let mut cells = row.strip_prefix('|')?.split('|');
    let quoted = |text: &str| text.split('`').nth(1).map(str::to_owned);
    let number = |text: &str| text.split(' ').find_map(|word| word.parse().ok());
    let mut expected = Expected { path: dir.join(quoted(cells.next()?)?), ..Expected::default() };
    for count in cells.next()?.split(',') {
        match quoted(count) {
            Some(function) => expected.calls.push((function, number(count)?)),
            None => expected.total = number(count),
        }
    }
    expected.switches = cells.next().and_then(number);
    expected.longest_delay_ms =
        cells.next().and_then(|cell| cell.trim().strip_suffix(" ms")?.parse().ok());
    Some(expected)
}
