//! What either end of the WebSocket may send, the requests that steer a recorder among it.

use ringscope_protocol::socket::{ClientMessage, Data, ServerMessage};

/// A message a line. Whatever is understood must be written so that it reads the same again.
pub fn parse(bytes: &[u8]) -> bool {
    if let Some(data) = Data::from_bytes(bytes) {
        assert_eq!(data.to_bytes(), bytes);
    }
    for text in String::from_utf8_lossy(bytes).lines() {
        if let Some(message) = ClientMessage::from_text(text) {
            assert!(ClientMessage::from_text(&message.to_text()) == Some(message));
        }
        if let Some(message) = ServerMessage::from_text(text) {
            assert_eq!(ServerMessage::from_text(&message.to_text()), Some(message));
        }
    }
    true
}
