//! Frames to a model, which may hold other files too. Every id is looked up, and none is trusted.

use ringscope_model::limits::MAX_CPUS;
use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::{TimeNs, TimeRange, clamp_time};
use ringscope_model::{
    Clue, Cpu, CpuId, CpuRun, Details, DiagnosticKind, Event, Flow, FrameId, FrameName, Gap,
    LabelId, LogId, Model, Owner, Process, ProcessId, SampledEventId, Source, SourceId, StackId,
    Thread, ThreadId, ThreadState, TrackId, TrackKind, WaitReason, Waker,
};
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::payload::{Excerpt, ExcerptRun};
use ringscope_protocol::varint;
use rustc_hash::FxHashMap;

use super::{Content, Definition, Place, SavedFrame, SavedProcess, SavedThread, Sort};
use crate::formats::rscope::{Context, FrameReader, note_broken};

/// The model's ids, by those of the file.
#[derive(Default)]
pub(crate) struct ExcerptReader {
    origin: TimeNs,
    sources: FxHashMap<SourceId, SourceId>,
    cpus: FxHashMap<CpuId, CpuId>,
    processes: FxHashMap<ProcessId, ProcessId>,
    threads: FxHashMap<ThreadId, ThreadId>,
    labels: FxHashMap<LabelId, LabelId>,
    frames: FxHashMap<FrameId, FrameId>,
    stacks: FxHashMap<StackId, StackId>,
    tracks: FxHashMap<TrackId, TrackId>,
    lanes: FxHashMap<u32, (Sort, Destination)>,
}

#[derive(Clone, Copy)]
enum Destination {
    Track(TrackId, usize),
    Samples(SampledEventId, ThreadId),
    Clues(ThreadId),
    /// `None` in a model that keeps no events.
    Log(Option<LogId>),
}

/// A content as a row without times, and the lanes that it fits: all, if it is a gap.
type Pattern = (Option<Sort>, Row);

impl FrameReader for ExcerptReader {
    fn reads(&self, kind: FrameKind) -> bool {
        kind == FrameKind::EXCERPT
    }

    fn read(&mut self, frame: &Frame<'_>, context: &mut Context<'_>) -> Result<(), FrameError> {
        let excerpt: Excerpt = context.decode(frame)?;
        let (model, source) = (&mut *context.model, context.source);
        self.origin = context.clock.time(excerpt.origin_ns);
        let mut skipped = 0;
        for line in excerpt.definitions.lines() {
            let defined =
                serde_json::from_str(line).ok().and_then(|it| self.define(it, source, model));
            skipped += u64::from(defined.is_none());
        }
        let pattern = |line| self.pattern(serde_json::from_str(line).ok()?, model);
        let patterns: Vec<_> = excerpt.contents.lines().map(pattern).collect();
        for run in &excerpt.runs {
            skipped += self.read_run(run, &patterns, model);
        }
        if skipped > 0 {
            let message =
                "items of an exported recording are of a newer version, or lack what they refer to";
            note_broken(model, source, DiagnosticKind::Undecodable, skipped, message);
        }
        Ok(())
    }
}

impl ExcerptReader {
    fn define(&mut self, definition: Definition, own: SourceId, model: &mut Model) -> Option<()> {
        match definition {
            Definition::Source { id, source } => self.add_source(id, *source, own, model),
            Definition::Cpu { id, source, number, sees_all_tasks } => {
                let source = *self.sources.get(&source).filter(|_| number < MAX_CPUS)?;
                let cpu = Cpu { source, number, runs: None, interrupts: None, sees_all_tasks };
                self.cpus.insert(id, model.cpus.push(cpu));
            }
            Definition::Process(process) => self.add_process(process, model)?,
            Definition::Thread(thread) => self.add_thread(thread, model)?,
            Definition::Label { id, kind, category, name } => {
                self.labels.insert(id, model.label(kind, &category, &name));
            }
            Definition::Frame(frame) => self.add_frame(&frame, model),
            Definition::Stack { id, caller, frame } => {
                let stack = model.stacks.push(self.stack(caller)?, *self.frames.get(&frame)?);
                self.stacks.insert(id, stack);
            }
            Definition::Track { id, kind, owner, name, is_interrupts } => {
                let track = add_track(kind, self.owner(owner)?, &name, is_interrupts, model)?;
                self.tracks.insert(id, track);
            }
            Definition::Lane { id, place } => _ = self.lanes.insert(id, self.lane(place, model)?),
            Definition::Flow { label, from, to } => {
                let end = |(thread, time)| Some((self.thread(thread)?, self.time(time)));
                model.flows.push(Flow {
                    label: self.label(label)?,
                    from: end(from)?,
                    to: end(to)?,
                });
            }
            Definition::Gap(gap) => {
                let (source, range) = (*self.sources.get(&gap.source)?, self.range(gap.range));
                let cpu = gap.cpu.and_then(|cpu| self.cpu(cpu));
                model.gaps.push(Gap { source, cpu, range, ..gap });
            }
            Definition::Counter(counter) => model.counters.push(counter),
            Definition::Timer(timer) => model.timers.push(timer),
            Definition::Diagnostic(it) => {
                let range = it.range.map(|range| self.range(range));
                model.diagnostics.add(it.kind, it.count, range, &it.message);
            }
        }
        Some(())
    }

