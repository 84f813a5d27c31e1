//! The flight recorder: the newest entries, in a fixed amount of memory.
//!
//! Keeping compressed frames here, instead of letting the kernel overwrite its rings, holds far more
//! for each byte, works for every source, and counts exactly what was overwritten.

use std::collections::{BTreeMap, VecDeque};

use ringscope_protocol::payload::{Loss, Note, NoteKind, Watermark};

use super::files::Opened;
use super::part::{Framer, Part};
use super::state::State;
use crate::entry::Entry;
use crate::error::Error;
use crate::options::Options;

/// Ring bytes that are kept by default: about 300,000 scheduler events of each CPU.
const DEFAULT_BYTES_PER_CPU: usize = 32 << 20;
/// The default for all CPUs of a large machine together.
const DEFAULT_MAX_BYTES: usize = 512 << 20;
/// Room for a few entries, whatever was asked for.
const MIN_BYTES_PER_CPU: usize = 4 << 10;

pub fn bytes_per_cpu(options: &Options, cpu_count: usize) -> usize {
    let default = DEFAULT_BYTES_PER_CPU.min(DEFAULT_MAX_BYTES / cpu_count);
    options.ring_bytes.unwrap_or(default).clamp(MIN_BYTES_PER_CPU, usize::MAX / cpu_count / 2)
}

pub struct History {
    entries: VecDeque<Entry>,
    limit_bytes: usize,
    used_bytes: usize,
    /// By stream.
    overwritten: BTreeMap<u32, Note>,
    /// Losses among what was overwritten, by stream and schema.
    lost: BTreeMap<(u32, u32), u64>,
}

impl History {
    pub fn new(limit_bytes: usize) -> Self {
        let (overwritten, lost) = Default::default();
        Self { entries: VecDeque::new(), limit_bytes, used_bytes: 0, overwritten, lost }
    }

    /// Adds an entry, moves the oldest ones into `state`, and returns how many events those held.
    pub fn push(&mut self, entry: Entry, state: &mut State) -> u64 {
        let mut events = 0;
        self.used_bytes += cost_bytes(&entry);
        while self.used_bytes > self.limit_bytes
            && let Some(oldest) = self.entries.pop_front()
        {
            self.used_bytes -= cost_bytes(&oldest);
            events += oldest.events();
            self.count(&oldest);
            state.apply(oldest);
        }
        self.entries.push_back(entry);
        events
    }

    fn count(&mut self, entry: &Entry) {
        match entry {
            Entry::Batch { frame, .. } | Entry::Source { frame, key: None, .. } => {
                let place = frame.header.place;
                let blank = || table!(Note { kind: NoteKind::Overwritten, stream: place.stream });
                let note = self.overwritten.entry(place.stream).or_insert_with(blank);
                note.count += entry.events();
                note.time_ns = note.time_ns.max(place.last_ns);
            }
            Entry::Status(status) => {
                for loss in &status.losses {
                    *self.lost.entry((loss.stream, loss.schema)).or_default() += loss.count;
                }
            }
            _ => {}
        }
    }

    /// Writes a snapshot, all but its end. The history stays as it is.
    pub fn write(&self, to: Opened, state: &State, framer: &mut Framer) -> Result<Part, Error> {
        let mut part = Part::begin(to, state, self.start_ns(state), framer)?;
        for note in self.overwritten.values() {
            part.write(&Entry::Status(table!(Status { notes: vec![note.clone()] })), framer)?;
        }
        for (&(stream, schema), &count) in &self.lost {
            let losses = vec![Loss { count, stream, schema }];
            part.write(&Entry::Status(table!(Status { losses: losses })), framer)?;
        }
        self.entries.iter().try_for_each(|entry| part.write(entry, framer))?;
        for end in self.ends_of_open_streams() {
            part.write(&Entry::Watermarks(vec![end]), framer)?;
        }
        Ok(part)
    }

    /// Closing its streams tells a reader of several snapshots what the next one repeats.
    fn ends_of_open_streams(&self) -> impl Iterator<Item = Watermark> {
        let mut ends = BTreeMap::<u32, Watermark>::new();
        let mut reach = |stream, time_ns: u64, closed| {
            let end = ends.entry(stream).or_default();
            *end = Watermark { time_ns: time_ns.max(end.time_ns), stream, closed };
        };
        for entry in &self.entries {
            match entry {
                Entry::Batch { frame, .. } => {
                    reach(frame.header.place.stream, entry.last_ns(), false)
                }
                Entry::Watermarks(marks) => {
                    marks.iter().for_each(|m| reach(m.stream, m.time_ns, m.closed))
                }
                _ => {}
            }
        }
        ends.into_values().filter(|end| !end.closed).map(|end| Watermark { closed: true, ..end })
    }

    /// A quiet CPU's watermark can be much older than anything that is kept.
    fn start_ns(&self, state: &State) -> u64 {
        let kept = self.entries.iter().filter_map(|entry| match entry {
            Entry::Batch { frame, .. } => Some(frame.header.place.first_ns),
            _ => None,
        });
        let whole_from_ns = self.overwritten.values().map(|note| note.time_ns).max().unwrap_or(0);
        kept.fold(whole_from_ns, u64::min).max(state.settled_ns())
    }
}

/// A batch counts as the ring bytes that it stands for, so that the size means what it does in perf.
fn cost_bytes(entry: &Entry) -> usize {
    match entry {
        Entry::Batch { totals, .. } => totals.ring_bytes.max(entry.len_bytes()),
        _ => entry.len_bytes(),
    }
}
