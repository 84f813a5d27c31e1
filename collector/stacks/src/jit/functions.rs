//! The functions that have been at each address, and since when.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::named_code::{NamedCode, NamedLine};

/// The module of generated code whose source is not known.
pub(crate) const JIT: &str = "[jit]";
/// What V8 puts before a function's name, and then the marks of its compilers.
const V8_PREFIXES: [&str; 6] =
    ["JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"];
const V8_TIERS: [char; 5] = ['~', '^', '+', '*', '\''];
/// Of those that an address had, only so many of the latest are kept.
const MAX_VERSIONS: usize = 16;

pub(super) struct Function {
    pub len_bytes: u64,
    pub since_ns: u64,
    pub name: Box<str>,
    /// Each line, after the offset at which it begins.
    pub lines: Vec<(u32, u32)>,
}

#[derive(Default)]
pub(super) struct Functions {
    /// With the number of functions that came before each.
    by_start: BTreeMap<u64, Vec<(u64, Function)>>,
    count: u64,
    longest_bytes: u64,
    /// All that an address has been, oldest first, for those that were asked about.
    histories: FxHashMap<u64, Vec<(u64, NamedLine)>>,
}

impl Functions {
    pub fn add(&mut self, start: u64, function: Function) {
        self.longest_bytes = self.longest_bytes.max(function.len_bytes);
        self.histories.clear();
        self.count += 1;
        let versions = self.by_start.entry(start).or_default();
        versions.drain(..versions.len().saturating_sub(MAX_VERSIONS - 1));
        versions.push((self.count, function));
    }

    pub fn latest(&self, start: u64) -> Option<&Function> {
        Some(&self.by_start.get(&start)?.last()?.1)
    }

    /// What was there at that time. Code is named after it is made, so the first name also serves
    /// for earlier times.
    pub fn at(&mut self, address: u64, time_ns: u64) -> Option<NamedLine> {
        let history = self.histories.entry(address).or_insert_with(|| {
            let near = self.by_start.range(address.saturating_sub(self.longest_bytes)..=address);
            let mut found: Vec<_> = near
                .flat_map(|(start, all)| {
                    all.iter().map(move |(order, it)| (order, address - start, it))
                })
                .filter(|(_, offset, it)| *offset < it.len_bytes)
                .collect();
            found.sort_by_key(|&(order, _, it)| (it.since_ns, order));
            found.into_iter().map(|(_, offset, it)| (it.since_ns, it.line_at(offset))).collect()
        });
        let time_ns = time_ns.max(history.first()?.0);
        history.iter().rfind(|it| it.0 <= time_ns).map(|it| it.1.clone())
    }
}

impl Function {
    fn line_at(&self, offset: u64) -> NamedLine {
        let line = self.lines.iter().rfind(|it| u64::from(it.0) <= offset).map_or(0, |it| it.1);
        (v8_function(&self.name).unwrap_or_else(|| NamedCode::new(&self.name, JIT, "")), line)
    }
}

/// From `JS:*name /path/file.js:12:3`. A function is the same whichever compiler made its code.
fn v8_function(text: &str) -> Option<Arc<NamedCode>> {
    let text = V8_PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix))?;
    let text = text.trim_start_matches(V8_TIERS);
    let file_at = [" /", " file://", " node:"].iter().filter_map(|it| text.find(it)).min();
    let (name, place) = text.split_at(file_at.or_else(|| text.rfind(' '))?);
    let (mut file, mut line) = place[1..].rsplit_once(':')?;
    if let Some(with_column) = file.rsplit_once(':').filter(|it| it.1.parse::<u32>().is_ok()) {
        (file, line) = with_column;
    }
    let (file, line) = (file.trim_start_matches("file://"), line.parse::<u32>().ok()?);
    let name = if name.is_empty() { &format!("(anonymous):{line}") } else { name };
    let module = if file.starts_with("node:") { file } else { file.rsplit('/').next()? };
    Some(NamedCode::new(name, module, file))
}