    /// The first takes the place of the file's own, which says nothing.
    fn add_source(&mut self, id: SourceId, mut source: Source, own: SourceId, model: &mut Model) {
        let file = &mut model.sources[own];
        (source.files, source.format) = (file.files.clone(), file.format.clone());
        source.file_bytes = 0;
        let place = if self.sources.is_empty() {
            let is_broken = file.is_broken || source.is_broken;
            *file = Source { file_bytes: file.file_bytes, is_broken, ..source };
            own
        } else {
            model.sources.push(source)
        };
        self.sources.insert(id, place);
    }

    fn add_process(&mut self, saved: SavedProcess, model: &mut Model) -> Option<()> {
        let process = Process {
            source: *self.sources.get(&saved.source)?,
            pid: saved.pid,
            name: model.strings.intern(&saved.name),
            parent: saved.parent.and_then(|parent| self.processes.get(&parent).copied()),
            is_target: saved.is_target,
            is_recorder: saved.is_recorder,
        };
        self.processes.insert(saved.id, model.processes.push(process));
        Some(())
    }

    fn add_thread(&mut self, saved: SavedThread, model: &mut Model) -> Option<()> {
        let earlier_names = saved.earlier_names.iter();
        let thread = Thread {
            process: *self.processes.get(&saved.process)?,
            tid: saved.tid,
            name: model.strings.intern(&saved.name),
            earlier_names: earlier_names
                .map(|(until, name)| (self.time(*until), model.strings.intern(name)))
                .collect(),
            born: saved.born.map(|time| self.time(time)),
            died: saved.died.map(|time| self.time(time)),
            creator: saved.creator.and_then(|creator| self.thread(creator)),
            states: None,
        };
        self.threads.insert(saved.id, model.threads.push(thread));
        Some(())
    }

    fn add_frame(&mut self, saved: &SavedFrame, model: &mut Model) {
        let name = FrameName {
            function: &saved.function,
            module: &saved.module,
            kind: saved.kind,
            file: &saved.file,
            line: saved.line,
            inlined_into: saved.inlined_into.and_then(|outer| self.frames.get(&outer).copied()),
            ..FrameName::default()
        };
        self.frames.insert(saved.id, model.frame(&name));
    }

    fn lane(&self, place: Place, model: &mut Model) -> Option<(Sort, Destination)> {
        Some(match place {
            Place::Track { track, depth } => {
                let track = *self.tracks.get(&track)?;
                let kind = Some(model.tracks[track].kind)
                    .filter(|&it| depth == 0 || it == TrackKind::Spans)?;
                (kind.into(), Destination::Track(track, depth))
            }
            Place::Samples { thread, event, measure } => {
                let event = model.sampled_event(&event, measure);
                (Sort::Samples, Destination::Samples(event, self.thread(thread)?))
            }
            Place::Clues { thread } => (Sort::Clues, Destination::Clues(self.thread(thread)?)),
            Place::Log if model.is_overfull() => return None,
            Place::Log => {
                (Sort::Events, Destination::Log(model.keeps_events.then(|| model.add_log())))
            }
        })
    }

    fn pattern(&self, content: Content, model: &mut Model) -> Option<Pattern> {
        let (sort, row) = match content {
            Content::Unknown => {
                return Some((None, Row { class: Class::Unknown, ..Row::default() }));
            }
            Content::Run { thread, priority } => {
                (Sort::Runs, CpuRun { thread: self.thread(thread)?, priority }.row_at(0))
            }
            Content::State(state) => (Sort::States, self.state(state)?.row(0, 0)),
            Content::Span { label, details, is_unclosed } => {
                let details = details.and_then(|details| self.details(details, model));
                let row = Row::instant(0, self.label(label)?.0.into(), BlobId::code(details));
                (Sort::Spans, if is_unclosed { Row { class: Class::Unclosed, ..row } } else { row })
            }
            Content::Sample { stack, weight } => {
                (Sort::Samples, Row::instant(0, self.stack(stack)?.0.into(), weight))
            }
            Content::Number(bits) if !f64::from_bits(bits).is_finite() => return None,
            Content::Number(bits) => (Sort::Numbers, Row::instant(0, bits, 0)),
            Content::Clue(Clue::Migrated { from, to }) => {
                (Sort::Clues, Clue::Migrated { from: self.cpu(from)?, to: self.cpu(to)? }.row_at(0))
            }
            Content::Clue(clue) => (Sort::Clues, clue.row_at(0)),
            Content::Event { .. } if !model.keeps_events => (Sort::Events, Row::default()),
            Content::Event { thread, details } => {
                let (thread, details) =
                    (thread.and_then(|it| self.thread(it)), self.details(details, model)?);
                (Sort::Events, Event { time: 0, thread, details }.row())
            }
        };
        Some((Some(sort), row))
    }

