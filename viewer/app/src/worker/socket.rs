//! Reads what collectors serve, and resumes at the same byte after a dropped connection.
//!
//! Each collector has a reader. They all feed the one engine, and each asks only for its own inputs.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::future::select_all;
use gloo::timers::future::TimeoutFuture;
use ringscope_engine::view::{CollectorState, Link, Phase, Remote};
use ringscope_protocol::socket::{ClientMessage, Data, InputInfo, Refusal, ServerMessage, VERSION};

use super::connection::{Connection, Event};
use super::global_scope::now_ms;
use super::host::{self, SharedHost, Stop, Supply};
use super::pace::Pace;

/// A collector sends something every two seconds, and a link that is cut says nothing.
const MAX_SILENCE_TICKS: u32 = 10;
const FIRST_RETRY_MS: u32 = 100;
const LONGEST_RETRY_MS: u32 = 2000;
const RESTARTED: &str =
    "The collector has been restarted, and serves another recording. Open the URL that it printed.";

/// Why a connection ends.
enum Outcome {
    Dropped,
    /// The collector serves only the viewer.
    NothingServed,
    /// The user has removed it.
    Left,
    Finished(Option<String>),
}

/// The connection to one collector, and whether it still records.
#[derive(Clone, Copy)]
struct ReaderState {
    link: Link,
    supply: Supply,
    /// `None` until it has welcomed us.
    live: Option<bool>,
}

/// What lasts across connections.
struct Reader {
    host: SharedHost,
    remote: Remote,
    /// Of all collectors, and which of them is this one.
    states: Rc<[Cell<ReaderState>]>,
    own: usize,
    /// The collector's name for its run, once it has welcomed us.
    recording: Option<String>,
    /// By the collector's ids.
    places: BTreeMap<u32, Place>,
    pace: Pace,
    retry_ms: u32,
}

/// Where the host has one of the collector's inputs.
#[derive(Clone, Copy)]
struct Place {
    index: usize,
    /// The collector's offsets less the host's, which lacks the past if it began at the present.
    skipped_bytes: i64,
}

pub async fn read(host: SharedHost, remotes: Vec<Remote>) {
    let waiting = ReaderState { link: Link::Connecting, supply: Supply::Flowing, live: None };
    let state = |remote: &Remote| CollectorState {
        url: remote.url.clone(),
        link: waiting.link,
        live: None,
    };
    host.borrow_mut().status.collectors = remotes.iter().map(state).collect();
    let states: Rc<[_]> = remotes.iter().map(|_| Cell::new(waiting)).collect();
    let readers = remotes.into_iter().enumerate().map(|(own, remote)| Reader {
        host: host.clone(),
        remote,
        states: states.clone(),
        own,
        recording: None,
        places: BTreeMap::new(),
        pace: Pace::default(),
        retry_ms: FIRST_RETRY_MS,
    });
    // A reader finishes only when all is read, or when nothing more can be.
    select_all(readers.map(|reader| Box::pin(reader.run()))).await;
}

impl Reader {
    async fn run(mut self) {
        self.set_link(Link::Connecting);
        loop {
            let url = &self.remote.url;
            let outcome = match Connection::open(url) {
                _ if self.is_left() => Outcome::Left,
                Some(connection) => self.follow(connection).await,
                None => Outcome::Finished(Some(format!(
                    "The browser refuses to connect to {url}. A page that came by HTTPS needs a collector with TLS."
                ))),
            };
            match outcome {
                Outcome::Dropped => self.set_link(Link::Retrying),
                Outcome::Left => return self.leave().await,
                Outcome::NothingServed => {
                    let mut host = self.host.borrow_mut();
                    host.status.phase = Phase::Empty;
                    return host.report();
                }
                Outcome::Finished(failure) => return self.host.borrow_mut().finish(failure),
            }
            TimeoutFuture::new(self.retry_ms).await;
            self.retry_ms = (self.retry_ms * 2).min(LONGEST_RETRY_MS);
        }
    }

    fn is_left(&self) -> bool {
        self.host.borrow().left.contains(&self.remote.url)
    }

    /// Ends its inputs where they are. The other readers go on.
    async fn leave(&mut self) {
        for place in self.places.values() {
            let input = &mut self.host.borrow_mut().inputs[place.index];
            (input.complete, input.len_bytes) = (true, input.received_bytes);
        }
        self.set_state(Link::Connected, Some(false));
        match self.feed(None).await {
            Err(Outcome::Finished(failure)) => self.host.borrow_mut().finish(failure),
            _ => std::future::pending().await,
        }
    }

