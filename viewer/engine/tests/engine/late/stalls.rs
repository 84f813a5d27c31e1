//! Stalls of a client and its server, whose requests come at irregular times.

use insta::assert_snapshot;
use ringscope_analysis::late::{self, LateReport, Options};
use ringscope_analysis::report::{Filter, Request, find};
use ringscope_model::store::Class;
use ringscope_model::time::TimeRange;
use ringscope_model::{
    FrameName, Measure, Model, Resource, ResourceKind, SocketRole, SourceId, StackId, Throttling,
    Wait, WaitCondition, WaitDetails, WaitEnding,
};

use super::thread;
use crate::scenario::{START_NS, load};

const CLIENT: u32 = 10;
const SERVER: u32 = 20;

/// For each pair of µs, the client rests for the first and is then served for the second.
fn conversation(requests: impl IntoIterator<Item = (u64, u64)>) -> String {
    let mut script =
        "task 10 client\ntask 20 server target\n0 0 switch 10 S 0\n0 1 switch 20 S 0\n".to_owned();
    let mut time = 0;
    for (rest, work) in requests {
        let (asks, replies) = (time + rest, time + rest + 20 + work);
        let (sent, woken) = (asks + 10, replies + 10);
        let (taken, resumes) = (sent + 1, replies + 1);
        script += &format!(
            "{asks} 0 irq arch_timer\n{asks} 0 wake 10 0\n{asks} 0 irq_exit\n{asks} 0 switch 0 R 10
            {sent} 0 wake 20 1\n{taken} 1 switch 0 R 20\n{sent} 0 switch 10 S 0
            {replies} 1 wake 10 0\n{replies} 1 switch 20 S 0\n{resumes} 0 switch 0 R 10
            {woken} 0 switch 10 S 0\n{woken} 0 flush\n"
        );
        time = woken;
    }
    script
}

/// Requests of 1 ms, but for those that `odd` gives a rest and a length.
fn requests(count: u64, odd: impl Fn(u64) -> Option<(u64, u64)>) -> Model {
    let usual = |n: u64| (1500 + n * n * 7919 % 9000, 1000);
    load(&conversation((0..count).map(|n| odd(n).unwrap_or(usual(n)))))
}

/// Adds what the recorder would say of each sleep on the connection.
fn with_evidence(mut model: Model, condition: WaitCondition) -> Model {
    let [syscall, name] = ["read", "TCP 10.0.0.1:80"].map(|text| model.strings.intern(text));
    for (tid, role) in [(CLIENT, SocketRole::Connected), (SERVER, SocketRole::Accepted)] {
        let id = thread(&model, tid);
        let rows = model.states(id).unwrap().rows(model.range());
        let sleeps: Vec<_> = rows.filter(|row| row.class == Class::Sleeping).collect();
        // Every other sleep of the client is its rest.
        for row in sleeps.iter().skip(1).step_by(if tid == CLIENT { 2 } else { 1 }) {
            let resource = Resource { kind: ResourceKind::Tcp, name, role, ..Resource::default() };
            let is_odd = tid == CLIENT && row.len_ns() > 10_000_000;
            let condition = if is_odd { condition } else { WaitCondition::None };
            let details = WaitDetails { syscall, resource, condition, ..WaitDetails::default() };
            let wait = Wait { range: row.range(), details, ..Wait::default() };
            model.waits.add(&model.store().clone(), id, &wait);
        }
    }
    model
}

fn report(model: &Model) -> LateReport {
    late::report(model, &Filter::default(), &Options::default())
}

fn texts(model: &Model) -> String {
    report(model).incidents.into_iter().map(|it| it.text).collect::<Vec<_>>().join("\n")
}

fn one_slow_request() -> Model {
    requests(100, |n| (n == 60).then_some((2000, 20_000)))
}

#[test]
fn one_request_of_20_ms_among_those_of_1_ms_is_found() {
    let model = with_evidence(one_slow_request(), WaitCondition::None);
    assert_snapshot!(texts(&model), @"client waited 20 ms for a reply from server on TCP 10.0.0.1:80 (usually 1 ms): server spent 20 ms running.");
}

#[test]
fn wakeups_alone_find_it_too() {
    assert_snapshot!(texts(&one_slow_request()), @"client waited 20 ms for server (usually 1 ms): server spent 20 ms running.");
}

#[test]
fn a_server_that_works_on_after_its_reply_is_not_the_victim() {
    let script = conversation((0..40).map(|n| (1500 + n * n * 7919 % 9000, 100)))
        + "900000 0 irq arch_timer\n900000 0 wake 10 0\n900000 0 irq_exit\n900000 0 switch 0 R 10
        900010 0 wake 20 1\n900011 1 switch 0 R 20\n900020 0 switch 10 S 0
        960000 1 wake 10 0\n960001 0 switch 0 R 10\n960010 0 switch 10 S 0\n961000 1 switch 20 S 0
        970000 0 end";
    let found = texts(&load(&script));
    assert!(
        found.starts_with("client waited 60 ms for server") && !found.contains('\n'),
        "{found}"
    );
}

