//! The text that a redaction has left in, for the user to check before the file is handed over.

use std::collections::{BTreeMap, BTreeSet};

use ringscope_model::escape::plain;
use ringscope_model::format::count;

/// What every machine has is only counted.
const COMMON: [&str; 9] = [
    "/usr/lib",
    "/usr/share/",
    "/lib",
    "/proc/",
    "/sys/",
    "/dev/",
    "pipe:[",
    "socket:[",
    "futex 0x",
];
const ALWAYS: &str = "Also kept: all times and the date, the ids of tasks, ports, the kernel's \
                      version, the CPUs and the size of memory";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TextKind {
    Task,
    Resource,
    Label,
    Module,
    Function,
}

#[derive(Debug, Default)]
pub struct Kept(BTreeMap<TextKind, BTreeSet<String>>);

impl Kept {
    /// Returns `text`.
    pub(super) fn add(&mut self, kind: TextKind, text: String) -> String {
        if !text.is_empty() {
            self.0.entry(kind).or_default().insert(text.clone());
        }
        text
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(kind, texts): (&TextKind, &BTreeSet<String>)| {
            let title = match kind {
                TextKind::Task => "the names of the recorded tasks",
                TextKind::Resource => "paths and sockets",
                TextKind::Label => "the names of spans, marks and counters",
                TextKind::Module => "programs and libraries",
                TextKind::Function => {
                    let number = count(texts.len() as u64);
                    return format!(
                        "Kept the names of {number} functions in stacks, also those of other \
                         programs, and their source files without the directory"
                    );
                }
            };
            let is_common = |text: &&String| COMMON.iter().any(|it| text.starts_with(it));
            let listed: Vec<_> =
                texts.iter().filter(|it| !is_common(it)).map(|text| plain(text)).collect();
            let rest = match texts.len() - listed.len() {
                0 => String::new(),
                more => format!(" ({} of the system's own are not listed)", count(more as u64)),
            };
            format!("Kept {title}: {}{rest}", listed.join(", "))
        };
        self.0.iter().map(line).chain([ALWAYS.to_owned()]).collect()
    }
}
