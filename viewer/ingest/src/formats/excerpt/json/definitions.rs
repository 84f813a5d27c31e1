//! The lines of a JSON excerpt's `definitions`. These types are the released format: never change them.

use std::collections::BTreeMap;

use ringscope_protocol::excerpt::{
    CpuCount, EarlierName, NamedCount, OwnerKind, RowKind, SavedCodeKind, SavedCounter, SavedCpu,
    SavedCpuPlace, SavedDiagnostic, SavedDiagnosticKind, SavedEventSettings, SavedFlow, SavedFrame,
    SavedGap, SavedGapReason, SavedHost, SavedLabel, SavedLabelKind, SavedLane, SavedMeasure,
    SavedProcess, SavedRange, SavedShare, SavedSource, SavedStack, SavedThread, SavedTimer,
    SavedTrack, SavedTrackKind, SavedUnit,
};
use ringscope_protocol::table;
use serde::Deserialize;

/// Defines enums, and their conversion to the schema's, whose values have the same names.
macro_rules! json_enums {
    ($($(#[$attribute:meta])* $name:ident -> $saved:ident { $($value:ident)* })*) => {$(
        #[derive(Clone, Copy, Deserialize)]
        $(#[$attribute])*
        pub enum $name { $($value,)* }

        impl From<$name> for $saved {
            fn from(value: $name) -> Self {
                match value { $($name::$value => Self::$value,)* }
            }
        }
    )*};
}

/// Defines structs, and their conversion to the schema's tables, whose fields have the same names.
macro_rules! json_tables {
    ($($name:ident -> $saved:ident { $($field:ident: $type:ty $(=> $convert:expr)?,)* })*) => {$(
        #[derive(Deserialize)]
        pub struct $name { $($field: $type,)* }

        impl From<$name> for $saved {
            fn from(json: $name) -> Self {
                $(let $field = json.$field; $(let $field = $convert($field);)?)*
                table!($saved { $($field,)* })
            }
        }
    )*};
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JsonDefinition {
    Source { id: u32, source: Box<JsonSource> },
    Cpu(JsonCpu),
    Process(JsonProcess),
    Thread(JsonThread),
    Label(JsonLabel),
    Frame(JsonFrame),
    Stack(JsonStack),
    Track(JsonTrack),
    Lane { id: u32, place: JsonPlace },
    Flow(JsonFlow),
    Gap(JsonGap),
    Counter(JsonCounter),
    Timer(JsonTimer),
    Diagnostic(JsonDiagnostic),
}

json_enums! {
    JsonLabelKind -> SavedLabelKind { Region Function Process Syscall HardIrq SoftIrq Event Mark }
    JsonCodeKind -> SavedCodeKind { User Kernel Jit Marker }
    JsonUnit -> SavedUnit { Count Nanoseconds Bytes Percent }
    JsonGapReason -> SavedGapReason { Lost Overwritten Disabled Missing }
    #[serde(rename_all = "snake_case")]
    JsonDiagnosticKind -> SavedDiagnosticKind {
        Incomplete Damaged Missing LostEvents LostTaskRecords Throttled Overwritten Undecodable
        SkippedLines StacksCutShort TooDeep Unclosed Reordered Inconsistent Unaligned Skipped
        Limited Note
    }
}

json_tables! {
    JsonHost -> SavedHost {
        name: String, kernel: String, arch: String, cpu_model: String, memory_bytes: u64,
        cpus: Vec<JsonCpuPlace> => all,
    }
    JsonCpuPlace -> SavedCpuPlace { cpu: u32, core: u32, socket: u32, node: u32, }
    JsonEventSettings -> SavedEventSettings {
        name: String, event_type: u32, config: u64, period: Option<u64>, frequency_hz: Option<u64>,
        sample_type: u64, filter: Option<String>, all_tasks: bool, user: bool, kernel: bool, lost: u64,
    }
    JsonCpu -> SavedCpu { id: u32, source: u32, number: u32, sees_all_tasks: bool, }
    JsonProcess -> SavedProcess {
        id: u32, source: u32, pid: u32, name: String, parent: Option<u32>, is_target: bool,
        is_recorder: bool,
    }
    JsonLabel -> SavedLabel {
        id: u32, kind: JsonLabelKind => Into::into, category: String, name: String,
    }
    JsonFrame -> SavedFrame {
        id: u32, function: String, module: String, kind: JsonCodeKind => Into::into, file: String,
        line: u32, inlined_into: Option<u32>,
    }
    JsonStack -> SavedStack { id: u32, caller: u32, frame: u32, }
    JsonGap -> SavedGap {
        source: u32, cpu: Option<u32>, range: JsonRange => saved_range, reason: JsonGapReason => Into::into,
    }
    JsonCounter -> SavedCounter {
        source: String, category: String, name: String, pid: u32, total: i64,
        threads: Vec<JsonShare> => all,
    }
    JsonTimer -> SavedTimer {
        source: String, category: String, name: String, pid: u32, intervals: u64, total_ns: i64,
        min_ns: i64, max_ns: i64, threads: Vec<JsonShare> => all,
    }
    JsonShare -> SavedShare { thread: String, value: i64, }
    JsonDiagnostic -> SavedDiagnostic {
        kind: JsonDiagnosticKind => Into::into, count: u64, message: String,
        range: Option<JsonRange> => optional_range,
    }
}

#[derive(Deserialize)]
pub struct JsonSource {
    id: String,
    writer: String,
    is_broken: bool,
    command_line: Vec<String>,
    host: Option<JsonHost>,
    start_wall_ns: Option<i64>,
    settings: Vec<JsonEventSettings>,
    events: BTreeMap<String, u64>,
    records: BTreeMap<String, u64>,
    lost: u64,
    lost_by_cpu: BTreeMap<u32, u64>,
    throttled: u64,
    overwritten: u64,
    ring_bytes: u64,
    #[serde(default)]
    stored_ring_bytes: u64,
}

#[derive(Deserialize)]
pub struct JsonThread {
    id: u32,
    process: u32,
    tid: u32,
    name: String,
    earlier_names: Vec<(i64, String)>,
    born: Option<i64>,
    died: Option<i64>,
    creator: Option<u32>,
}

#[derive(Deserialize)]
pub struct JsonTrack {
    id: u32,
    kind: JsonTrackKind,
    owner: JsonOwner,
    name: String,
    is_interrupts: bool,
}

#[derive(Deserialize)]
enum JsonTrackKind {
    Cpu,
    ThreadStates,
    Spans,
    Instants,
    Counter { unit: JsonUnit, cumulative: bool },
}

#[derive(Deserialize)]
enum JsonOwner {
    Machine(u32),
    Cpu(u32),
    Process(u32),
    Thread(u32),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JsonPlace {
    Track {
        track: u32,
        depth: u32,
    },
    Samples {
        thread: u32,
        event: String,
        measure: JsonMeasure,
    },
    #[serde(rename = "clues")]
    WaitEvidence {
        thread: u32,
    },
    Log,
}

#[derive(Deserialize)]
pub enum JsonMeasure {
    CpuTime,
    Occurrences { interval_ns: Option<u64> },
    Samples,
    OffCpu,
}

#[derive(Deserialize)]
pub struct JsonFlow {
    label: u32,
    from: (u32, i64),
    to: (u32, i64),
}

#[derive(Deserialize)]
struct JsonRange {
    start: i64,
    end: i64,
}

impl JsonSource {
    pub fn into_saved(self, id: u32) -> SavedSource {
        let named = |counts: BTreeMap<String, u64>| {
            counts.into_iter().map(|(name, count)| table!(NamedCount { name, count })).collect()
        };
        let lost_by_cpu = self.lost_by_cpu.into_iter().map(|(cpu, count)| CpuCount { cpu, count });
        table!(SavedSource {
            id,
            recording_id: self.id,
            writer: self.writer,
            is_broken: self.is_broken,
            command_line: self.command_line,
            host: self.host.map(|host| Box::new(host.into())),
            start_wall_ns: self.start_wall_ns,
            settings: all(self.settings),
            events: named(self.events),
            records: named(self.records),
            lost: self.lost,
            lost_by_cpu: lost_by_cpu.collect(),
            throttled: self.throttled,
            overwritten: self.overwritten,
            ring_bytes: self.ring_bytes,
            stored_ring_bytes: self.stored_ring_bytes,
        })
    }
}

impl From<JsonThread> for SavedThread {
    fn from(json: JsonThread) -> Self {
        let JsonThread {
            id,
            process,
            tid,
            name,
            earlier_names,
            born: born_ns,
            died: died_ns,
            creator,
        } = json;
        let earlier = |(until_ns, name)| table!(EarlierName { until_ns, name });
        let earlier_names = earlier_names.into_iter().map(earlier).collect();
        table!(SavedThread { id, process, tid, name, earlier_names, born_ns, died_ns, creator })
    }
}

impl JsonTrack {
    /// With the kind of its rows.
    pub fn into_saved(self) -> (SavedTrack, RowKind) {
        let (owner_kind, owner) = match self.owner {
            JsonOwner::Machine(source) => (OwnerKind::Machine, source),
            JsonOwner::Cpu(cpu) => (OwnerKind::Cpu, cpu),
            JsonOwner::Process(process) => (OwnerKind::Process, process),
            JsonOwner::Thread(thread) => (OwnerKind::Thread, thread),
        };
        let mut saved = table!(SavedTrack { id: self.id, owner_kind, owner, name: self.name });
        let row_kind;
        (saved.kind, row_kind) = match self.kind {
            JsonTrackKind::Cpu => (SavedTrackKind::Cpu, RowKind::CpuRuns),
            JsonTrackKind::ThreadStates => (SavedTrackKind::ThreadStates, RowKind::States),
            JsonTrackKind::Spans if self.is_interrupts => {
                (SavedTrackKind::Interrupts, RowKind::Spans)
            }
            JsonTrackKind::Spans => (SavedTrackKind::Spans, RowKind::Spans),
            JsonTrackKind::Instants => (SavedTrackKind::Instants, RowKind::Spans),
            JsonTrackKind::Counter { unit, cumulative } => {
                (saved.unit, saved.is_cumulative) = (unit.into(), cumulative);
                (SavedTrackKind::Counter, RowKind::Numbers)
            }
        };
        (saved, row_kind)
    }
}

impl JsonPlace {
    /// `row_kind` gives that of a track's rows.
    pub fn into_saved(
        self,
        id: u32,
        row_kind: impl Fn(u32) -> Option<RowKind>,
    ) -> Option<SavedLane> {
        Some(match self {
            Self::Track { track: owner, depth } => {
                table!(SavedLane { id, kind: row_kind(owner)?, owner, depth })
            }
            Self::Samples { thread: owner, event, measure } => {
                let (measure, interval_ns) = match measure {
                    JsonMeasure::CpuTime => (SavedMeasure::CpuTime, None),
                    JsonMeasure::Occurrences { interval_ns } => {
                        (SavedMeasure::Occurrences, interval_ns)
                    }
                    JsonMeasure::Samples => (SavedMeasure::Samples, None),
                    JsonMeasure::OffCpu => (SavedMeasure::OffCpu, None),
                };
                let (kind, event) = (RowKind::Samples, Some(event));
                table!(SavedLane { id, kind, owner, event, measure, interval_ns })
            }
            Self::WaitEvidence { thread: owner } => {
                table!(SavedLane { id, kind: RowKind::WaitEvidence, owner })
            }
            Self::Log => table!(SavedLane { id, kind: RowKind::Events }),
        })
    }
}

impl From<JsonFlow> for SavedFlow {
    fn from(json: JsonFlow) -> Self {
        let JsonFlow { label, from: (from_thread, from_ns), to: (to_thread, to_ns) } = json;
        Self { label, from_thread, to_thread, from_ns, to_ns }
    }
}

fn saved_range(json: JsonRange) -> SavedRange {
    SavedRange { start_ns: json.start, end_ns: json.end }
}

fn optional_range(json: Option<JsonRange>) -> Option<SavedRange> {
    json.map(saved_range)
}

fn all<Json: Into<Saved>, Saved>(items: Vec<Json>) -> Vec<Saved> {
    items.into_iter().map(Into::into).collect()
}
