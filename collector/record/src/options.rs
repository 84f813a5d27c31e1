//! What to record, and where to put it.

use std::ffi::OsString;
use std::io::Write;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use ringscope_perf::CpuSet;

use crate::batch::Batch;
use crate::explainer::Explainer;
use crate::probe_options::{Functions, OnFull};
use crate::span_request::SpanRequest;
use crate::trace2_options::Trace2Listen;

/// The settings of one recording. Start from the default, which records the scheduler on all CPUs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// A program to run, and its arguments. The recording ends with it. It is also the target,
    /// unless another is named below.
    pub command: Vec<OsString>,
    /// Sends the command's standard output to standard error.
    pub command_stdout_to_stderr: bool,
    /// The name or number of the user who runs the command.
    pub user: Option<String>,
    /// Under sudo, runs the command and creates files as the user who ran sudo.
    pub act_as_sudo_user: bool,
    /// Records all tasks.
    pub all_tasks: bool,
    /// Records these processes, and what they start. The recording ends when they all have.
    pub pids: Vec<u32>,
    /// The same for single threads.
    pub tids: Vec<u32>,
    /// Records only on these CPUs: all of their tasks, unless processes or a cgroup are named.
    pub cpus: Option<CpuSet>,
    /// Records the tasks of a cgroup: its directory, or its path within the hierarchy.
    pub cgroup: Option<PathBuf>,
    /// Ends the recording after this long.
    pub duration: Option<Duration>,

    /// With none, the most useful set that this user is allowed.
    pub events: Vec<EventRequest>,
    /// Events beside those, which leave the default set in place.
    pub added_events: Vec<EventRequest>,
    /// Functions and pairs of USDT probes whose calls become regions.
    pub spans: Vec<SpanRequest>,
    /// Records the target's system calls whose names match one of these globs.
    pub syscalls: Vec<String>,
    /// Where the scheduler and interrupt events of that default set come from.
    pub scheduler_source: SchedulerSource,
    /// Samples a second, for the events that are no tracepoints.
    pub frequency_hz: Option<NonZeroU64>,
    /// Takes one sample in this many occurrences.
    pub period: Option<NonZeroU64>,
    /// How samples get their stacks. Unless this is set, they are unwound with DWARF, and an event
    /// that is recorded at every hit gets none.
    pub call_graph: Option<CallGraph>,
    /// Also records the stack at which each of the target's threads leaves its CPU.
    pub off_cpu: bool,
    /// Whether long waits get their results, which slows every system call of the machine. Unless
    /// this is set, they do while those are not frequent.
    pub wait_results: Option<bool>,
    /// Adds the target's context-switch records to `events`.
    pub switch_events: bool,
    /// Events to count and read at intervals, as [`ringscope_perf::parse_events`] takes them.
    pub counters: Vec<String>,
    /// How often counters and processes are read. With no `counters`, it asks for the usual ones.
    pub interval: Option<Duration>,
    /// Records each call of the kernel functions that match one of these globs, and its caller.
    pub kernel_functions: Vec<String>,
    /// Keeps the data that tracepoints copy from programs, such as the bytes of a `write`.
    pub payloads: bool,
    /// Records no events until [`Control::enable`](crate::Control::enable).
    pub start_disabled: bool,
    /// Records the Trace2 events of every Git process below the command.
    pub trace2: bool,
    /// A program, and its arguments, that calls [`run_trace2_relay`](crate::run_trace2_relay). It
    /// can serve a Git that outlives this process. Without one, a thread does the same work.
    pub trace2_relay: Vec<OsString>,
    /// Also takes Trace2 events from Git commands that the recorder did not start.
    pub trace2_listen: Option<Trace2Listen>,
    /// Records the calls of instrumented programs.
    pub functions: Option<Functions>,
    /// For the rings of regions and of calls.
    pub on_full: OnFull,

    /// The size of each ring; with `overwrite`, how much of each CPU's data is kept.
    pub ring_bytes: Option<usize>,
    /// How rings are shared out among reader threads.
    pub threads: Threads,
    /// A zstd level, or 0 for none.
    pub compression_level: i32,
    /// Delivers events within milliseconds, at the cost of more wake-ups. Otherwise that is done
    /// only for outputs that are no files.
    pub low_latency: bool,
    /// Keeps only the newest data, in memory, and writes it on request and at the end.
    pub overwrite: bool,
    /// Gives the first part a timestamped name too, as the three settings below do.
    pub switch_on_request: bool,
    /// Starts a new part once the present one has this size.
    pub switch_bytes: Option<NonZeroU64>,
    /// Starts a new part, or with `overwrite` takes a snapshot, this often.
    pub switch_every: Option<Duration>,
    /// The same whenever one of these events occurs. They are recorded too.
    pub switch_event: Option<String>,
    /// The same whenever a cycle of a thread or a region with this name, or `category:name`, lasts longer than this.
    pub deadlines: Vec<(String, Duration)>,
    /// With `overwrite`, takes a snapshot when a thread of the target stalls for this long.
    pub snapshot_on_stall: Option<Duration>,
    /// How long to go on recording between a trigger and its snapshot.
    pub snapshot_after: Option<Duration>,
    /// Tells a stall from idleness. Without one, every suspected stall keeps its snapshot.
    pub explainer: Option<Explainer>,
    /// Deletes the oldest parts or snapshots beyond this number. Where stalls or deadlines take
    /// snapshots, the default is 32.
    pub switch_max_files: Option<NonZeroUsize>,
    /// Listens here for [`send_command`](crate::send_command).
    pub control_socket: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            command_stdout_to_stderr: false,
            user: None,
            act_as_sudo_user: false,
            all_tasks: false,
            pids: Vec::new(),
            tids: Vec::new(),
            cpus: None,
            cgroup: None,
            duration: None,
            events: Vec::new(),
            added_events: Vec::new(),
            spans: Vec::new(),
            syscalls: Vec::new(),
            scheduler_source: SchedulerSource::default(),
            frequency_hz: None,
            period: None,
            call_graph: None,
            off_cpu: false,
            wait_results: None,
            switch_events: false,
            counters: Vec::new(),
            interval: None,
            kernel_functions: Vec::new(),
            payloads: false,
            start_disabled: false,
            trace2: true,
            trace2_relay: Vec::new(),
            trace2_listen: None,
            functions: None,
            on_full: OnFull::default(),
            ring_bytes: None,
            threads: Threads::default(),
            compression_level: 1,
            low_latency: false,
            overwrite: false,
            switch_on_request: false,
            switch_bytes: None,
            switch_every: None,
            switch_event: None,
            deadlines: Vec::new(),
            snapshot_on_stall: None,
            snapshot_after: None,
            explainer: None,
            switch_max_files: None,
            control_socket: None,
        }
    }
}

