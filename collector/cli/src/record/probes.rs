//! The options for function calls, and for what programs record with the probe library.

use super::values;
use crate::sdk;
use ringscope_record::{Functions, OnFull, Options};
use std::num::NonZeroUsize;
use std::time::Duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Functions and regions")]
pub struct ProbeArgs {
    /// Record the calls of a program built with -finstrument-functions or -pg: all, or those of the
    /// functions that match
    #[arg(long, value_name = "GLOB", num_args = 0..=1, require_equals = true)]
    #[arg(value_delimiter = ',', default_missing_value = ALL)]
    functions: Vec<String>,
    /// Leave out the functions that match, but not what they call
    #[arg(long, value_name = "GLOB", value_delimiter = ',', requires = "functions")]
    exclude_functions: Vec<String>,
    /// Leave out calls that are nested deeper than this
    #[arg(long, value_name = "N", requires = "functions")]
    function_depth: Option<NonZeroUsize>,
    /// Leave out calls that are shorter than this, such as 10us
    #[arg(long, value_name = "TIME", requires = "functions", value_parser = values::duration)]
    function_min_duration: Option<Duration>,
    /// How many calls each thread's ring holds [default: 524288; with --overwrite 65536]
    #[arg(long, value_name = "N", requires = "functions")]
    function_entries: Option<NonZeroUsize>,
    /// When a thread's ring is full, drop and count its calls and regions, or make it wait
    #[arg(long, value_enum, default_value = "drop")]
    on_full: OnFullArg,
}

const ALL: &str = "*";

#[derive(Clone, Copy, clap::ValueEnum)]
enum OnFullArg {
    Drop,
    Wait,
}

impl ProbeArgs {
    pub fn apply(self, options: &mut Options) {
        options.on_full = match self.on_full {
            OnFullArg::Drop => OnFull::Drop,
            OnFullArg::Wait => OnFull::Wait,
        };
        if self.functions.is_empty() {
            return;
        }
        let mut functions = Functions::new(Some(sdk::SHARED_LIBRARY));
        if self.functions.iter().all(|glob| glob != ALL) {
            functions.include = self.functions;
        }
        functions.exclude = self.exclude_functions;
        functions.max_depth = self.function_depth;
        functions.min_duration = self.function_min_duration.unwrap_or_default();
        functions.ring_calls = self.function_entries;
        options.functions = Some(functions);
    }
}

/// Such as `render=2ms`.
pub fn deadline(text: &str) -> Result<(String, Duration), String> {
    let (name, time) =
        text.rsplit_once('=').ok_or("expected a region and a time, such as render=2ms")?;
    Ok((name.to_owned(), values::duration(time)?))
}
