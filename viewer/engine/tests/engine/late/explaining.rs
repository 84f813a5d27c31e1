use insta::assert_snapshot;
use ringscope_analysis::late::{self, CauseKind, Incident};
use ringscope_engine::view::{GetPath, Query};
use ringscope_model::time::TimeRange;
use ringscope_model::{
    FrameName, Measure, Model, Resource, ResourceKind, StackId, Wait, WaitDetails,
};

use super::{thread, told};
use crate::scenario::{START_NS, load};

fn range(from_us: i64, to_us: i64) -> TimeRange {
    TimeRange::new(START_NS as i64 + from_us * 1000, START_NS as i64 + to_us * 1000)
}

/// Thread 10, from 1 ms to 5 ms.
fn explain(model: &Model) -> Incident {
    late::explain(model, thread(model, 10), range(1000, 5000))
}

fn why(script: &str) -> String {
    told(&explain(&load(&format!("task 10 app target\n{script}\n6000 0 end"))))
}

const INVERSION: &str = "
    task 10 control prio=69 target
    task 20 holder
    task 30 hog prio=79
    0 0 switch 0 R 20
    0 1 switch 0 R 10
    900 0 switch 20 R 30
    1000 1 switch 10 S 0
    4500 0 switch 30 S 20
    4990 0 wake 10 1
    5000 1 switch 0 R 10
    6000 0 end";

