//! Whole lines from a file or a socket that is still being written.

use std::io::{self, ErrorKind, Read};

/// Git writes an event for each argument list, and the kernel allows those a few megabytes.
const MAX_LINE_BYTES: usize = 8 << 20;

/// Gets a line with its LF. One over the limit arrives as the LF alone.
pub type OnLine<'a> = dyn FnMut(&[u8]) + 'a;

/// What reading Git's events yields.
pub enum Received<'a> {
    /// An event in Git's JSON format, with its LF.
    Line(&'a [u8]),
    /// At least one event is missing.
    Lost,
    /// For the user.
    Message(&'a str),
}

pub type OnReceived<'a> = dyn FnMut(Received<'_>) + 'a;

#[derive(Default)]
pub struct Tail {
    /// The start of a line whose end has not come yet.
    unended: Vec<u8>,
    is_too_long: bool,
    read_bytes: u64,
}

impl Tail {
    /// Reads what is there now. Returns whether it came to the end, and not to a wait.
    pub fn read(&mut self, mut from: impl Read, on_line: &mut OnLine<'_>) -> io::Result<bool> {
        let mut buffer = [0; 16 << 10];
        loop {
            let len_bytes = match from.read(&mut buffer) {
                Ok(0) => return Ok(true),
                Ok(len_bytes) => len_bytes,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            self.read_bytes += len_bytes as u64;
            for piece in buffer[..len_bytes].split_inclusive(|&byte| byte == b'\n') {
                self.is_too_long |= self.unended.len() + piece.len() > MAX_LINE_BYTES;
                if !self.is_too_long {
                    self.unended.extend_from_slice(piece);
                }
                if piece.ends_with(b"\n") {
                    on_line(if self.is_too_long { b"\n" } else { &self.unended });
                    self.unended.clear();
                    self.is_too_long = false;
                }
            }
        }
    }

    pub fn is_within_line(&self) -> bool {
        !self.unended.is_empty()
    }

    pub fn read_bytes(&self) -> u64 {
        self.read_bytes
    }
}
