//! `-e` and `--filter`. Their order matters, which clap's derive cannot express.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use ringscope_record::EventRequest;

pub struct EventArgs(Vec<EventRequest>);

impl EventArgs {
    /// Those that replace the default set, and those with a `+`, which add to it.
    pub fn split(self) -> (Vec<EventRequest>, Vec<EventRequest>) {
        let (mut added, replacing): (Vec<_>, _) =
            self.0.into_iter().partition(|it| it.names.starts_with('+'));
        added.iter_mut().for_each(|it| it.names = it.names[1..].replace(",+", ","));
        (replacing, added)
    }
}

impl clap::Args for EventArgs {
    fn augment_args(command: Command) -> Command {
        let repeated =
            |name| Arg::new(name).long(name).action(ArgAction::Append).help_heading("Events");
        let event = repeated("event").short('e').value_name("EVENT").help(
            "Record these events alone: sched:sched_switch, 'irq:*', cpu-clock, \
             '{cycles,instructions}', kprobe:FUNCTION, uprobe:FILE:FUNCTION. +EVENT adds to the default set instead",
        );
        let filter = repeated("filter")
            .value_name("EXPR")
            .help("Keep only the hits of the -e before it that match, such as 'prev_pid == 1'");
        command.arg(event).arg(filter)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for EventArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let with_positions = |name| {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let mut events: Vec<(usize, EventRequest)> =
            with_positions("event").map(|(at, names)| (at, names.as_str().into())).collect();
        for (at, filter) in with_positions("filter") {
            let Some((_, event)) = events.iter_mut().rfind(|(event_at, _)| *event_at < at) else {
                let message = "--filter must follow the -e that it is for";
                return Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, message));
            };
            event.filter = Some(match &event.filter {
                Some(earlier) => format!("({earlier}) && ({filter})"),
                None => filter.clone(),
            });
        }
        Ok(Self(events.into_iter().map(|(_, event)| event).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
