//! The list of targets.

use crate::mutate::Mutator;
use crate::{files, messages, probe, records, seeds};

pub struct Target {
    pub name: &'static str,
    /// Returns whether the input was of this target's kind, and so is worth changing further.
    pub run: fn(&[u8]) -> bool,
    pub mutate: fn(&mut Mutator, &mut Vec<u8>),
    made_seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target {
        name: "recording",
        run: |bytes| files::open(bytes, "rscope"),
        mutate: Mutator::frames,
        made_seeds: seeds::recordings,
    },
    Target { name: "records", run: records::ring, mutate: Mutator::ring, made_seeds: seeds::rings },
    text("tracepoint", records::tracepoint),
    Target {
        name: "perf_data",
        run: |bytes| files::open(bytes, "perf.data"),
        mutate: Mutator::perf_data,
        made_seeds: seeds::perf_files,
    },
    text("ftrace", |bytes| files::open(bytes, "ftrace")),
    text("perf_script", |bytes| files::open(bytes, "perf script")),
    // The simplest format carries what all share: compression and encodings.
    Target { made_seeds: seeds::wrapped, ..text("folded", |bytes| files::open(bytes, "folded")) },
    text("trace2", |bytes| files::open(bytes, "trace2")),
    text("chrome", |bytes| files::open(bytes, "chrome")),
    text("cpuprofile", |bytes| files::open(bytes, "cpuprofile")),
    protobuf("pprof", |bytes| files::open(bytes, "pprof")),
    Target {
        made_seeds: seeds::perfetto_traces,
        ..protobuf("perfetto", |bytes| files::open(bytes, "perfetto"))
    },
    text("csv", |bytes| files::open(bytes, "csv")),
    Target { name: "probe", run: probe::read, mutate: Mutator::words, made_seeds: probe::seeds },
    text("socket", messages::parse),
];

const fn text(name: &'static str, run: fn(&[u8]) -> bool) -> Target {
    Target { name, run, mutate: Mutator::text, made_seeds: Vec::new }
}

const fn protobuf(name: &'static str, run: fn(&[u8]) -> bool) -> Target {
    Target { mutate: Mutator::protobuf, ..text(name, run) }
}

impl Target {
    /// Good inputs, and those that once found a fault, each with its name.
    pub fn seeds(&self) -> Vec<(String, Vec<u8>)> {
        let made = (0..).map(|index| format!("made-{index}")).zip((self.made_seeds)());
        made.chain(seeds::files(self.name)).collect()
    }
}
