//! All of an excerpt's frame but its lanes and rows: tasks, names, stacks, tracks and lists.

use std::mem::take;

use ringscope_model::limits::MAX_CPUS;
use ringscope_model::{
    CommandLine, Cpu, Flow, FrameName, Gap, Model, Owner, Process, ProcessChangeKind, Source,
    SourceId, Thread, Throttling, TrackId, TrackKind,
};
use ringscope_protocol::excerpt::{
    Excerpt, OwnerKind, SavedCpu, SavedDiagnostic, SavedFlow, SavedFrame, SavedGap, SavedLabel,
    SavedProcess, SavedSource, SavedStack, SavedThread, SavedThrottling, SavedTrack,
    SavedTrackKind,
};

use super::ids::ExcerptIds;
use super::tables;

/// Returns how many items it had to skip. `file` is the source that the excerpt itself has.
pub fn define_all(
    excerpt: &mut Excerpt,
    ids: &mut ExcerptIds,
    file: SourceId,
    model: &mut Model,
) -> u64 {
    excerpt.counters.drain(..).map(tables::counter).for_each(|it| _ = model.totals.add_counter(it));
    excerpt.timers.drain(..).map(tables::timer).for_each(|it| _ = model.totals.add_timer(it));
    let mut reader = DefinitionReader { ids, model, skipped: 0 };
    take(&mut excerpt.sources).into_iter().for_each(|source| reader.source(source, file));
    reader.each(&excerpt.cpus, DefinitionReader::cpu);
    reader.each(&excerpt.processes, DefinitionReader::process);
    reader.each(&excerpt.threads, DefinitionReader::thread);
    reader.each(&excerpt.labels, DefinitionReader::label);
    reader.each(&excerpt.frames, DefinitionReader::frame);
    reader.each(&excerpt.stacks, DefinitionReader::stack);
    reader.each(&excerpt.tracks, DefinitionReader::track);
    reader.each(&excerpt.flows, DefinitionReader::flow);
    reader.each(&excerpt.gaps, DefinitionReader::gap);
    reader.each(excerpt.throttlings.as_deref().unwrap_or_default(), DefinitionReader::throttling);
    reader.each(&excerpt.diagnostics, DefinitionReader::diagnostic);
    reader.skipped
}

struct DefinitionReader<'a> {
    ids: &'a mut ExcerptIds,
    model: &'a mut Model,
    skipped: u64,
}

