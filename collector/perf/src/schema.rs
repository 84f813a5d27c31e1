//! What to record: one event's attributes, and the description of its bytes.

use std::sync::{Arc, OnceLock};

use perf_event::events::Software;
use perf_event::{Builder, ReadFormat};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use ringscope_protocol::payload;

use crate::cpus::CpuSet;
use crate::dynamic_event::DynamicEvent;
use crate::error::Error;
use crate::tracefs;

/// Samples a second of a clock or a hardware event, as in perf.
const DEFAULT_FREQUENCY_HZ: u64 = 4000;
/// What every record carries. It has no CPU, since a ring belongs to one.
const SAMPLE_PREFIX: u64 =
    (sys::PERF_SAMPLE_IDENTIFIER | sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME) as u64;

/// An event that can be opened, on any number of CPUs and tasks.
///
/// A tracepoint, a kprobe, a uprobe or a software event such as `page-faults` records every hit.
/// A clock or a hardware event samples 4000 times a second.
#[derive(Clone, Debug)]
pub struct Schema {
    name: String,
    attr: perf_event_attr,
    format: Option<Arc<str>>,
    filter: Option<String>,
    cpus: Option<CpuSet>,
    pub(crate) dynamic_event: Option<Arc<DynamicEvent>>,
    from_glob: bool,
    has_own_modes: bool,
    has_own_rate: bool,
}

impl Schema {
    pub(crate) fn new(name: &str, pmu_type: u32, config: u64) -> Self {
        let mut attr = perf_event_attr::default();
        attr.size = size_of::<perf_event_attr>() as u32;
        (attr.type_, attr.config) = (pmu_type, config);
        attr.sample_type = SAMPLE_PREFIX | u64::from(sys::PERF_SAMPLE_PERIOD);
        attr.sample_type |= u64::from(match pmu_type {
            sys::PERF_TYPE_TRACEPOINT => sys::PERF_SAMPLE_RAW,
            _ => sys::PERF_SAMPLE_IP,
        });
        attr.read_format = read_format();
        // A virtual machine's addresses would get the names of the host's code.
        attr.set_exclude_guest(u64::from(pmu_type != sys::PERF_TYPE_TRACEPOINT));
        attr.set_disabled(1);
        attr.set_sample_id_all(1);
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;

        let is_clock = config <= u64::from(sys::PERF_COUNT_SW_TASK_CLOCK);
        let every_hit = pmu_type == sys::PERF_TYPE_TRACEPOINT
            || (pmu_type == sys::PERF_TYPE_SOFTWARE && !is_clock);
        attr.set_freq(u64::from(!every_hit));
        attr.sample_period = if every_hit { 1 } else { DEFAULT_FREQUENCY_HZ };
        Self {
            name: name.to_owned(),
            attr,
            format: None,
            filter: None,
            cpus: None,
            dynamic_event: None,
            from_glob: false,
            has_own_modes: false,
            has_own_rate: false,
        }
    }

    /// An event that takes no samples and needs no privilege. It carries side records, such as task
    /// names, once their bits are set in [`Schema::attr_mut`].
    pub fn dummy(name: &str) -> Self {
        let mut schema = Self::new(name, sys::PERF_TYPE_SOFTWARE, sys::PERF_COUNT_SW_DUMMY.into());
        schema.attr.sample_type = SAMPLE_PREFIX;
        schema.set_modes(true, false);
        schema
    }

    /// The tracepoint `system:event`, if the kernel has it.
    pub(crate) fn from_tracepoint(name: &str) -> Result<Option<Self>, Error> {
        let Some((system, event)) = name.split_once(':') else { return Ok(None) };
        Ok(tracefs::format(system, event)?.map(|(id, format)| Self {
            format: Some(format.into()),
            ..Self::new(name, sys::PERF_TYPE_TRACEPOINT, id)
        }))
    }

    pub(crate) fn from_dynamic_event(
        text: &str,
        dynamic_event: DynamicEvent,
    ) -> Result<Self, Error> {
        let schema =
            Self::from_tracepoint(&format!("{}:{}", dynamic_event.group, dynamic_event.event))?
                .ok_or_else(|| Error::invalid(text, "the kernel made no event of it"))?;
        let name = text.split(' ').next().unwrap_or(text).to_owned();
        Ok(Self { name, dynamic_event: Some(Arc::new(dynamic_event)), ..schema })
    }

    /// One event of many uprobes, or with `is_return` uretprobes. Each is a file and, in the kernel's
    /// notation, `OFFSET[(SEMAPHORE)] [ARGUMENT...]`. All have arguments of the same names and types.
    #[doc(hidden)]
    pub fn from_uprobes(
        name: &str,
        is_return: bool,
        probes: &[(&std::fs::File, String)],
    ) -> Result<Self, Error> {
        Self::from_dynamic_event(name, DynamicEvent::define_uprobes(name, is_return, probes)?)
    }

    pub(crate) fn on_cpus(self, cpus: Option<CpuSet>) -> Self {
        Self { cpus, ..self }
    }

