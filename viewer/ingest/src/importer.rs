//! The formats of other tools, and how each is known by its content.

use ringscope_model::Model;

pub(crate) use crate::LoadError;
use crate::formats::trace2::Logs;
use crate::formats::{chrome, csv, folded, ftrace, script};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub u32);

/// Reads one file of another tool, in pieces of any size.
pub trait Importer {
    fn feed(&mut self, model: &mut Model, bytes: &[u8]) -> Result<(), LoadError>;

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError>;
}

pub struct Format {
    /// For the message that lists what can be read.
    pub name: &'static str,
    pub open: Open,
}

/// What is known of a file before it is read.
pub struct Head<'a> {
    pub name: &'a str,
    /// Its first bytes. The importer is fed them too.
    pub bytes: &'a [u8],
    /// What the user adds to its times.
    pub shift_ns: i64,
    /// What all Trace2 logs of a load share.
    pub trace2_logs: &'a Logs,
}

/// Gives an importer if the file is of this format.
type Open = fn(&Head<'_>) -> Option<Box<dyn Importer>>;

/// Tried and read in this order, after perf.data.
pub const FORMATS: &[Format] = &[
    Format { name: "ftrace text", open: ftrace::open },
    Format { name: "`perf script` text", open: script::open },
    Format { name: "Chrome trace JSON", open: chrome::open },
    Format { name: Logs::FORMAT_NAME, open: |head| head.trace2_logs.open(head) },
    Format { name: "counters as CSV", open: csv::open },
    Format { name: "folded stacks", open: folded::open },
];

pub(super) fn names() -> String {
    let others = FORMATS.iter().map(|format| format.name);
    let names: Vec<_> =
        ["its own .rscope recordings", "perf.data"].into_iter().chain(others).collect();
    format!("{}; each also in gzip or zstd", names.join(", "))
}
