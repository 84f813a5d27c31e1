//! Chooses how the events of the command's Git processes reach us.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::input::Input;
use super::relay::{Job, Relay};
use super::settings::{
    CONFIG_PARAMS, EVENT_BRIEF, EVENT_NESTING, EVENT_TARGET, FULL_NESTING, MAX_FILES, PERF_TARGET,
    Setting, Settings, Target,
};
use crate::command::{Launch, as_user};

const FROM_PERF: &str = "Git's event format goes to your own target, so its perf format was \
                         recorded, which cuts categories to 12 characters";
const FROM_SHALLOW_LOG: &str = "Git's events were read from your own Trace2 log, which lacks \
                                deep regions; GIT_TRACE2_EVENT_NESTING=100 adds them to both";

pub struct Route {
    pub input: Input,
    /// What to tell the user if Git runs.
    pub caveat: Option<&'static str>,
}

/// `listened` is a target that is read already, and so is none of the user's.
pub fn open(
    launch: &mut Launch,
    relay_command: &[OsString],
    listened: Option<String>,
) -> io::Result<Route> {
    let settings = Settings::of(launch);
    let listened = listened.and_then(|text| Some(Target::parse(&text)?.path()?.to_owned()));
    let is_listened = |target: &Target| listened.is_some() && target.path() == listened.as_deref();
    let target = |setting| Target::parse(&settings.get(setting)?).filter(|it| !is_listened(it));
    let (event, perf) = (target(EVENT_TARGET), target(PERF_TARGET));
    let Some(event) = event else {
        let input = take(EVENT_TARGET, launch, &settings, relay_command, listened)?;
        return Ok(Route { input, caveat: None });
    };

    // A log that is configured is shared with other commands, and a brief one has no times.
    let suits = EVENT_TARGET.in_environment().is_some() && !settings.is_on(EVENT_BRIEF);
    let log = (suits || perf.is_some()).then(|| as_user(launch.user.as_ref(), || follow(&event)));
    match (log, perf) {
        (Some(Ok(input)), _) => {
            let nesting = settings.get(EVENT_NESTING).and_then(|text| text.parse().ok());
            Ok(Route {
                input,
                caveat: (nesting < Some(FULL_NESTING / 10)).then_some(FROM_SHALLOW_LOG),
            })
        }
        (Some(Err(cause)), Some(_)) => Err(io::Error::other(format!(
            "its event and perf formats both go to your own targets, and the first cannot be \
             read ({cause}); unset one of them"
        ))),
        _ => {
            let input = take(PERF_TARGET, launch, &settings, relay_command, listened)?;
            Ok(Route { input, caveat: Some(FROM_PERF) })
        }
    }
}

fn follow(target: &Target) -> io::Result<Input> {
    // Such a path means another file in each process.
    let is_descriptor =
        |path: &Path| ["/dev/stdout", "/dev/fd", "/proc"].iter().any(|dir| path.starts_with(dir));
    match target {
        Target::File(path) if !is_descriptor(path) => Input::file(path),
        Target::Directory(path) => Input::directory(path),
        _ => Err(io::Error::other("it is no file")),
    }
}

/// Has Git write the format of `target` to the relay.
fn take(
    target: Setting,
    launch: &mut Launch,
    settings: &Settings,
    relay_command: &[OsString],
    listened: Option<PathBuf>,
) -> io::Result<Input> {
    let is_perf = target == PERF_TARGET;
    let nesting = (!is_perf).then_some(EVENT_NESTING);
    let mut job = Job { is_perf, listened, ..Job::default() };
    // Git reports these keys in its events, which tells the relay of a target that we hide. A key
    // that has a value already is left out, or it would show in the user's other logs.
    if target.in_environment().is_none() {
        job.reported_keys.push(target.key.to_owned());
        for setting in nesting.into_iter().chain([MAX_FILES, CONFIG_PARAMS]) {
            match settings.get(setting) {
                Some(value) => _ = job.defaults.insert(setting.key.to_owned(), value),
                None => job.reported_keys.push(setting.key.to_owned()),
            }
        }
    }
    let relay = Relay::start(relay_command, &job)?;
    launch.command.env(target.variable, relay.target());
    if !job.reported_keys.is_empty() {
        let keys: Vec<_> =
            settings.get(CONFIG_PARAMS).into_iter().chain(job.reported_keys).collect();
        launch.command.env(CONFIG_PARAMS.variable, keys.join(","));
    }
    if !is_perf {
        launch.command.env(EVENT_NESTING.variable, FULL_NESTING.to_string());
        if settings.is_on(EVENT_BRIEF) {
            launch.command.env(EVENT_BRIEF.variable, "0");
        }
    }
    Ok(Input::Relay(relay))
}
