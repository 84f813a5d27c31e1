//! The model's plain values as the schema's tables and enums.

use std::collections::BTreeMap;

use ringscope_model::time::TimeRange;
use ringscope_model::{
    CodeKind, CounterShare, CounterTotal, DiagnosticKind, EventSettings, GapReason, Host,
    LabelKind, RecordingCost, Source, SourceId, TimerTotal, Unit,
};
use ringscope_protocol::excerpt::{
    CpuCount, NamedCount, SavedCodeKind, SavedCost, SavedCounter, SavedCpuPlace,
    SavedDiagnosticKind, SavedEventSettings, SavedGapReason, SavedHost, SavedLabelKind, SavedRange,
    SavedShare, SavedSource, SavedTimer, SavedUnit,
};
use ringscope_protocol::table;

/// Defines functions between enums whose values have the same names.
macro_rules! saved_enums {
    ($($function:ident($from:ident) -> $to:ident { $($value:ident)* })*) => {$(
        pub fn $function(value: $from) -> $to {
            match value { $($from::$value => $to::$value,)* }
        }
    )*};
}

saved_enums! {
    label_kind(LabelKind) -> SavedLabelKind {
        Region Function Process Syscall HardIrq SoftIrq Event Mark
    }
    code_kind(CodeKind) -> SavedCodeKind { User Kernel Jit Marker }
    unit(Unit) -> SavedUnit { Count Nanoseconds Bytes Percent }
    gap_reason(GapReason) -> SavedGapReason { Lost Overwritten Disabled Missing }
    diagnostic_kind(DiagnosticKind) -> SavedDiagnosticKind {
        Incomplete Damaged Missing LostEvents LostTaskRecords Throttled Overwritten Undecodable
        SkippedLines StacksCutShort TooDeep Unclosed Reordered Inconsistent Unaligned Skipped
        Limited Note
    }
}

pub fn range(range: TimeRange) -> SavedRange {
    SavedRange { start_ns: range.start, end_ns: range.end }
}

pub fn source(id: SourceId, source: Source) -> SavedSource {
    // Every field is named, so that a new one cannot be forgotten. The reader has its own file.
    let Source {
        id: recording_id,
        files: _,
        format: _,
        file_bytes: _,
        writer,
        is_broken,
        command_line,
        host,
        start_wall_ns,
        settings,
        events,
        records,
        lost,
        lost_by_cpu,
        throttled,
        overwritten,
        ring_bytes,
        stored_ring_bytes,
        scheduler_source,
        scheduler_reason,
        cost,
    } = source;
    table!(SavedSource {
        id: id.0,
        recording_id,
        writer,
        is_broken,
        command_line,
        host: host.map(|host| Box::new(self::host(host))),
        start_wall_ns,
        settings: settings.into_iter().map(event_settings).collect(),
        events: named_counts(events),
        records: named_counts(records),
        lost,
        lost_by_cpu: lost_by_cpu.into_iter().map(|(cpu, count)| CpuCount { cpu, count }).collect(),
        throttled,
        overwritten,
        ring_bytes,
        stored_ring_bytes,
        scheduler_source,
        scheduler_reason,
        cost: cost.map(saved_cost),
    })
}

fn saved_cost(cost: RecordingCost) -> SavedCost {
    let RecordingCost { elapsed_ns, recorder_ns, kernel_ns, cpu_count } = cost;
    SavedCost { elapsed_ns, recorder_ns, kernel_ns, cpu_count }
}

fn host(host: Host) -> SavedHost {
    let Host { name, kernel, arch, cpu_model, memory_bytes, cpus } = host;
    let cpus = cpus
        .iter()
        .map(|it| SavedCpuPlace { cpu: it.cpu, core: it.core, socket: it.socket, node: it.node })
        .collect();
    table!(SavedHost { name, kernel, arch, cpu_model, memory_bytes, cpus })
}

fn event_settings(settings: EventSettings) -> SavedEventSettings {
    let EventSettings {
        name,
        event_type,
        config,
        period,
        frequency_hz,
        sample_type,
        filter,
        all_tasks,
        user,
        kernel,
        lost,
    } = settings;
    table!(SavedEventSettings {
        name,
        event_type,
        config,
        period,
        frequency_hz,
        sample_type,
        filter,
        all_tasks,
        user,
        kernel,
        lost,
    })
}

fn named_counts(counts: BTreeMap<String, u64>) -> Vec<NamedCount> {
    counts.into_iter().map(|(name, count)| table!(NamedCount { name, count })).collect()
}

pub fn counter(counter: CounterTotal) -> SavedCounter {
    let CounterTotal { source, category, name, pid, total, threads } = counter;
    let (total, real_total) = total.to_parts();
    table!(SavedCounter {
        source,
        category,
        name,
        pid,
        total,
        real_total,
        threads: shares(threads)
    })
}

pub fn timer(timer: TimerTotal) -> SavedTimer {
    let TimerTotal { source, category, name, pid, intervals, total_ns, min_ns, max_ns, threads } =
        timer;
    let threads = shares(threads);
    table!(SavedTimer { source, category, name, pid, intervals, total_ns, min_ns, max_ns, threads })
}

fn shares(shares: Vec<CounterShare>) -> Vec<SavedShare> {
    shares.into_iter().map(|it| table!(SavedShare { thread: it.thread, value: it.value })).collect()
}