    pub(crate) fn matched_by_glob(self) -> Self {
        Self { from_glob: true, ..self }
    }

    /// Changes what the event is called in a recording.
    pub fn set_name(&mut self, name: &str) {
        name.clone_into(&mut self.name);
    }

    pub(crate) fn set_modes(&mut self, user: bool, kernel: bool) {
        self.attr.set_exclude_user(u64::from(!user));
        self.attr.set_exclude_kernel(u64::from(!kernel));
        self.attr.set_exclude_callchain_kernel(u64::from(!kernel));
        self.attr.set_exclude_hv(1);
        self.has_own_modes = true;
    }

    /// Leaves out kernel mode, which an unprivileged user may not see. Returns `false`, and changes
    /// nothing, if the name chose the modes or the event happens only in the kernel.
    pub fn restrict_to_user_mode(&mut self) -> bool {
        let in_kernel = [sys::PERF_COUNT_SW_CONTEXT_SWITCHES, sys::PERF_COUNT_SW_CPU_MIGRATIONS];
        let is_kernel_only = match self.attr.type_ {
            sys::PERF_TYPE_SOFTWARE => in_kernel.map(u64::from).contains(&self.attr.config),
            sys::PERF_TYPE_TRACEPOINT => !self.name.contains("syscalls:"),
            _ => false,
        };
        let may_change = !self.has_own_modes && !is_kernel_only;
        if may_change {
            self.set_modes(true, false);
        }
        may_change
    }

    /// The same event as a counter, which takes no samples and is read with `Event::read`.
    #[must_use]
    pub fn counting(mut self) -> Self {
        self.attr.set_freq(0);
        self.attr.sample_period = 0;
        self.attr.sample_type = 0;
        self.attr.set_exclude_guest(0);
        self
    }

    /// Takes a sample once in `period` occurrences.
    pub fn set_period(&mut self, period: u64) {
        // Asking for the period in each sample makes the kernel sample every hit of a software event.
        if period > 1 {
            self.attr.sample_type &= !u64::from(sys::PERF_SAMPLE_PERIOD);
        }
        self.attr.set_freq(0);
        self.attr.sample_period = period;
        self.has_own_rate = true;
    }

    /// Lets the kernel choose the period so that it takes `hz` samples a second.
    pub fn set_frequency(&mut self, hz: u64) {
        self.attr.sample_type |= u64::from(sys::PERF_SAMPLE_PERIOD);
        self.attr.set_freq(1);
        self.attr.sample_freq = hz;
        self.has_own_rate = true;
    }

    /// Whether a period or a frequency was chosen, in the name or by a setter.
    pub fn has_own_rate(&self) -> bool {
        self.has_own_rate
    }

    /// Keeps only the hits of a tracepoint, kprobe or uprobe that match, such as `prev_pid == 1`.
    /// The kernel checks the expression when the event is opened.
    pub fn set_filter(&mut self, filter: &str) {
        self.filter = Some(filter.to_owned());
    }

    /// The filter, if one was set.
    pub fn filter(&self) -> Option<&str> {
        self.filter.as_deref()
    }

    /// The event's name: `system:event` for a tracepoint, otherwise as it was written.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kernel's description of the fields of a tracepoint, kprobe or uprobe.
    pub fn format(&self) -> Option<&str> {
        self.format.as_deref()
    }

    /// The CPUs on which the event can be opened, if not on all.
    pub fn cpus(&self) -> Option<&CpuSet> {
        self.cpus.as_ref()
    }

    /// Whether a glob matched it, so that nobody asked for this very event.
    pub fn is_from_glob(&self) -> bool {
        self.from_glob
    }

    /// The attributes that `perf_event_open` gets.
    pub fn attr(&self) -> &perf_event_attr {
        &self.attr
    }

    /// For whatever has no method here, such as call chains or `enable_on_exec`.
    pub fn attr_mut(&mut self) -> &mut perf_event_attr {
        &mut self.attr
    }

    /// The description by which `ringscope-protocol` decodes the event's records, as a recording
    /// stores it. It has no ids yet.
    pub fn describe(&self) -> payload::Schema {
        // SAFETY: the struct is plain integers without padding, and outlives the slice.
        let attr = unsafe {
            std::slice::from_raw_parts((&raw const self.attr).cast(), size_of::<perf_event_attr>())
        };
        let mut described = payload::Schema::default();
        described.name.clone_from(&self.name);
        described.attr = attr.to_vec();
        described.format = self.format().map(str::to_owned);
        described.filter.clone_from(&self.filter);
        described
    }
}

/// The totals that a read asks for: lost records too, where the kernel counts them.
fn read_format() -> u64 {
    static COUNTS_LOST: OnceLock<bool> = OnceLock::new();
    let times = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
    let all = times | ReadFormat::LOST;
    let opens = || Builder::new(Software::DUMMY).read_format(all).build().is_ok();
    if *COUNTS_LOST.get_or_init(opens) { all.bits() } else { times.bits() }
}
