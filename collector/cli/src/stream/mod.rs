//! `ringscope stream`: events as lines, from the kernel or from files.
//!
//! Both take one path: a recording that is made on the spot is read from a pipe.

mod events;
mod raw;

use std::io::{self, BufWriter};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{panic, thread};

use anyhow::Result;
use ringscope_analysis::report::Filter;
use ringscope_export::write_chrome;
use ringscope_model::{EventCursor, Model};
use ringscope_record::Output;
use rustix::fs::{FileType, fstat};

use crate::export::Destination;
use crate::inputs::Input;
use crate::load;
use crate::progress::Progress;
use crate::reading::Reading;
use crate::record::{RecordArgs, record};
use crate::terminal::is_closed_pipe;

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
#[command(group = clap::ArgGroup::new("files").args(["offset", "symfs", "kallsyms"]).multiple(true).requires("load").conflicts_with("raw").conflicts_with_all(recording_options()))]
pub struct Args {
    /// Read these files or directories instead of the kernel; `-` is standard input
    #[arg(short, long, value_name = "FILE", num_args = 1.., conflicts_with_all = recording_options())]
    load: Vec<PathBuf>,
    #[command(flatten)]
    style: Style,
    /// Also write a trace for Perfetto UI and chrome://tracing, at the end
    #[arg(long, value_name = "OUT", conflicts_with = "raw")]
    json_report: Option<PathBuf>,
    #[command(flatten)]
    record: RecordArgs,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args, Clone, Copy)]
struct Style {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Print every frame and record undecoded, with its file and offset
    #[arg(long)]
    raw: bool,
}

fn recording_options() -> Vec<clap::Id> {
    let command = <RecordArgs as clap::Args>::augment_args(clap::Command::new("record"));
    command.get_arguments().map(|argument| argument.get_id().clone()).collect()
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args { load, style, json_report, record: record_args, reading } = args;
    let create_report = |inputs: &[Input]| {
        json_report.as_deref().map(|path| Destination::create(path, inputs)).transpose()
    };
    if !load.is_empty() {
        let inputs = reading.open(&load)?;
        let report = create_report(&inputs)?;
        print(inputs, &reading, style, report, load::note_diagnostics)?;
        return Ok(ExitCode::SUCCESS);
    }

    let report = create_report(&[])?;
    let mut options = record_args.options();
    options.command_stdout_to_stderr = style.json;
    let (reader, writer) = io::pipe()?;
    let kernel = Input::new("kernel".into(), OwnedFd::from(reader).into())?;
    // If printing fails, the pipe closes, and that ends the recording. The recorder says itself
    // what it lost.
    let printer = thread::Builder::new()
        .name("print".into())
        .spawn(move || print(vec![kernel], &reading, style, report, |_| {}))?;
    let status = record(options, Output::Writer(Box::new(writer)), |_| {})?;
    match printer.join().unwrap_or_else(|panic| panic::resume_unwind(panic)) {
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(status),
    }
}

fn print(
    inputs: Vec<Input>,
    reading: &Reading,
    style: Style,
    mut report: Option<Destination>,
    at_end: fn(&Model),
) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    if style.raw {
        return inputs.into_iter().try_for_each(|input| raw::print(input, style.json, &mut out));
    }
    // Some sources arrive late, so only a whole file can be put in order. A pipe cannot wait.
    let is_pipe = inputs.iter().any(|input| input.len_bytes.is_none());
    let mut cursor = EventCursor::default();
    let mut print_new =
        |model: &Model| events::print(model, cursor.take_new(&model.events), style.json, &mut out);
    let mut write_report = |model: &Model| match report.take() {
        Some(report) => report.write(model, |out| write_chrome(model, &Filter::default(), out)),
        None => Ok(()),
    };
    // A reader of the lines who has seen enough must not cost the report.
    let model = load::load(load::new_model(), &inputs, reading.binaries(), |model| {
        if is_pipe && let Err(error) = print_new(model) {
            write_report(model)?;
            return Err(error.into());
        }
        Ok(())
    })?;
    write_report(&model)?;
    let progress = is_stdout_a_file().then(|| Progress::busy("writing"));
    print_new(&model)?;
    drop(progress);
    at_end(&model);
    load::check_store(&model)
}

fn is_stdout_a_file() -> bool {
    fstat(io::stdout()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}
