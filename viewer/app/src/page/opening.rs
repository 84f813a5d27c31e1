//! Reads a recording in a worker of its own. It replaces the one on screen only once it has
//! loaded, so whatever goes wrong before costs nothing.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use ringscope_engine::view::{Link, Phase, Remote, Status, ToWorker};
use web_sys::File;

use super::engine::Engine;
use super::recording::{self, Work};
use super::store::{self, Dialog, Failure};

/// What it takes to read a recording again.
#[derive(Clone)]
struct Origin {
    inputs: Inputs,
    /// How far the user has moved the files with these names.
    shifts: BTreeMap<String, i64>,
}

#[derive(Clone)]
enum Inputs {
    Files(Vec<File>),
    Collectors(Vec<Remote>),
}

/// An engine, after the number by which its news is known.
type Numbered = (u32, Engine);

/// The recording that is being read.
struct Candidate {
    engine: Numbered,
    origin: Origin,
    work: Work,
    on_shown: Box<dyn FnOnce()>,
    /// What live collectors held when they were reached.
    backlog_bytes: Option<u64>,
    failure: Option<String>,
}

enum Verdict {
    Wait,
    Show,
    /// With the reason, unless there was just nothing to read.
    Abandon(Option<String>),
}

thread_local! {
    static CANDIDATE: RefCell<Option<Candidate>> = RefCell::default();
    /// One that has been given no input, so that the first opening is quick.
    static SPARE: RefCell<Option<Numbered>> = RefCell::default();
    static SHOWN: RefCell<Option<(u32, Origin)>> = RefCell::default();
    static LAST_NUMBER: Cell<u32> = Cell::default();
}

pub fn start() {
    SPARE.set(start_engine().ok());
}

/// Shows `files` as one recording, and then calls `on_shown`.
pub fn open_files(files: Vec<File>, on_shown: impl FnOnce() + 'static) {
    let origin = Origin { inputs: Inputs::Files(files), shifts: BTreeMap::new() };
    begin(origin, Work::Dropped, Box::new(on_shown));
}

/// Shows what these collectors serve, and then calls `on_shown`.
pub fn connect(remotes: Vec<Remote>, work: Work, on_shown: impl FnOnce() + 'static) {
    let shifts = SHOWN.with_borrow(|shown| Some(shown.as_ref()?.1.shifts.clone()));
    let shifts = shifts.filter(|_| work == Work::Kept).unwrap_or_default();
    begin(Origin { inputs: Inputs::Collectors(remotes), shifts }, work, Box::new(on_shown));
}

/// Reads the recording again, with the files called `names` moved later by `shift_ns`.
pub fn shift(names: &[String], shift_ns: i64) {
    let pending = CANDIDATE.with_borrow(|it| {
        it.as_ref().filter(|it| it.work == Work::Kept).map(|it| it.origin.clone())
    });
    let shown = || SHOWN.with_borrow(|shown| Some(shown.as_ref()?.1.clone()));
    if let Some(mut origin) = pending.or_else(shown) {
        origin.shifts.extend(names.iter().map(|name| (name.clone(), shift_ns)));
        begin(origin, Work::Kept, Box::new(|| ()));
    }
}

/// Says that something is about to be read, for which other answers are needed first.
pub fn announce(link: Option<Link>) {
    CANDIDATE.take();
    store::update(|state| {
        state.opening = Some(Status { phase: Phase::Loading, link, ..Status::default() });
        state.failure.take_if(|failure| matches!(failure, Failure::Input(_)));
        state.dialog.take_if(|dialog| *dialog == Dialog::Connect);
    });
    store::read(recording::publish);
}

/// Gives up what is being read, and says why, unless the user has asked for it.
pub fn abandon(reason: Option<String>) {
    CANDIDATE.take();
    store::update(|state| {
        state.opening = None;
        state.failure = reason.map(Failure::Input).or(state.failure.take());
    });
    store::read(recording::publish);
}

