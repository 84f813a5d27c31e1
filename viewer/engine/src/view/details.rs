//! Everything that is known about one item.

use ringscope_analysis::late::{self, LongSleeps};
use ringscope_model::store::{Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    CpuId, CpuRun, LabelId, Model, Owner, PROCESS_TREE_TRACK, StackId, TREE_TRACK, ThreadId,
    ThreadState, Track, TrackId, TrackKind, WaitReason, Waker, format, naming,
};
use serde::{Deserialize, Serialize};

use super::{Found, Item, Query};

/// Of those that held a CPU during one wait, and of the threads of one process.
const MAX_LISTED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetDetails(pub Item);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemDetails {
    pub title: String,
    /// Whose it is.
    pub subtitle: String,
    /// Each with its heading.
    pub sections: Vec<(String, Vec<Fact>)>,
    /// From whoever woke the thread, or along the span's flows.
    pub arrows: Vec<Arrow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub name: String,
    pub value: FactValue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FactValue {
    Text(String),
    Duration(i64),
    Time(TimeNs),
    /// A number, and its unit.
    Quantity(f64, String),
    /// Text that leads to another item.
    Link(String, Found),
    /// A numeric field of the events with this label, which can be plotted.
    Field(String, LabelId),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrow {
    pub from: TrackPoint,
    pub to: TrackPoint,
}

/// A moment in one lane of a track.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackPoint {
    pub track: TrackId,
    pub lane: u32,
    pub time: TimeNs,
}

struct ItemDetailsBuilder<'a> {
    model: &'a Model,
    item: Item,
    row: Row,
    details: ItemDetails,
}

impl Query for GetDetails {
    type Answer = Option<ItemDetails>;

    fn answer(&self, model: &Model) -> Option<ItemDetails> {
        let (track, row) = self.0.read(model)?;
        let title = match (track.kind, row.label()) {
            (TrackKind::Instants, Some(label)) => model.full_label_name(label),
            _ => naming::row_name(model, track, &row).into_owned(),
        };
        let details = ItemDetails {
            title,
            subtitle: naming::owner_name(model, track.owner),
            ..ItemDetails::default()
        };
        let mut builder = ItemDetailsBuilder { model, item: self.0, row, details };
        builder.add(
            "When",
            if row.len_ns() > 0 { "Start" } else { "Time" },
            FactValue::Time(row.start),
        );
        if row.len_ns() > 0 {
            builder.add("When", "Duration", FactValue::Duration(row.len_ns()));
        }
        match (track.kind, track.owner) {
            (TrackKind::Cpu, _) => _ = builder.run(),
            (TrackKind::ThreadStates, Owner::Thread(thread)) => _ = builder.state(thread, self.0),
            (TrackKind::Spans | TrackKind::Instants, _) => _ = builder.span(track),
            (TrackKind::Counter { .. }, _) => {
                builder.add(
                    "Counter",
                    "Value",
                    FactValue::Quantity(row.number(), naming::unit_name(track.kind).into()),
                );
            }
            (TrackKind::Samples, _) => builder.stack("Stack, innermost first", row.stack()),
            (TrackKind::ThreadStates, _) => {}
        }
        Some(builder.details)
    }
}

