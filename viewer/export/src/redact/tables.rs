//! Which fields of an excerpt's tables are copied, and which get other text.

use ringscope_model::ResourceKind;
use ringscope_protocol::excerpt::{
    EarlierName, Excerpt, NamedCount, RowColumns, RowContents, SavedCodeKind, SavedCommandLine,
    SavedCounter, SavedCpu, SavedCpuRun, SavedDiagnostic, SavedDiagnosticKind, SavedEventSettings,
    SavedFrame, SavedGap, SavedHost, SavedLabel, SavedLabelKind, SavedLane, SavedProcess,
    SavedShare, SavedSource, SavedSpan, SavedState, SavedThread, SavedThrottling, SavedTimer,
    SavedTrack, SavedWait, SavedWaitEvidence,
};
use ringscope_protocol::table;

use super::fields::redact_fields;
use super::names::Redaction;

/// A new table with the fields of `old` that stand before the semicolon, and the values after it.
macro_rules! copy {
    ($old:ident as $table:ident { $($kept:ident)* $(; $($field:ident: $value:expr),* $(,)?)? }) => {
        table!($table { $($($field: $value,)*)? $($kept: $old.$kept,)* })
    };
}

/// A list of structs is copied whole, since a struct cannot hold text.
pub(crate) fn redact(old: Excerpt, names: &mut Redaction) -> Excerpt {
    copy!(old as Excerpt {
        origin_ns stacks flows;
        sources: each(old.sources, |it| source(it, names)),
        cpus: each(old.cpus, |it| copy!(it as SavedCpu { id source number sees_all_tasks })),
        processes: each(old.processes, |it| process(it, names)),
        threads: each(old.threads, |it| thread(it, names)),
        labels: each(old.labels, |it| label(it, names)),
        frames: each(old.frames, |it| frame(it, names)),
        tracks: each(old.tracks, |it| track(it, names)),
        lanes: each(old.lanes, |it| lane(it, names)),
        gaps: each(old.gaps, |it| copy!(it as SavedGap { source cpu range reason })),
        counters: each(old.counters, |it| counter(it, names)),
        timers: each(old.timers, |it| timer(it, names)),
        diagnostics: old.diagnostics.into_iter().filter_map(|it| diagnostic(it, names)).collect(),
        contents: Box::new(contents(*old.contents, names)),
        rows: each(old.rows, |it| copy!(it as RowColumns { lane pauses_ns lengths_ns contents })),
        throttlings: old.throttlings.map(|all| each(all, |it| throttling(it, names))),
    })
}

fn each<T>(tables: Vec<T>, redact: impl FnMut(T) -> T) -> Vec<T> {
    tables.into_iter().map(redact).collect()
}

fn source(old: SavedSource, names: &mut Redaction) -> SavedSource {
    copy!(old as SavedSource {
        id is_broken start_wall_ns lost lost_by_cpu throttled overwritten ring_bytes
        stored_ring_bytes scheduler_source cost;
        recording_id: names.opaque("recording", &old.recording_id),
        writer: names.term(&old.writer),
        host: old.host.map(|it| Box::new(host(*it, names))),
        settings: each(old.settings, |it| settings(it, names)),
        events: each(old.events, |it| named_count(it, names)),
        records: each(old.records, |it| named_count(it, names)),
    })
}

fn host(old: SavedHost, names: &mut Redaction) -> SavedHost {
    copy!(old as SavedHost {
        arch cpu_model memory_bytes cpus;
        name: names.opaque("host", &old.name),
        kernel: names.term(&old.kernel),
    })
}

fn settings(old: SavedEventSettings, names: &mut Redaction) -> SavedEventSettings {
    copy!(old as SavedEventSettings {
        event_type config period frequency_hz sample_type all_tasks user kernel lost;
        name: names.term(&old.name),
        filter: old.filter.map(|filter| names.opaque("filter", &filter)),
    })
}

fn named_count(old: NamedCount, names: &mut Redaction) -> NamedCount {
    copy!(old as NamedCount { count; name: names.term(&old.name) })
}

fn process(old: SavedProcess, names: &mut Redaction) -> SavedProcess {
    let name = names.process(old.id, &old.name);
    let line = |it: SavedCommandLine| copy!(it as SavedCommandLine { since_ns kind; arguments: vec![name.clone()] });
    copy!(old as SavedProcess {
        id source pid parent is_target is_recorder exit_status;
        command_lines: old.command_lines.map(|lines| each(lines, line)),
        name: name,
    })
}

fn thread(old: SavedThread, names: &mut Redaction) -> SavedThread {
    let id = old.id;
    copy!(old as SavedThread {
        id process tid born_ns died_ns creator;
        name: names.thread(id, &old.name),
        earlier_names: each(old.earlier_names, |it| {
            copy!(it as EarlierName { until_ns; name: names.thread(id, &it.name) })
        }),
    })
}

