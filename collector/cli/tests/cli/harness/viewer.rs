//! A client of the server's socket, without a browser.

use super::process::PATIENCE;
use ringscope_protocol::socket::{
    ClientMessage, Data, InputInfo, PATH, Refusal, ServerMessage, VERSION,
};
use std::net::TcpStream;
use std::time::Instant;
use tungstenite::{Message, WebSocket};

pub struct Viewer {
    pub socket: WebSocket<TcpStream>,
    pub recording: String,
    pub live: bool,
    pub inputs: Vec<InputInfo>,
}

/// What a server sent.
#[derive(Debug, PartialEq)]
pub enum Received {
    Message(ServerMessage),
    Data { input: u32, offset: u64, bytes: Vec<u8> },
}

/// The `HOST:PORT` and the token in a printed URL.
pub fn split_url(url: &str) -> (&str, &str) {
    url.strip_prefix("http://").unwrap().split_once("/#token=").unwrap()
}

impl Viewer {
    /// Opens the socket, and says nothing yet.
    pub fn connect(url: &str) -> Self {
        let (address, _) = split_url(url);
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (socket, _) = tungstenite::client(format!("ws://{address}/{PATH}"), stream).unwrap();
        Self { socket, recording: String::new(), live: false, inputs: Vec::new() }
    }

    /// Connects, shows the URL's token and takes in the welcome.
    pub fn join(url: &str) -> Self {
        let mut viewer = Self::connect(url);
        viewer.hello(split_url(url).1);
        match viewer.receive() {
            Received::Message(ServerMessage::Welcome { recording, live, inputs, .. }) => {
                Self { recording, live, inputs, ..viewer }
            }
            other => panic!("expected a welcome, got {other:?}"),
        }
    }

    pub fn hello(&mut self, token: &str) {
        self.send(ClientMessage::Hello { version: VERSION, token: token.into() });
    }

    pub fn send(&mut self, message: ClientMessage) {
        self.socket.send(message.to_text().into()).unwrap();
    }

    /// Asks for `credit_bytes` of `input` from `offset` on.
    pub fn read(&mut self, input: u32, offset: u64, credit_bytes: u64) {
        self.send(ClientMessage::Read { recording: self.recording.clone(), input, offset });
        self.send(ClientMessage::Credit { input, bytes: credit_bytes });
    }

    /// The next thing from the server, other than a sign of life.
    pub fn receive(&mut self) -> Received {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.receive_any() {
                Received::Message(ServerMessage::Alive) => assert!(Instant::now() < deadline),
                other => return other,
            }
        }
    }

    /// `Added` and `Stopped` also update this viewer's fields.
    pub fn receive_any(&mut self) -> Received {
        loop {
            match self.socket.read().unwrap() {
                Message::Text(text) => {
                    let message = ServerMessage::from_text(&text).unwrap();
                    match &message {
                        ServerMessage::Added { input } => self.inputs.push(input.clone()),
                        ServerMessage::Stopped => self.live = false,
                        _ => {}
                    }
                    return Received::Message(message);
                }
                Message::Binary(message) => {
                    let Data { input, offset, bytes, .. } = Data::from_bytes(&message).unwrap();
                    return Received::Data { input, offset, bytes: bytes.to_vec() };
                }
                _ => {}
            }
        }
    }

    /// All of `input` from `start` on, once it has ended.
    pub fn download(&mut self, input: u32, start: u64) -> Vec<u8> {
        self.read(input, start, u64::MAX);
        let mut all = Vec::new();
        loop {
            match self.receive() {
                Received::Data { input: id, offset, bytes } => {
                    assert_eq!((id, offset), (input, start + all.len() as u64));
                    all.extend(bytes);
                }
                Received::Message(ServerMessage::End { input: id }) if id == input => return all,
                Received::Message(ServerMessage::Added { .. } | ServerMessage::Stopped) => {}
                other => panic!("unexpected {other:?}"),
            }
        }
    }

    /// Expects to be refused next, and returns why.
    #[track_caller]
    pub fn refusal(&mut self) -> Refusal {
        match self.receive() {
            Received::Message(ServerMessage::Refused { reason, .. }) => reason,
            other => panic!("expected a refusal, got {other:?}"),
        }
    }
}
