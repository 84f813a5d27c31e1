//! BPF programs and perf events as the source of the scheduler's events.
//!
//! To compare two recordings of one load, one recorder runs as the other's command.

use super::{Seeker, Stored, ctl, freeze};
use crate::harness::{RINGSCOPE, Run, Sandbox, has_privilege, has_program, unmet, wait_until};
use ringscope_protocol::perf::{EventDecoder, RecordKind, Records, SideRecord};
use rustix::process::Signal;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

const SWITCH: &str = "sched:sched_switch";
const WAKING: &str = "sched:sched_waking";
/// The hard and the soft interrupt bit of `common_flags`.
const IN_INTERRUPT: i64 = 0x18;

/// A sandbox with `./handoffs` in it, where BPF should work.
fn sandbox() -> Option<Sandbox> {
    if !has_privilege() {
        return None;
    }
    if !fs::exists("/sys/kernel/btf/vmlinux").unwrap() {
        unmet("a kernel with BTF");
        return None;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("handoffs", &[]);
    Some(sandbox)
}

fn source_of(sandbox: &Sandbox, file: &str) -> Value {
    sandbox.report(&format!("summary {file}"))["sources"][0].take()
}

/// How often the event occurred with each set of values, by the names of its fields.
fn tally(stored: &Stored, event: &str) -> BTreeMap<BTreeMap<String, String>, u64> {
    let format = EventDecoder::new(stored.schema(event)).unwrap().format.unwrap();
    let mut tally = BTreeMap::new();
    for sample in stored.samples(event) {
        let mut values = BTreeMap::new();
        for field in format.fields().filter(|field| !field.name().starts_with("common_")) {
            let text = || String::from_utf8_lossy(field.text(sample.raw).unwrap()).into_owned();
            let value = match field.number(sample.raw) {
                Some(number) => format!("{number} {:?}", field.symbol(number)),
                None => text(),
            };
            values.insert(field.name().to_owned(), value);
        }
        let common = |name| format.field(name).unwrap().number(sample.raw).unwrap();
        if event.starts_with("sched:") {
            values.insert("by".into(), common("common_pid").to_string());
            values.insert("context".into(), (common("common_flags") & IN_INTERRUPT).to_string());
        }
        *tally.entry(values).or_default() += 1;
    }
    tally
}

#[test]
fn a_packet_over_loopback_is_its_senders_wakeup_and_no_interrupt() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.compile("loopback", &[]);
    sandbox.ringscope("record --scheduler-source bpf -o bpf -- ./loopback").succeeds();
    let stored = Stored::read(&sandbox.path("bpf"));
    let processes = sandbox.report("processes bpf");
    let [asker, server] = [0, 1].map(|index| processes["processes"][index]["pid"].to_string());
    let mut of_server = tally(&stored, WAKING);
    of_server.retain(|values, _| values["pid"].starts_with(&format!("{server} ")));
    of_server.retain(|values, _| values["by"] == asker && values["context"] == "0");
    assert!(of_server.values().sum::<u64>() >= 15, "{of_server:?}");
}