impl DefinitionReader<'_> {
    fn each<T>(&mut self, items: &[T], define: fn(&mut Self, &T) -> Option<()>) {
        for item in items {
            self.skipped += u64::from(define(self, item).is_none());
        }
    }

    /// The first takes the place of the file's own, which says nothing.
    fn source(&mut self, saved: SavedSource, own: SourceId) {
        let (saved_id, file) = (saved.id, &mut self.model.sources[own]);
        let source = tables::source(saved, file);
        let id = if self.ids.sources.is_empty() {
            let is_broken = file.is_broken || source.is_broken;
            *file = Source { file_bytes: file.file_bytes, is_broken, ..source };
            own
        } else {
            self.model.sources.push(source)
        };
        self.ids.sources.insert(saved_id, id);
    }

    fn cpu(&mut self, saved: &SavedCpu) -> Option<()> {
        let SavedCpu { number, sees_all_tasks, .. } = *saved;
        let source = self.ids.sources.get(saved.source).filter(|_| number < MAX_CPUS)?;
        let cpu = Cpu { source, number, runs: None, interrupts: None, sees_all_tasks };
        self.ids.cpus.insert(saved.id, self.model.cpus.push(cpu));
        Some(())
    }

    fn process(&mut self, saved: &SavedProcess) -> Option<()> {
        let Self { ids, model, .. } = self;
        let process = Process {
            source: ids.sources.get(saved.source)?,
            pid: saved.pid,
            name: model.strings.intern(&saved.name),
            parent: saved.parent.and_then(|parent| ids.processes.get(parent)),
            is_target: saved.is_target,
            is_recorder: saved.is_recorder,
            command_lines: (saved.command_lines.iter().flatten())
                .map(|it| {
                    CommandLine::new(
                        ids.time(it.since_ns),
                        ProcessChangeKind(it.kind),
                        &it.arguments,
                    )
                })
                .collect(),
            exit_status: saved.exit_status,
        };
        ids.processes.insert(saved.id, model.tasks.add_process(process));
        Some(())
    }

    fn thread(&mut self, saved: &SavedThread) -> Option<()> {
        let Self { ids, model, .. } = self;
        let thread = Thread {
            process: ids.processes.get(saved.process)?,
            tid: saved.tid,
            name: model.strings.intern(&saved.name),
            earlier_names: (saved.earlier_names.iter())
                .map(|it| (ids.time(it.until_ns), model.strings.intern(&it.name)))
                .collect(),
            born: saved.born_ns.map(|time| ids.time(time)),
            died: saved.died_ns.map(|time| ids.time(time)),
            creator: saved.creator.and_then(|creator| ids.threads.get(creator)),
            states: None,
        };
        ids.threads.insert(saved.id, model.tasks.add_thread(thread));
        Some(())
    }

    fn label(&mut self, saved: &SavedLabel) -> Option<()> {
        let label = self.model.label(tables::label_kind(saved.kind)?, &saved.category, &saved.name);
        self.ids.labels.insert(saved.id, label);
        Some(())
    }

    fn frame(&mut self, saved: &SavedFrame) -> Option<()> {
        let name = FrameName {
            function: &saved.function,
            module: &saved.module,
            kind: tables::code_kind(saved.kind)?,
            file: &saved.file,
            line: saved.line,
            address: saved.address,
            build_id: &saved.build_id,
            inlined_into: saved.inlined_into.and_then(|outer| self.ids.frames.get(outer)),
        };
        self.ids.frames.insert(saved.id, self.model.frame(&name));
        Some(())
    }

    fn stack(&mut self, saved: &SavedStack) -> Option<()> {
        let (caller, frame) = (self.ids.stack(saved.caller)?, self.ids.frames.get(saved.frame)?);
        self.ids.stacks.insert(saved.id, self.model.stacks.push(caller, frame));
        Some(())
    }

    fn track(&mut self, saved: &SavedTrack) -> Option<()> {
        let Self { ids, model, .. } = self;
        let owner = match saved.owner_kind {
            OwnerKind::Machine => Owner::Machine(ids.sources.get(saved.owner)?),
            OwnerKind::Cpu => Owner::Cpu(ids.cpus.get(saved.owner)?),
            OwnerKind::Process => Owner::Process(ids.processes.get(saved.owner)?),
            OwnerKind::Thread => Owner::Thread(ids.threads.get(saved.owner)?),
            _ => return None,
        };
        let next = Some(TrackId(model.tracks.len() as u32));
        let kind = match (saved.kind, owner) {
            _ if model.is_overfull() => return None,
            (SavedTrackKind::Cpu, Owner::Cpu(cpu)) => {
                model.cpus[cpu].runs = next;
                TrackKind::Cpu
            }
            (SavedTrackKind::Interrupts, Owner::Cpu(cpu)) => {
                model.cpus[cpu].interrupts = next;
                TrackKind::Spans
            }
            (SavedTrackKind::ThreadStates, Owner::Thread(thread)) => {
                model.tasks[thread].states = next;
                TrackKind::ThreadStates
            }
            (SavedTrackKind::Spans, _) => TrackKind::Spans,
            (SavedTrackKind::Instants, _) => TrackKind::Instants,
            (SavedTrackKind::Counter, _) => TrackKind::Counter {
                unit: tables::unit(saved.unit)?,
                cumulative: saved.is_cumulative,
            },
            _ => return None,
        };
        ids.tracks.insert(saved.id, model.add_track(kind, owner, &saved.name));
        Some(())
    }

    fn flow(&mut self, saved: &SavedFlow) -> Option<()> {
        let end = |thread, time| Some((self.ids.threads.get(thread)?, self.ids.time(time)));
        let (from, to) =
            (end(saved.from_thread, saved.from_ns)?, end(saved.to_thread, saved.to_ns)?);
        self.model.flows.push(Flow { label: self.ids.labels.get(saved.label)?, from, to });
        Some(())
    }

    fn gap(&mut self, saved: &SavedGap) -> Option<()> {
        self.model.gaps.push(Gap {
            source: self.ids.sources.get(saved.source)?,
            cpu: saved.cpu.and_then(|cpu| self.ids.cpus.get(cpu)),
            range: self.ids.range(&saved.range),
            reason: tables::gap_reason(saved.reason)?,
        });
        Some(())
    }

    fn throttling(&mut self, saved: &SavedThrottling) -> Option<()> {
        let threads: Vec<_> =
            saved.threads.iter().map(|&id| self.ids.threads.get(id)).collect::<Option<_>>()?;
        let source = self.model.tasks.process_of(*threads.first()?).source;
        let SavedThrottling { quota_ns, period_ns, mean_ns, .. } = *saved;
        let (range, cgroup) =
            (self.ids.range(&saved.range), self.model.strings.intern(&saved.cgroup));
        let throttling = Throttling { range, cgroup, quota_ns, period_ns, mean_ns, threads };
        self.model.throttlings.add(source, throttling);
        Some(())
    }

    fn diagnostic(&mut self, saved: &SavedDiagnostic) -> Option<()> {
        let range = saved.range.as_ref().map(|range| self.ids.range(range));
        let kind = tables::diagnostic_kind(saved.kind)?;
        self.model.diagnostics.add(kind, saved.count, range, &saved.message);
        Some(())
    }
}