#[test]
fn a_reply_that_never_comes_is_followed_to_the_thread_that_owes_it() {
    let script = conversation((0..40).map(|n| (1500 + n * n * 7919 % 9000, 100)))
        + "900000 0 irq arch_timer\n900000 0 wake 10 0\n900000 0 irq_exit\n900000 0 switch 0 R 10
        900010 0 wake 20 1\n900011 1 switch 0 R 20\n900020 0 switch 10 S 0\n2900020 0 end";
    let mut model = load(&script);
    let [syscall, name] = ["read", "@server"].map(|text| model.strings.intern(text));
    let (kind, role) = (ResourceKind::UnixSocket, SocketRole::Connected);
    let resource = Resource { kind, name, role, ..Resource::default() };
    let details =
        WaitDetails { syscall, resource, ending: WaitEnding::Unfinished, ..WaitDetails::default() };
    let range = TimeRange::new(START_NS as i64 + 900_020_000, model.range().end);
    let (store, client) = (model.store().clone(), thread(&model, CLIENT));
    model.waits.add(&store, client, &Wait { range, details, ..Wait::default() });
    assert_snapshot!(texts(&model), @"client waited at least 2 s for a reply from server on @server (usually 110 µs): server spent 2 s running.");
}

/// After quick requests, the client makes this call once for each pair of a resource and a
/// length in µs, and each times out.
fn timeouts(call: &str, kind: ResourceKind, role: SocketRole, waits: &[(&str, u64)]) -> Model {
    let mut script = conversation((0..40).map(|n| (1500 + n * n * 7919 % 9000, 100)))
        .replace("task 10 client", "task 10 client target");
    let mut time = 900_000;
    for (_, us) in waits.iter().chain([&("", 100)]) {
        script += &format!(
            "{time} 0 irq arch_timer\n{time} 0 wake 10 0\n{time} 0 irq_exit
            {time} 0 switch 0 R 10\n{} 0 switch 10 S 0\n",
            time + 10
        );
        time += 10 + us;
    }
    let mut model = load(&(script + &format!("{time} 0 end")));
    let (store, client) = (model.store().clone(), thread(&model, CLIENT));
    let since = TimeRange::new(START_NS as i64 + 900_001_000, model.range().end);
    let rows = model.states(client).unwrap().rows(since);
    let sleeps: Vec<_> = rows.filter(|row| row.class == Class::Sleeping).collect();
    for (row, (name, _)) in sleeps.iter().zip(waits) {
        let operation = if name.ends_with("[eventpoll]") { "" } else { "read" };
        let [syscall, operation, name] = [call, operation, name].map(|it| model.strings.intern(it));
        let resource = Resource { kind, name, role, ..Resource::default() };
        let details = WaitDetails { syscall, operation, resource, ..WaitDetails::default() };
        let wait = Wait { range: row.range(), details, result: Some(0), ..Wait::default() };
        model.waits.add(&store, client, &wait);
    }
    model
}

#[test]
fn a_poll_has_given_up_on_a_reply_only_after_a_long_timeout() {
    let found = |us| {
        let waits = [("TCP 10.0.0.1:80", us)];
        texts(&timeouts("ppoll", ResourceKind::Tcp, SocketRole::Connected, &waits))
    };
    assert_eq!(found(20_000), "");
    assert_snapshot!(found(200_000), @"client waited 200 ms for a reply on TCP 10.0.0.1:80 until it timed out (usually 110 µs).");
}

#[test]
fn an_event_loops_timer_is_one_cause_and_names_no_descriptor() {
    let waits = [("anon_inode:[signalfd]", 1_000_000), ("anon_inode:[eventpoll]", 400_000)];
    let model = timeouts("epoll_wait", ResourceKind::Anonymous, SocketRole::default(), &waits);
    let range = TimeRange::new(START_NS as i64 + 900_010_000, START_NS as i64 + 2_300_020_000);
    let causes = late::explain(&model, thread(&model, CLIENT), range).causes;
    let timers = causes.iter().filter(|it| it.reason.as_deref() == Some("timer"));
    let timers: Vec<_> = timers.map(|it| (it.ns, it.resource.as_deref())).collect();
    assert_eq!(timers, [(1_400_000_000, None)]);
}

