//! Reads what a collector serves, and resumes at the same byte after a dropped connection.

use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use futures::{FutureExt, StreamExt};
use gloo::events::EventListener;
use gloo::timers::callback::Interval;
use gloo::timers::future::TimeoutFuture;
use js_sys::Uint8Array;
use ringscope_engine::view::{Link, Phase};
use ringscope_protocol::socket::{ClientMessage, Data, InputInfo, Refusal, ServerMessage, VERSION};
use wasm_bindgen::JsCast;
use web_sys::{BinaryType, MessageEvent, WebSocket};

use super::host::{self, Stop};
use super::pace::Pace;
use super::{SharedHost, now_ms};

const TICK_MS: u32 = 500;
/// A recorder writes many times a second even when idle, and a link that is cut says nothing.
const MAX_SILENCE_TICKS: u32 = 10;
const FIRST_RETRY_MS: u32 = 100;
const LONGEST_RETRY_MS: u32 = 2000;
const RESTARTED: &str =
    "The collector has been restarted, and serves another recording. Open the URL that it printed.";

enum Event {
    Opened,
    Text(String),
    Bytes(Vec<u8>),
    Closed,
    Tick,
}

/// Why a connection ends.
enum Outcome {
    Dropped,
    /// The collector serves only the viewer.
    NothingServed,
    Finished(Option<String>),
}

/// What lasts across connections.
struct Reader {
    host: SharedHost,
    token: String,
    /// The collector's name for its run, once it has welcomed us.
    recording: Option<String>,
    pace: Pace,
    retry_ms: u32,
}

struct Connection {
    socket: WebSocket,
    events: UnboundedReceiver<Event>,
    welcomed: bool,
    silent_ticks: u32,
    /// For each input that has a cursor, the offset up to which the collector may send.
    granted: Vec<Option<u64>>,
    /// For each input, how often it had jumped when its cursor was set.
    jumps: Vec<u32>,
    _listeners: [EventListener; 3],
    _ticks: Interval,
}

pub async fn read(host: SharedHost, url: String, token: String) {
    let mut reader =
        Reader { host, token, recording: None, pace: Pace::default(), retry_ms: FIRST_RETRY_MS };
    reader.set_link(Link::Connecting);
    loop {
        let outcome = match Connection::open(&url) {
            Some(connection) => reader.follow(connection).await,
            None => Outcome::Finished(Some(format!(
                "The browser refuses to connect to {url}. A page that came by HTTPS needs a collector with TLS."
            ))),
        };
        match outcome {
            Outcome::Dropped => reader.set_link(Link::Retrying),
            Outcome::NothingServed => {
                let mut host = reader.host.borrow_mut();
                host.status.phase = Phase::Empty;
                return host.report();
            }
            Outcome::Finished(failure) => return reader.host.borrow_mut().finish(failure),
        }
        TimeoutFuture::new(reader.retry_ms).await;
        reader.retry_ms = (reader.retry_ms * 2).min(LONGEST_RETRY_MS);
    }
}

impl Reader {
    async fn follow(&mut self, mut connection: Connection) -> Outcome {
        loop {
            let first = connection.events.next().await;
            // Ticks that piled up while the engine was busy are no silence of the collector's.
            let waiting = std::iter::from_fn(|| connection.events.next().now_or_never().flatten());
            let events: Vec<_> = first
                .into_iter()
                .chain(waiting.filter(|event| !matches!(event, Event::Tick)))
                .collect();
            if let Err(outcome) =
                events.into_iter().try_for_each(|event| self.handle(&mut connection, event))
            {
                return outcome;
            }
            if !connection.welcomed {
                continue;
            }
            let stop = host::pump(&self.host).await;
            let mut host = self.host.borrow_mut();
            match stop {
                Stop::Failed(error) => return Outcome::Finished(Some(error.to_string())),
                Stop::Drained if host.status.phase != Phase::Live => {
                    return Outcome::Finished(None);
                }
                Stop::Drained => {}
                Stop::Dry(index) => {
                    let (window, offset) =
                        (host.widen_window(index), host.inputs[index].received_bytes);
                    connection.follow_jumps(index, host.inputs[index].jumps);
                    connection.grant(
                        self.recording.as_deref().unwrap_or_default(),
                        index,
                        offset,
                        window,
                    );
                }
            }
            let caught_up = host
                .inputs
                .iter()
                .all(|input| input.complete || input.received_bytes >= input.len_bytes);
            self.pace.measure(&mut host, now_ms(), caught_up);
            if caught_up { host.report() } else { host.report_if_due() }
        }
    }

