//! The `ringscope` binary. Each command is a module with its `Args` and a `run`.
//!
//! Results go to stdout and all else to stderr. A usage error exits 2, any other failure 1.

mod binaries;
mod ctl;
mod debug_files;
mod diff;
mod doctor;
mod export;
mod extras;
mod inputs;
mod list;
mod live;
mod load;
mod narrowing;
mod progress;
mod reading;
mod record;
mod report;
mod sdk;
mod serve;
mod signals;
mod stream;
mod sudo;
mod table;
mod terminal;
mod view;

use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;
use terminal::{is_closed_pipe, note};

/// Records what a Linux machine and its programs did, and shows it in a browser.
#[derive(Parser)]
#[command(name = "ringscope", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Record a command, processes or the whole machine to a file
    Record(record::Args),
    /// Record, and watch it in the browser meanwhile
    Live(live::Args),
    /// Open recordings in the browser
    View(view::Args),
    /// Print an analysis of recordings
    Report(report::Args),
    /// Print events, from the kernel or from files
    Stream(stream::Args),
    /// Compare two recordings
    Diff(diff::Args),
    /// Write recordings for another tool, or as one file that stands alone
    Export(export::Args),
    /// Steer a running recorder
    Ctl(ctl::Args),
    /// Print the events of this machine
    List(list::Args),
    /// Tell what this user may record, and how to allow more
    Doctor,
    /// Write the header and the libraries for counters and regions in C and C++
    Sdk(sdk::Args),
    /// Write the viewer as static files, shell completions and man pages
    Extras(extras::Args),
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == record::TRACE2_RELAY) {
        return ExitCode::from(u8::from(ringscope_record::run_trace2_relay().is_err()));
    }
    let outcome = match Cli::parse().command {
        Command::Record(args) => record::run(args),
        Command::Live(args) => live::run(args),
        Command::View(args) => view::run(args),
        Command::Report(args) => report::run(args),
        Command::Stream(args) => stream::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Export(args) => export::run(args),
        Command::Ctl(args) => ctl::run(args),
        Command::List(args) => list::run(args),
        Command::Doctor => doctor::run(),
        Command::Sdk(args) => sdk::run(args),
        Command::Extras(args) => extras::run(args, Cli::command()),
    };
    outcome.unwrap_or_else(|error| exit_code_from_error(&error))
}

/// Prints `error`. A command returns a [`clap::Error`] for misuse that the parser cannot see.
fn exit_code_from_error(error: &anyhow::Error) -> ExitCode {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    if is_closed_pipe(error) {
        return ExitCode::SUCCESS;
    }
    note!("error: {error:#}");
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_of_every_command_fit_together() {
        Cli::command().debug_assert();
    }
}