fn begin(origin: Origin, work: Work, on_shown: Box<dyn FnOnce()>) {
    announce(matches!(origin.inputs, Inputs::Collectors(_)).then_some(Link::Connecting));
    let engine = match SPARE.take().map_or_else(start_engine, Ok) {
        Ok(engine) => engine,
        Err(failure) => return abandon(Some(reason(failure))),
    };
    let shifts = origin.shifts.clone().into_iter().collect();
    let plots = if work == Work::Kept {
        store::read(|state| state.status.plots.clone())
    } else {
        Vec::new()
    };
    engine.1.send(&ToWorker::Prepare { shifts, plots }, &[]);
    match &origin.inputs {
        Inputs::Files(files) => engine.1.open(files),
        Inputs::Collectors(remotes) => engine.1.send(&ToWorker::Connect(remotes.clone()), &[]),
    }
    CANDIDATE.set(Some(Candidate {
        engine,
        origin,
        work,
        on_shown,
        backlog_bytes: None,
        failure: None,
    }));
}

fn start_engine() -> Result<Numbered, Failure> {
    let number = LAST_NUMBER.get() + 1;
    LAST_NUMBER.set(number);
    Ok((number, Engine::start(move |news| hear(number, news))?))
}

fn hear(number: u32, news: Result<Status, Failure>) {
    if SHOWN.with_borrow(|shown| shown.as_ref().is_some_and(|shown| shown.0 == number)) {
        return recording::hear(news);
    }
    SPARE.with_borrow_mut(|spare| spare.take_if(|spare| spare.0 == number && news.is_err()));
    let own = CANDIDATE.with_borrow_mut(|it| it.take_if(|it| it.engine.0 == number));
    let Some(mut candidate) = own else { return };
    let status = match news {
        Ok(status) => status,
        // A last status follows, which says whether anything was read before.
        Err(Failure::Input(message)) => {
            return CANDIDATE.set(Some(Candidate { failure: Some(message), ..candidate }));
        }
        Err(failure) => return abandon(Some(reason(failure))),
    };
    match candidate.judge(&status, store::read(|state| state.status.revision > 0)) {
        Verdict::Wait => {
            CANDIDATE.set(Some(candidate));
            store::update(|state| state.opening = Some(status));
            store::read(recording::publish);
        }
        Verdict::Show => {
            let Candidate { engine: (number, engine), origin, work, on_shown, failure, .. } =
                candidate;
            SHOWN.set(Some((number, origin)));
            recording::show(engine, status, work);
            failure.into_iter().for_each(|message| recording::hear(Err(Failure::Input(message))));
            on_shown();
        }
        Verdict::Abandon(reason) => {
            // A server that offers only the viewer leaves the engine as good as new.
            SPARE.set(Some(candidate.engine).filter(|_| reason.is_none()));
            abandon(reason);
        }
    }
}

impl Candidate {
    /// With nothing on screen to lose, a recording is shown while it is read.
    fn judge(&mut self, status: &Status, replaces_another: bool) -> Verdict {
        let has_data = status.revision > 0;
        let silent = status.collectors.iter().find(|it| it.link == Link::Retrying);
        if has_data && !replaces_another {
            return Verdict::Show;
        }
        match (status.phase, silent) {
            _ if self.failure.is_some() => Verdict::Abandon(self.failure.take()),
            (Phase::Empty, _) => Verdict::Abandon(None),
            (Phase::Done, _) => Verdict::Show,
            (_, Some(silent)) if replaces_another => Verdict::Abandon(Some(format!(
                "The collector at {} does not answer. What is on screen stays, and can be exported.",
                silent.url.split('/').nth(2).unwrap_or_default()
            ))),
            (Phase::Live, _) if has_data && status.link == Some(Link::Connected) => {
                let backlog_bytes = *self.backlog_bytes.get_or_insert(status.total_bytes);
                if status.read_bytes >= backlog_bytes { Verdict::Show } else { Verdict::Wait }
            }
            _ => Verdict::Wait,
        }
    }
}

fn reason(failure: Failure) -> String {
    match failure {
        Failure::Input(message) => message,
        Failure::WorkerDied(cause) => format!(
            "The worker that reads the new recording has stopped: {cause}. It may have run out of \
             memory; open that recording in a tab of its own."
        ),
    }
}
