//! The options that say where a recording goes.

use super::values::{self, Switch};
use super::{probes, snapshots};
use anyhow::Result;
use clap::error::ErrorKind;
use ringscope_record::{Options, Output};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// A file, `-` for standard output, or DIR/ for one file for each reader thread
    #[arg(short, long, value_name = "PATH", default_value = "recording.rscope")]
    output: PathBuf,
    /// The zstd level, from 1 to 22, or 0 for none
    #[arg(short = 'z', long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..=22))]
    #[arg(num_args = 0..=1, default_value = "1", default_missing_value = "1")]
    compression_level: i32,
    /// Keep only the newest -m of each CPU, in memory; write it on SIGUSR2, on `ctl snapshot` and
    /// at the end
    #[arg(long)]
    overwrite: bool,
    /// Start a new part at a size (100M), after a time (30s), or only on SIGUSR2 and `ctl rotate`
    #[arg(long, value_name = "SIZE|TIME|signal", value_parser = values::switch)]
    #[arg(num_args = 0..=1, default_missing_value = "signal", value_delimiter = ',')]
    switch_output: Vec<Switch>,
    /// Start a new part, or with --overwrite take a snapshot, whenever this event occurs
    #[arg(long, value_name = "EVENT")]
    switch_output_event: Option<String>,
    /// With --overwrite, take a snapshot whenever a region of this name, or a cycle of such a thread,
    /// lasts longer; repeatable
    #[arg(long, value_name = "NAME=TIME", value_parser = probes::deadline, requires = "overwrite")]
    deadline: Vec<(String, Duration)>,
    /// With --overwrite, take a snapshot when a thread of the target is held up, or busy with one piece
    /// of work, for this long
    #[arg(long, value_name = "TIME", value_parser = values::duration, requires = "overwrite")]
    snapshot_on_stall: Option<Duration>,
    /// Go on recording for this long between a trigger and its snapshot [default: 100ms after a stall
    /// or a missed deadline]
    #[arg(long, value_name = "TIME", value_parser = values::time, requires = "overwrite")]
    snapshot_after: Option<Duration>,
    /// Keep only the newest N parts or snapshots [default: 32 with --snapshot-on-stall or --deadline]
    #[arg(long, value_name = "N")]
    switch_max_files: Option<NonZeroUsize>,
}

impl OutputArgs {
    /// Adds these settings to `options`, and returns the destination.
    pub fn apply(self, options: &mut Options) -> Result<Output> {
        options.compression_level = self.compression_level;
        options.overwrite = self.overwrite;
        options.switch_event = self.switch_output_event;
        options.deadlines = self.deadline;
        options.snapshot_on_stall = self.snapshot_on_stall;
        options.snapshot_after = self.snapshot_after;
        options.explainer = Some(snapshots::explainer(options));
        options.switch_max_files = self.switch_max_files;
        for switch in self.switch_output {
            options.switch_on_request = true;
            match switch {
                Switch::Signal => {}
                Switch::Bytes(len_bytes) => options.switch_bytes = Some(len_bytes),
                Switch::Every(interval) => options.switch_every = Some(interval),
            }
        }
        let path = self.output;
        if path.as_os_str() != "-" {
            let is_directory =
                path.as_os_str().as_encoded_bytes().ends_with(b"/") || Path::is_dir(&path);
            return Ok(if is_directory { Output::Directory(path) } else { Output::File(path) });
        }
        if io::stdout().is_terminal() {
            let message = "a recording is not text; pipe it on, as in `-o - | ringscope view -`\n";
            return Err(clap::Error::raw(ErrorKind::InvalidValue, message).into());
        }
        options.command_stdout_to_stderr = true;
        Ok(Output::Writer(Box::new(RawStdout)))
    }
}

/// Standard output without the line buffering of `Stdout`, which waits even if whoever made the
/// pipe set it not to.
struct RawStdout;

impl Write for RawStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stdout = io::stdout();
        loop {
            match rustix::io::write(&stdout, bytes) {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None)?,
                // A socket's way to say that its reader has left.
                Err(Errno::CONNRESET) => return Err(Errno::PIPE.into()),
                written => return Ok(written?),
            };
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