#[test]
fn rivals_are_named_with_their_priorities_and_cpu() {
    let told = why("
        task 20 irq_work/1 prio=98
        task 30 ksoftirqd/1
        0 0 switch 0 R 40
        0 1 switch 0 R 10
        1300 1 switch 10 R 20
        3800 1 switch 20 S 30
        3900 1 softirq 3
        4900 1 softirq_exit
        5000 1 switch 30 S 10");
    assert_snapshot!(told, @r"
    4 ms of app: 3.7 ms preempted by irq_work/1 (real-time priority 1) and ksoftirqd/1 on CPU 1, 300 µs running.
    irq_work/1 (real-time priority 1) outranks app (nice 0). If app is the more urgent, reverse that (chrt).
    ");
}

#[test]
fn many_small_rivals_are_the_main_cause_together() {
    let incident = explain(&load(
        "
        task 10 app target
        task 20 worker
        task 30 worker
        task 40 worker
        0 0 switch 0 R 10
        2300 0 switch 10 R 20
        3200 0 switch 20 R 30
        4100 0 switch 30 R 40
        5000 0 switch 40 R 10
        6000 0 end",
    ));
    assert_eq!(incident.causes[0].kind, CauseKind::Running);
    assert_eq!(incident.main_cause.unwrap(), "preempted by 3 threads named worker on CPU 0");
}

#[test]
fn a_wait_is_blamed_on_each_cpu_that_it_was_queued_on() {
    let told = why("
        task 20 first
        task 30 second
        0 0 switch 0 R 10
        0 1 switch 0 R 30
        1000 0 switch 10 R 20
        2000 1 migrate 10 0 1
        5000 1 switch 30 R 10");
    assert_snapshot!(told, @r"
    4 ms of app: 4 ms preempted by second and first on CPUs 0 and 1.
    app and second have the same priority (nice 0). If app is the more urgent, raise it (chrt).
    ");
}

#[test]
fn interrupts_are_taken_out_of_running_time_innermost_first() {
    let told = why("
        0 0 switch 0 R 10
        0 1 switch 0 R 20
        1500 0 softirq 3
        2000 0 irq eth0
        4000 0 irq_exit
        4500 0 softirq_exit");
    assert_snapshot!(told, @r"
    4 ms of app: 2 ms interrupted by eth0 (irq 7) on CPU 0, 1 ms running, 1 ms interrupted by softirq NET_RX on CPU 0.
    Move eth0 (irq 7) away from CPU 0: write other CPUs to /proc/irq/7/smp_affinity_list.
    ");
}

#[test]
fn a_wakeup_from_an_interrupt_is_not_the_bystanders() {
    let woken_in = |interrupt: &str| {
        why(&format!(
            "task 20 bystander
            0 0 switch 0 R 10
            1000 0 switch 10 D 20
            4990 0 irq {interrupt}
            5000 0 wake 10 0
            5001 0 irq_exit
            5002 0 switch 20 R 10"
        ))
    };
    let evidence =
        ["arch_timer", "eth0", "nvme0q1", "scsi\n4995 0 block_done 8", "scsi\n4995 0 iowait 10"];
    assert_snapshot!(evidence.map(woken_in).join("\n"), @r"
    4 ms of app: 4 ms asleep on a timer.
    4 ms of app: 4 ms blocked until eth0 (irq 7) woke it.
    4 ms of app: 4 ms waiting for I/O.
    4 ms of app: 4 ms waiting for I/O on disk 8:0.
    4 ms of app: 4 ms waiting for I/O.
    ");
}

#[test]
fn a_chain_of_wakers_is_followed_to_its_end() {
    let model = load(
        "task 10 first target
        task 20 second
        task 30 third
        0 0 switch 0 R 20
        10 0 switch 20 S 10
        10 1 switch 0 R 30
        1000 0 switch 10 S 0
        4000 1 wake 20 1
        4000 1 switch 30 S 20
        5000 1 wake 10 0
        5001 0 switch 0 R 10
        6000 0 end",
    );
    let incident = explain(&model);
    assert_snapshot!(told(&incident), @"4 ms of first: 3 ms waiting for third (through second), which was running; 1 ms waiting for second, which was running.");
    let top = &incident.causes[0];
    assert_eq!(
        (top.kind, &*top.name, top.tid, top.ns),
        (CauseKind::Running, "third", Some(30), 3_000_000)
    );
}

#[test]
fn the_middle_of_a_long_chain_puts_no_thread_at_the_end_of_anothers_pipe() {
    let of_pipes = |count: u32| {
        let last = 10 + count;
        let mut script: String = (10..=last).map(|tid| format!("task {tid} t{tid}\n")).collect();
        script += "0 0 switch 0 R 10\n";
        script.extend((10..last).map(|tid| format!("{tid} 0 switch {tid} S {}\n", tid + 1)));
        script.extend((10..last).rev().map(|tid| {
            let time = 5100 - tid;
            format!("{time} 0 wake {tid} 0\n{time} 0 switch {} S {tid}\n", tid + 1)
        }));
        let mut model = load(&(script + "6000 0 end"));
        for tid in 10..last {
            let (id, name) = (thread(&model, tid), model.strings.intern(&format!("p{tid}")));
            let sleep = model.states(id).unwrap().rows(range(1000, 1001)).next().unwrap();
            let resource = Resource { kind: ResourceKind::Pipe, name, ..Resource::default() };
            let details = WaitDetails { resource, ..WaitDetails::default() };
            let wait = Wait { range: sleep.range(), details, ..Wait::default() };
            model.waits.add(&model.store().clone(), id, &wait);
        }
        let text = explain(&model).causes.remove(0).text;
        text.replace("waiting on an empty pipe ", "").replace(", which was", ",")
    };
    assert_snapshot!(of_pipes(5), @"(p10) for t11, (p11) for t12, (p12) for t13, (p13) for t14, (p14) for t15, running");
    assert_snapshot!(of_pipes(6), @"(p10) for t11, (p11) for t12, waiting for t14 (through t13), (p14) for t15, (p15) for t16, running");
}

#[test]
fn priority_inversion_is_named() {
    let incident = explain(&load(INVERSION));
    assert!(incident.priority_inversion);
    assert_snapshot!(told(&incident), @r"
    4 ms of control: 3.5 ms waiting for holder, which was preempted by hog (real-time priority 20) on CPU 0; 490 µs waiting for holder, which was running.
    Priority inversion: control (real-time priority 30) waited for holder (nice 0), which hog (real-time priority 20) kept off the CPU.
    If they share a lock, give it priority inheritance (PTHREAD_PRIO_INHERIT). Otherwise run holder at the priority of control.
    CPU 1 was idle for 100% of that wait. Let holder run there (taskset), or move hog there.
    ");
    // A rival that outranks the victim too would have delayed it anyway.
    assert!(!explain(&load(&INVERSION.replace("prio=79", "prio=9"))).priority_inversion);
}

#[test]
fn the_path_leads_through_the_culprits_tracks() {
    let model = load(INVERSION);
    let [victim, holder, hog] =
        [10, 20, 30].map(|tid| model.tasks[thread(&model, tid)].states.unwrap());
    let path = GetPath { thread: thread(&model, 10), range: range(1000, 5000) }.answer(&model);
    assert_eq!(path.tracks[..3], [victim, holder, hog]);
    assert_eq!(
        path.steps,
        [(hog, range(1000, 4500)), (holder, range(4500, 4990)), (victim, range(4990, 5000))]
    );
}

#[test]
fn a_wakeup_that_is_slow_to_arrive_is_not_the_wakers_fault() {
    let told = why("
        task 20 waker
        0 0 switch 0 R 10
        0 1 switch 0 R 20
        1000 0 switch 10 S 0
        2000 1 waking 10
        4000 0 wakeup 10 0
        5000 0 switch 0 R 10");
    assert_snapshot!(told, @r"
    4 ms of app: 3 ms runnable while CPU 0 was idle; 1 ms waiting for waker, which was running.
    Nothing else ran on CPU 0. A CPU is that slow to start a task when it leaves a deep idle state, or when a hypervisor holds it back. This file does not tell of CPU quotas, which look the same.
    ");
}

#[test]
fn lost_events_are_unknown_time() {
    let told = why("
        0 0 switch 0 R 10
        2000 0 disable
        4000 0 enable
        4000 0 switch 0 R 10");
    assert_snapshot!(told, @r"
    4 ms of app: 2 ms running, 2 ms unknown (events are missing).
    The recording has a gap here. If events were lost, larger rings (-m) keep them.
    ");
}

#[test]
fn without_privilege_it_says_what_is_missing() {
    let told = why("
        events context-switch
        per-task
        0 0 in 10
        1000 0 preempted 10
        2000 0 in 10
        2500 0 out 10
        5000 0 in 10");
    assert_snapshot!(told, @r"
    4 ms of app: 2.5 ms blocked (no wakeup was recorded), 1 ms preempted by tasks that were not recorded on CPU 0, 500 µs running.
    Without the wakeups and tasks of the whole machine, a wait for a CPU after a sleep looks like more sleep. Record with sudo and without -e to see who woke each thread, who ran in its place, interrupts and I/O.
    ");
}

#[test]
fn running_time_has_its_hottest_stacks() {
    let mut model = load("task 10 app target\n0 0 switch 0 R 10\n6000 0 end");
    let (event, app) = (model.sampled_event("cpu-clock", Measure::CpuTime), thread(&model, 10));
    for (time_us, function) in
        [(500, "before"), (1500, "parse"), (2000, "sort"), (2500, "sort"), (3000, "sort")]
    {
        let frames = ["main", function].map(|name| model.frame(&FrameName::new(name, "app")));
        let stack =
            frames.into_iter().fold(StackId::EMPTY, |stack, frame| model.stacks.push(stack, frame));
        model.add_sample(event, app, range(time_us, time_us).start, stack, 1);
    }
    let incident = explain(&model);
    assert_snapshot!(incident.text, @"4 ms of app: 4 ms running (mostly in sort).");
    let stacks: Vec<_> = incident.causes[0]
        .stacks
        .iter()
        .map(|stack| (stack.samples, stack.frames.join(" ")))
        .collect();
    assert_eq!(stacks, [(3, "sort main".to_owned()), (1, "parse main".to_owned())]);
}

#[test]
fn a_threads_delays_are_summed_up() {
    let model = load(
        "task 10 app target
        task 20 often
        task 30 once
        0 0 switch 0 R 10
        100 0 switch 10 R 20
        200 0 switch 20 S 10
        300 0 wake 20 0
        300 0 switch 10 R 20
        400 0 switch 20 S 10
        500 0 switch 10 R 30
        1000 0 switch 30 S 10
        1200 0 end",
    );
    let delays = late::delays(&model, thread(&model, 10), TimeRange::ALL);
    assert_eq!(
        (delays.count, delays.p50_ns, delays.p999_ns, delays.total_ns),
        (3, 100_000, 500_000, 700_000)
    );
    let culprits: Vec<_> = delays.delayed_by.iter().map(|cause| (&*cause.name, cause.ns)).collect();
    assert_eq!(culprits, [("once", 500_000), ("often", 200_000)]);
    assert_eq!(delays.over_time.iter().flatten().last(), Some(&(500_000, 500_000)));
}
