//! Defines each thing just before its first use, so that a range takes along nothing else.

use ringscope_model::time::TimeNs;
use ringscope_model::{
    CommandLine, FrameId, LabelId, Model, Owner, ProcessId, StackId, StrId, ThreadId, TrackId,
    TrackKind,
};
use ringscope_protocol::excerpt::{
    EarlierName, Excerpt, OwnerKind, SavedCommandLine, SavedFrame, SavedLabel, SavedProcess,
    SavedStack, SavedThread, SavedTrack, SavedTrackKind,
};
use ringscope_protocol::table;
use rustc_hash::FxHashSet;

use super::tables;

/// About what a table takes in a frame, without its strings.
pub const TABLE_BYTES: usize = 32;

/// Each method returns the id that the file has for its argument. Sources and CPUs are few, and are
/// all defined at the start.
pub struct Definer<'a> {
    pub model: &'a Model,
    origin: TimeNs,
    /// What is not written yet, and about its size.
    pub excerpt: Excerpt,
    pub len_bytes: usize,
    defined: FxHashSet<Defined>,
}

#[derive(PartialEq, Eq, Hash)]
enum Defined {
    Process(ProcessId),
    Thread(ThreadId),
    Label(LabelId),
    Frame(FrameId),
    Stack(StackId),
}

impl<'a> Definer<'a> {
    pub fn new(model: &'a Model, origin: TimeNs) -> Self {
        let (excerpt, defined) = Default::default();
        Self { model, origin, excerpt, len_bytes: 0, defined }
    }

    pub fn text(&mut self, id: StrId) -> String {
        let text = &self.model.strings[id];
        self.len_bytes += text.len() + size_of::<u64>();
        text.to_owned()
    }

    pub fn track(&mut self, id: TrackId) -> u32 {
        let (model, track) = (self.model, &self.model.tracks[id]);
        let (owner_kind, owner) = match track.owner {
            Owner::Machine(source) => (OwnerKind::Machine, source.0),
            Owner::Cpu(cpu) => (OwnerKind::Cpu, cpu.0),
            Owner::Process(process) => (OwnerKind::Process, self.process(process)),
            Owner::Thread(thread) => (OwnerKind::Thread, self.thread(thread)),
        };
        let mut saved =
            table!(SavedTrack { id: id.0, owner_kind, owner, name: self.text(track.name) });
        saved.kind = match (track.kind, track.owner) {
            (TrackKind::Cpu, _) => SavedTrackKind::Cpu,
            (TrackKind::ThreadStates, _) => SavedTrackKind::ThreadStates,
            (TrackKind::Spans, Owner::Cpu(cpu)) if model.cpus[cpu].interrupts == Some(id) => {
                SavedTrackKind::Interrupts
            }
            (TrackKind::Spans, _) => SavedTrackKind::Spans,
            (TrackKind::Instants, _) => SavedTrackKind::Instants,
            (TrackKind::Counter { unit, cumulative }, _) => {
                (saved.unit, saved.is_cumulative) = (tables::unit(unit), cumulative);
                SavedTrackKind::Counter
            }
            (TrackKind::Samples, _) => unreachable!("samples are saved by thread and event"),
        };
        self.len_bytes += TABLE_BYTES;
        self.excerpt.tracks.push(saved);
        id.0
    }

    pub fn thread(&mut self, id: ThreadId) -> u32 {
        if self.is_new(Defined::Thread(id)) {
            let (thread, origin) = (&self.model.tasks[id], self.origin);
            let earlier_names = thread.earlier_names.iter().map(|&(until, name)| {
                table!(EarlierName { until_ns: until - origin, name: self.text(name) })
            });
            let earlier_names = earlier_names.collect();
            let saved = table!(SavedThread {
                id: id.0,
                process: self.process(thread.process),
                tid: thread.tid,
                name: self.text(thread.name),
                earlier_names,
                born_ns: thread.born.map(|time| time - origin),
                died_ns: thread.died.map(|time| time - origin),
                creator: thread.creator.map(|creator| creator.0),
            });
            self.excerpt.threads.push(saved);
        }
        id.0
    }

    pub fn defined_threads(&self) -> Vec<ThreadId> {
        let all = self.model.tasks.threads().iter().map(|(id, _)| id);
        all.filter(|&id| self.defined.contains(&Defined::Thread(id))).collect()
    }

    fn process(&mut self, id: ProcessId) -> u32 {
        if self.is_new(Defined::Process(id)) {
            let process = &self.model.tasks[id];
            let saved = table!(SavedProcess {
                id: id.0,
                source: process.source.0,
                pid: process.pid,
                name: self.text(process.name),
                parent: process.parent.map(|parent| parent.0),
                is_target: process.is_target,
                is_recorder: process.is_recorder,
                command_lines: Some(
                    process.command_lines.iter().map(|it| self.command_line(it)).collect()
                ),
                exit_status: process.exit_status,
            });
            self.excerpt.processes.push(saved);
        }
        id.0
    }

    fn command_line(&mut self, line: &CommandLine) -> SavedCommandLine {
        let arguments: Vec<String> = line.arguments().map(str::to_owned).collect();
        self.len_bytes +=
            TABLE_BYTES + arguments.iter().map(|it| it.len() + size_of::<u64>()).sum::<usize>();
        table!(SavedCommandLine {
            since_ns: line.since - self.origin,
            arguments,
            kind: line.kind.0
        })
    }

    pub fn label(&mut self, id: LabelId) -> u32 {
        if self.is_new(Defined::Label(id)) {
            let label = self.model.labels[id];
            let (category, name) = (self.text(label.category), self.text(label.name));
            let kind = tables::label_kind(label.kind);
            self.excerpt.labels.push(table!(SavedLabel { id: id.0, kind, category, name }));
        }
        id.0
    }

    pub fn stack(&mut self, innermost: StackId) -> u32 {
        let (first_new, mut id) = (self.excerpt.stacks.len(), innermost);
        while let Some((caller, frame)) = self.model.stacks.split(id)
            && self.is_new(Defined::Stack(id))
        {
            let frame = self.frame(frame);
            self.excerpt.stacks.push(SavedStack { id: id.0, caller: caller.0, frame });
            id = caller;
        }
        self.excerpt.stacks[first_new..].reverse();
        innermost.0
    }

    fn frame(&mut self, innermost: FrameId) -> u32 {
        let (stacks, first_new) = (&self.model.stacks, self.excerpt.frames.len());
        let mut next = Some(innermost);
        while let Some(id) = next.filter(|&id| self.is_new(Defined::Frame(id))) {
            let frame = stacks.frames()[id];
            let function = stacks.functions()[frame.function];
            let saved = table!(SavedFrame {
                id: id.0,
                function: self.text(function.name),
                module: self.text(function.module),
                kind: tables::code_kind(function.kind),
                file: self.text(frame.file),
                line: frame.line,
                address: frame.address,
                build_id: self.text(frame.build_id),
                inlined_into: frame.inlined_into.map(|outer| outer.0),
            });
            self.excerpt.frames.push(saved);
            next = frame.inlined_into;
        }
        self.excerpt.frames[first_new..].reverse();
        innermost.0
    }

    /// If so, its table is counted.
    fn is_new(&mut self, thing: Defined) -> bool {
        let is_new = self.defined.insert(thing);
        self.len_bytes += if is_new { TABLE_BYTES } else { 0 };
        is_new
    }
}
