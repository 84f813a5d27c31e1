//! The files that a server offers. Inputs are only ever added, so an index names one for good.

use super::token::random_hex;
use anyhow::Result;
use ringscope_protocol::socket::InputInfo;
use std::fs::File;
use std::sync::Arc;
use tokio::sync::watch;

/// A handle to the list; clones share it.
#[derive(Clone)]
pub struct Catalog {
    recording: Arc<str>,
    inputs: watch::Sender<Vec<Served>>,
}

#[derive(Clone)]
pub(super) struct Served {
    name: String,
    pub file: Arc<File>,
    pub growing: bool,
}

/// Keeps an input growing, and so the recording live. Drop it after the last byte is written, and
/// after the input that continues it has been added.
pub struct Growing {
    catalog: Catalog,
    index: usize,
}

impl Catalog {
    pub fn new() -> Result<Self> {
        Ok(Self { recording: random_hex()?.into(), inputs: watch::Sender::default() })
    }

    /// Offers a file that is complete.
    pub fn add(&self, name: String, file: File) {
        self.push(Served { name, file: Arc::new(file), growing: false });
    }

    /// Offers a file that is still being written.
    pub fn add_growing(&self, name: String, file: File) -> Growing {
        let index = self.push(Served { name, file: Arc::new(file), growing: true });
        Growing { catalog: self.clone(), index }
    }

    fn push(&self, input: Served) -> usize {
        let mut index = 0;
        self.inputs.send_modify(|inputs| {
            index = inputs.len();
            inputs.push(input);
        });
        index
    }

    /// Tells this run of the server from every other.
    pub(super) fn recording(&self) -> &str {
        &self.recording
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Vec<Served>> {
        self.inputs.subscribe()
    }
}

impl Served {
    pub fn info(&self, id: u32) -> InputInfo {
        let len_bytes = self.file.metadata().map_or(0, |metadata| metadata.len());
        InputInfo::new(id, self.name.clone(), len_bytes, self.growing)
    }
}

impl Drop for Growing {
    fn drop(&mut self) {
        self.catalog.inputs.send_modify(|inputs| inputs[self.index].growing = false);
    }
}
