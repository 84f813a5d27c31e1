//! Printed kernel events, each file a sample of a kind of fault.

use ringscope_analysis::late::{self, CauseKind, LateReport};
use ringscope_analysis::report::{self, Filter, ThreadTimes};
use ringscope_model::{DiagnosticKind, GapReason, Model};

use super::{case, read, try_load};

fn load(text: &str) -> Model {
    try_load(text.as_bytes()).unwrap()
}

fn times(model: &Model, name: &str) -> ThreadTimes {
    let threads = report::sched(model, &Filter::default()).threads;
    threads.into_iter().find(|thread| thread.name == name).unwrap()
}

fn late(model: &Model, thread: Option<&str>) -> LateReport {
    let mut filter = Filter::default();
    filter.threads.extend(thread.map(str::to_owned));
    late::report(model, &filter, &late::Options::default())
}

fn says(model: &Model, kind: DiagnosticKind, words: &str) -> bool {
    model.diagnostics.all().iter().any(|it| it.kind == kind && it.message.contains(words))
}

#[test]
fn a_span_across_a_loss_has_no_known_length() {
    let file = case("ftrace-span-over-loss.txt");
    let is_async = file.replace("B|10|draw", "S|10|draw|0").replace("E|10", "F|10|draw|0");
    for file in [file, is_async] {
        let draw = &report::regions(&load(&file), &Filter::default()).regions[0];
        assert_eq!((draw.max_ns, draw.total_ns, draw.unclosed), (1_000_000, 1_000_000, 1));
    }
    let graph = "# tracer: function_graph
 1.000000 |   0)   dd-5    |               |  vfs_read() {
CPU:0 [LOST 40 EVENTS]
 6.000000 |   0)   dd-5    | + 10.000 us   |  }
";
    assert!(read(graph).contains("dd 5/5: 0 vfs_read unclosed"));
}

#[test]
fn an_end_closes_the_span_that_it_names_or_none() {
    let markers = ["B|1|outer", "E|1|other", "B|1|inner", "E|1|outer"].into_iter().enumerate();
    let line =
        |(time, text)| format!("a-1 [000] ..... 1.00000{time}: tracing_mark_write: {text}\n");
    let expected = "4 events\na 1/1: 0-3 outer\na 1/1: 2-3 inner unclosed\nUnclosed x1\nSkipped x1";
    assert_eq!(read(&markers.map(line).collect::<String>()), expected);
}

#[test]
fn a_cpu_is_unknown_until_its_first_event_in_a_wrapped_buffer() {
    let file = case("ftrace-wrapped-cpu.txt");
    let without = |start: &str| {
        file.lines().filter(|line| !line.starts_with(start)).collect::<Vec<_>>().join("\n")
    };
    let from_trace_cmd =
        without("# ").replace("##### CPU 1 buffer started ####", "CPU:1 [EVENTS DROPPED]");
    for file in [&file, &without("##"), &without("# "), &from_trace_cmd, &without("#")] {
        let model = load(file);
        assert_eq!(late(&model, None).incidents, []);
        assert_eq!(times(&model, "worker").max_delay_ns, 9000);
    }
    let gaps = load(&file).gaps;
    assert_eq!(gaps.iter().map(|gap| gap.reason).collect::<Vec<_>>(), [GapReason::Overwritten]);
}

#[test]
fn notes_follow_from_what_the_file_holds() {
    let report = late(&load(&case("ftrace-false-note.txt")), None);
    assert_eq!(report.incidents[0].causes[0].name, "guilty");
    assert!(!format!("{report:?}").contains("sudo"), "{report:?}");
    assert!(says(&load(&case("ftrace-tsc-clock.txt")), DiagnosticKind::Limited, "not seconds"));
    assert!(!says(&load(&case("ftrace-false-note.txt")), DiagnosticKind::Limited, ""));
}

#[test]
fn raw_fields_are_read() {
    let app = times(&load(&case("trace-cmd-raw.txt")), "app");
    assert_eq!((app.running_ns, app.blocked_ns), (10_000_000, 95_000_000));
}

