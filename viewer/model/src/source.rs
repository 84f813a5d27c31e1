//! What is known about each recording or foreign file as a whole.

use std::collections::BTreeMap;

use ringscope_protocol::perf::{AttrFlag, EventAttr};
use serde::{Deserialize, Serialize};

/// One recording, in however many files, or one file of another tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// The same in all files of one recording. Empty for another tool's file.
    pub id: String,
    pub files: Vec<String>,
    /// Such as `rscope`.
    pub format: String,
    /// The program that wrote it.
    pub writer: String,
    /// Something is cut short, damaged or missing.
    pub is_broken: bool,
    pub command_line: Vec<String>,
    pub host: Option<Host>,
    /// When it began, in nanoseconds since the Unix epoch.
    pub start_wall_ns: Option<i64>,
    pub settings: Vec<EventSettings>,
    /// Kept events by name.
    pub events: BTreeMap<String, u64>,
    /// Perf records by type.
    pub records: BTreeMap<String, u64>,
    /// Events that were produced and not kept.
    pub lost: u64,
    pub lost_by_cpu: BTreeMap<u32, u64>,
    /// How often the kernel throttled sampling.
    pub throttled: u64,
    pub overwritten: u64,
    pub file_bytes: u64,
    /// What the file's perf records took in the kernel's rings.
    pub ring_bytes: u64,
    /// What they take in the file, which also holds unwound samples, calls and more. 0 if
    /// they are not compressed.
    pub stored_ring_bytes: u64,
    /// Where the recorder took the scheduler's events from, `bpf` or `perf`, and why.
    pub scheduler_source: Option<String>,
    pub scheduler_reason: Option<String>,
    pub cost: Option<RecordingCost>,
}

/// The CPU time that recording took, from its start to the end of the newest part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordingCost {
    pub elapsed_ns: u64,
    pub cpu_count: u32,
    /// What the recorder's threads used.
    pub recorder_ns: u64,
    /// An estimate of what writing events and taking samples added to the recorded tasks.
    pub kernel_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub name: String,
    pub kernel: String,
    pub arch: String,
    pub cpu_model: String,
    pub memory_bytes: u64,
    pub cpus: Vec<CpuPlace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuPlace {
    pub cpu: u32,
    pub core: u32,
    pub socket: u32,
    pub node: u32,
}

/// How one perf event was opened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventSettings {
    pub name: String,
    pub event_type: u32,
    pub config: u64,
    /// One of these two is set for a sampled event.
    pub period: Option<u64>,
    pub frequency_hz: Option<u64>,
    pub sample_type: u64,
    pub filter: Option<String>,
    /// Whole CPUs were recorded, not some tasks.
    pub all_tasks: bool,
    pub user: bool,
    pub kernel: bool,
    pub lost: u64,
}

impl Source {
    pub fn count_events(&mut self, name: &str, count: u64) {
        add_count(&mut self.events, name, count);
    }

    pub fn count_records(&mut self, kind: &str, count: u64) {
        add_count(&mut self.records, kind, count);
    }
}

fn add_count(counts: &mut BTreeMap<String, u64>, name: &str, count: u64) {
    match counts.get_mut(name) {
        Some(sum) => *sum = sum.saturating_add(count),
        None => drop(counts.insert(name.to_owned(), count)),
    }
}

impl EventSettings {
    pub fn from_attr(name: &str, attr: &EventAttr) -> Self {
        let rate = Some(attr.period).filter(|_| !attr.is_dummy());
        Self {
            name: name.to_owned(),
            event_type: attr.event_type,
            config: attr.config,
            period: rate.filter(|_| !attr.has(AttrFlag::Frequency)),
            frequency_hz: rate.filter(|_| attr.has(AttrFlag::Frequency)),
            sample_type: attr.sample_type,
            user: !attr.has(AttrFlag::ExcludeUser),
            kernel: !attr.has(AttrFlag::ExcludeKernel),
            ..Self::default()
        }
    }
}
