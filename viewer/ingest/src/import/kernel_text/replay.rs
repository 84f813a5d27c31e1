//! The lines that leave the sorter go to the driver, with the names and stacks that text adds.

use std::collections::BTreeSet;

use ringscope_model::time::TimeNs;
use ringscope_model::{Model, SourceId, StrId, ThreadId};

use super::line::{DecodedLine, LineStack};
use super::observed::{Observed, Printer};
use crate::import::file::shifted;
use crate::kernel::{
    Action, Driver, EventOrigin, KernelEvent, SampleQueue, Step, Switches, TaskTracker,
    stream_of_cpu,
};

/// perf gives this name to the child that is about to become its command.
const PERF_COMMAND: &[u8] = b"perf-exec";

pub(super) struct TextReplay {
    pub offset_ns: i64,
    pub driver: Driver,
    samples: SampleQueue,
    printer: Printer,
    known_cpus: BTreeSet<u32>,
}

impl TextReplay {
    pub fn new(
        model: &mut Model,
        source: SourceId,
        (first_ns, offset_ns): (i64, i64),
        printer: Printer,
    ) -> Self {
        let start = shifted(first_ns, offset_ns);
        model.cover(start);
        Self {
            offset_ns,
            driver: Driver::new(model, source, start, TaskTracker::new(source, false, None)),
            samples: SampleQueue::default(),
            printer,
            known_cpus: BTreeSet::new(),
        }
    }

    pub fn learn_coverage(&mut self, model: &mut Model, observed: &mut Observed) {
        observed.add_to(&mut self.driver.kernel.coverage, self.printer);
        for number in observed.cpus().into_iter().filter(|&cpu| self.known_cpus.insert(cpu)) {
            self.driver.kernel.cpu(model, number);
            if observed.has_wrapped {
                self.driver.begin_overwritten(model, number);
            }
        }
    }

    pub fn apply(&mut self, model: &mut Model, time_ns: i64, line: &DecodedLine) {
        let time = shifted(time_ns, self.offset_ns);
        let now = self.driver.now().max(time);
        if let Step::Event(event) = &line.step {
            let thread = self.thread_of_event(model, now, event, line.task_name);
            if let Some(stack) = line.stack {
                let thread = thread.unwrap_or_else(|| self.driver.kernel.tasks.idle_thread(model));
                match stack {
                    LineStack::Sample(sample) => self.samples.add(model, thread, now, sample),
                    LineStack::Deferred(cookie, stack) => {
                        self.samples.add_user_stack(model, thread, cookie, stack)
                    }
                }
            }
        }
        let cpu = line.cpu.and_then(|number| self.driver.kernel.cpu(model, number));
        self.driver.apply(model, (stream_of_cpu(line.cpu), cpu), time, &line.step);
    }

    fn thread_of_event(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        event: &KernelEvent,
        task_name: StrId,
    ) -> Option<ThreadId> {
        let coverage = &self.driver.kernel.coverage;
        let (is_per_task, has_switches) =
            (coverage.is_per_task(), coverage.switches() == Switches::All);
        let (name, is_current) = match &event.action {
            Action::Switch { prev, .. } if event.origin.kernel_tid == Some(prev.kernel_tid) => {
                (model.strings.intern_bytes(prev.name()), true)
            }
            _ => (task_name, self.printer == Printer::Perf && !has_switches),
        };
        let thread = self.thread(model, time, &event.origin, name, is_current);
        let command = event.action.scheduled_task().filter(|task| task.name() == PERF_COMMAND);
        let command = command.and_then(|task| self.driver.kernel.tasks.subject(model, task));
        for target in command.into_iter().chain(thread.filter(|_| is_per_task)) {
            let process = model.tasks[target].process;
            model.tasks[process].is_target = true;
        }
        thread
    }

    /// A name that is not known to be current serves only a thread that has none.
    pub fn thread(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        origin: &EventOrigin,
        name: StrId,
        is_current: bool,
    ) -> Option<ThreadId> {
        let thread = self.driver.kernel.tasks.origin(model, origin)?;
        if name != StrId::default() && (is_current || model.tasks[thread].name == StrId::default())
        {
            TaskTracker::change_name(model, time, thread, name);
        }
        Some(thread)
    }

    pub fn finish(&mut self, model: &mut Model) {
        self.samples.finish(model);
        self.driver.finish(model, self.driver.now());
    }
}
