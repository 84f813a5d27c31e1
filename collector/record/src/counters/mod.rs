//! Values that are read at intervals: perf counters, and each recorded process's use of the machine.

mod curves;
mod estimate;
mod events;
mod processes;

use std::ops::RangeInclusive;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use ringscope_perf::now_ns;

use crate::cpu_budget::{CpuBudget, thread_cpu_time};
use crate::error::Error;
use crate::process_tree::ProcessTree;
use crate::procfs;
use crate::source::{Context, Emitter, Setup, Source};
use crate::target::{Target, Who};
use crate::threads::{self, lock};
use curves::Curves;
use events::Counters;
use processes::{Choice, Processes};

const DEFAULT_INTERVAL: Duration = Duration::from_millis(100);
const INTERVALS: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_hours(24);
/// Reading `/proc` takes at most one part in this many of a CPU, by default and on request.
/// With many processes their curves get coarser, and the recorder no busier.
const PROC_SHARE_DIVISORS: [u32; 2] = [500, 20];
const PROC_BURST: Duration = Duration::from_millis(15);

/// Counters are read only on request, since they add work to each of the target's switches.
/// A target's processes are also read by default, which costs them nothing.
pub fn prepare(setup: &mut Setup<'_>) -> Result<Option<Box<dyn Source>>, Error> {
    let Setup { options, target, notifier, .. } = *setup;
    let is_asked = !options.counters.is_empty() || options.interval.is_some();
    let has_family = !matches!(target.who, Who::AllTasks) || !options.command.is_empty();
    if !(is_asked || (options.events.is_empty() && has_family)) {
        return Ok(None);
    }
    let interval = options.interval.unwrap_or(DEFAULT_INTERVAL);
    if !INTERVALS.contains(&interval) {
        return Err(Error::refused("the interval between readings must be from 1ms to 24h"));
    }
    let counters = if is_asked && options.counters.is_empty() {
        let (counters, left_out) = Counters::default_set(target);
        if !left_out.is_empty() {
            let names = left_out.join(", ");
            notifier.say(format!("cannot count {names} here; `ringscope doctor` says why"));
        }
        counters
    } else {
        Counters::named(&options.counters, target)?
    };
    let state = State {
        counters,
        processes: None,
        processes_due: Instant::now(),
        budget: CpuBudget::new(PROC_SHARE_DIVISORS[usize::from(is_asked)], PROC_BURST),
        curves: Curves::default(),
        emitter: None,
        enabled: !options.start_disabled,
    };
    let state = Arc::new(Mutex::new(state));
    Ok(Some(Box::new(Readings { state, interval, is_asked, at_exec: false, ticker: None })))
}

struct Readings {
    state: Arc<Mutex<State>>,
    interval: Duration,
    is_asked: bool,
    /// The kernel enables the counters, when the command begins.
    at_exec: bool,
    /// The thread ends when the sender is dropped.
    ticker: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

struct State {
    counters: Counters,
    processes: Option<Processes>,
    processes_due: Instant,
    budget: CpuBudget,
    curves: Curves,
    emitter: Option<Emitter>,
    enabled: bool,
}

impl Source for Readings {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        let mut state = lock(&self.state);
        self.at_exec = state.enabled && matches!(target.who, Who::Command);
        state.counters.open(target, self.at_exec)?;
        let choice = match &target.who {
            Who::AllTasks if self.is_asked => Choice::Active,
            Who::Cgroup { path, .. } => Choice::Cgroup(path.clone()),
            _ => Choice::Family(ProcessTree::new(target.processes())),
        };
        state.processes = procfs::is_ours().then(|| Processes::new(choice));
        Ok(())
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let mut state = lock(&self.state);
        state.emitter = Some(context.open_stream());
        state.counters.set_enabled(state.enabled && !self.at_exec);
        state.read_counters();
        // Until a command begins, its process is still a copy of the recorder.
        state.processes_due = Instant::now() + self.interval;

        let (stop, stopped) = mpsc::channel();
        let (state, interval, flush) = (self.state.clone(), self.interval, context.flush_interval);
        let thread = threads::spawn("counters", move || tick(&state, interval, flush, &stopped))?;
        self.ticker = Some((stop, thread));
        Ok(())
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        let mut state = lock(&self.state);
        state.counters.set_enabled(enabled);
        state.enabled = true;
        state.read_counters();
        state.enabled = enabled;
        Ok(())
    }

    fn cpu_online(&mut self, cpu: u32, target: &Target) -> Result<(), Error> {
        let mut state = lock(&self.state);
        state.counters.reopen(target, cpu)?;
        state.counters.set_enabled(state.enabled);
        Ok(())
    }

    fn flush(&mut self) {
        let mut state = lock(&self.state);
        if !state.is_behind() {
            state.emit();
        }
    }

    fn finish(&mut self) {
        if let Some((stop, thread)) = self.ticker.take() {
            drop(stop);
            threads::join(thread);
        }
        let mut state = lock(&self.state);
        state.read_counters();
        state.read_processes();
        state.emit();
    }
}

fn tick(state: &Mutex<State>, interval: Duration, flush: Duration, stopped: &mpsc::Receiver<()>) {
    let (mut due, mut emitted) = (Instant::now(), Instant::now());
    loop {
        // Readings keep to their grid, but those that were missed are not made up for.
        due = (due + interval).max(Instant::now());
        let wait = due.saturating_duration_since(Instant::now());
        if stopped.recv_timeout(wait) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        let mut state = lock(state);
        // Counters go on counting, so a stalled output costs only detail.
        if state.is_behind() {
            continue;
        }
        state.read_counters();
        if state.processes_due <= Instant::now() {
            state.read_processes();
        }
        if emitted.elapsed() + interval > flush {
            state.emit();
            emitted = Instant::now();
        }
    }
}

impl State {
    fn read_counters(&mut self) {
        if self.enabled {
            self.counters.read(now_ns(), &mut self.curves);
        }
    }

    fn read_processes(&mut self) {
        let Some(processes) = &mut self.processes else { return };
        let (start, cpu_before) = (Instant::now(), thread_cpu_time());
        // While recording is off, new processes must still be told from strangers.
        let mut unused = Curves::default();
        processes.read(if self.enabled { &mut self.curves } else { &mut unused });
        self.processes_due = start + self.budget.spend_since(cpu_before);
    }

    fn is_behind(&self) -> bool {
        self.emitter.as_ref().is_some_and(Emitter::is_behind)
    }

    fn emit(&mut self) {
        let Some((readings, emitter)) = self.curves.take().zip(self.emitter.as_mut()) else {
            return;
        };
        let times_ns = || readings.series.iter().flat_map(|series| series.times_ns.iter().copied());
        emitter.emit(&readings, times_ns().min().unwrap_or(0)..=times_ns().max().unwrap_or(0), 0);
    }
}
