//! Recordings in each released format version. They are never made again: they must keep opening.

use ringscope_analysis::profile::{Selection, Weight, weigh};
use ringscope_analysis::report::{self, Filter};

use ringscope_model::time::TimeRange;
use ringscope_model::{FieldValue, GapReason, Model, WaitEvidence};
use serde_json::{Value, json};

use crate::export::{contents, excerpt_of};
use crate::scenario::load_files;

/// A shell runs `workloads/probed.c` with function hooks and then Git, with samples and a counter.
const VERSION_1: &[u8] = include_bytes!("../fixtures/version-1.rscope");

/// What `export --format rscope` made of that.
const VERSION_1_EXPORT: &[u8] = include_bytes!("../fixtures/version-1-export.rscope");

/// In a virtual machine, as root: a server with probes and function hooks that writes a disk, beside
/// `git commit`. It has the scheduler, interrupts, samples on and off the CPU, and counters.
pub const SERVER: &[u8] = include_bytes!("../fixtures/version-1-server.rscope");
const SERVER_EXPORT: &[u8] = include_bytes!("../fixtures/version-1-server-export.rscope");

/// What ringscope 0.1.0 reported of both, less the functions that no sample fell in.
const SERVER_REPORTS: &str = include_str!("../fixtures/version-1-server.json");

/// An export of ftrace text with a loss, Chrome JSON with a flow, and folded stacks.
pub const IMPORTS_EXPORT: &[u8] = include_bytes!("../fixtures/version-1-imports-export.rscope");

#[test]
fn version_1_opens_whole() {
    for bytes in [VERSION_1, VERSION_1_EXPORT] {
        let (model, all) = (&load_files(&[bytes]), &Filter::default());
        let summary = report::summary(model, all);
        assert_eq!((summary.complete, summary.lost, summary.total), (true, 0, 106));
        assert_eq!(summary.duration_ns, 1_148_923_796);

        let git = &report::sched(model, all).threads[0];
        assert_eq!((&git.name[..], git.running_ns, git.switches), ("git", 4_570_330, 3));

        let counters = report::counters(&model.totals, all).counters;
        let totals: Vec<_> =
            counters.iter().map(|found| (&found.name[..], found.total.to_parts().0)).collect();
        assert_eq!(totals, [("page-faults", 971), ("items", 3), ("items", 110)]);

        let regions = report::regions(model, all).regions;
        let longest: Vec<_> = regions[..2].iter().map(|it| (&it.name[..], it.total_ns)).collect();
        assert_eq!(longest, [("around", 47_137_201), ("update", 322_000)]);

        let main = &report::calls(model, all).functions[0];
        assert_eq!((&main.name[..], main.calls), ("main", 2));

        assert_eq!(weigh(model, &Selection::new(all.clone(), Weight::Samples)).samples, 13);
    }
}

#[test]
fn version_1_gives_the_reports_that_it_gave() {
    let expected: Value = serde_json::from_str(SERVER_REPORTS).unwrap();
    let converted = excerpt_of(&load_files(&[SERVER_EXPORT]), &Filter::default());
    for (name, bytes) in
        [("recording", SERVER), ("excerpt", SERVER_EXPORT), ("converted", &converted)]
    {
        let mut expected = expected.clone();
        if name == "recording" {
            // It is woken again and again while switches are not recorded, and so was not waiting.
            let threads = expected["sched"]["threads"].as_array_mut().unwrap();
            let corrected = threads.iter_mut().find(|it| it["name"] == "rcu_preempt").unwrap();
            *corrected = json!({"running_ns": corrected["running_ns"], "delays": 253});
        }
        assert_includes(&reports(&load_files(&[bytes])), &expected, name);
    }
}

fn reports(model: &Model) -> Value {
    let all = &Filter::default();
    let mut profile = report::profile(model, &Selection::default(), Default::default());
    profile.functions.retain(|function| function.self_weight > 0);
    json!({
        "summary": report::summary(model, all),
        "sched": report::sched(model, all),
        "counters": report::counters(&model.totals, all),
        "regions": report::regions(model, all),
        "calls": report::calls(model, all),
        "profile": profile,
    })
}

/// Objects may have gained keys.
fn assert_includes(found: &Value, expected: &Value, path: &str) {
    match (found, expected) {
        (_, Value::Object(members)) => members.iter().for_each(|(key, member)| {
            assert_includes(&found[key], member, &format!("{path}.{key}"))
        }),
        (Value::Array(found), Value::Array(items)) => {
            assert_eq!(found.len(), items.len(), "the length of {path}");
            for (index, (found, item)) in found.iter().zip(items).enumerate() {
                assert_includes(found, item, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(found, expected, "{path}"),
    }
}

#[test]
fn a_version_1_excerpt_keeps_its_events_and_its_evidence() {
    let model = load_files(&[SERVER_EXPORT]);
    assert_eq!(model.events.during(TimeRange::ALL).count(), 6955);
    let first =
        model.details.get(model.events.during(TimeRange::ALL).next().unwrap().details).unwrap();
    assert_eq!(
        (&model.full_label_name(first.label)[..], first.cpu),
        ("sched:sched_switch", Some(0))
    );
    assert_eq!(first.fields[0], ("prev_comm".into(), FieldValue::Text("rs-reader-0".into())));
    assert_eq!(first.fields[3], ("prev_state".into(), FieldValue::Named(0, "R".into())));

    let lanes =
        model.tasks.threads().iter().filter_map(|(thread, _)| model.wait_evidence.of(thread));
    let evidence: Vec<_> = lanes
        .flat_map(|lane| lane.rows(TimeRange::ALL))
        .map(|row| WaitEvidence::from_row(&row))
        .collect();
    assert!(
        evidence.iter().any(|it| matches!(it, WaitEvidence::Migrated { from, to } if from != to))
    );
    assert!(evidence.contains(&WaitEvidence::Io { device: Some(254 << 20) }));
    assert!(evidence.contains(&WaitEvidence::WakeupSent));
}

#[test]
fn a_version_1_excerpt_of_other_formats_opens_whole() {
    let model = load_files(&[IMPORTS_EXPORT]);
    let summary = report::summary(&model, &Filter::default());
    assert_eq!((summary.complete, summary.lost, summary.total), (true, 5, 26));
    assert_eq!((summary.sources.len(), summary.diagnostics.len()), (3, 4));
    assert_eq!(weigh(&model, &Selection::default()).samples, 15);
    let lost = model.gaps.iter().filter(|gap| gap.reason == GapReason::Lost);
    assert_eq!(lost.map(|gap| gap.range.len_ns()).collect::<Vec<_>>(), [200_000]);

    let contents = contents(&model).join("\n");
    for line in [
        r#"poster 8 post 0+10000 big=18446744073709551615 n=-3 ratio=0.25 to=ünï"#,
        "thread 9 run (unclosed) 20000+20000",
        "process 7 load 30000+0 0.1",
        "flow task poster 8 5000 thread 9 25000",
    ] {
        assert!(contents.contains(line), "{line} is not in\n{contents}");
    }
}