#[test]
fn both_sources_give_the_same_events_and_the_same_threads() {
    let Some(sandbox) = sandbox() else { return };
    // Other tests run the same workload meanwhile.
    let name = format!("both-{}", std::process::id());
    fs::rename(sandbox.path("handoffs"), sandbox.path(&name)).unwrap();
    let mut both = sandbox.ringscope("record --scheduler-source perf -m 64M -o perf --");
    both.arg(RINGSCOPE).args("record --scheduler-source bpf -m 64M -o bpf --".split(' '));
    let run = both.args([&format!("./{name}"), "300", "200", "1"]).succeeds();
    let pid: u64 = run.stdout.lines().next().unwrap()["ready ".len()..].parse().unwrap();
    let [perf, bpf] = ["perf", "bpf"].map(|file| Stored::read(&sandbox.path(file)));
    for file in ["perf", "bpf"] {
        let source = source_of(&sandbox, file);
        assert!(source["scheduler_source"] == file && source["lost"] == 0, "{source}");
    }

    let names =
        |stored: &Stored| BTreeSet::from_iter(stored.schemas.iter().map(|s| s.name.clone()));
    assert_eq!(names(&bpf), names(&perf));
    for event in names(&bpf).iter().filter(|event| event.starts_with("irq")) {
        let all = tally(&perf, event);
        for (values, count) in tally(&bpf, event) {
            assert!(all.get(&values) >= Some(&count), "{count} of {event} {values:?} in {all:?}");
        }
    }
    // The second thread lives wholly within both recordings. So do the first one's marks.
    let is_ours = |values: &BTreeMap<String, String>| {
        let is_first =
            |key: &str| values[&key.replace("comm", "pid")].starts_with(&format!("{pid} "));
        values.iter().filter(|(key, _)| key.ends_with("comm")).any(|(key, comm)| {
            if is_first(key) { comm.starts_with("mark-") } else { *comm == name }
        })
    };
    for event in names(&bpf).iter().filter(|event| event.starts_with("sched:")) {
        let [mut expected, mut found] = [&perf, &bpf].map(|stored| tally(stored, event));
        expected.retain(|values, _| is_ours(values));
        found.retain(|values, _| is_ours(values));
        assert_eq!(found, expected, "{event}");
        if event == WAKING {
            let by_timer = |values: &BTreeMap<_, String>| values["context"] != "0";
            assert!(found.keys().any(by_timer) && !found.keys().all(by_timer), "{found:?}");
        }
    }

    let second_thread = |file: &str| {
        let report = sandbox.report(&format!("sched {file}"));
        let mut threads = report["threads"].as_array().unwrap().iter();
        let thread = threads.find(|it| it["pid"] == pid && it["tid"] != pid).unwrap();
        ["name", "tid", "switches", "preemptions", "delays"].map(|key| thread[key].clone())
    };
    assert_eq!(second_thread("bpf"), second_thread("perf"));
}

#[test]
fn ids_are_those_of_the_recorders_pid_namespace() {
    let Some(sandbox) = sandbox().filter(|_| has_program("unshare")) else { return };
    // The load is in a namespace below the recorder's, where it has yet other ids.
    let mut unshare = sandbox.command("unshare");
    unshare.args(["--pid", "--fork", "--mount-proc", RINGSCOPE]);
    unshare.args("record --scheduler-source perf -m 64M -o perf --".split(' ')).arg(RINGSCOPE);
    unshare.args("record --scheduler-source bpf -m 64M -o bpf --".split(' '));
    unshare.args("unshare --pid --fork ./handoffs 100".split(' ')).succeeds();

    // Each task's kernel id, with the ids that samples give it.
    let ids = |file: &str| -> BTreeSet<(i64, u32, u32)> {
        let stored = Stored::read(&sandbox.path(file));
        let tasks = stored.values(SWITCH, "prev_pid").into_iter().zip(stored.samples(SWITCH));
        let ids = tasks.map(|(id, it)| (id, it.origin.pid.unwrap(), it.origin.tid.unwrap()));
        ids.filter(|&(_, pid, tid)| ![pid, tid].iter().any(|id| [0, u32::MAX].contains(id)))
            .collect()
    };
    let threads = |file: &str| -> BTreeSet<_> {
        let report = sandbox.report(&format!("sched {file}"));
        let threads = report["threads"].as_array().unwrap().iter();
        let ours = threads.filter(|it| it["name"] == "handoffs" && it["pid"].as_u64() < Some(100));
        ours.map(|it| (it["pid"].as_u64().unwrap() as u32, it["tid"].as_u64().unwrap() as u32))
            .collect()
    };
    let of_load = threads("bpf");
    let (expected, found) = (ids("perf"), ids("bpf"));
    let load: Vec<_> = found.iter().filter(|it| of_load.contains(&(it.1, it.2))).collect();
    assert!(
        load.len() == 2 && load.iter().all(|it| expected.contains(it)),
        "{found:?} {expected:?}"
    );
    assert!(found.iter().all(|it| it.2 < 100), "tasks outside have no ids: {found:?}");
    assert_eq!(of_load, threads("perf"));
}

