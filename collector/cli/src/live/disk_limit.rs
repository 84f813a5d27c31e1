//! `--max-disk`: deletes the oldest parts, of however many recordings this run has made.

use crate::record::values::{self, Switch};
use crate::sudo::as_invoker;
use crate::terminal::note;
use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// More parts would keep more of the past, and spend more on restating definitions.
const PARTS: u64 = 16;
const MIN_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct DiskLimit {
    limit_bytes: u64,
    /// The finished parts with their sizes, oldest first.
    parts: VecDeque<(PathBuf, u64)>,
}

impl DiskLimit {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match values::switch(text) {
            Ok(Switch::Bytes(limit)) if limit.get() >= MIN_BYTES => {
                Ok(Self { limit_bytes: limit.get(), parts: VecDeque::new() })
            }
            _ => Err("expected a size of at least 1M, such as 500M or 20G"),
        }
    }

    /// The size at which the next part has to begin.
    pub fn part_bytes(&self) -> NonZeroU64 {
        NonZeroU64::new(self.limit_bytes / PARTS).expect("the limit has a minimum")
    }

    /// Counts a finished part, and makes room for the next. That overshoots its size by a batch,
    /// so it is given the room of two.
    pub fn add(&mut self, path: &Path) {
        self.parts.push_back((path.to_owned(), path.metadata().map_or(0, |file| file.len())));
        let room_bytes = self.limit_bytes - 2 * self.part_bytes().get();
        while self.parts.len() > 1 && self.parts.iter().map(|part| part.1).sum::<u64>() > room_bytes
        {
            let Some((oldest, _)) = self.parts.pop_front() else { break };
            if let Err(error) = as_invoker(|| fs::remove_file(&oldest))
                && error.kind() != io::ErrorKind::NotFound
            {
                note!("warning: cannot delete {}: {error}", oldest.display());
            }
        }
    }
}
