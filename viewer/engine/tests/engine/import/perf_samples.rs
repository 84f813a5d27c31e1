//! perf's samples, in its file and in its text.

use ringscope_analysis::profile::Weight;
use ringscope_analysis::report::{self, Filter, ProfileReport, SampleChoice};
use ringscope_model::Model;

use super::try_load;
use crate::scenario_files::{perf_record, words};

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn load(name: &str) -> Model {
    try_load(&bytes(name)).unwrap()
}

fn profile(model: &Model, weight: Option<Weight>) -> ProfileReport {
    let choice = SampleChoice { event: None, weight };
    let selection = choice.selection(model, &Filter::default(), Weight::Samples).unwrap();
    report::profile(model, &selection, Default::default())
}

fn names(model: &Model) -> Vec<String> {
    let mut names: Vec<_> = profile(model, None).functions.into_iter().map(|it| it.name).collect();
    names.sort();
    names
}

#[test]
fn samples_count_for_their_periods_where_those_differ() {
    let report = profile(&load("period.perf.txt"), None);
    let solve = report.functions.iter().find(|function| function.name == "solve").unwrap();
    assert_eq!((solve.self_weight, report.weight), (6_000_000, 6_000_006));
    assert_eq!(profile(&load("period.perf.txt"), Some(Weight::Samples)).weight, 8);
    assert_eq!(profile(&load("no-event-column.perf.txt"), None).weight, 2);
}

#[test]
fn any_choice_of_columns_gives_the_function() {
    assert_eq!(names(&load("no-event-column.perf.txt")), ["solve"]);
    assert_eq!(names(&load("unindented.perf.txt")), ["main", "solve"]);
    let lines = [
        "app 10 [000] U     1.000001:     250000 cycles:u:            401000 solve (/bin/app)",
        "app 10 1.000001: page-faults:     7ffd00001000           401000 solve (/bin/app)",
        "app 10 1.000001:            401000 solve",
        "app 10 1.000001: cycles:\n401000 solve (/bin/app)",
    ];
    for line in lines {
        let model = try_load(format!("{line}\n").as_bytes()).unwrap();
        assert_eq!(names(&model), ["solve"], "{line}");
        assert_eq!(
            model.tasks.threads().values().map(|it| it.tid).collect::<Vec<_>>(),
            [10],
            "{line}"
        );
    }
}

#[test]
fn one_event_on_two_kinds_of_core_is_one_profile() {
    for (name, event) in [("hybrid.perf.data", "cycles:P"), ("hybrid-script.txt", "cycles:Pu")] {
        let report = profile(&load(name), None);
        assert_eq!((report.samples, report.events), (100, vec![event.to_owned()]), "{name}");
    }
}

#[test]
fn off_cpu_totals_have_a_weight_and_no_time() {
    let text = "work 500 100.000000: 1000000 cpu-clock:\n\t401000 a (/opt/work)\n
work 500 100.099000: 1000000 cpu-clock:\n\t401000 a (/opt/work)\n
work 500 18446744069.414584: 900000000 offcpu-time:\n\t403000 b (/opt/work)\n";
    // Newer perf puts the task, the period and the stack into the raw bytes.
    let mut embedded = bytes("offcpu.perf.data");
    let attr_at = embedded.windows(16).position(|it| it == words(&[10, 1])).unwrap();
    embedded[attr_at + 16..][..8].copy_from_slice(&words(&[0x10406]));
    embedded.truncate(embedded.len() - 80);
    let raw = words(&[500 << 32 | 500, 900_000_000, 2, -512i64 as u64, 0x40_3000, 0]);
    let body = [&words(&[2, 0, !0 << 32])[..], &52u32.to_le_bytes(), &raw, &[0; 4]].concat();
    embedded.extend(perf_record(9, 2, &body));
    for file in [bytes("offcpu.perf.data"), text.into(), embedded] {
        let model = try_load(&file).unwrap();
        assert_eq!(model.range().len_ns(), 99_000_000);
        assert_eq!(profile(&model, Some(Weight::OffCpu)).weight, 900_000_000);
        assert_eq!(profile(&model, None).event.as_deref(), Some("cpu-clock"));
        assert!(model.tasks.threads().values().all(|thread| thread.tid == 500));
    }
}

#[test]
fn deferred_call_chains_have_their_user_frames() {
    let report = profile(&load("deferred-callchain.perf.data"), None);
    let shares = report.functions.iter().map(|it| (&*it.name, it.self_weight, it.total));
    let mut shares: Vec<_> = shares.collect();
    shares.sort_unstable();
    let kernel = ("[kernel]+0xffffffff81000100", 100, 100);
    assert_eq!(shares, [kernel, ("work+0x1000", 0, 100), ("work+0x2000", 0, 100)]);

    let sample = |cookie: &str| {
        format!(
            "pwd 9 1.000000: 1 cycles:\n\tffffffff81000010 sys_read ([kernel.kallsyms])\n\t{cookie} (cookie) ([unknown])\n\n"
        )
    };
    let user = "pwd 9 1.000005: DEFERRED CALLCHAIN [cookie: b7]\n\t401000 main (/bin/pwd)\n";
    let text = [&sample("b6"), &sample("b7"), &sample("b7"), user].concat();
    let report = profile(&try_load(text.as_bytes()).unwrap(), None);
    let main = report.functions.iter().find(|function| function.name == "main").unwrap();
    assert_eq!((report.samples, report.cut_short, main.total), (3, 1, 2));
}

#[test]
fn samples_that_a_filter_dropped_are_not_lost() {
    let model = load("bpf-filtered.perf.data");
    assert_eq!(report::summary(&model, &Filter::default()).lost, 0);
}

#[test]
fn a_guests_addresses_are_not_the_hosts() {
    assert_eq!(names(&load("guest.perf.data")), ["[guest kernel]+0xffffffff81000100"]);
}
