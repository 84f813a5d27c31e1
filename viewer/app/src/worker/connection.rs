//! One WebSocket to a collector, and the credit that was granted on it.

use std::collections::HashMap;

use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use futures::{FutureExt, StreamExt};
use gloo::events::EventListener;
use gloo::timers::callback::Interval;
use js_sys::Uint8Array;
use ringscope_protocol::socket::ClientMessage;
use wasm_bindgen::JsCast;
use web_sys::{BinaryType, MessageEvent, WebSocket};

const TICK_MS: u32 = 500;

pub enum Event {
    Opened,
    Text(String),
    Bytes(Vec<u8>),
    Closed,
    Tick,
}

pub struct Connection {
    socket: WebSocket,
    events: UnboundedReceiver<Event>,
    pub welcomed: bool,
    pub silent_ticks: u32,
    cursors: HashMap<u32, Cursor>,
    _listeners: [EventListener; 3],
    _ticks: Interval,
}

struct Cursor {
    /// The offset up to which the collector may send.
    granted: u64,
    /// How often the input had jumped when this was set.
    jumps: u32,
}

impl Connection {
    pub fn open(url: &str) -> Option<Self> {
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
            cursors: HashMap::new(),
            _listeners: listeners,
            _ticks: ticks,
        })
    }

    /// All that has happened, once something has.
    pub async fn events(&mut self) -> Vec<Event> {
        let first = self.events.next().await;
        // Ticks that piled up while the engine was busy are no silence of the collector's.
        let waiting = std::iter::from_fn(|| self.events.next().now_or_never().flatten());
        first.into_iter().chain(waiting.filter(|event| !matches!(event, Event::Tick))).collect()
    }

    pub fn granted(&self, input: u32) -> Option<u64> {
        self.cursors.get(&input).map(|cursor| cursor.granted)
    }

    /// Lets the collector send `window` bytes from `offset` on, unless it may send half of that
    /// already. An input that has jumped gets a new cursor.
    pub fn grant(&mut self, recording: &str, input: u32, jumps: u32, offset: u64, window: u64) {
        let cursor = self.cursors.get(&input).filter(|cursor| cursor.jumps == jumps);
        let granted = cursor.map(|cursor| cursor.granted).unwrap_or_else(|| {
            self.send(&ClientMessage::Read { recording: recording.into(), input, offset });
            offset
        });
        if granted < offset + window / 2 {
            self.send(&ClientMessage::Credit { input, bytes: offset + window - granted });
            self.cursors.insert(input, Cursor { granted: offset + window, jumps });
            self.silent_ticks = 0;
        }
    }

    pub fn send(&self, message: &ClientMessage) {
        // A socket that cannot send is about to report that it closed.
        _ = self.socket.send_with_str(&message.to_text());
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        _ = self.socket.close();
    }
}
