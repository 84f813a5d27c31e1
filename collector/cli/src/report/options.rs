//! The options that say what a report is about.

use clap::error::ErrorKind;
use ringscope_analysis::late::Deadline;
use ringscope_analysis::report::{ProfileParts, Request};

use crate::narrowing::{Narrowing, SampleArgs, parse_offset_ns};

#[derive(clap::Args)]
pub struct RequestArgs {
    #[command(flatten)]
    narrowing: Narrowing,
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    late: LateArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Profile")]
struct ProfileArgs {
    /// Print the call tree
    #[arg(long)]
    tree: bool,
    /// Print the call tree from the functions that ran up to their callers
    #[arg(long, conflicts_with = "lines")]
    inverted: bool,
    /// Print the hottest source lines
    #[arg(long, conflicts_with = "tree")]
    lines: bool,
    /// Order the functions by this column [default: children]
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["tree", "inverted", "lines"])]
    sort: Option<SortColumn>,
    #[command(flatten)]
    samples: SampleArgs,
    /// Leave out of the text what has a smaller share [default: 0.1, and 0.5 in a tree]
    #[arg(long, value_name = "PERCENT")]
    percent_limit: Option<f64>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum SortColumn {
    #[value(alias = "total")]
    Children,
    #[value(name = "self")]
    Own,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "For `late`")]
struct LateArgs {
    /// Find every cycle of this thread, or region of this name, that took longer; repeatable
    #[arg(long, value_name = "NAME=TIME")]
    deadline: Vec<Deadline>,
    /// Exit with 1 if a deadline was missed, if missing data could hide a miss, or if nothing has its name
    #[arg(long, requires = "deadline")]
    fail: bool,
    /// Report waits for a CPU from this length on, instead of choosing for each thread
    #[arg(long, value_name = "TIME", value_parser = parse_offset_ns)]
    min_delay: Option<i64>,
}

impl RequestArgs {
    /// Whether the report's failures decide the exit status.
    pub fn is_gate(&self) -> bool {
        self.late.fail
    }

    /// Refuses the options of another report than `kind`.
    pub fn into_request(self, kind: &str) -> Result<Request, clap::Error> {
        let Self { narrowing, profile, late } = self;
        let misplaced = |message: &str| Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
        if kind != "profile" && profile != ProfileArgs::default() {
            return misplaced("the options under Profile are for `report profile`\n");
        }
        if kind != "late" && late != LateArgs::default() {
            return misplaced("--deadline, --fail and --min-delay belong to `report late`\n");
        }
        let ProfileArgs { tree, inverted, lines, sort, samples, percent_limit } = profile;
        let mut request = Request {
            filter: narrowing.into_filter()?,
            samples: samples.choice(),
            profile: ProfileParts {
                tree: tree || inverted,
                inverted,
                lines,
                by_self: sort == Some(SortColumn::Own),
            },
            percent_limit,
            ..Request::default()
        };
        (request.late.deadlines, request.late.min_delay_ns) = (late.deadline, late.min_delay);
        Ok(request)
    }
}