    async fn follow(&mut self, mut connection: Connection) -> Outcome {
        while !self.is_left() {
            let mut events = connection.events().await.into_iter();
            let handled = events.try_for_each(|event| self.handle(&mut connection, event));
            if connection.welcomed
                && !matches!(handled, Err(Outcome::Finished(_)))
                && let Err(outcome) = self.feed(Some(&mut connection)).await
            {
                return outcome;
            }
            if let Err(outcome) = handled {
                return outcome;
            }
        }
        Outcome::Left
    }

    /// Feeds the engine what has come, and asks for what it lacks.
    async fn feed(&mut self, mut connection: Option<&mut Connection>) -> Result<(), Outcome> {
        let mut dry = Vec::new();
        loop {
            match host::pump(&self.host).await {
                Stop::Failed(error) => return Err(Outcome::Finished(Some(error.to_string()))),
                Stop::Drained if self.states.iter().all(|one| one.get().live == Some(false)) => {
                    return Err(Outcome::Finished(None));
                }
                Stop::Dry(index) if !dry.contains(&index) => {
                    dry.push(index);
                    connection.iter_mut().for_each(|connection| self.ask_for(connection, index));
                }
                Stop::Drained | Stop::Dry(_) => break,
            }
            if self.states.len() == 1 {
                break;
            }
            self.host.borrow_mut().turn_to_next_recording();
        }
        if self.has_all() {
            self.set_supply(Supply::Ended);
        }
        let mut host = self.host.borrow_mut();
        let caught_up = host
            .inputs
            .iter()
            .all(|input| input.complete || input.received_bytes >= input.len_bytes);
        self.pace.measure(&mut host, now_ms(), caught_up);
        if caught_up {
            host.status.is_full = host.budget.is_used_up();
            host.report()
        } else {
            host.report_if_due()
        }
        Ok(())
    }

    fn ask_for(&self, connection: &mut Connection, index: usize) {
        let Some((&id, place)) = self.places.iter().rfind(|(_, place)| place.index == index) else {
            return;
        };
        let mut host = self.host.borrow_mut();
        let (window, input) = (host.widen_window(index), &host.inputs[index]);
        let offset = input.received_bytes.saturating_add_signed(place.skipped_bytes);
        let recording = self.recording.as_deref().unwrap_or_default();
        connection.grant(recording, id, input.jumps, offset, window);
    }

    fn handle(&mut self, connection: &mut Connection, event: Event) -> Result<(), Outcome> {
        connection.silent_ticks =
            if matches!(event, Event::Tick) { connection.silent_ticks + 1 } else { 0 };
        match event {
            Event::Opened => connection
                .send(&ClientMessage::Hello { version: VERSION, token: self.remote.token.clone() }),
            Event::Closed => return Err(Outcome::Dropped),
            Event::Tick if connection.silent_ticks >= MAX_SILENCE_TICKS => {
                return Err(Outcome::Dropped);
            }
            Event::Tick => {}
            Event::Text(text) => {
                self.take_message(connection, ServerMessage::from_text(&text).ok_or_else(garbled)?)?
            }
            Event::Bytes(bytes) => {
                let data = Data::from_bytes(&bytes).ok_or_else(garbled)?;
                self.take_data(connection, data).ok_or_else(garbled)?;
            }
        }
        Ok(())
    }

    /// `None` if it was not asked for.
    fn take_data(&self, connection: &Connection, data: Data<'_>) -> Option<()> {
        let (granted, place) = (connection.granted(data.input)?, self.places.get(&data.input)?);
        let input = &mut self.host.borrow_mut().inputs[place.index];
        if input.jumps > 0 {
            // What was sent for an earlier cursor may still be on its way.
            let known = input.received_bytes.checked_sub(data.offset);
            let new = known.and_then(|known| data.bytes.get(usize::try_from(known).ok()?..));
            input.receive(new.unwrap_or_default());
            input.complete = input.received_bytes >= data.input_len_bytes;
            return Some(());
        }
        let is_next =
            data.offset == input.received_bytes.saturating_add_signed(place.skipped_bytes);
        (is_next && data.offset + data.bytes.len() as u64 <= granted).then(|| {
            input.receive(data.bytes);
            input.len_bytes = data.input_len_bytes.saturating_sub_signed(place.skipped_bytes);
        })
    }

