use insta::assert_snapshot;
use ringscope_analysis::report::{Filter, calls};

use super::{read, try_load};

const KERNEL: &str = "# tracer: nop
  a b-c-7  [001] d..2. 1.000000: sched_waking: comm=hog pid=8 prio=49 target_cpu=001
  a b-c-7  [001] dN.2. 1.000002: sched_wakeup: comm=hog pid=8 prio=49 target_cpu=001
  a b-c-7  [001] d..2. 1.000010: sched_switch: prev_comm=a b-c prev_pid=7 prev_prio=120 prev_state=R+ ==> next_comm=hog next_pid=8 next_prio=49
  <...>-8  [001] d.h1. 1.000012: irq_handler_entry: irq=4 name=ttyS0
  <...>-8  [001] d.h1. 1.000014: irq_handler_exit: irq=4 ret=handled
  <...>-8  [001] d..2. 1.000030: sched_switch: prev_comm=hog prev_pid=8 prev_prio=49 prev_state=D ==> next_comm=a b-c next_pid=7 next_prio=120
  a b-c-7  [001] d..2. 1.000040: sched_switch: prev_comm=a b-c prev_pid=7 prev_prio=120 prev_state=S ==> next_comm=swapper/1 next_pid=0 next_prio=120
";

#[test]
fn the_kernel_trace_cmd_and_perf_print_the_same_scheduling() {
    let trace_cmd = "cpus=2
  a b-c-7  [001] 1.000000: sched_waking:   comm=hog pid=8 prio=49 target_cpu=001
  a b-c-7  [001] 1.000002: sched_wakeup:   hog:8 [49] success=1 CPU:001
  a b-c-7  [001] 1.000010: sched_switch:   a b-c:7 [120] R ==> hog:8 [49]
    hog-8  [001] 1.000012: irq_handler_entry: irq=4 name=ttyS0
    hog-8  [001] 1.000014: irq_handler_exit: irq=4 ret=handled
    hog-8  [001] 1.000030: sched_switch:   hog:8 [49] D ==> a b-c:7 [120]
  a b-c-7  [001] 1.000040: sched_switch:   a b-c:7 [120] S ==> swapper/1:0 [120]
";
    let script = (trace_cmd.replace("cpus=2\n", "").replace("-7 ", " 7").replace("-8 ", " 8"))
        .replace(" sched_", " sched:sched_")
        .replace(" irq_", " irq:irq_");
    assert_snapshot!(read(KERNEL), @r"
    7 events
    cpu1: 0 ?, 0-10 a b-c, 10-30 hog, 30-40 a b-c
    a b-c 7/7: 0-10 run, 10-30 preempted, 30-40 run
    hog 8/8: 0-2 ?, 2-10 woken by a b-c, 10-30 run, 30-40 uninterruptible
    cpu1: 12-14 ttyS0 (irq 4)
    ");
    assert_eq!(read(trace_cmd), read(KERNEL));
    assert_eq!(read(&script), read(KERNEL));
}

#[test]
fn lost_events_are_a_gap() {
    let file =
        KERNEL.replace("  <...>-8  [001] d..2.", "CPU:1 [LOST 5 EVENTS]\n  <...>-8  [001] d..2.");
    assert_snapshot!(read(&file), @r"
    7 events
    cpu1: 0 ?, 0-10 a b-c, 10-14 hog, 14-30 ?, 30-40 a b-c
    a b-c 7/7: 0-10 run, 10-14 preempted, 14-30 ?, 30-40 run
    hog 8/8: 0-2 ?, 2-10 woken by a b-c, 10-14 run, 14-30 ?, 30 run, 30-40 uninterruptible
    cpu1: 12-14 ttyS0 (irq 4)
    LostEvents x5
    ");
}

#[test]
fn markers_are_spans_counters_and_instants() {
    let file = "TRACE:
# tracer: nop
  ui-11 (   10) [000] ...1 5.000000: tracing_mark_write: B|10|draw
  ui-11 (   10) [000] ...1 5.000001: tracing_mark_write: S|10|load|3
  ui-11 (   10) [000] ...1 5.000002: tracing_mark_write: C|10|queue|4
  ui-11 (   10) [000] ...1 5.000003: tracing_mark_write: E
  io-12 (-----) [000] ...1 5.000004: tracing_mark_write: F|10|load|3
  io-12 (-----) [000] ...1 5.000005: tracing_mark_write: frame: late
what is this
";
    assert_snapshot!(read(file), @r"
    6 events
    ui 10/11: 0-3 draw
    process 10: 1-4 load
    process 10: 2 4
    io 12/12: 5 frame: late
    SkippedLines x1
    ");
}

#[test]
fn functions_and_system_calls() {
    let file = "
  dd-5  [000] ..... 2.000000: sys_read(fd: 0, count: 1)
  dd-5  [000] ..... 2.000001: vfs_read <-ksys_read
  dd-5  [000] ..... 2.000004: sys_read -> 0x1
";
    assert_snapshot!(read(file), @r"
    3 events
    dd 5/5: 0-4 read
    dd 5/5: 1 vfs_read
    ");
    let printed_by_perf = "dd 5 [000] 2.000001: ftrace:function: vfs_read <-- ksys_read\n";
    for file in [file, printed_by_perf] {
        let report = calls(&try_load(file.as_bytes()).unwrap(), &Filter::default());
        let function = report.functions.iter().find(|it| it.name == "vfs_read").unwrap();
        assert_eq!((&*function.callers[0].name, function.callers[0].calls), ("ksys_read", 1));
    }
}

#[test]
fn function_graphs_with_and_without_times() {
    let timed = "# tracer: function_graph
   1.000000 |   0)   dd-5    | + 17.000 us   |  } /* earlier */
   1.000010 |   0)   dd-5    |               |  vfs_read() {
   1.000012 |   0)   dd-5    |   3.000 us    |    read_zero [zero]();
   1.000020 |   0)   dd-5    | + 10.000 us   |  }
";
    assert_snapshot!(read(timed), @r"
    4 events
    dd 5/5: 10-20 vfs_read
    dd 5/5: 12-15 read_zero
    ");
    let plain = "
 0)               |  vfs_read() {
 0)   3.000 us    |    read_zero();
 0) + 10.000 us   |  }
 ------------------------------------------
 0)    dd-5    =>    sh-6
 ------------------------------------------
 0)   ==========> |
 0)   2.000 us    |  vfs_write();
";
    assert_snapshot!(read(plain), @r"
    4 events
    CPU 0 0/0: 0-10 vfs_read
    CPU 0 0/0: 0-3 read_zero
    sh 6/6: 0-2 vfs_write
    Limited x1
    ");
}