/// Each method tells as much as it can, and returns `None` where the recording knows no more.
impl ItemDetailsBuilder<'_> {
    fn run(&mut self) -> Option<()> {
        let thread = CpuRun::from_row(&self.row)?.thread;
        let state = Found::at(self.model, self.model.tasks[thread].states?, 0, self.row.start)?;
        self.state(thread, state.item)
    }

    fn state(&mut self, thread: ThreadId, item: Item) -> Option<()> {
        let (model, (_, row)) = (self.model, item.read(self.model)?);
        let own = Found { item, range: row.range() };
        self.link(
            "Who",
            "Thread",
            naming::owner_name(model, Owner::Thread(thread)),
            (item != self.item).then_some(own),
        );
        self.text(
            "Who",
            "Process",
            naming::owner_name(model, Owner::Process(model.tasks[thread].process)),
        );
        match ThreadState::from_row(&row) {
            ThreadState::Running { cpu, priority, .. } => {
                self.cpu("Who", "Ran on", cpu, row.start);
                if let Some(priority) = priority {
                    self.text("Who", "Priority", priority_text(priority));
                }
                if let Some((_, before)) = item.step(-1).and_then(|item| item.read(model))
                    && before.class.is_waiting_for_cpu()
                    && before.end == row.start
                {
                    self.add(
                        "Scheduling",
                        "Waited for the CPU",
                        FactValue::Duration(before.len_ns()),
                    );
                    self.waker(&before, row.start);
                }
                let (next, (_, after)) = (item.step(1)?, item.step(1)?.read(model)?);
                self.link(
                    "Scheduling",
                    "Afterwards",
                    naming::state_name(after.class).into(),
                    next.find(model),
                );
            }
            ThreadState::Waiting { cpu, .. } => {
                self.waker(&row, row.start);
                self.cpu("Scheduling", "Waited for", cpu?, row.start);
                self.holders(thread, row.range());
            }
            ThreadState::Sleeping | ThreadState::Uninterruptible => {
                self.long_sleep(thread, &row);
                _ = self.waker(&item.step(1)?.read(model)?.1, row.end)
            }
            ThreadState::Unknown => {
                self.text("Scheduling", "Why", "Events were lost, or not recorded".into())
            }
        }
        Some(())
    }

    /// Who had the CPU during a wait for it, each with its share.
    fn holders(&mut self, thread: ThreadId, wait: TimeRange) {
        let (model, causes) = (self.model, late::explain(self.model, thread, wait).causes);
        let amount = |ns: i64| {
            let share = format::percent(ns as f64 / wait.len_ns() as f64);
            format!("{share}, {}", format::duration(ns))
        };
        let (listed, rest) = causes.split_at(causes.len().min(MAX_LISTED));
        for cause in listed {
            let holder = cause.thread.filter(|&holder| holder != thread);
            let name = holder
                .map_or(cause.text.clone(), |it| naming::owner_name(model, Owner::Thread(it)));
            let run = holder.and_then(|holder| {
                let track = model.tasks[holder].states?;
                let run = model.tracks[track]
                    .lane()
                    .rows(wait)
                    .find(|row| row.class == Class::Running)?;
                Found::at(model, track, 0, run.start)
            });
            self.link("Held by", &amount(cause.ns), name, run);
        }
        if !rest.is_empty() {
            let ns = rest.iter().map(|cause| cause.ns).sum();
            self.text("Held by", &amount(ns), format!("{} others", rest.len()));
        }
    }

    fn process_threads(&mut self) -> Option<()> {
        let (model, life) = (self.model, self.row.range());
        let fields = model.details.get(self.row.details()?)?.fields;
        let pid = fields.iter().find(|(name, _)| name == "pid")?.1.number()? as u32;
        let threads = model.tasks.threads().iter().filter(|&(id, thread)| {
            model.tasks.process_of(id).pid == pid && !thread.life_in(life).is_empty()
        });
        let threads = threads
            .filter_map(|(id, it)| Some((id, Found::from_time(model, it.states?, 0, life.start)?)));
        self.threads(&threads.collect::<Vec<_>>());
        Some(())
    }

    /// From a bar in Git's tree to the same span on its thread, and to the threads beside that.
    fn git_threads(&mut self) -> Option<()> {
        let (model, row) = (self.model, self.row);
        let span_tracks = || {
            model.tracks.iter().filter_map(|(id, track)| match (track.kind, track.owner) {
                (TrackKind::Spans, Owner::Thread(thread)) => Some((id, track, thread)),
                _ => None,
            })
        };
        let (main, own) = span_tracks().find_map(|(id, track, thread)| {
            let mut spans = (0..track.lanes().len() as u32)
                .filter_map(|lane| Found::at(model, id, lane, row.start));
            let is_it = |it: &Found| {
                it.range == row.range()
                    && it.item.read(model).is_some_and(|(_, it)| it.value == row.value)
            };
            Some((thread, spans.find(is_it)?))
        })?;
        let others = span_tracks().filter(|&(.., thread)| {
            thread != main && model.tasks[thread].process == model.tasks[main].process
        });
        let others = others.filter_map(|(id, _, thread)| {
            Some((thread, Found::from_time(model, id, 0, row.start)?))
        });
        self.threads(&[(main, own)].into_iter().chain(others).collect::<Vec<_>>());
        Some(())
    }

    fn threads(&mut self, threads: &[(ThreadId, Found)]) {
        for (index, &(thread, found)) in threads.iter().take(MAX_LISTED).enumerate() {
            let name = naming::owner_name(self.model, Owner::Thread(thread));
            self.link("Threads", if index == 0 { "First" } else { "Also" }, name, Some(found));
        }
        if threads.len() > MAX_LISTED {
            self.text("Threads", "Also", format!("{} more", threads.len() - MAX_LISTED));
        }
    }

    fn long_sleep(&mut self, thread: ThreadId, row: &Row) -> Option<()> {
        let sleep = LongSleeps::new(self.model).of(thread, row)?;
        let facts = [
            ("Reason", Some(sleep.reason.to_owned())),
            ("System call", sleep.syscall.map(str::to_owned)),
            ("Resource", sleep.resource.map(str::to_owned)),
            ("Result", sleep.wait.result.map(|result| result.to_string())),
            ("Ended by", sleep.waker.map(|it| naming::owner_name(self.model, Owner::Thread(it)))),
        ];
        for (name, text) in facts.into_iter().filter_map(|(name, text)| Some((name, text?))) {
            self.text("Wait", name, text);
        }
        self.stack("Waited in, innermost first", sleep.wait.details.stack);
        self.stack("The waker's stack", sleep.wait.details.waker_stack);
        Some(())
    }

    /// Names who began the wait `waiting`, and points from there to the item at `to_time`.
    fn waker(&mut self, waiting: &Row, to_time: TimeNs) -> Option<()> {
        let (model, time) = (self.model, waiting.start);
        let ThreadState::Waiting { reason: WaitReason::Woken(Some(waker)), .. } =
            ThreadState::from_row(waiting)
        else {
            return None;
        };
        let (name, track) = match waker {
            Waker::Interrupt { label, cpu } => {
                let name = format!(
                    "{} on {}",
                    model.full_label_name(label),
                    naming::owner_name(model, Owner::Cpu(cpu))
                );
                (name, model.cpus[cpu].interrupts.or(model.cpus[cpu].runs))
            }
            Waker::Thread(thread) => {
                // From a CPU's track the arrow stays among the CPUs, where it is on screen.
                let state = model.states(thread).and_then(|states| states.row_at(time));
                let track = match (
                    state.as_ref().map(ThreadState::from_row),
                    model.tracks[self.item.track].kind,
                ) {
                    (Some(ThreadState::Running { cpu, .. }), TrackKind::Cpu) => {
                        model.cpus[cpu].runs
                    }
                    _ => model.tasks[thread].states,
                };
                (naming::owner_name(model, Owner::Thread(thread)), track)
            }
        };
        self.link(
            "Scheduling",
            "Woken by",
            name,
            track.and_then(|track| Found::at(model, track, 0, time)),
        );
        self.details.arrows.push(Arrow {
            from: TrackPoint { track: track?, lane: 0, time },
            to: TrackPoint { track: self.item.track, lane: 0, time: to_time },
        });
        Some(())
    }

    fn span(&mut self, track: &Track) -> Option<()> {
        let (model, row) = (self.model, self.row);
        let category = &model.strings[model.labels[row.label()?].category];
        if row.len_ns() > 0 {
            self.time_spent(track, row.range());
        }
        match &model.strings[track.name] {
            TREE_TRACK => _ = self.git_threads(),
            PROCESS_TREE_TRACK => _ = self.process_threads(),
            _ => {}
        }
        if !category.is_empty() {
            self.text("Where", "Category", category.into());
        }
        if let Some(parent) = self
            .item
            .lane
            .checked_sub(1)
            .and_then(|depth| Found::at(model, self.item.track, depth, row.start))
        {
            self.link(
                "Where",
                "Inside",
                naming::row_name(model, track, &parent.item.read(model)?.1).into(),
                Some(parent),
            );
        }
        if let Owner::Thread(thread) = track.owner {
            let (flows, left_out) = super::flows::touching(model, thread, row.range());
            if left_out > 0 {
                self.text("Flows", "Left out", format::counted(left_out as u64, "later flow"));
            }
            for (flow, ends_here, other) in flows {
                let (here, there) = (self.item, other.item);
                let (name, from, to) =
                    if ends_here { ("From", there, here) } else { ("To", here, there) };
                let text = format!(
                    "{} in {}",
                    model.label_name(flow.label),
                    naming::owner_name(model, model.tracks[there.track].owner)
                );
                self.link("Flows", name, text, Some(other));
                let spot = |Item { track, lane, .. }, time| TrackPoint { track, lane, time };
                let (from, to) = (spot(from, flow.from.1), spot(to, flow.to.1));
                self.details.arrows.push(Arrow { from, to });
            }
        }
        let details = model.details.get(row.details()?)?;
        if let Some(cpu) = details.cpu {
            self.text("Where", "CPU", cpu.to_string());
        }
        for (name, value) in details.fields {
            let text = value.to_string();
            self.add(
                "Fields",
                &name,
                if value.number().is_some() {
                    FactValue::Field(text, details.label)
                } else {
                    FactValue::Text(text)
                },
            );
        }
        Some(())
    }

    fn stack(&mut self, section: &str, stack: StackId) {
        let model = self.model;
        for frame in model.stacks.walk(stack) {
            let mut text = model.function_name(frame.function).to_owned();
            if frame.line > 0 {
                let file = model.strings[frame.file].rsplit('/').next().unwrap_or_default();
                text += &format!("  {file}:{}", frame.line);
            }
            if frame.inlined_into.is_some() {
                text += "  (inlined)";
            }
            self.text(section, model.function_module(frame.function), text);
        }
    }

    /// Splits a span's time between itself and its children, and between its thread's states.
    fn time_spent(&mut self, track: &Track, range: TimeRange) {
        if let Some(children) = track.lanes().get(self.item.lane as usize + 1) {
            let in_children: i64 = children.totals(range).class_ns.iter().sum();
            self.add("When", "Self", FactValue::Duration(range.len_ns() - in_children));
        }
        if let Owner::Thread(thread) = track.owner
            && let Some(totals) = self.model.states(thread).map(|states| states.totals(range))
        {
            for class in Class::ALL.into_iter().filter(|&class| totals.ns(class) > 0) {
                self.add(
                    "The thread was",
                    naming::state_name(class),
                    FactValue::Duration(totals.ns(class)),
                );
            }
        }
    }

    fn cpu(&mut self, section: &str, name: &str, cpu: CpuId, time: TimeNs) {
        let run = self.model.cpus[cpu].runs.and_then(|runs| Found::at(self.model, runs, 0, time));
        self.link(
            section,
            name,
            naming::owner_name(self.model, Owner::Cpu(cpu)),
            run.filter(|run| run.item != self.item),
        );
    }

    fn link(&mut self, section: &str, name: &str, text: String, target: Option<Found>) {
        match target {
            Some(target) => self.add(section, name, FactValue::Link(text, target)),
            None => self.text(section, name, text),
        }
    }

    fn text(&mut self, section: &str, name: &str, text: String) {
        self.add(section, name, FactValue::Text(text));
    }

    fn add(&mut self, section: &str, name: &str, value: FactValue) {
        let (fact, sections) = (Fact { name: name.into(), value }, &mut self.details.sections);
        match sections.iter_mut().find(|(heading, _)| heading == section) {
            Some((_, facts)) => facts.push(fact),
            None => sections.push((section.into(), vec![fact])),
        }
    }
}

fn priority_text(priority: i16) -> String {
    match priority {
        ..0 => "deadline".into(),
        0..100 => format!("real time {}", 99 - priority),
        _ => format!("nice {}", priority - 120),
    }
}