    /// Returns how many rows it had to skip.
    fn read_run(&self, run: &ExcerptRun, patterns: &[Option<Pattern>], model: &mut Model) -> u64 {
        let Some(&(sort, destination)) = self.lanes.get(&run.lane) else { return 1 };
        let has_gaps = matches!(sort, Sort::Runs | Sort::Spans | Sort::Events);
        let fits = |(fit, _): &Pattern| fit.map_or(has_gaps, |fit| fit == sort);
        let after = |time: TimeNs, ns: u64| clamp_time(time.saturating_add_unsigned(ns));
        let mut columns = [&run.pauses_ns[..], &run.lengths_ns, &run.contents];
        let (mut end, mut skipped) = (self.origin, 0);
        while let [Some(pause_ns), Some(len_ns), Some(index)] = columns.each_mut().map(varint::take)
        {
            let start = after(end, pause_ns);
            end = after(start, len_ns);
            let pattern = usize::try_from(index).ok().and_then(|index| *patterns.get(index)?);
            match pattern.filter(fits) {
                _ if model.is_overfull() => break,
                Some((_, row)) => destination.push(Row { start, end, ..row }, model),
                None => skipped += 1,
            }
        }
        model.cover(end);
        skipped
    }

    fn state(&self, mut state: ThreadState) -> Option<ThreadState> {
        if let ThreadState::Running { cpu, .. } | ThreadState::Waiting { cpu: Some(cpu), .. } =
            &mut state
        {
            *cpu = self.cpu(*cpu)?;
        }
        if let ThreadState::Waiting { reason: WaitReason::Woken(Some(waker)), .. } = &mut state {
            *waker = match *waker {
                Waker::Thread(thread) => Waker::Thread(self.thread(thread)?),
                Waker::Interrupt { label, cpu } => {
                    Waker::Interrupt { label: self.label(label)?, cpu: self.cpu(cpu)? }
                }
            };
        }
        Some(state)
    }

    fn details(&self, details: Details, model: &mut Model) -> Option<BlobId> {
        Some(model.add_fields(self.label(details.label)?, details.cpu, &details.fields))
    }

    fn owner(&self, owner: Owner) -> Option<Owner> {
        Some(match owner {
            Owner::Machine(source) => Owner::Machine(*self.sources.get(&source)?),
            Owner::Cpu(cpu) => Owner::Cpu(self.cpu(cpu)?),
            Owner::Process(process) => Owner::Process(*self.processes.get(&process)?),
            Owner::Thread(thread) => Owner::Thread(self.thread(thread)?),
        })
    }

    fn stack(&self, id: StackId) -> Option<StackId> {
        if id == StackId::EMPTY { Some(id) } else { self.stacks.get(&id).copied() }
    }

    fn thread(&self, id: ThreadId) -> Option<ThreadId> {
        self.threads.get(&id).copied()
    }

    fn cpu(&self, id: CpuId) -> Option<CpuId> {
        self.cpus.get(&id).copied()
    }

    fn label(&self, id: LabelId) -> Option<LabelId> {
        self.labels.get(&id).copied()
    }

    fn time(&self, from_origin_ns: i64) -> TimeNs {
        clamp_time(self.origin.saturating_add(from_origin_ns))
    }

    fn range(&self, range: TimeRange) -> TimeRange {
        TimeRange::new(self.time(range.start), self.time(range.end))
    }
}

fn add_track(
    kind: TrackKind,
    owner: Owner,
    name: &str,
    is_interrupts: bool,
    model: &mut Model,
) -> Option<TrackId> {
    let next = TrackId(model.tracks.len() as u32);
    match (kind, owner) {
        _ if model.is_overfull() => return None,
        (TrackKind::Cpu, Owner::Cpu(cpu)) => model.cpus[cpu].runs = Some(next),
        (TrackKind::Spans, Owner::Cpu(cpu)) if is_interrupts => {
            model.cpus[cpu].interrupts = Some(next)
        }
        (TrackKind::ThreadStates, Owner::Thread(thread)) => {
            model.threads[thread].states = Some(next)
        }
        (TrackKind::Cpu | TrackKind::ThreadStates | TrackKind::Samples, _) => return None,
        _ => {}
    }
    Some(model.add_track(kind, owner, name))
}

impl Destination {
    fn push(self, row: Row, model: &mut Model) {
        match self {
            Self::Track(track, depth) => {
                model.tracks[track].lane_at_depth(depth).into_iter().for_each(|lane| lane.push(row))
            }
            Self::Samples(event, thread) => {
                model.add_sample(event, thread, row.start, row.stack(), row.aux)
            }
            Self::Clues(thread) => model.add_clue(thread, row.start, Clue::from_row(&row)),
            Self::Log(log) => log.into_iter().for_each(|log| model.logs[log].push(row)),
        }
    }
}
