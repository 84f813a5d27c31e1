//! `ringscope record`, and the parts of it that `live` and `stream` share.

mod events;
mod options;
mod output;
mod probes;
mod session;
mod snapshots;
pub mod values;

pub use options::{RecordArgs, TRACE2_RELAY};
pub use output::OutputArgs;
pub use session::{record, record_steered};

use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub record: RecordArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut options = args.record.options();
    let output = args.output.apply(&mut options)?;
    record(options, output, |_| {})
}
