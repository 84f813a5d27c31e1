//! The options of `report` and `export` that choose a part of a recording.

use clap::error::ErrorKind;
use ringscope_analysis::profile::Weight;
use ringscope_analysis::report::Filter;
use ringscope_analysis::report::SampleChoice;

use crate::record::values;

#[derive(clap::Args)]
#[command(next_help_heading = "Narrowing")]
pub struct Narrowing {
    /// Begin this long after the start of the recording, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = parse_offset_ns)]
    from: Option<i64>,
    /// End this long after the start of the recording
    #[arg(long, value_name = "TIME", value_parser = parse_offset_ns)]
    to: Option<i64>,
    /// Only these processes
    #[arg(long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only the threads with this name or id; repeatable
    #[arg(long, value_name = "NAME|TID")]
    thread: Vec<String>,
}

/// Which samples count, and for how much.
#[derive(clap::Args, Default, PartialEq)]
pub struct SampleArgs {
    /// Use the samples of this event, where there are several
    #[arg(short, long, value_name = "NAME")]
    event: Option<String>,
    /// What a stack counts for [default: samples, or on-cpu where their periods differ]
    #[arg(long)]
    weight: Option<WeightArg>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WeightArg {
    /// One for each sample
    Samples,
    /// The time, cycles or other events that a sample stands for
    OnCpu,
    /// The time until the thread ran again; needs `record --off-cpu`
    OffCpu,
    /// Time on and off the CPU
    Wall,
}

impl Narrowing {
    pub fn into_filter(self) -> Result<Filter, clap::Error> {
        if self.from.zip(self.to).is_some_and(|(from, to)| from >= to) {
            return Err(clap::Error::raw(
                ErrorKind::ValueValidation,
                "--from must be before --to\n",
            ));
        }
        let mut filter = Filter::default();
        (filter.from_ns, filter.to_ns) = (self.from, self.to);
        (filter.pids, filter.threads) = (self.pid, self.thread);
        Ok(filter)
    }
}

pub fn parse_offset_ns(text: &str) -> Result<i64, String> {
    let offset = values::time(text)?;
    Ok(offset.as_nanos().try_into().unwrap_or(i64::MAX))
}

impl SampleArgs {
    pub fn choice(&self) -> SampleChoice {
        let weight = self.weight.map(|weight| match weight {
            WeightArg::Samples => Weight::Samples,
            WeightArg::OnCpu => Weight::OnCpu,
            WeightArg::OffCpu => Weight::OffCpu,
            WeightArg::Wall => Weight::Wall,
        });
        SampleChoice { event: self.event.clone(), weight }
    }
}
