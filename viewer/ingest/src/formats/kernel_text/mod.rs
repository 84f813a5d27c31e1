//! Kernel events that were printed as text, by ftrace or by `perf script`, to the model.
//!
//! Text does not say which events were recorded, and what a missing event means depends on that.
//! So lines wait in a window, which also puts them in order.

mod markers;
mod printed;
mod timeline;

pub(super) use markers::Marker;
use printed::Meaning;
use ringscope_model::limits::MAX_CPUS;
use ringscope_model::time::TimeNs;
use ringscope_model::{
    DiagnosticKind, LabelId, LabelKind, Model, SampledEventId, StackId, StrId, ThreadId,
};
use rustc_hash::FxHashMap;
use timeline::Timeline;

use super::file::shifted;
use super::kernel_calls::{self, KernelCalls};
use super::{File, OwnClock};
use crate::kernel::{Action, KernelEvent, Origin};

/// Half of the window is let go whenever it holds this many lines.
const WINDOW_LINES: usize = 1 << 17;

pub(super) struct KernelText {
    pub file: File,
    /// As `uname -m` prints it, if the file says.
    pub arch: String,
    /// What to add to the file's times, once that is settled.
    pub offset_ns: Option<i64>,
    /// Its lines are not counted as the events of their source.
    pub is_attached: bool,
    /// Names and ids on a line are those at its time, and it may have been recorded for some tasks.
    is_from_perf: bool,
    kinds: Vec<Kind>,
    kind_indices: FxHashMap<String, usize>,
    window: Vec<Pending>,
    /// By CPU: the time of its last line, and whether events were lost since.
    cpus: FxHashMap<u32, (i64, bool)>,
    timeline: Option<Timeline>,
    calls: KernelCalls,
    undecodable: u64,
}

/// The columns that come before an event's own text.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'a> {
    /// Empty if not known.
    pub task_name: &'a str,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub cpu: Option<u32>,
    pub time_ns: i64,
    pub in_interrupt: bool,
}

struct Kind {
    /// As the file has it.
    name: String,
    /// With its system.
    full_name: String,
    label: LabelId,
    meaning: Meaning,
    has_partner: bool,
    new_count: u64,
}

/// A line that waits in the window.
pub(super) struct Pending {
    time_ns: i64,
    cpu: Option<u32>,
    kind: usize,
    task_name: StrId,
    pub event: KernelEvent,
    pub extra: Extra,
}

#[derive(Clone, Copy)]
pub(super) enum Extra {
    Nothing,
    Marker(Marker),
    Sample {
        event: SampledEventId,
        stack: StackId,
        weight: u64,
    },
    /// These two stand for no line.
    GapBegin,
    GapEnd,
}

impl KernelText {
    pub fn new(file: File, is_from_perf: bool) -> Self {
        Self {
            file,
            arch: String::new(),
            offset_ns: None,
            is_attached: false,
            is_from_perf,
            kinds: Vec::new(),
            kind_indices: FxHashMap::default(),
            window: Vec::new(),
            cpus: FxHashMap::default(),
            timeline: None,
            calls: KernelCalls::default(),
            undecodable: 0,
        }
    }

    /// Adds the event called `name`, with or without its system. The caller may add to it.
    pub fn add(
        &mut self,
        model: &mut Model,
        context: &Context<'_>,
        name: &str,
        body: &str,
    ) -> &mut Pending {
        if self.window.len() >= WINDOW_LINES {
            self.release(model, WINDOW_LINES / 2);
        }
        let Context { time_ns, in_interrupt, pid, tid, .. } = *context;
        let cpu = context.cpu.filter(|&cpu| cpu < MAX_CPUS);
        if let Some((before_ns, true)) = cpu.and_then(|cpu| self.cpus.insert(cpu, (time_ns, false)))
        {
            self.window.push(Pending::without_line(before_ns.min(time_ns), cpu, Extra::GapBegin));
            self.window.push(Pending::without_line(time_ns, cpu, Extra::GapEnd));
        }
        let index = self.count(model, name);
        let kind = &self.kinds[index];
        let action = kind.meaning.action(body, &self.arch, model);
        self.undecodable += u64::from(action.is_none());
        let local = pid.zip(tid).filter(|&(pid, tid)| pid != 0 && tid != 0);
        let event = KernelEvent {
            origin: Origin { local, kernel_tid: tid, in_interrupt },
            action: action.unwrap_or(Action::Instant),
            label: Some(kind.label),
            details: model.keeps_events.then(|| model.add_printed_details(kind.label, cpu, body)),
        };
        let task_name = model.strings.intern(context.task_name);
        self.window.push_mut(Pending {
            time_ns,
            cpu,
            kind: index,
            task_name,
            event,
            extra: Extra::Nothing,
        })
    }

