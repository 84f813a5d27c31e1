//! Requests to a collector, on a socket of their own so that they never queue behind data.

use futures::future::{Either, select};
use futures::{SinkExt, StreamExt};
use gloo::net::websocket::Message;
use gloo::net::websocket::futures::WebSocket;
use gloo::timers::future::TimeoutFuture;
use ringscope_protocol::request::{Answer, Recorder, Request};
use ringscope_protocol::socket::{ClientMessage, ServerMessage, VERSION};

use super::steady_clock::now_ms;
use crate::clock::Offset;

/// Starting a recording takes seconds on a busy machine.
const PATIENCE_MS: u32 = 30_000;
/// The quickest of this many round trips bounds the clock.
const ROUND_TRIPS: usize = 8;
const NO_ANSWER: &str = "the collector does not answer; check that it runs and can be reached";

pub struct Line(WebSocket);

impl Line {
    pub async fn open(url: &str, token: &str) -> Result<Self, String> {
        let mut line = Self(WebSocket::open(url).map_err(|_| NO_ANSWER)?);
        line.exchange(ClientMessage::Hello { version: VERSION, token: token.into() }).await?;
        Ok(line)
    }

    pub async fn ask(&mut self, request: Request) -> Result<Answer, String> {
        match self.exchange(ClientMessage::Ask { request }).await? {
            ServerMessage::Answer { answer: Answer::Failed { message } } => Err(message),
            ServerMessage::Answer { answer } => Ok(answer),
            _ => Err(NO_ANSWER.into()),
        }
    }

    /// With its clock less the browser's. `None` for a server that only shows files.
    pub async fn describe(&mut self) -> Option<(Recorder, Offset)> {
        let now_ns = || (now_ms() * 1e6) as i64;
        let mut trips = Vec::new();
        for _ in 0..ROUND_TRIPS {
            let sent_ns = now_ns();
            let Ok(Answer::Recorder(recorder)) = self.ask(Request::Describe).await else { break };
            let offset = Offset::from_round_trip(sent_ns, recorder.wall_ns, now_ns());
            trips.push((recorder, offset));
        }
        trips.into_iter().min_by_key(|(_, offset)| offset.error_ns)
    }

    /// Sends `message`, and returns the next welcome or answer.
    async fn exchange(&mut self, message: ClientMessage) -> Result<ServerMessage, String> {
        let exchange = std::pin::pin!(async {
            self.0.send(Message::Text(message.to_text())).await.map_err(|_| NO_ANSWER)?;
            while let Some(Ok(Message::Text(text))) = self.0.next().await {
                match ServerMessage::from_text(&text) {
                    Some(ServerMessage::Refused { message, .. }) => return Err(message),
                    Some(
                        reply @ (ServerMessage::Welcome { .. } | ServerMessage::Answer { .. }),
                    ) => {
                        return Ok(reply);
                    }
                    _ => {}
                }
            }
            Err(NO_ANSWER.to_owned())
        });
        match select(exchange, TimeoutFuture::new(PATIENCE_MS)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(NO_ANSWER.into()),
        }
    }
}