    fn handle(&mut self, connection: &mut Connection, event: Event) -> Result<(), Outcome> {
        connection.silent_ticks =
            if matches!(event, Event::Tick) { connection.silent_ticks + 1 } else { 0 };
        match event {
            Event::Opened => connection
                .send(&ClientMessage::Hello { version: VERSION, token: self.token.clone() }),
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
                let mut host = self.host.borrow_mut();
                let granted = connection
                    .granted
                    .get(data.input as usize)
                    .copied()
                    .flatten()
                    .ok_or_else(garbled)?;
                let input = &mut host.inputs[data.input as usize];
                if input.jumps > 0 {
                    // What was sent for an earlier cursor may still be on its way.
                    let known = input.received_bytes.checked_sub(data.offset);
                    let new =
                        known.and_then(|known| data.bytes.get(usize::try_from(known).ok()?..));
                    input.receive(new.unwrap_or_default());
                    input.complete = input.received_bytes >= data.input_len_bytes;
                    return Ok(());
                }
                if data.offset != input.received_bytes
                    || data.offset + data.bytes.len() as u64 > granted
                {
                    return Err(garbled());
                }
                input.receive(data.bytes);
                input.len_bytes = data.input_len_bytes;
            }
        }
        Ok(())
    }

    fn take_message(
        &mut self,
        connection: &mut Connection,
        message: ServerMessage,
    ) -> Result<(), Outcome> {
        match message {
            ServerMessage::Welcome { live: false, inputs, .. } if inputs.is_empty() => {
                return Err(Outcome::NothingServed);
            }
            ServerMessage::Welcome { recording, live, inputs, .. } => {
                if *self.recording.get_or_insert_with(|| recording.clone()) != recording {
                    return Err(Outcome::Finished(Some(RESTARTED.into())));
                }
                inputs.iter().try_for_each(|input| self.add(input))?;
                (connection.welcomed, self.retry_ms) = (true, FIRST_RETRY_MS);
                self.host.borrow_mut().status.phase =
                    if live { Phase::Live } else { Phase::Loading };
                self.set_link(Link::Connected);
            }
            ServerMessage::Added { input } => self.add(&input)?,
            // It may be the end of an earlier cursor.
            ServerMessage::End { input }
                if self
                    .host
                    .borrow()
                    .inputs
                    .get(input as usize)
                    .is_some_and(|input| input.jumps > 0) => {}
            // The engine notices what is missing of an input that is gone, and marks the gap.
            ServerMessage::End { input } | ServerMessage::Gone { input, .. } => {
                self.host
                    .borrow_mut()
                    .inputs
                    .get_mut(input as usize)
                    .ok_or_else(garbled)?
                    .complete = true;
            }
            ServerMessage::Stopped => self.host.borrow_mut().status.phase = Phase::Loading,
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
    fn add(&self, input: &InputInfo) -> Result<(), Outcome> {
        let mut host = self.host.borrow_mut();
        if input.id as usize == host.inputs.len() {
            host.add_input(input);
        }
        host.inputs.get(input.id as usize).map(drop).ok_or_else(garbled)
    }

    fn set_link(&mut self, link: Link) {
        let mut host = self.host.borrow_mut();
        host.status.link = Some(link);
        self.pace.measure(&mut host, now_ms(), false);
        host.report();
    }
}

impl Connection {
    fn open(url: &str) -> Option<Self> {
        let socket = WebSocket::new(url).ok()?;
        socket.set_binary_type(BinaryType::Arraybuffer);
        let (sender, events) = unbounded();
        let forward = |name, event_from: fn(&web_sys::Event) -> Event| {
            let sender = sender.clone();
            EventListener::new(&socket, name, move |event| {
                _ = sender.unbounded_send(event_from(event))
            })
        };
        let message = forward("message", |event| {
            let data = event.unchecked_ref::<MessageEvent>().data();
            data.as_string()
                .map_or_else(|| Event::Bytes(Uint8Array::new(&data).to_vec()), Event::Text)
        });
        let listeners =
            [forward("open", |_| Event::Opened), forward("close", |_| Event::Closed), message];
        let ticks = Interval::new(TICK_MS, move || _ = sender.unbounded_send(Event::Tick));
        Some(Self {
            socket,
            events,
            welcomed: false,
            silent_ticks: 0,
            granted: Vec::new(),
            jumps: Vec::new(),
            _listeners: listeners,
            _ticks: ticks,
        })
    }

    /// Drops the cursor of an input that has jumped away from it.
    fn follow_jumps(&mut self, index: usize, jumps: u32) {
        self.jumps.resize(self.jumps.len().max(index + 1), 0);
        if std::mem::replace(&mut self.jumps[index], jumps) != jumps {
            self.granted.get_mut(index).map(Option::take);
        }
    }

    /// Lets the collector send `window` bytes from `offset` on, unless it may send half of that already.
    fn grant(&mut self, recording: &str, index: usize, offset: u64, window: u64) {
        let input = index as u32;
        self.granted.resize(self.granted.len().max(index + 1), None);
        let granted = self.granted[index].unwrap_or_else(|| {
            self.send(&ClientMessage::Read { recording: recording.into(), input, offset });
            offset
        });
        if granted < offset + window / 2 {
            self.send(&ClientMessage::Credit { input, bytes: offset + window - granted });
            (self.granted[index], self.silent_ticks) = (Some(offset + window), 0);
        }
    }

    fn send(&self, message: &ClientMessage) {
        // A socket that cannot send is about to report that it closed.
        _ = self.socket.send_with_str(&message.to_text());
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        _ = self.socket.close();
    }
}

fn garbled() -> Outcome {
    Outcome::Finished(Some("The collector sent something that makes no sense. Check that the URL is a ringscope collector's.".into()))
}