#[test]
fn a_server_that_never_rests_has_stalled_only_if_it_stops_answering() {
    let mut script = "task 20 server target\n".to_owned();
    for time in (0..1000).map(|n| n * 1000) {
        script += &format!(
            "{time} 0 wake 20 0\n{time} 0 switch 0 R 20\n{} 0 switch 20 S 0\n",
            time + 900
        );
    }
    script += "1000000 0 wake 20 0\n1000000 0 switch 0 R 20\n3000000 0 end";
    let found = |answers_until_ms: i64| {
        let mut model = load(&script);
        let (event, server) =
            (model.sampled_event("cpu-clock", Measure::CpuTime), thread(&model, SERVER));
        for ms in (0..3000).step_by(5) {
            let name = if ms < answers_until_ms && ms % 3 == 0 { "tcp_sendmsg" } else { "work" };
            let frame = model.frame(&FrameName::new(name, "server"));
            let stack = model.stacks.push(StackId::EMPTY, frame);
            model.add_sample(event, server, START_NS as i64 + ms * 1_000_000 + 1000, stack, 1);
        }
        texts(&model)
    };
    assert!(found(1000).starts_with("server was held up for at least 2 s"), "{}", found(1000));
    assert_eq!(found(3000), "");
}

#[test]
fn a_burst_of_requests_after_idleness_is_no_stall_and_a_slower_clock_weighs_the_same() {
    let mut script = "task 20 server target\n".to_owned();
    for time in (0..200).map(|n| n * 10_000 + n * n * 7919 % 5000) {
        script += &format!(
            "{time} 0 wake 20 0\n{time} 0 switch 0 R 20\n{} 0 switch 20 S 0\n",
            time + 100
        );
    }
    script +=
        "3000000 0 wake 20 0\n3000000 0 switch 0 R 20\n3400000 0 switch 20 S 0\n4000000 0 end";
    let found = |later: &str| {
        let mut model = load(&script);
        let (event, server) =
            (model.sampled_event("cpu-clock", Measure::CpuTime), thread(&model, SERVER));
        let samples = (3000..3100).map(|ms| (ms, 1, "first"));
        for (ms, period_ms, name) in samples.chain((3100..3400).step_by(5).map(|ms| (ms, 5, later)))
        {
            let frame = model.frame(&FrameName::new(name, "server"));
            let stack = model.stacks.push(StackId::EMPTY, frame);
            let time = START_NS as i64 + ms * 1_000_000 + 1000;
            model.add_sample(event, server, time, stack, period_ms * 1_000_000);
        }
        texts(&model)
    };
    assert!(found("second").contains("400 ms running (mostly in second)"), "{}", found("second"));
    assert_eq!(found("tcp_sendmsg"), "");
}

#[test]
fn an_unfinished_wait_that_repeats_the_last_has_its_whole_stack() {
    let mut model = load(
        "task 20 server target\n0 0 switch 20 S 0\n1000000 0 irq arch_timer\n1000000 0 wake 20 0
        1000000 0 irq_exit\n1000000 0 switch 0 R 20\n1000100 0 switch 20 S 0\n9000000 0 end",
    );
    let (store, server) = (model.store().clone(), thread(&model, SERVER));
    let syscall = model.strings.intern("epoll_wait");
    for (us, ending, functions) in [
        (0..1_000_000, WaitEnding::Interrupt, &["LockAcquire", "WaitLatch"][..]),
        (5_000_000..9_000_000, WaitEnding::Unfinished, &["WaitLatch"]),
    ] {
        let stack = functions.iter().fold(StackId::EMPTY, |caller, name| {
            let frame = model.frame(&FrameName::new(name, "server"));
            model.stacks.push(caller, frame)
        });
        let [start, end] = [us.start, us.end].map(|us| START_NS as i64 + us * 1000);
        let details = WaitDetails { syscall, stack, ending, ..WaitDetails::default() };
        let wait = Wait { range: TimeRange::new(start, end), details, ..Wait::default() };
        model.waits.add(&store, server, &wait);
    }
    let longest = &late::explain(&model, server, model.range()).causes[0];
    assert!(longest.ns > 7_000_000_000);
    assert_eq!(longest.stacks[0].frames, ["WaitLatch", "LockAcquire"]);
}

#[test]
fn an_idle_spell_is_no_stall_and_is_told_as_examined() {
    let model = requests(100, |n| (n == 60).then_some((3_000_000, 1000)));
    assert_eq!(texts(&model), "");
    let report = report(&with_evidence(model, WaitCondition::None));
    assert!(report.incidents.is_empty());
    assert!(
        report.examined.ends_with("3 s of server, waiting for its client client."),
        "{}",
        report.examined
    );
}

#[test]
fn requests_that_are_all_slow_are_no_stall() {
    let model = requests(100, |n| Some((2000 + n * n * 7919 % 90_000, 30_000)));
    assert_eq!(texts(&with_evidence(model, WaitCondition::None)), "");
}

#[test]
fn a_condition_of_the_connection_is_the_cause() {
    let model = with_evidence(one_slow_request(), WaitCondition::Retransmitted);
    assert_snapshot!(texts(&model), @"client waited 20 ms on TCP 10.0.0.1:80 for the TCP retransmission of a lost packet.");
}

