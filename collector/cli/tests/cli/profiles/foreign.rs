//! The files of the runtimes' own profilers.

use super::languages::{build_go, with_source};
use super::{OPTIMISED, Profile};
use crate::harness::{Run, Sandbox, has_program, reader};
use serde_json::Value;

#[test]
fn go_s_profiles_have_the_totals_that_pprof_finds() {
    let Some(pprof) = reader("pprof").filter(|_| has_program("go")) else { return };
    let sandbox = build_go();
    sandbox.command(sandbox.path("shop")).succeeds();
    let types = [
        ("cpu", "samples", "samples", "main.price"),
        ("cpu", "cpu", "on-cpu", "main.price"),
        ("heap", "alloc_space", "on-cpu", "main.stock"),
        ("heap", "inuse_objects", "on-cpu", "main.stock"),
        ("mutex", "contentions", "on-cpu", "main.holdTill"),
        ("mutex", "delay", "off-cpu", "main.holdTill"),
    ];
    for (file, event, weight, function) in types {
        let unit = if event.ends_with("space") {
            "B"
        } else if matches!(event, "cpu" | "delay") {
            "ns"
        } else {
            "count"
        };
        let arguments = format!(
            "-top -nodefraction=0 -symbolize=none -sample_index={event} -unit={unit} {file}.pprof"
        );
        let top = sandbox.command(&pprof).args(arguments.split(' ')).succeeds().stdout;
        let number =
            |word: &str| word.trim_end_matches(char::is_alphabetic).parse::<f64>().unwrap();
        let total = top.split(" total").next().unwrap().rsplit(' ').next().unwrap();
        let row = top.lines().find(|line| line.ends_with(function)).unwrap();
        let ours =
            Profile::read(&sandbox, &format!("{file}.pprof --event {event} --weight {weight}"));
        assert_eq!(ours.number("weight"), number(total), "{event}");
        let of_function = (ours.total(function) * ours.number("weight")).round();
        assert_eq!(of_function, number(row.split_whitespace().nth(3).unwrap()), "{event}");
    }
    let shown = ["cpu", "heap", "mutex"]
        .map(|it| sandbox.report(&format!("profile {it}.pprof"))["event"].clone());
    assert_eq!(shown, ["cpu", "inuse_space", "delay"]);

    sandbox.command("sh").args(["-c", "gzip -dc < cpu.pprof | head -c -9 > cut"]).succeeds();
    let cut = sandbox.ringscope("report profile --json cut").succeeds().says("cut short").json();
    assert_eq!(cut["samples"], sandbox.report("profile cpu.pprof")["samples"]);
}

#[test]
fn our_pprof_reads_back_equal() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &OPTIMISED);
    sandbox
        .ringscope("record -e cpu-clock -F 999 --call-graph dwarf,512 -- ./shares 200")
        .succeeds();
    for weight in ["samples", "on-cpu"] {
        sandbox
            .ringscope(&format!("export --format pprof --weight {weight} -o {weight}.pprof"))
            .succeeds();
        for form in ["--tree", "--lines"] {
            let [ours, back] = ["recording.rscope", &format!("{weight}.pprof")].map(|file| {
                let mut report =
                    sandbox.report(&format!("profile {form} --weight {weight} {file}"));
                report["lines"]
                    .as_array_mut()
                    .into_iter()
                    .for_each(|all| all.sort_by_key(Value::to_string));
                ["samples", "weight", "cut_short", "functions", "tree", "lines"]
                    .map(|key| report[key].take())
            });
            assert_eq!(ours, back);
        }
    }
}

#[test]
fn node_s_cpuprofile_has_its_samples_and_its_time() {
    if !has_program("node") {
        return;
    }
    let sandbox = with_source("shop.js");
    sandbox.command("node").args("--cpu-prof --cpu-prof-name=p shop.js 4".split(' ')).succeeds();
    let file: Value = serde_json::from_slice(&std::fs::read(sandbox.path("p")).unwrap()).unwrap();
    let samples = file["samples"].as_array().unwrap();
    let nodes = file["nodes"].as_array().unwrap().iter();
    let ids: Vec<_> =
        nodes.filter(|it| it["callFrame"]["functionName"] == "price").map(|it| &it["id"]).collect();
    let in_price = samples.iter().filter(|id| ids.contains(id)).count() as f64;

    let ours = Profile::read(&sandbox, "p --weight samples");
    assert_eq!(ours.number("samples"), samples.len() as f64);
    assert_eq!(
        (ours.share_where("self", |name, _| name == "price") * ours.number("samples")).round(),
        in_price
    );
    assert!(in_price > 0.0);
    let us = |value: &Value| value.as_f64().unwrap();
    let sampled_us = us(&file["endTime"]) - us(&file["startTime"]) - us(&file["timeDeltas"][0]);
    assert_eq!(Profile::read(&sandbox, "p").number("weight"), 1000.0 * sampled_us);
}
