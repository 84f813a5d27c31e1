//! The options that say what to record.

use super::events::EventArgs;
use super::probes::ProbeArgs;
use super::values;
use ringscope_record::{
    CallGraph, CpuSet, Options, SchedulerSource, SpanRequest, Threads, Trace2Listen,
};
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

/// The argument with which the recorder starts this binary again. It is no command for users.
pub const TRACE2_RELAY: &str = "trace2-relay";

#[derive(clap::Args)]
pub struct RecordArgs {
    /// Run this command, and record until it ends
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<OsString>,

    /// Record all tasks; the default without a command
    #[arg(short, long, help_heading = "Target", conflicts_with_all = ["pid", "tid"])]
    all_cpus: bool,
    /// Record these processes, and what they start
    #[arg(short, long, help_heading = "Target", value_delimiter = ',')]
    pid: Vec<u32>,
    /// Record these threads, and what they start
    #[arg(short, long, help_heading = "Target", value_delimiter = ',')]
    tid: Vec<u32>,
    /// Record on these CPUs, such as 0,3-7
    #[arg(short = 'C', long, help_heading = "Target", value_name = "LIST")]
    cpu: Option<CpuSet>,
    /// Record the tasks of this cgroup
    #[arg(short = 'G', long, help_heading = "Target", conflicts_with_all = ["pid", "tid"])]
    cgroup: Option<PathBuf>,
    /// End the recording after this long, such as 5s
    #[arg(long, help_heading = "Target", value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// Run the command as this user [default: whoever ran sudo]
    #[arg(long, help_heading = "Target", value_name = "NAME", requires = "command")]
    user: Option<String>,

    #[command(flatten)]
    events: EventArgs,
    /// Record each call of a function as a region, or the time between two USDT probes; repeatable.
    /// FUNCTION may be a glob, and `ringscope list FILE:` prints what there is
    #[arg(long, help_heading = "Events", value_name = "FILE:FUNCTION|FILE:PROVIDER:BEGIN,END")]
    span: Vec<SpanRequest>,
    /// Record the target's system calls, with their files, sockets and results: all, or those that match
    #[arg(long, help_heading = "Events", value_name = "GLOB", num_args = 0..=1, require_equals = true)]
    #[arg(value_delimiter = ',', default_missing_value = "*")]
    syscalls: Vec<String>,
    /// Where the default scheduler and interrupt events come from; auto takes BPF where it works
    #[arg(long, help_heading = "Events", value_name = "auto|bpf|perf", default_value = "auto")]
    scheduler_source: SchedulerSource,
    /// Take this many samples a second
    #[arg(short = 'F', long, help_heading = "Events", value_name = "HZ")]
    freq: Option<NonZeroU64>,
    /// Take one sample in this many occurrences
    #[arg(short, long, help_heading = "Events", value_name = "PERIOD", conflicts_with = "freq")]
    count: Option<NonZeroU64>,
    /// Record stacks, also for tracepoints and other events that are recorded at every hit
    #[arg(short = 'g', help_heading = "Events")]
    stacks: bool,
    /// How samples get their stacks: by frame pointers, by unwinding a copy of SIZE bytes, or not
    /// at all [default: dwarf]
    #[arg(long, help_heading = "Events", value_name = "fp|dwarf[,SIZE]|none", value_parser = values::call_graph)]
    call_graph: Option<CallGraph>,
    /// Also record the stack at which each thread leaves its CPU, to weigh by the time it stays off
    #[arg(long, help_heading = "Events")]
    off_cpu: bool,
    /// Record the results of long waits: on or off [default: while system calls are not frequent]
    #[arg(long, value_name = "ON|OFF", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true, help_heading = "Events")]
    wait_results: Option<bool>,
    /// Add the target's context switches to the events of -e; this needs no privilege
    #[arg(long, help_heading = "Events")]
    switch_events: bool,
    /// Record each call of the matching kernel functions, such as 'vfs_*', and its caller
    #[arg(long, help_heading = "Events", value_name = "GLOB", value_delimiter = ',')]
    kernel_functions: Vec<String>,
    /// Keep the data that tracepoints copy from programs, such as the bytes of a write
    #[arg(long, help_heading = "Events")]
    payloads: bool,
    /// Do not record the Trace2 events of the Git processes below the command
    #[arg(long, help_heading = "Events")]
    no_trace2: bool,
    /// Also record Git commands that ringscope did not start, through a directory or a socket
    /// [default: a private directory]
    #[arg(long, help_heading = "Events", value_name = "DIR|af_unix:SOCKET")]
    trace2_listen: Option<Option<Trace2Listen>>,
    /// Read this counter at intervals, such as task-clock or cycles, and each process's CPU use,
    /// memory and run-queue wait
    #[arg(long, help_heading = "Events", value_name = "EVENT")]
    counter: Vec<String>,
    /// How often counters are read; without --counter, the usual ones are [default: 100ms]
    #[arg(long, help_heading = "Events", value_name = "TIME", value_parser = values::duration)]
    interval: Option<Duration>,

    /// The size of each ring, such as 4K or 16M; a bare number is pages
    #[arg(short, long, help_heading = "Buffers", value_name = "SIZE", value_parser = values::ring_bytes)]
    mmap_pages: Option<usize>,
    /// One reader thread for each cpu or core (both pinned), each numa node, or N in all
    /// [default: one for each CPU, not pinned]
    #[arg(long, help_heading = "Buffers", value_name = "cpu|core|numa|N", value_parser = values::threads)]
    #[arg(num_args = 0..=1, default_missing_value = "cpu")]
    threads: Option<Threads>,

    /// Listen here for `ringscope ctl`
    #[arg(long, help_heading = "Control", value_name = "PATH")]
    control_socket: Option<PathBuf>,
    /// Record no events until `ringscope ctl PATH enable`
    #[arg(long, help_heading = "Control", requires = "control_socket")]
    start_disabled: bool,

    #[command(flatten)]
    probes: ProbeArgs,
}

impl RecordArgs {
    pub fn options(self) -> Options {
        let mut options = Options::default();
        options.command = self.command;
        options.user = self.user;
        options.act_as_sudo_user = true;
        options.all_tasks = self.all_cpus;
        options.pids = self.pid;
        options.tids = self.tid;
        options.cpus = self.cpu;
        options.cgroup = self.cgroup;
        options.duration = self.duration;
        (options.events, options.added_events) = self.events.split();
        options.spans = self.span;
        options.syscalls = self.syscalls;
        options.scheduler_source = self.scheduler_source;
        options.frequency_hz = self.freq;
        options.period = self.count;
        let dwarf = CallGraph::Dwarf { stack_bytes: None };
        options.call_graph = self.call_graph.or(self.stacks.then_some(dwarf));
        options.off_cpu = self.off_cpu;
        options.wait_results = self.wait_results;
        options.switch_events = self.switch_events;
        options.kernel_functions = self.kernel_functions;
        options.payloads = self.payloads;
        options.trace2 = !self.no_trace2;
        options.trace2_relay = ["/proc/self/exe", TRACE2_RELAY].map(OsString::from).into();
        options.trace2_listen = self.trace2_listen.map(Option::unwrap_or_default);
        options.counters = self.counter;
        options.interval = self.interval;
        options.ring_bytes = self.mmap_pages;
        options.threads = self.threads.unwrap_or_default();
        options.control_socket = self.control_socket;
        options.start_disabled = self.start_disabled;
        self.probes.apply(&mut options);
        options
    }
}