    /// As [`add`](Self::add), for a line of the function tracer.
    pub fn add_call(&mut self, model: &mut Model, context: &Context<'_>, name: &str, body: &str) {
        self.add(model, context, name, "");
        let names = kernel_calls::parse(model, body);
        if let Some(line) = self.window.last_mut() {
            self.calls.describe(model, &mut line.event, line.cpu, names);
        }
    }

    /// The line that was added last.
    pub fn newest(&mut self) -> Option<&mut Pending> {
        self.window.last_mut()
    }

    /// Counts a line of the event called `name`, and returns the index of its kind.
    pub fn count(&mut self, model: &mut Model, name: &str) -> usize {
        let index = self.kind_indices.get(name).copied().unwrap_or_else(|| {
            let (given_system, short_name) = name.split_once(':').unwrap_or(("", name));
            let system =
                if given_system.is_empty() { printed::system_of(name) } else { given_system };
            self.kinds.push(Kind {
                name: name.to_owned(),
                full_name: format!("{system}:{short_name}"),
                label: model.label(LabelKind::Event, given_system, short_name),
                meaning: Meaning::new(system, short_name, model),
                has_partner: false,
                new_count: 0,
            });
            self.kind_indices.insert(name.to_owned(), self.kinds.len() - 1);
            self.kinds.len() - 1
        });
        self.kinds[index].new_count += 1;
        index
    }

    /// Events of `cpu` were lost before its next line.
    pub fn add_loss(&mut self, model: &mut Model, cpu: Option<u32>, count: u64) {
        let source = self.file.source(model);
        let source = &mut model.sources[source];
        source.lost = source.lost.saturating_add(count);
        if let Some(cpu) = cpu.filter(|&cpu| cpu < MAX_CPUS) {
            let lost = source.lost_by_cpu.entry(cpu).or_default();
            *lost = lost.saturating_add(count);
            self.cpus.entry(cpu).and_modify(|(_, follows_loss)| *follows_loss = true);
        }
    }

    /// For lines that need no window: their time on the timeline, and their thread.
    pub fn locate(
        &mut self,
        model: &mut Model,
        context: &Context<'_>,
    ) -> (TimeNs, Option<ThreadId>) {
        let name = model.strings.intern(context.task_name);
        let timeline = self.start(model, context.time_ns);
        let origin = Origin { kernel_tid: context.tid, ..Origin::default() };
        let time = shifted(context.time_ns, timeline.offset_ns);
        (time, timeline.thread(model, time, &origin, name, false))
    }

    fn start(&mut self, model: &mut Model, first_ns: i64) -> &mut Timeline {
        self.timeline.get_or_insert_with(|| {
            let first_ns = self.window.iter().map(|line| line.time_ns).fold(first_ns, i64::min);
            let place = || self.file.place(model, OwnClock::from_first_time(first_ns), first_ns);
            let offset_ns = self.offset_ns.unwrap_or_else(place);
            let source = self.file.source(model);
            Timeline::new(model, source, shifted(first_ns, offset_ns), offset_ns, self.is_from_perf)
        })
    }

    /// Lets the oldest `count` lines go.
    fn release(&mut self, model: &mut Model, count: usize) {
        let source = self.file.source(model);
        for kind in self.kinds.iter_mut().filter(|kind| kind.new_count > 0 && !self.is_attached) {
            model.sources[source].count_events(&kind.name, std::mem::take(&mut kind.new_count));
        }
        self.window.sort_by_key(|line| line.time_ns);
        let Some(first) = self.window.first() else { return };
        self.start(model, first.time_ns);
        if let Some(timeline) = &mut self.timeline {
            timeline.learn_coverage(&mut self.kinds, &self.window);
            for line in self.window.drain(..count) {
                timeline.apply(model, &self.kinds, line);
            }
            model.cover(timeline.now);
        }
    }

    pub fn finish(&mut self, model: &mut Model) {
        use DiagnosticKind::{LostEvents, Reordered, Unclosed, Undecodable};
        self.release(model, self.window.len());
        let source = self.file.source(model);
        let (unclosed, reordered) =
            self.timeline.as_mut().map_or((0, 0), |it| (it.finish(model), it.reordered));
        let findings = [
            (
                LostEvents,
                model.sources[source].lost,
                "events were lost; record with a larger buffer",
            ),
            (
                Undecodable,
                self.undecodable,
                "events lack their usual fields, and are shown as instants",
            ),
            (Unclosed, unclosed, "spans have no end, and reach to that of the trace"),
            (Reordered, reordered, "events came long after newer ones, and were moved up to those"),
        ];
        for (kind, count, message) in findings {
            self.file.note(model, kind, count, message);
        }
    }
}

impl Pending {
    fn without_line(time_ns: i64, cpu: Option<u32>, extra: Extra) -> Self {
        let event = KernelEvent {
            origin: Origin::default(),
            action: Action::Instant,
            label: None,
            details: None,
        };
        Self { time_ns, cpu, kind: 0, task_name: StrId::default(), event, extra }
    }
}