#[test]
fn a_pattern_counts_more_stalls_than_are_listed() {
    let model = requests(3000, |n| (n % 20 == 10).then_some((2000, 20_000 + n)));
    let report = report(&with_evidence(model, WaitCondition::None));
    let [pattern] = &report.patterns[..] else { panic!("{:?}", report.patterns) };
    assert_eq!((pattern.count, report.incidents.len()), (150, 100));
    assert_eq!(pattern.worst_ns, report.incidents[0].duration_ns);
}

#[test]
fn stalls_in_different_functions_are_different_patterns() {
    let mut model = requests(100, |n| (n % 20 == 10).then_some((2000, 30_000 - n * 10)));
    let (event, server) =
        (model.sampled_event("cpu-clock", Measure::CpuTime), thread(&model, SERVER));
    let runs = model.states(server).unwrap().rows(model.range());
    let slow: Vec<_> =
        runs.filter(|row| row.class == Class::Running && row.len_ns() > 10_000_000).collect();
    // The command, and how many of its ten samples are in the function that all commands use.
    let work = [("keys", 6), ("save", 4), ("keys", 4), ("flush", 1), ("save", 0)];
    for (run, (command, in_next)) in slow.iter().zip(work) {
        for index in 0..10 {
            let names =
                ["call", command, "next"].into_iter().take(2 + usize::from(index < in_next));
            let stack = names.fold(StackId::EMPTY, |stack, name| {
                let frame = model.frame(&FrameName::new(name, "server"));
                model.stacks.push(stack, frame)
            });
            model.add_sample(event, server, run.start + 1000 + index * 1_000_000, stack, 1);
        }
    }
    let patterns =
        report(&model).patterns.into_iter().map(|it| format!("{} {}", it.count, it.text));
    assert_snapshot!(patterns.collect::<Vec<_>>().join("\n"), @r"
    2 client stalled, waiting for server, which was running (mostly in next).
    2 client stalled, waiting for server, which was running (mostly in save).
    1 client stalled, waiting for server, which was running (mostly in flush).
    ");
}

#[test]
fn a_victim_that_later_starts_another_program_has_both_names() {
    let script = conversation(
        (0..100).map(|n| (1500 + n * n * 7919 % 9000, if n == 60 { 20_000 } else { 1000 })),
    ) + "900000 0 wake 10 0\n900000 0 switch 0 R 10\n900010 0 comm python\n900020 0 switch 10 S 0";
    assert_snapshot!(texts(&load(&script)), @"python (then client) waited 20 ms for server (usually 1 ms): server spent 20 ms running.");
}

#[test]
fn sites_that_look_the_same_are_told_apart_by_a_caller() {
    let mut model = one_slow_request();
    let (store, server) = (model.store().clone(), thread(&model, SERVER));
    let rows = model.states(server).unwrap().rows(model.range());
    let sleeps: Vec<_> = rows.filter(|row| row.class == Class::Sleeping).collect();
    for (row, caller) in sleeps[1..].iter().zip(["LockTable", "LockRow"]) {
        let stack =
            ["main", caller, "ProcSleep"].into_iter().fold(StackId::EMPTY, |stack, name| {
                let frame = model.frame(&FrameName::new(name, "server"));
                model.stacks.push(stack, frame)
            });
        let details = WaitDetails { stack, ..WaitDetails::default() };
        model.waits.add(&store, server, &Wait { range: row.range(), details, ..Wait::default() });
    }
    let request = Request::default();
    let waits = (find("waits").unwrap().run)(&model, &request).unwrap().layout(&model, &request);
    let table = format!("{:?}", waits.tables().next().unwrap().rows);
    assert!(
        table.contains("in ProcSleep via LockTable") && table.contains("in ProcSleep via LockRow"),
        "{table}"
    );
}

#[test]
fn a_quota_is_blamed_in_place_of_a_bystander_or_an_idle_cpu() {
    let mut model = load(
        "task 10 job target\ntask 20 bystander prio=139\n0 0 switch 0 R 10
        20000 0 switch 10 R 20\n60000 0 switch 20 S 0\n100000 0 switch 0 R 10\n110000 0 switch 10 S 0",
    );
    let throttling = Throttling {
        range: TimeRange::new(START_NS as i64, START_NS as i64 + 110_000_000),
        cgroup: model.strings.intern("/batch"),
        quota_ns: 20_000_000,
        period_ns: 100_000_000,
        mean_ns: 80_000_000,
        threads: vec![thread(&model, 10)],
    };
    model.throttlings.add(SourceId::default(), throttling);
    assert_snapshot!(texts(&model), @"job was 80 ms late: 80 ms throttled by the CPU quota of cgroup /batch (20 ms in every 100 ms).");
}