/// How many records of a ring were kept and how many lost before each mark of the process `pid`.
fn counts_at_marks(stored: &Stored, pid: u32) -> BTreeMap<u64, (u64, u64)> {
    let schema = stored.schema(SWITCH);
    let decoder = EventDecoder::new(schema).unwrap();
    let field = |name| decoder.format.as_ref().unwrap().field(name).unwrap();
    let mut counts = BTreeMap::new();
    for ring in stored.rings.values() {
        let (mut kept, mut lost) = (0, 0);
        for record in Records::new(ring) {
            match SideRecord::parse(record) {
                Some(SideRecord::Lost { count }) => lost += count,
                _ => kept += 1,
            }
            if record.kind() == RecordKind::SAMPLE
                && schema.ids.contains(&record.identifier().unwrap())
                && let raw = decoder.sample(record).unwrap().raw
                && field("prev_pid").number(raw) == Some(pid.into())
                && field("prev_state").number(raw) == Some(1)
                && let Some(total) = field("prev_comm").text(raw).unwrap().strip_prefix(b"mark-")
            {
                counts.insert(str::from_utf8(total).unwrap().parse().unwrap(), (kept, lost));
            }
        }
    }
    counts
}

fn check_storm(source: &str) {
    const TRIPS: u64 = 3000;
    let Some(sandbox) = sandbox().filter(|_| has_program("taskset")) else { return };
    let record = |file: &str, size: &str| {
        let options =
            format!("-C 0 --scheduler-source {source} -m {size} --control-socket {file}.socket");
        let recorder = sandbox.ringscope(&format!("record {options} -o {file}")).start();
        let status = || sandbox.ringscope(&format!("ctl {file}.socket status")).run().status;
        wait_until("it records", || status().success());
        recorder
    };
    let (witness, small) = (record("witness", "64M"), record("small", "256K"));
    // Among busy tasks of its own priority, each handoff would wait for a time slice.
    let on_cpu = "-c 0 nice -n -20 ./handoffs".split(' ');
    let mut load = Seeker::start(sandbox.command("taskset").args(on_cpu));
    let pid = load.pid;
    let marks = |file: &str| counts_at_marks(&Stored::read(&sandbox.path(file)), pid);
    let keep_a_mark = |load: &mut Seeker| {
        let (before, mut kept) = (load.total, None);
        wait_until("a mark is kept", || {
            load.order("1");
            kept = marks("small").into_keys().find(|&mark| mark > before);
            kept.is_some()
        });
        kept.unwrap()
    };
    let first = keep_a_mark(&mut load);
    // One storm while the reader runs, and one that must overflow.
    load.order(&TRIPS.to_string());
    freeze(&small);
    load.order(&TRIPS.to_string());
    small.signal(Signal::CONT);
    let last = keep_a_mark(&mut load);
    let lost_so_far = marks("small")[&last].1;
    // And one that no record follows.
    freeze(&small);
    load.order(&TRIPS.to_string());
    small.signal(Signal::INT);
    small.signal(Signal::CONT);
    let closing = small.wait().exited(0);
    witness.signal(Signal::INT);
    witness.wait().exited(0);

    let between = |file: &str| {
        let marks = marks(file);
        (marks[&last].0 - marks[&first].0, marks[&last].1 - marks[&first].1)
    };
    let ((kept, lost), (produced, missed)) = (between("small"), between("witness"));
    assert!(lost > TRIPS && missed == 0, "{lost} and {missed} lost");
    assert_eq!(kept + lost, produced);

    let stored = Stored::read(&sandbox.path("small"));
    let counted: u64 = stored.schemas.iter().map(|schema| stored.lost(&schema.name)).sum();
    assert!(counted > lost_so_far + TRIPS && stored.lost(SWITCH) > 2 * TRIPS, "{counted}");
    closing.says(&format!(", {} lost", sandbox.report("summary small")["lost"]));
}

