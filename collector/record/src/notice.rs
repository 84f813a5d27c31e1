//! What a recording tells the program that hosts it.

use std::path::PathBuf;
use std::sync::Arc;

use ringscope_protocol::payload::NoteKind;

use crate::entry::{Entry, Inlet};

/// What a recording tells its host while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// Something that the user should know. It is stored in the recording too.
    Message(String),
    /// A file was created and has its header.
    Opened(PathBuf),
    /// A part or a snapshot is complete, and the recording goes on.
    Finished(PathBuf),
    /// What the snapshot that was just finished shows, in the words of the explainer.
    Explained(String),
    /// Nothing more is recorded. What is on its way is still being named and written.
    Finishing,
}

/// Carries notices to the host, and messages into the recording as well.
#[derive(Clone)]
pub struct Notifier {
    pub host: Arc<dyn Fn(Notice) + Send + Sync>,
    pub inlet: Inlet,
}

impl Notifier {
    pub fn say(&self, message: impl Into<String>) {
        let message = message.into();
        self.inlet.send_now(Entry::note(NoteKind::Message, &message));
        (self.host)(Notice::Message(message));
    }
}
