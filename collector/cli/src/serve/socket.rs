//! One viewer's connection, as [`ringscope_protocol::socket`] describes it.
//!
//! A connection holds at most one piece of data at a time, however slowly its viewer reads.

use super::catalog::{Catalog, Served};
use super::present;
use super::token::Token;
use anyhow::Context;
use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use ringscope_protocol::request::{Answer, Request};
use ringscope_protocol::socket::{
    ClientMessage, Data, MAX_CLIENT_MESSAGE_BYTES, MAX_DATA_BYTES, PATH, Refusal, ServerMessage,
    VERSION,
};
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// Viewers and connections that have yet to show the token, together.
const MAX_SOCKETS: usize = 64;
const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a growing file is looked at. It adds to the lag of a live view.
const TAIL_INTERVAL: Duration = Duration::from_millis(5);
/// Signs of life keep viewers and proxies from closing a quiet connection, and let TCP notice a
/// peer that is gone.
const ALIVE_INTERVAL: Duration = Duration::from_secs(2);

/// Answers what a viewer asks of a recorder. It may block.
pub type Answerer = Arc<dyn Fn(Request) -> anyhow::Result<Answer> + Send + Sync>;

struct Gate {
    token: Token,
    catalog: Catalog,
    answerer: Answerer,
    places: Semaphore,
}

/// Why a connection ends.
enum Ending {
    Closed,
    Refused(Refusal, &'static str),
}

const MALFORMED: Ending = Ending::Refused(Refusal::BadMessage, "malformed or oversized message");

pub fn router(token: Token, catalog: Catalog, answerer: Answerer) -> Router {
    let gate = Arc::new(Gate { token, catalog, answerer, places: Semaphore::new(MAX_SOCKETS) });
    let upgrade = async move |upgrade: WebSocketUpgrade| {
        upgrade
            .max_message_size(MAX_CLIENT_MESSAGE_BYTES)
            .max_frame_size(MAX_CLIENT_MESSAGE_BYTES)
            .on_upgrade(move |socket| attend(socket, gate))
    };
    Router::new().route(&format!("/{PATH}"), axum::routing::get(upgrade))
}

async fn attend(mut socket: WebSocket, gate: Arc<Gate>) {
    if let Err(Ending::Refused(reason, message)) = admit_and_serve(&mut socket, &gate).await {
        let farewell = async {
            send(&mut socket, ServerMessage::Refused { reason, message: message.into() }).await?;
            socket.send(Message::Close(None)).await.map_err(|_| Ending::Closed)
        };
        let _ = timeout(HELLO_TIMEOUT, farewell).await;
    }
}

async fn admit_and_serve(socket: &mut WebSocket, gate: &Gate) -> Result<(), Ending> {
    let busy = Ending::Refused(Refusal::Busy, "too many viewers are connected");
    let _place = gate.places.try_acquire().map_err(|_| busy)?;
    let wrong_token =
        Ending::Refused(Refusal::Token, "wrong or missing token: use the URL that was printed");
    let Ok(hello) = timeout(HELLO_TIMEOUT, receive(socket)).await else { return Err(wrong_token) };
    match hello? {
        ClientMessage::Hello { version: VERSION, token } if gate.token.matches(&token) => {}
        ClientMessage::Hello { token, .. } if gate.token.matches(&token) => {
            return Err(Ending::Refused(Refusal::Version, "use the viewer of this collector"));
        }
        _ => return Err(wrong_token),
    }
    let Gate { catalog, answerer, .. } = gate;
    Connection { socket, catalog, answerer, inputs: Vec::new(), cursors: BTreeMap::new() }
        .serve()
        .await
}

struct Connection<'a> {
    socket: &'a mut WebSocket,
    catalog: &'a Catalog,
    answerer: &'a Answerer,
    /// What the viewer has been told of.
    inputs: Vec<Arc<Served>>,
    cursors: BTreeMap<u32, Cursor>,
}

struct Cursor {
    offset: u64,
    credit_bytes: u64,
}

