//! The messages between a collector and a viewer, on the WebSocket at [`PATH`].
//!
//! A collector serves *inputs*: files, some of which still grow. The viewer is a cursor and a
//! credit window in each, so joining late, reconnecting and reading slowly are all the same thing.
//!
//! ```text
//! viewer                              collector
//! Hello { token }                 ->
//!                                 <-  Welcome { recording, live, inputs }, or Refused
//! Read { recording, input, offset } ->
//! Credit { input, bytes }         ->
//!                                 <-  Data ... (binary, never more bytes than were granted)
//!                                 <-  Added { input }    while live: another file, such as a part
//!                                 <-  End { input }      after an input's last byte
//!                                 <-  Stopped            no longer live: no input grows or is added
//! ```
//!
//! [`Data`] travels in binary messages, and everything else as JSON in text messages. Both sides
//! ignore a `type` or a key that they do not know.

use serde::{Deserialize, Serialize};

use crate::request::{Answer, Request};

/// Where the socket is, relative to the viewer's page.
pub const PATH: &str = "ws";

/// Changes only if an older peer could no longer follow.
pub const VERSION: u32 = 1;

/// The longest message that a collector accepts.
pub const MAX_CLIENT_MESSAGE_BYTES: usize = 64 << 10;

/// The most bytes of an input that one [`Data`] message carries. A browser shows no progress within
/// a message, so a large one on a slow link would look like a link that is cut.
pub const MAX_DATA_BYTES: usize = 64 << 10;

/// What a viewer sends.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClientMessage {
    /// The first message.
    Hello { version: u32, token: String },
    /// Puts the cursor of `input` at `offset`, with no credit. `recording` is the one from the
    /// [`ServerMessage::Welcome`] under which the cursor was made.
    Read { recording: String, input: u32, offset: u64 },
    /// Allows `bytes` more of `input`.
    Credit { input: u32, bytes: u64 },
    /// Gets one [`ServerMessage::Answer`].
    Ask { request: Request },
    /// A message from a newer viewer.
    #[serde(other)]
    Unknown,
}

/// What a collector sends, apart from [`Data`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServerMessage {
    /// The token was right. `recording` differs for each run of a collector. While `live`, inputs
    /// grow and are added. No inputs and not `live` means that only the viewer is served.
    Welcome { version: u32, recording: String, live: bool, inputs: Vec<InputInfo> },
    /// A further input.
    Added { input: InputInfo },
    /// The cursor has reached the end of `input`, which will not grow. Needs no credit.
    End { input: u32 },
    /// The bytes of `input` from the cursor on cannot be had. Other inputs go on.
    Gone { input: u32, message: String },
    /// The recording is no longer live. Data may still follow, up to each input's `End`.
    Stopped,
    /// There has been no data to send for two seconds. Scripts in a browser cannot see pings.
    Alive,
    /// To the oldest [`ClientMessage::Ask`] that has none yet.
    Answer { answer: Answer },
    /// The collector is about to close the connection.
    Refused { reason: Refusal, message: String },
    /// A message from a newer collector.
    #[serde(other)]
    Unknown,
}

/// One file that a collector serves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputInfo {
    /// Counts from 0, in the order of announcement. A welcome leaves out the parts that have been
    /// deleted, and those of earlier recordings.
    pub id: u32,
    /// The file's name, without its directory.
    pub name: String,
    /// The length when it was announced.
    pub len_bytes: u64,
    /// Whether it was still being written then.
    pub growing: bool,
    /// How much later the user wants its events on the timeline.
    #[serde(default)]
    pub shift_ns: i64,
}

impl InputInfo {
    pub fn new(id: u32, name: String, len_bytes: u64, growing: bool) -> Self {
        Self { id, name, len_bytes, growing, shift_ns: 0 }
    }
}

/// Why a collector closes a connection. Only after [`Refusal::Busy`] can another try succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// The token was wrong, or did not come in time.
    Token,
    /// The two sides speak different versions.
    Version,
    /// Too many viewers are connected.
    Busy,
    /// A cursor belongs to an earlier run of the collector.
    OtherRecording,
    /// A message was malformed, too long, or named no input.
    BadMessage,
    /// A reason from a newer collector.
    #[serde(other)]
    Unknown,
}

impl ClientMessage {
    pub fn to_text(&self) -> String {
        serde_json::to_string(self).expect("a message holds only strings and numbers")
    }

    pub fn from_text(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}

impl ServerMessage {
    pub fn to_text(&self) -> String {
        serde_json::to_string(self).expect("a message holds only strings and numbers")
    }

    pub fn from_text(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}

/// A piece of an input, cut at any byte: three little-endian numbers, then the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data<'a> {
    pub input: u32,
    /// Where `bytes` start in the input.
    pub offset: u64,
    /// The input's length when this was sent, which tells progress and lag.
    pub input_len_bytes: u64,
    pub bytes: &'a [u8],
}

impl<'a> Data<'a> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let (offset, len) = (self.offset.to_le_bytes(), self.input_len_bytes.to_le_bytes());
        [&self.input.to_le_bytes()[..], &offset, &len, self.bytes].concat()
    }

    pub fn from_bytes(message: &'a [u8]) -> Option<Self> {
        let (input, rest) = message.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (len, bytes) = rest.split_first_chunk()?;
        Some(Self {
            input: u32::from_le_bytes(*input),
            offset: u64::from_le_bytes(*offset),
            input_len_bytes: u64::from_le_bytes(*len),
            bytes,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_keeps_offsets_beyond_four_gigabytes() {
        let data = Data { input: 7, offset: 5 << 30, input_len_bytes: 6 << 30, bytes: b"abc" };
        assert_eq!(Data::from_bytes(&data.to_bytes()), Some(data));
        assert_eq!(Data::from_bytes(&[0; 19]), None);
    }

    #[test]
    fn messages_from_a_newer_peer_are_understood_as_far_as_known() {
        let parse = |text| ServerMessage::from_text(text).unwrap();
        assert_eq!(parse(r#"{"type":"weather","wind":3}"#), ServerMessage::Unknown);
        assert_eq!(parse(r#"{"type":"end","input":2,"wind":3}"#), ServerMessage::End { input: 2 });
    }
}
