//! The schema's tables and enums as the model's plain values.

use std::collections::BTreeMap;

use ringscope_model::{
    CodeKind, CounterShare, CounterTotal, CpuPlace, DiagnosticKind, EventSettings, GapReason, Host,
    LabelKind, Number, RecordingCost, Source, TimerTotal, Unit,
};
use ringscope_protocol::excerpt::{
    NamedCount, SavedCodeKind, SavedCost, SavedCounter, SavedDiagnosticKind, SavedEventSettings,
    SavedGapReason, SavedHost, SavedLabelKind, SavedShare, SavedSource, SavedTimer, SavedUnit,
};

/// Defines functions between enums whose values have the same names. A newer value gives `None`.
macro_rules! model_enums {
    ($($function:ident($from:ident) -> $to:ident { $($value:ident)* })*) => {$(
        pub fn $function(value: $from) -> Option<$to> {
            match value { $($from::$value => Some($to::$value),)* _ => None }
        }
    )*};
}

model_enums! {
    label_kind(SavedLabelKind) -> LabelKind {
        Region Function Process Syscall HardIrq SoftIrq Event Mark
    }
    code_kind(SavedCodeKind) -> CodeKind { User Kernel Jit Marker }
    unit(SavedUnit) -> Unit { Count Nanoseconds Bytes Percent }
    gap_reason(SavedGapReason) -> GapReason { Lost Overwritten Disabled Missing }
    diagnostic_kind(SavedDiagnosticKind) -> DiagnosticKind {
        Incomplete Damaged Missing LostEvents LostTaskRecords Throttled Overwritten Undecodable
        SkippedLines StacksCutShort TooDeep Unclosed Reordered Inconsistent Unaligned Skipped
        Limited Note
    }
}

/// `file` is the excerpt itself.
pub fn source(saved: SavedSource, file: &Source) -> Source {
    Source {
        id: saved.recording_id,
        files: file.files.clone(),
        format: file.format.clone(),
        file_bytes: 0,
        writer: saved.writer,
        is_broken: saved.is_broken,
        command_line: saved.command_line,
        host: saved.host.map(|saved| host(*saved)),
        start_wall_ns: saved.start_wall_ns,
        settings: saved.settings.into_iter().map(event_settings).collect(),
        events: counts(saved.events),
        records: counts(saved.records),
        lost: saved.lost,
        lost_by_cpu: saved.lost_by_cpu.iter().map(|it| (it.cpu, it.count)).collect(),
        throttled: saved.throttled,
        overwritten: saved.overwritten,
        ring_bytes: saved.ring_bytes,
        stored_ring_bytes: saved.stored_ring_bytes,
        scheduler_source: saved.scheduler_source,
        scheduler_reason: saved.scheduler_reason,
        cost: saved.cost.map(cost),
    }
}

fn cost(saved: SavedCost) -> RecordingCost {
    let SavedCost { elapsed_ns, recorder_ns, kernel_ns, cpu_count } = saved;
    RecordingCost { elapsed_ns, recorder_ns, kernel_ns, cpu_count }
}

fn host(saved: SavedHost) -> Host {
    let SavedHost { name, kernel, arch, cpu_model, memory_bytes, cpus, .. } = saved;
    let cpus = cpus
        .iter()
        .map(|it| CpuPlace { cpu: it.cpu, core: it.core, socket: it.socket, node: it.node })
        .collect();
    Host { name, kernel, arch, cpu_model, memory_bytes, cpus }
}

fn event_settings(saved: SavedEventSettings) -> EventSettings {
    EventSettings {
        name: saved.name,
        event_type: saved.event_type,
        config: saved.config,
        period: saved.period,
        frequency_hz: saved.frequency_hz,
        sample_type: saved.sample_type,
        filter: saved.filter,
        all_tasks: saved.all_tasks,
        user: saved.user,
        kernel: saved.kernel,
        lost: saved.lost,
    }
}

fn counts(saved: Vec<NamedCount>) -> BTreeMap<String, u64> {
    saved.into_iter().map(|it| (it.name, it.count)).collect()
}

pub fn counter(saved: SavedCounter) -> CounterTotal {
    let SavedCounter { source, category, name, pid, total, real_total, threads, .. } = saved;
    let total = Number::from_parts((total, real_total));
    CounterTotal { source, category, name, pid, total, threads: shares(threads) }
}

pub fn timer(saved: SavedTimer) -> TimerTotal {
    let SavedTimer { source, category, name, pid, intervals, total_ns, min_ns, max_ns, .. } = saved;
    let threads = shares(saved.threads);
    TimerTotal { source, category, name, pid, intervals, total_ns, min_ns, max_ns, threads }
}

fn shares(saved: Vec<SavedShare>) -> Vec<CounterShare> {
    saved.into_iter().map(|it| CounterShare { thread: it.thread, value: it.value }).collect()
}
