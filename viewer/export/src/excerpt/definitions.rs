//! Defines each thing just before its first use, so that a range takes along nothing else.

use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{
    Clue, CpuRun, Details, Event, FrameId, LabelId, Model, Owner, ProcessId, StackId, ThreadId,
    ThreadState, WaitReason, Waker,
};
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{Content, Definition, SavedFrame, SavedProcess, SavedThread, Sort};

/// Sources and CPUs are few, and are all defined at the start.
pub struct Definitions<'a> {
    model: &'a Model,
    origin: TimeNs,
    /// Those that are not yet in a frame.
    pub lines: String,
    defined: FxHashSet<Thing>,
}

#[derive(PartialEq, Eq, Hash)]
enum Thing {
    Process(ProcessId),
    Thread(ThreadId),
    Label(LabelId),
    Frame(FrameId),
    Stack(StackId),
}

impl<'a> Definitions<'a> {
    pub fn new(model: &'a Model, origin: TimeNs) -> Self {
        Self { model, origin, lines: String::new(), defined: FxHashSet::default() }
    }

    pub fn add(&mut self, definition: Definition) {
        push_line(&mut self.lines, &definition);
    }

    /// Says what `row` holds, having defined all that it refers to.
    pub fn content(&mut self, sort: Sort, row: &Row) -> Content {
        let content = match sort {
            Sort::Runs => CpuRun::from_row(row).map(|run| Content::Run {
                thread: self.thread(run.thread),
                priority: run.priority,
            }),
            Sort::States => Some(Content::State(self.state(ThreadState::from_row(row)))),
            Sort::Spans => row.label().map(|label| Content::Span {
                label: self.label(label),
                details: row.details().and_then(|id| self.details(id)),
                is_unclosed: row.class == Class::Unclosed,
            }),
            Sort::Samples => {
                Some(Content::Sample { stack: self.stack(row.stack()), weight: row.aux })
            }
            Sort::Numbers => Some(Content::Number(row.value)),
            Sort::Clues => Some(Content::Clue(Clue::from_row(row))),
            Sort::Events => Event::from_row(row).and_then(|event| {
                let thread = event.thread.map(|thread| self.thread(thread));
                Some(Content::Event { thread, details: self.details(event.details)? })
            }),
        };
        content.unwrap_or(Content::Unknown)
    }

    pub fn owner(&mut self, owner: Owner) -> Owner {
        match owner {
            Owner::Process(process) => Owner::Process(self.process(process)),
            Owner::Thread(thread) => Owner::Thread(self.thread(thread)),
            Owner::Machine(_) | Owner::Cpu(_) => owner,
        }
    }

    pub fn thread(&mut self, id: ThreadId) -> ThreadId {
        if self.defined.insert(Thing::Thread(id)) {
            let (strings, thread) = (&self.model.strings, &self.model.threads[id]);
            let earlier_names = thread.earlier_names.iter();
            let saved = SavedThread {
                id,
                process: self.process(thread.process),
                tid: thread.tid,
                name: strings[thread.name].to_owned(),
                earlier_names: earlier_names
                    .map(|&(until, name)| (until - self.origin, strings[name].to_owned()))
                    .collect(),
                born: thread.born.map(|time| time - self.origin),
                died: thread.died.map(|time| time - self.origin),
                creator: thread.creator,
            };
            self.add(Definition::Thread(saved));
        }
        id
    }

    fn process(&mut self, id: ProcessId) -> ProcessId {
        if self.defined.insert(Thing::Process(id)) {
            let process = &self.model.processes[id];
            self.add(Definition::Process(SavedProcess {
                id,
                source: process.source,
                pid: process.pid,
                name: self.model.strings[process.name].to_owned(),
                parent: process.parent,
                is_target: process.is_target,
                is_recorder: process.is_recorder,
            }));
        }
        id
    }

    pub fn label(&mut self, id: LabelId) -> LabelId {
        if self.defined.insert(Thing::Label(id)) {
            let label = self.model.labels[id];
            let [category, name] =
                [label.category, label.name].map(|text| self.model.strings[text].to_owned());
            self.add(Definition::Label { id, kind: label.kind, category, name });
        }
        id
    }

    fn details(&mut self, id: BlobId) -> Option<Details> {
        self.model.details(id).inspect(|details| _ = self.label(details.label))
    }

    fn state(&mut self, state: ThreadState) -> ThreadState {
        if let ThreadState::Waiting { reason: WaitReason::Woken(Some(waker)), .. } = state {
            match waker {
                Waker::Thread(thread) => _ = self.thread(thread),
                Waker::Interrupt { label, .. } => _ = self.label(label),
            }
        }
        state
    }

    fn stack(&mut self, innermost: StackId) -> StackId {
        let (mut new, mut id) = (Vec::new(), innermost);
        while let Some((caller, frame)) = self.model.stacks.split(id)
            && self.defined.insert(Thing::Stack(id))
        {
            new.push(Definition::Stack { id, caller, frame: self.frame(frame) });
            id = caller;
        }
        new.into_iter().rev().for_each(|definition| self.add(definition));
        innermost
    }

    fn frame(&mut self, innermost: FrameId) -> FrameId {
        let (model, mut new, mut next) = (self.model, Vec::new(), Some(innermost));
        while let Some(id) = next.filter(|&id| self.defined.insert(Thing::Frame(id))) {
            let frame = model.stacks.frames()[id];
            new.push(Definition::Frame(SavedFrame {
                id,
                function: model.function_name(frame.function).to_owned(),
                module: model.function_module(frame.function).to_owned(),
                kind: model.stacks.functions()[frame.function].kind,
                file: model.strings[frame.file].to_owned(),
                line: frame.line,
                inlined_into: frame.inlined_into,
            }));
            next = frame.inlined_into;
        }
        new.into_iter().rev().for_each(|definition| self.add(definition));
        innermost
    }
}

pub fn push_line(lines: &mut String, value: &impl Serialize) {
    lines.push_str(&serde_json::to_string(value).expect("it is plain data"));
    lines.push('\n');
}
