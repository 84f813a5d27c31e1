//! One viewer's connection, as [`ringscope_protocol::socket`] describes it.
//!
//! A connection holds at most one piece of data at a time, however slowly its viewer reads.

use super::catalog::{Catalog, Served};
use super::checkpoint;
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

struct Shared {
    token: Token,
    catalog: Catalog,
    answerer: Answerer,
    permits: Semaphore,
}

/// Why a connection ends.
enum Disconnect {
    Closed,
    Refused(Refusal, &'static str),
}

const MALFORMED: Disconnect =
    Disconnect::Refused(Refusal::BadMessage, "malformed or oversized message");

pub fn router(token: Token, catalog: Catalog, answerer: Answerer) -> Router {
    let shared =
        Arc::new(Shared { token, catalog, answerer, permits: Semaphore::new(MAX_SOCKETS) });
    let upgrade = async move |upgrade: WebSocketUpgrade| {
        upgrade
            .max_message_size(MAX_CLIENT_MESSAGE_BYTES)
            .max_frame_size(MAX_CLIENT_MESSAGE_BYTES)
            .on_upgrade(move |socket| handle(socket, shared))
    };
    Router::new().route(&format!("/{PATH}"), axum::routing::get(upgrade))
}

async fn handle(mut socket: WebSocket, shared: Arc<Shared>) {
    if let Err(Disconnect::Refused(reason, message)) =
        authenticate_and_serve(&mut socket, &shared).await
    {
        let refuse = async {
            send(&mut socket, ServerMessage::Refused { reason, message: message.into() }).await?;
            socket.send(Message::Close(None)).await.map_err(|_| Disconnect::Closed)
        };
        let _ = timeout(HELLO_TIMEOUT, refuse).await;
    }
}

async fn authenticate_and_serve(socket: &mut WebSocket, shared: &Shared) -> Result<(), Disconnect> {
    let busy = Disconnect::Refused(Refusal::Busy, "too many viewers are connected");
    let _permit = shared.permits.try_acquire().map_err(|_| busy)?;
    let wrong_token =
        Disconnect::Refused(Refusal::Token, "wrong or missing token: use the URL that was printed");
    let Ok(hello) = timeout(HELLO_TIMEOUT, receive(socket)).await else { return Err(wrong_token) };
    match hello? {
        ClientMessage::Hello { version: VERSION, token } if shared.token.matches(&token) => {}
        ClientMessage::Hello { token, .. } if shared.token.matches(&token) => {
            return Err(Disconnect::Refused(Refusal::Version, "use the viewer of this collector"));
        }
        _ => return Err(wrong_token),
    }
    let Shared { catalog, answerer, .. } = shared;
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
    async fn serve(mut self) -> Result<(), Disconnect> {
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
        let (mut pending, mut quiet_since) = (None, Instant::now());
        loop {
            if self.is_live() || !self.cursors.is_empty() {
                pending.get_or_insert_with(|| self.catalog.expect_more());
            }
            let sent = self.send_pieces().await?;
            if sent {
                quiet_since = Instant::now();
            }
            pending.take_if(|_| !self.is_live() && self.cursors.is_empty());
            let tailing = self.cursors.values().any(|cursor| cursor.credit_bytes > 0);
            tokio::select! {
                biased;
                message = receive(self.socket) => self.on_message(message?).await?,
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

    async fn on_message(&mut self, message: ClientMessage) -> Result<(), Disconnect> {
        match message {
            ClientMessage::Read { recording, .. } if recording != self.catalog.recording() => {
                let message = "the collector was restarted, and serves another recording";
                return Err(Disconnect::Refused(Refusal::OtherRecording, message));
            }
            ClientMessage::Read { input, .. } | ClientMessage::Credit { input, .. }
                if input as usize >= self.inputs.len() =>
            {
                return Err(Disconnect::Refused(Refusal::BadMessage, "no such input"));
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

    async fn announce(&mut self, inputs: Vec<Arc<Served>>) -> Result<(), Disconnect> {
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
    async fn send_pieces(&mut self) -> Result<bool, Disconnect> {
        let mut sent = false;
        for (id, mut cursor) in std::mem::take(&mut self.cursors) {
            match cursor.advance(id, &self.inputs[id as usize]).await {
                Ok(Step::Wait) => {}
                Ok(Step::Send(data)) => {
                    self.socket.send(data.into()).await.map_err(|_| Disconnect::Closed)?;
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
        Request::NewestCheckpoint => {
            let (input, served) = newest.context("no file is served")?;
            let (offset, header) = checkpoint::find_newest(&*served.open()?)?;
            Ok(Answer::NewestCheckpoint { input, offset, header })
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

async fn receive(socket: &mut WebSocket) -> Result<ClientMessage, Disconnect> {
    loop {
        match socket.recv().await {
            Some(Ok(Message::Text(text))) => {
                return ClientMessage::from_text(&text).ok_or(MALFORMED);
            }
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
            Some(Ok(Message::Binary(_)) | Err(_)) => return Err(MALFORMED),
            Some(Ok(Message::Close(_))) | None => return Err(Disconnect::Closed),
        }
    }
}

async fn send(socket: &mut WebSocket, message: ServerMessage) -> Result<(), Disconnect> {
    socket.send(message.to_text().into()).await.map_err(|_| Disconnect::Closed)
}