impl Options {
    /// Whether the recording is planned to come in several parts or snapshots.
    pub(crate) fn switches_output(&self) -> bool {
        self.switch_on_request
            || self.switch_bytes.is_some()
            || self.switch_every.is_some()
            || self.switch_event.is_some()
            || self.watches_latency()
    }

    pub(crate) fn watches_latency(&self) -> bool {
        self.snapshot_on_stall.is_some() || !self.deadlines.is_empty()
    }
}

/// One `-e`, with its `--filter`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventRequest {
    /// Names as [`ringscope_perf::parse_events`] takes them.
    pub names: String,
    /// A tracepoint filter for all of them, such as `prev_pid == 1`.
    pub filter: Option<String>,
}

impl From<&str> for EventRequest {
    fn from(names: &str) -> Self {
        Self { names: names.to_owned(), filter: None }
    }
}

/// Where scheduler and interrupt events come from. Both sources give the same events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchedulerSource {
    /// BPF where it works, and perf events elsewhere.
    #[default]
    Auto,
    /// BPF programs. Where they cannot run, the recording fails with the reason.
    Bpf,
    /// Perf events, which cost the recorded tasks several times as much.
    Perf,
}

impl FromStr for SchedulerSource {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "bpf" => Ok(Self::Bpf),
            "perf" => Ok(Self::Perf),
            _ => Err("choose auto, bpf or perf"),
        }
    }
}

/// How a sample gets its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallGraph {
    /// Only the function that ran is named.
    None,
    /// The kernel follows frame pointers. It is cheap, and ends at code that has none.
    FramePointers,
    /// The kernel copies the top of the stack, and the recorder unwinds it.
    Dwarf {
        /// How much is copied, up to 65,528 bytes. By default, what suits the rings and the rate.
        stack_bytes: Option<NonZeroU32>,
    },
}

/// How rings are shared out among reader threads. A reader stays on the NUMA nodes that it serves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Threads {
    /// One for each CPU, free to run anywhere in its node.
    #[default]
    Unpinned,
    /// One for each CPU, pinned to it.
    Cpu,
    /// One for each core, pinned to it.
    Core,
    /// One for each NUMA node.
    Numa,
    /// This many, or one for each CPU if that is fewer.
    Count(NonZeroUsize),
}

/// Where a recording goes.
#[non_exhaustive]
pub enum Output {
    /// A new file of mode 0600. An older one is kept, with `.old` added to its name.
    File(PathBuf),
    /// A directory with one such file for each reader thread.
    Directory(PathBuf),
    /// The bytes of a file, as they are made. A broken pipe ends the recording without an error.
    Writer(Box<dyn Write + Send>),
    /// The kernel's records, unpacked. The function is called by one thread at a time.
    Batches(Box<dyn FnMut(Batch<'_>) + Send>),
}