    fn take_message(
        &mut self,
        connection: &mut Connection,
        message: ServerMessage,
    ) -> Result<(), Outcome> {
        match message {
            ServerMessage::Welcome { live: false, inputs, .. }
                if inputs.is_empty() && self.states.len() == 1 && self.places.is_empty() =>
            {
                return Err(Outcome::NothingServed);
            }
            ServerMessage::Welcome { recording, live, inputs, .. } => {
                if *self.recording.get_or_insert_with(|| recording.clone()) != recording {
                    return Err(Outcome::Finished(Some(RESTARTED.into())));
                }
                inputs.into_iter().for_each(|input| self.add(input));
                (connection.welcomed, self.retry_ms) = (true, FIRST_RETRY_MS);
                self.set_state(Link::Connected, Some(live));
            }
            ServerMessage::Added { input } => {
                self.set_state(Link::Connected, Some(true));
                self.add(input);
            }
            ServerMessage::End { input } | ServerMessage::Gone { input, .. } => {
                let index = self.places.get(&input).ok_or_else(garbled)?.index;
                let input = &mut self.host.borrow_mut().inputs[index];
                // After a jump, an end may be that of an earlier cursor. The engine notices what
                // is missing of an input that is gone, and marks the gap.
                input.complete |= input.jumps == 0 || matches!(message, ServerMessage::Gone { .. });
            }
            ServerMessage::Stopped => {
                self.set_state(Link::Connected, Some(false));
            }
            ServerMessage::Refused { reason: Refusal::Busy, .. } => return Err(Outcome::Dropped),
            ServerMessage::Refused { message, .. } => {
                return Err(Outcome::Finished(Some(format!(
                    "The collector refused the connection: {message}"
                ))));
            }
            _ => {}
        }
        Ok(())
    }

    /// Inputs are announced in order, and again with each welcome.
    fn add(&mut self, mut input: InputInfo) {
        let present = self.remote.present.as_ref();
        if self.places.contains_key(&input.id) || present.is_some_and(|at| input.id < at.input) {
            return;
        }
        let present = present.filter(|at| at.input == input.id);
        let skipped_bytes =
            present.map_or(0, |at| at.offset.cast_signed().saturating_sub(at.header.len() as i64));
        input.len_bytes = input.len_bytes.saturating_sub_signed(skipped_bytes);
        input.shift_ns = input.shift_ns.saturating_add(self.remote.shift_ns);
        if self.states.len() > 1 {
            // Collectors tend to give their files one and the same name.
            let address = self.remote.url.split('/').nth(2).unwrap_or_default();
            input.name = format!("{address} {}", input.name);
        }
        let mut host = self.host.borrow_mut();
        let index = host.inputs.len();
        host.add_input(&input);
        host.inputs[index].receive(present.map_or(&[], |at| &at.header));
        self.places.insert(input.id, Place { index, skipped_bytes });
    }

    /// The collector has stopped, and has sent everything.
    fn has_all(&self) -> bool {
        self.states[self.own].get().live == Some(false)
            && self.places.values().all(|place| self.host.borrow().inputs[place.index].complete)
    }

    fn set_supply(&self, supply: Supply) {
        let state = self.states[self.own].get();
        if self.states[self.own].replace(ReaderState { supply, ..state }).supply != supply {
            let indices: Vec<_> = self.places.values().map(|place| place.index).collect();
            self.host.borrow_mut().set_supply(&indices, supply);
        }
    }

    fn set_link(&mut self, link: Link) {
        self.set_state(link, self.states[self.own].get().live);
    }

    /// The page shows the worst link over which something is still due, and is live for as long as
    /// any collector is.
    fn set_state(&mut self, link: Link, live: Option<bool>) {
        self.states[self.own].update(|state| ReaderState { link, live, ..state });
        self.set_supply(match link {
            Link::Retrying if self.has_all() => Supply::Ended,
            Link::Retrying => Supply::CutOff,
            Link::Connecting | Link::Connected => Supply::Flowing,
        });
        let all = || self.states.iter().map(Cell::get);
        let due = all().filter(|one| one.supply != Supply::Ended);
        let troubled = due.map(|one| one.link).find(|&link| link != Link::Connected);
        let mut host = self.host.borrow_mut();
        host.status.collectors[self.own] =
            CollectorState { url: self.remote.url.clone(), link, live };
        host.status.link = Some(troubled.unwrap_or(Link::Connected));
        host.status.phase =
            if all().any(|one| one.live == Some(true)) { Phase::Live } else { Phase::Loading };
        self.pace.measure(&mut host, now_ms(), false);
        host.report();
    }
}

fn garbled() -> Outcome {
    Outcome::Finished(Some("The collector sent something that makes no sense. Check that the URL is a ringscope collector's.".into()))
}