impl Connection<'_> {
    async fn serve(mut self) -> Result<(), Ending> {
        let mut changes = self.catalog.subscribe();
        self.inputs = changes.borrow_and_update().clone();
        let offered = (0..).zip(&self.inputs).filter(|(_, input)| input.is_offered());
        let welcome = ServerMessage::Welcome {
            version: VERSION,
            recording: self.catalog.recording().into(),
            live: self.is_live(),
            inputs: offered.map(|(id, input)| input.info(id)).collect(),
        };
        send(self.socket, welcome).await?;
        let (mut expectant, mut quiet_since) = (None, Instant::now());
        loop {
            if self.is_live() || !self.cursors.is_empty() {
                expectant.get_or_insert_with(|| self.catalog.expect_more());
            }
            let sent = self.send_pieces().await?;
            if sent {
                quiet_since = Instant::now();
            }
            expectant.take_if(|_| !self.is_live() && self.cursors.is_empty());
            let tailing = self.cursors.values().any(|cursor| cursor.credit_bytes > 0);
            tokio::select! {
                biased;
                message = receive(self.socket) => self.obey(message?).await?,
                Ok(()) = changes.changed() => {
                    let inputs = changes.borrow_and_update().clone();
                    self.announce(inputs).await?;
                }
                () = std::future::ready(()), if sent => {}
                () = sleep_until(quiet_since + ALIVE_INTERVAL) => {
                    send(self.socket, ServerMessage::Alive).await?;
                    quiet_since = Instant::now();
                }
                () = sleep(TAIL_INTERVAL), if tailing => {}
            }
        }
    }

    fn is_live(&self) -> bool {
        self.inputs.iter().any(|input| input.is_growing())
    }

    async fn obey(&mut self, message: ClientMessage) -> Result<(), Ending> {
        match message {
            ClientMessage::Read { recording, .. } if recording != self.catalog.recording() => {
                let message = "the collector was restarted, and serves another recording";
                return Err(Ending::Refused(Refusal::OtherRecording, message));
            }
            ClientMessage::Read { input, .. } | ClientMessage::Credit { input, .. }
                if input as usize >= self.inputs.len() =>
            {
                return Err(Ending::Refused(Refusal::BadMessage, "no such input"));
            }
            ClientMessage::Read { input, offset, .. } => {
                self.cursors.insert(input, Cursor { offset, credit_bytes: 0 });
            }
            ClientMessage::Credit { input, bytes } => {
                // Credit may cross an input's `End` on the way, and then finds no cursor.
                if let Some(cursor) = self.cursors.get_mut(&input) {
                    cursor.credit_bytes = cursor.credit_bytes.saturating_add(bytes);
                }
            }
            ClientMessage::Ask { request } => {
                let answer = answer(request, &self.inputs, self.answerer.clone())
                    .await
                    .unwrap_or_else(|error| Answer::Failed { message: format!("{error:#}") });
                send(self.socket, ServerMessage::Answer { answer }).await?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn announce(&mut self, inputs: Vec<Arc<Served>>) -> Result<(), Ending> {
        let (known, was_live) = (self.inputs.len(), self.is_live());
        self.inputs = inputs;
        for (id, input) in (0..).zip(&self.inputs).skip(known) {
            send(self.socket, ServerMessage::Added { input: input.info(id) }).await?;
        }
        if was_live && !self.is_live() {
            send(self.socket, ServerMessage::Stopped).await?;
        }
        Ok(())
    }

    /// Gives each cursor one turn. Returns whether any data was sent.
    async fn send_pieces(&mut self) -> Result<bool, Ending> {
        let mut sent = false;
        for (id, mut cursor) in std::mem::take(&mut self.cursors) {
            match cursor.advance(id, &self.inputs[id as usize]).await {
                Ok(Step::Wait) => {}
                Ok(Step::Send(data)) => {
                    self.socket.send(data.into()).await.map_err(|_| Ending::Closed)?;
                    sent = true;
                }
                Ok(Step::End) => {
                    send(self.socket, ServerMessage::End { input: id }).await?;
                    continue;
                }
                Err(error) => {
                    let message = format!("the collector can no longer read the file: {error}");
                    send(self.socket, ServerMessage::Gone { input: id, message }).await?;
                    continue;
                }
            }
            self.cursors.insert(id, cursor);
        }
        Ok(sent)
    }
}

async fn answer(
    request: Request,
    inputs: &[Arc<Served>],
    answerer: Answerer,
) -> anyhow::Result<Answer> {
    let newest = (0..).zip(inputs).last().map(|(id, input)| (id, input.clone()));
    let work = move || match request {
        Request::Present => {
            let (input, served) = newest.context("no file is served")?;
            let (offset, header) = present::find(&*served.open()?)?;
            Ok(Answer::Present { input, offset, header })
        }
        request => answerer(request),
    };
    tokio::task::spawn_blocking(work).await?
}

enum Step {
    Wait,
    Send(Vec<u8>),
    End,
}

impl Cursor {
    async fn advance(&mut self, id: u32, input: &Arc<Served>) -> io::Result<Step> {
        let input_len_bytes = input.len_bytes()?;
        let left_bytes = input_len_bytes.saturating_sub(self.offset);
        let len_bytes = left_bytes.min(self.credit_bytes).min(MAX_DATA_BYTES as u64);
        if len_bytes == 0 {
            return Ok(if left_bytes == 0 && !input.is_growing() { Step::End } else { Step::Wait });
        }
        let (input, offset) = (input.clone(), self.offset);
        self.offset += len_bytes;
        self.credit_bytes -= len_bytes;
        let read = move || {
            let mut bytes = vec![0; len_bytes as usize];
            input.open()?.read_exact_at(&mut bytes, offset)?;
            Ok(Step::Send(Data { input: id, offset, input_len_bytes, bytes: &bytes }.to_bytes()))
        };
        tokio::task::spawn_blocking(read).await?
    }
}

async fn receive(socket: &mut WebSocket) -> Result<ClientMessage, Ending> {
    loop {
        match socket.recv().await {
            Some(Ok(Message::Text(text))) => {
                return ClientMessage::from_text(&text).ok_or(MALFORMED);
            }
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
            Some(Ok(Message::Binary(_)) | Err(_)) => return Err(MALFORMED),
            Some(Ok(Message::Close(_))) | None => return Err(Ending::Closed),
        }
    }
}

async fn send(socket: &mut WebSocket, message: ServerMessage) -> Result<(), Ending> {
    socket.send(message.to_text().into()).await.map_err(|_| Ending::Closed)
}
