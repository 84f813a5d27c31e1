//! `ringscope ctl`: steers a running recorder.

use anyhow::Result;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// What the recorder was given as --control-socket
    socket: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Switch the recording of events on
    Enable,
    /// Switch it off
    Disable,
    /// Write what --overwrite has kept, and print the file's path
    Snapshot,
    /// Finish the present part, and print its path
    Rotate,
    /// Put a mark on the timeline
    Mark {
        #[arg(required = true, allow_hyphen_values = true)]
        text: Vec<String>,
    },
    /// Print the state and the totals so far
    Status,
    /// End the recording, and wait until its file is complete
    Stop,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let line = match args.command {
        Command::Enable => "enable",
        Command::Disable => "disable",
        Command::Snapshot => "snapshot",
        Command::Rotate => "rotate",
        Command::Mark { text } => &format!("mark {}", text.join(" ")),
        Command::Status => "status",
        Command::Stop => "stop",
    };
    let answer = ringscope_record::send_command(&args.socket, line)?;
    for line in answer.lines() {
        writeln!(io::stdout(), "{}", ringscope_model::escape::plain(line))?;
    }
    Ok(ExitCode::SUCCESS)
}
