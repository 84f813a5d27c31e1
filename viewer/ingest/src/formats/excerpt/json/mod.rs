//! Turns the JSON excerpts of ringscope 0.1.0 into today's tables. Nothing here knows the model.

mod contents;
mod definitions;

use contents::JsonContent;
use definitions::JsonDefinition;
use ringscope_protocol::excerpt::{Excerpt, JsonExcerpt, RowColumns, RowKind};
use ringscope_protocol::{table, varint};
use rustc_hash::FxHashMap;

/// Past the end of every list, so the reader counts its row as skipped.
const NO_PLACE: u64 = u64::MAX;

/// The kind of rows of each track and lane so far.
#[derive(Default)]
pub struct Migration {
    tracks: FxHashMap<u32, RowKind>,
    lanes: FxHashMap<u32, RowKind>,
}

impl Migration {
    /// Also returns how many definitions it had to skip.
    pub fn migrate(&mut self, json: JsonExcerpt) -> (Excerpt, u64) {
        let (mut excerpt, mut skipped) = (table!(Excerpt { origin_ns: json.origin_ns }), 0);
        for line in json.definitions.lines() {
            let added =
                serde_json::from_str(line).ok().and_then(|it| self.define(it, &mut excerpt));
            skipped += u64::from(added.is_none());
        }
        let add = |line| {
            Some(serde_json::from_str::<JsonContent>(line).ok()?.add_to(&mut excerpt.contents))
        };
        let places: Vec<_> = json.contents.lines().map(add).collect();
        for run in json.runs {
            let lane_kind = self.lanes.get(&run.lane).copied();
            let (mut lines, mut contents) = (&run.contents[..], Vec::new());
            while let Some(line) = varint::take(&mut lines) {
                let found = usize::try_from(line).ok().and_then(|line| *places.get(line)?);
                let fitting = found.filter(|&(kind, _)| kind.is_none() || kind == lane_kind);
                varint::put(&mut contents, fitting.map_or(NO_PLACE, |(_, place)| place as u64));
            }
            let (lane, pauses_ns, lengths_ns) = (run.lane, run.pauses_ns, run.lengths_ns);
            excerpt.rows.push(table!(RowColumns { lane, pauses_ns, lengths_ns, contents }));
        }
        (excerpt, skipped)
    }

    fn define(&mut self, definition: JsonDefinition, excerpt: &mut Excerpt) -> Option<()> {
        match definition {
            JsonDefinition::Source { id, source } => excerpt.sources.push(source.into_saved(id)),
            JsonDefinition::Cpu(cpu) => excerpt.cpus.push(cpu.into()),
            JsonDefinition::Process(process) => excerpt.processes.push(process.into()),
            JsonDefinition::Thread(thread) => excerpt.threads.push(thread.into()),
            JsonDefinition::Label(label) => excerpt.labels.push(label.into()),
            JsonDefinition::Frame(frame) => excerpt.frames.push(frame.into()),
            JsonDefinition::Stack(stack) => excerpt.stacks.push(stack.into()),
            JsonDefinition::Track(track) => {
                let (track, row_kind) = track.into_saved();
                self.tracks.insert(track.id, row_kind);
                excerpt.tracks.push(track);
            }
            JsonDefinition::Lane { id, place } => {
                let lane = place.into_saved(id, |track| self.tracks.get(&track).copied())?;
                self.lanes.insert(id, lane.kind);
                excerpt.lanes.push(lane);
            }
            JsonDefinition::Flow(flow) => excerpt.flows.push(flow.into()),
            JsonDefinition::Gap(gap) => excerpt.gaps.push(gap.into()),
            JsonDefinition::Counter(counter) => excerpt.counters.push(counter.into()),
            JsonDefinition::Timer(timer) => excerpt.timers.push(timer.into()),
            JsonDefinition::Diagnostic(diagnostic) => excerpt.diagnostics.push(diagnostic.into()),
        }
        Some(())
    }
}
