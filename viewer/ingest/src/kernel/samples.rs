//! Sampled stacks of any of perf's formats, on their way into the model.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ringscope_model::time::TimeNs;
use ringscope_model::{Model, SampledEventId, StackId, ThreadId};

/// The event of `perf record --off-cpu`. Its period is the time that a stack spent off the CPU.
pub(crate) const OFF_CPU_EVENT: &str = "offcpu-time";

/// How the PMUs of cores are called where a processor has several kinds.
const CORE_PMUS: [&str; 4] = ["cpu_", "armv8_", "armv9_", "apple_"];

/// One event is opened once for each kind of core, and makes one profile: `cpu_atom/cycles/P` and
/// `cpu_core/cycles/P` are both `cycles:P`. A raw code means something else on each kind.
pub(crate) fn profile_name(event: &str) -> Cow<'_, str> {
    let merged = || {
        let (pmu, rest) = event.split_once('/')?;
        let (terms, modifiers) = rest.split_once('/')?;
        let name = terms.split(',').next().filter(|name| !name.contains('='))?;
        let colon = if modifiers.is_empty() { "" } else { ":" };
        let is_core = CORE_PMUS.iter().any(|start| pmu.starts_with(start));
        is_core.then(|| format!("{name}{colon}{}", modifiers.trim_start_matches(':')))
    };
    merged().map_or(Cow::Borrowed(event), Cow::Owned)
}

#[derive(Clone, Copy)]
pub(crate) struct StackSample {
    pub event: SampledEventId,
    pub stack: StackId,
    pub weight: u64,
    /// The stack is the kernel's part alone. The rest follows under this cookie, when the thread
    /// returns to user space.
    pub deferred: Option<u64>,
}

/// Holds back the samples whose user stack is deferred.
#[derive(Default)]
pub(crate) struct SampleQueue(BTreeMap<ThreadId, Vec<(TimeNs, StackSample)>>);

impl SampleQueue {
    #[inline]
    pub fn add(&mut self, model: &mut Model, thread: ThreadId, time: TimeNs, sample: StackSample) {
        // The thread has been back in user space, so what it was to write there is lost.
        let has_moved_on = |(_, earlier): &(TimeNs, StackSample)| match sample.deferred {
            Some(_) => sample.deferred != earlier.deferred,
            None => sample.event == earlier.event,
        };
        if self.0.get(&thread).and_then(|waiting| waiting.last()).is_some_and(has_moved_on) {
            self.release(model, thread, None);
        }
        match sample.deferred {
            Some(_) => self.0.entry(thread).or_default().push((time, sample)),
            None => model.add_sample(sample.event, thread, time, sample.stack, sample.weight),
        }
    }

    pub fn add_user_stack(
        &mut self,
        model: &mut Model,
        thread: ThreadId,
        cookie: u64,
        stack: StackId,
    ) {
        self.release(model, thread, Some((cookie, stack)));
    }

    pub fn finish(&mut self, model: &mut Model) {
        while let Some(&thread) = self.0.keys().next() {
            self.release(model, thread, None);
        }
    }

    fn release(&mut self, model: &mut Model, thread: ThreadId, user: Option<(u64, StackId)>) {
        for (time, sample) in self.0.remove(&thread).unwrap_or_default() {
            let cut_short = model.cut_short_stack();
            let user = user.filter(|&(cookie, _)| Some(cookie) == sample.deferred);
            let split = |stack| model.stacks.split(stack).filter(|_| stack != cut_short);
            let calls = std::iter::successors(split(sample.stack), |&(caller, _)| split(caller));
            let calls: Vec<_> = calls.collect();
            let root = user.map_or(cut_short, |(_, stack)| stack);
            let stack = calls.iter().rfold(root, |stack, call| model.stacks.push(stack, call.1));
            model.add_sample(sample.event, thread, time, stack, sample.weight);
        }
    }
}