#[test]
fn a_timer_is_a_timer_whatever_the_kernel_the_columns_and_the_architecture() {
    let cause = |name: &str| {
        let model = load(&case(&format!("timer-{name}.txt")));
        let cause = late(&model, Some("ctl")).incidents[0].causes[0].clone();
        (cause.kind, cause.name, (cause.ns + 500_000) / 1_000_000)
    };
    let expected = cause("mainline-flags");
    assert!(expected.1.contains("timer") && expected.2 == 33, "{expected:?}");
    for name in ["rt-flags", "no-flags", "arm64-broadcast"] {
        assert_eq!(cause(name), expected, "{name}");
    }
}

#[test]
fn a_timer_that_lands_on_a_stranger_is_no_wakeup_by_it() {
    let file =
        "swapper 0 [000] 1.000000: sched:sched_switch: swapper:0 [120] R ==> perf-exec:7 [120]
app 7 [000] 1.000010: sched:sched_switch: app:7 [120] S ==> cc:9 [120]
cc 9 [000] 1.000020: sched:sched_waking: comm=app pid=7 prio=120 target_cpu=000
cc 9 [000] 1.000030: sched:sched_switch: cc:9 [120] R ==> app:7 [120]
app 7 [000] 1.000035: sched:sched_waking: comm=db pid=8 prio=120 target_cpu=000
app 7 [000] 1.000040: sched:sched_switch: app:7 [120] S ==> db:8 [120]
db 8 [000] 1.000050: sched:sched_waking: comm=app pid=7 prio=120 target_cpu=000
db 8 [000] 1.000060: sched:sched_switch: db:8 [120] S ==> app:7 [120]
";
    let timeline = read(file);
    let wakeups = ["20-30 woken by an interrupt", "50-60 woken by db"];
    assert!(wakeups.iter().all(|wakeup| timeline.contains(wakeup)), "{timeline}");
}

#[test]
fn threaded_interrupts_are_tasks_with_priorities() {
    let report = late(&load(&case("rt-irq-thread.txt")), Some("ctl"));
    let cause = &report.incidents[0].causes[0];
    assert_eq!(
        (cause.kind, &*cause.name, cause.priority),
        (CauseKind::Preempted, "irq/45-eth0", Some(49))
    );
}

#[test]
fn text_of_some_tasks_says_nothing_of_the_others() {
    let helper = times(&load(&case("per-task.perf.txt")), "helper");
    assert_eq!((helper.runnable_ns, helper.unknown_ns), (0, 2_000_000_000));
}

#[test]
fn a_task_that_ftrace_filters_out_has_no_delay() {
    let switch = |ms: u32, prev: &str, state: &str, next: &str| {
        let task = prev.replace(':', "-");
        format!("{task} [000] 1.{ms:03}: sched_switch: {prev} [120] {state} ==> {next} [120]\n")
    };
    let cycle = |start: u32| {
        let (from, to) = if start.is_multiple_of(200) { ("a:2", "b:3") } else { ("c:4", "a:2") };
        switch(start, from, "R", "app:1") + &switch(start + 1, "app:1", "S", to)
    };
    let model = load(&(0..9).map(|index| cycle(100 * index)).collect::<String>());
    assert_eq!((times(&model, "app").running_ns, times(&model, "b").max_delay_ns), (9_000_000, 0));
    assert!(times(&model, "a").max_delay_ns < 2_000_000);
}

#[test]
fn perf_script_shows_switch_and_task_records() {
    let file = "  make 7/7 1.000000: PERF_RECORD_COMM exec: make:7/7
  make 7/7 1.000010: PERF_RECORD_FORK(8:8):(7:7)
  make 7/7 1.000020: PERF_RECORD_SWITCH OUT preempt
  make 8/8 1.000021: PERF_RECORD_SWITCH IN
    cc 8/8 1.000025: PERF_RECORD_COMM exec: cc:8/8
    cc 8/8 1.000030: PERF_RECORD_EXIT(8:8):(7:7)
  make 7/7 1.000040: PERF_RECORD_SWITCH IN
  make 7/7 1.000050: PERF_RECORD_SWITCH OUT
";
    let timeline = read(file);
    assert!(timeline.contains("make 7/7: 0-20 run, 20-40 preempted, 40-50 run"), "{timeline}");
    assert!(timeline.contains("cc 8/8: 10-21 woken by make, 21-30 run"), "{timeline}");
}