fn label(old: SavedLabel, names: &mut Redaction) -> SavedLabel {
    use SavedLabelKind as Kind;
    let (category, name) = match old.kind {
        Kind::Syscall | Kind::SoftIrq => (old.category, old.name),
        Kind::HardIrq | Kind::Event => (names.term(&old.category), names.term(&old.name)),
        Kind::Region => (names.term(&old.category), names.label(&old.name)),
        Kind::Process => (names.term(&old.category), names.command(&old.name)),
        Kind::Function if old.category == "kernel" => (old.category, old.name),
        Kind::Function => (names.module(&old.category), names.function(&old.name)),
        Kind::Mark => (names.term(&old.category), names.mark(&old.name)),
        _ => (names.opaque("category", &old.category), names.opaque("label", &old.name)),
    };
    copy!(old as SavedLabel { id kind; category: category, name: name })
}

fn frame(old: SavedFrame, names: &mut Redaction) -> SavedFrame {
    let (function, module) = match old.kind {
        SavedCodeKind::Kernel | SavedCodeKind::Marker => (old.function, names.term(&old.module)),
        _ => (names.function(&old.function), names.module(&old.module)),
    };
    copy!(old as SavedFrame {
        id kind line inlined_into address;
        // A public server of symbols would tell the program from it.
        build_id: if module == old.module { old.build_id } else { String::new() },
        function: function,
        module: module,
        file: names.source_file(&old.file),
    })
}

fn track(old: SavedTrack, names: &mut Redaction) -> SavedTrack {
    copy!(old as SavedTrack { id kind owner_kind owner unit is_cumulative; name: names.term(&old.name) })
}

fn lane(old: SavedLane, names: &mut Redaction) -> SavedLane {
    copy!(old as SavedLane {
        id kind owner depth measure interval_ns;
        event: old.event.map(|event| names.term(&event)),
    })
}

fn counter(old: SavedCounter, names: &mut Redaction) -> SavedCounter {
    copy!(old as SavedCounter {
        source pid total real_total;
        category: names.term(&old.category),
        name: names.label(&old.name),
        threads: each(old.threads, |it| share(it, names)),
    })
}

fn timer(old: SavedTimer, names: &mut Redaction) -> SavedTimer {
    copy!(old as SavedTimer {
        source pid intervals total_ns min_ns max_ns;
        category: names.term(&old.category),
        name: names.label(&old.name),
        threads: each(old.threads, |it| share(it, names)),
    })
}

fn share(old: SavedShare, names: &mut Redaction) -> SavedShare {
    copy!(old as SavedShare { value; thread: names.prose(&old.thread) })
}

/// The recorder's notes may quote its command line.
fn diagnostic(old: SavedDiagnostic, names: &mut Redaction) -> Option<SavedDiagnostic> {
    (old.kind != SavedDiagnosticKind::Note).then(
        || copy!(old as SavedDiagnostic { kind count range; message: names.prose(&old.message) }),
    )
}

fn throttling(old: SavedThrottling, names: &mut Redaction) -> SavedThrottling {
    copy!(old as SavedThrottling {
        range quota_ns period_ns mean_ns threads;
        cgroup: names.resource(ResourceKind::Cgroup, &old.cgroup),
    })
}

fn contents(old: RowContents, names: &mut Redaction) -> RowContents {
    copy!(old as RowContents {
        numbers samples event_threads;
        cpu_runs: each(old.cpu_runs, |it| copy!(it as SavedCpuRun { thread priority })),
        states: each(old.states, |it| copy!(it as SavedState {
            kind cpu priority departure is_whole waker_thread waker_interrupt waker_cpu
        })),
        spans: each(old.spans, |it| copy!(it as SavedSpan { label details is_unclosed })),
        wait_evidence: each(old.wait_evidence, |it| {
            copy!(it as SavedWaitEvidence { kind from_cpu to_cpu device })
        }),
        span_details: Box::new(redact_fields(*old.span_details, names)),
        event_details: Box::new(redact_fields(*old.event_details, names)),
        waits: each(old.waits, |it| wait(it, names)),
    })
}

fn wait(old: SavedWait, names: &mut Redaction) -> SavedWait {
    copy!(old as SavedWait {
        result waker syscall operation ending stack stack_is_borrowed waker_stack resource_kind
        resource_id socket_role condition;
        resource_name: names.resource(ResourceKind(old.resource_kind), &old.resource_name),
        local_address: names.prose(&old.local_address),
        peer_address: names.prose(&old.peer_address),
    })
}
