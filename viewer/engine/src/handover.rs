//! What it takes to give a part of a recording to somebody else: which part a finding needs, and a
//! redacted model for the writers that do not make an excerpt.

use std::collections::BTreeSet;
use std::io::{self, Write};

use ringscope_analysis::late;
use ringscope_analysis::report::Filter;
use ringscope_export::{Redaction, write_excerpt};
use ringscope_ingest::InputId;
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, Owner, ThreadId, TrackId};

use crate::load::Loader;

/// A finding gets one part in this many of its length as context on each side.
const CONTEXT_PARTS: i64 = 2;

/// A stretch of a thread with some room around it, on the tracks of all the threads and CPUs that
/// explain it.
pub fn part_for(model: &Model, thread: ThreadId, range: TimeRange) -> (TimeRange, Vec<TrackId>) {
    let (mut threads, mut cpus) = (BTreeSet::from([thread]), BTreeSet::new());
    for step in late::critical_path(model, thread, range) {
        threads.insert(step.thread);
        cpus.extend(step.cpu);
    }
    for cause in late::explain(model, thread, range).causes {
        threads.extend(cause.chain.iter().map(|task| task.thread));
    }
    let tracks = model.tracks.iter().filter(|(_, track)| match track.owner {
        Owner::Thread(thread) => threads.contains(&thread),
        Owner::Cpu(cpu) => cpus.contains(&cpu),
        Owner::Process(_) | Owner::Machine(_) => false,
    });
    let room_ns = range.len_ns() / CONTEXT_PARTS;
    let around = TimeRange::new(range.start - room_ns, range.end + room_ns);
    (around.clip(model.range()), tracks.map(|(id, _)| id).collect())
}

/// Lets through these tracks, and the waits and events of the threads that own them.
pub fn filter_of(model: &Model, range: Option<TimeRange>, tracks: &[TrackId]) -> Filter {
    let owners = tracks.iter().filter_map(|&id| match model.tracks.get(id)?.owner {
        Owner::Thread(thread) => Some(thread),
        _ => None,
    });
    let mut filter = Filter {
        thread_ids: owners.collect::<BTreeSet<_>>().into_iter().collect(),
        tracks: tracks.to_vec(),
        ..Filter::default()
    };
    filter.tracks.sort_unstable();
    range.into_iter().fold(filter, |filter, range| filter.during(model, range))
}

/// Reads the redacted excerpt of `model` into `empty`. With the filter that comes with it, its
/// times count from the same moment as the original's.
pub fn redacted(
    model: &Model,
    filter: &Filter,
    redaction: &mut Redaction,
    empty: Model,
) -> io::Result<(Model, Filter)> {
    let mut loader = Loader::new(empty);
    let input = loader.add_input("redacted.rscope");
    write_excerpt(model, filter, Some(redaction), &mut Feeder(&mut loader, input))?;
    loader.end(input).and_then(|()| loader.finish()).map_err(io::Error::other)?;
    let mut copy = loader.into_model();
    copy.cover(copy.range().start - (filter.window(model).start - model.range().start));
    Ok((copy, Filter { from_ns: filter.from_ns, to_ns: filter.to_ns, ..Filter::default() }))
}

struct Feeder<'a>(&'a mut Loader, InputId);

impl Write for Feeder<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.feed(self.1, bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
