//! A reader for each format. `docs/import.md` says what each becomes.

mod chrome;
mod csv;
mod excerpt;
mod folded;
mod ftrace;
mod perf;
mod perfetto;
mod pprof;
mod rscope;
mod saved_names;
mod script;
mod trace2;
pub mod unsupported;

use crate::format::{Format, FormatReader};
use crate::importer::one_by_one;

/// Tried and read in this order. Those that know most about their clock and their threads come
/// first, so that the others can join them, whichever way round the user names the files.
pub const FORMATS: &[Format] = &[
    format("its own .rscope recordings", rscope::reader),
    Format { name: None, new_reader: saved_names::reader },
    format("perf.data", perf::reader),
    format("Perfetto traces", || one_by_one(perfetto::open)),
    format("pprof", || one_by_one(pprof::open)),
    format("V8's .cpuprofile", || one_by_one(chrome::cpuprofile::open)),
    format("ftrace text", || one_by_one(ftrace::open)),
    format("`perf script` text", || one_by_one(script::open)),
    format("Chrome trace JSON", || one_by_one(chrome::open)),
    format("Git Trace2 logs", trace2::reader),
    format("counters as CSV", || one_by_one(csv::open)),
    format("folded stacks", || one_by_one(folded::open)),
];

const fn format(name: &'static str, new_reader: fn() -> Box<dyn FormatReader>) -> Format {
    Format { name: Some(name), new_reader }
}