#[test]
fn kept_plus_lost_is_exact_in_a_storm_with_bpf() {
    check_storm("bpf");
}

#[test]
fn kept_plus_lost_is_exact_in_a_storm_with_perf_events() {
    check_storm("perf");
}

#[test]
fn nothing_stays_loaded_after_the_recorder_is_killed() {
    let Some(sandbox) = sandbox().filter(|_| has_program("bpftool")) else { return };
    let mut load = Seeker::start(&mut sandbox.ringscope("record -- ./handoffs"));
    let mut loaded = BTreeSet::new();
    for entry in fs::read_dir(format!("/proc/{}/fdinfo", load.process.child.id())).unwrap() {
        let info = fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        let ids = info.lines().filter_map(|line| line.split_once("_id:"));
        let ids = ids.filter(|(kind, _)| ["prog", "map", "link"].contains(kind));
        loaded.extend(ids.map(|(kind, id)| (kind.to_owned(), id.trim().to_owned())));
    }
    let exists = |(kind, id): &(String, String)| {
        sandbox.command("bpftool").args([kind, "show", "id", id]).run().status.success()
    };
    assert!(loaded.len() > 10 && loaded.iter().all(exists), "{loaded:?}");

    load.process.signal(Signal::KILL);
    wait_until("all is unloaded", || {
        loaded.retain(exists);
        loaded.is_empty()
    });
    load.order("10");
}

#[test]
fn switching_off_and_rotating_apply_to_the_programs() {
    let Some(sandbox) = sandbox() else { return };
    let options = "--scheduler-source bpf -m 64M --control-socket socket --start-disabled";
    let mut load =
        Seeker::start(&mut sandbox.ringscope(&format!("record {options} -- ./handoffs")));
    let mut parts = Vec::new();
    for command in ["enable", "rotate", "disable", "enable", "rotate"] {
        load.order("1");
        let answer = ctl(&sandbox, command);
        if command == "rotate" {
            let marks = counts_at_marks(&Stored::read(&sandbox.path(&answer)), load.pid);
            parts.push(Vec::from_iter(marks.into_keys()));
        }
    }
    load.dismiss().wait().exited(0);
    assert_eq!(parts, [vec![2], vec![3, 5]]);
}

#[test]
fn the_summary_says_which_source_is_used_and_why() {
    let Some(sandbox) = sandbox() else { return };
    let check = |mut record: std::process::Command, source: &str, reason: &str| {
        record.args(["-o", source, "--", "./handoffs", "2000"]).succeeds().says("cost about");
        let summary = sandbox.ringscope(&format!("report summary {source}")).succeeds().stdout;
        assert!(summary.contains(reason), "{summary}");
        let described = source_of(&sandbox, source);
        assert_eq!(described["scheduler_source"], source);
        for part in ["recorder_ns", "kernel_ns"] {
            assert!(described["cost"][part].as_u64() > Some(0), "{described}");
        }
        fs::remove_file(sandbox.path(source)).unwrap();
    };
    check(sandbox.ringscope("record"), "bpf", "BPF");
    check(sandbox.ringscope("record -e sched:sched_switch"), "perf", "-e chose the events");
    check(sandbox.unprivileged("record"), "perf", "needs root, or CAP_BPF");

    let required = "record --scheduler-source bpf";
    sandbox.unprivileged(&format!("{required} -- true")).exits(1).says("needs root, or CAP_BPF");
    let conflict = sandbox.ringscope(&format!("{required} -e cpu-clock -- true")).run();
    assert!(!conflict.says("leave out -e").status.success());
    assert!(sandbox.ringscope("doctor").succeeds().stdout.contains("come from BPF"));
    assert!(sandbox.unprivileged("doctor").run().stdout.contains("come from perf events"));
}
