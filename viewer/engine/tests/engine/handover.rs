//! Redacted exports, and exports of one finding.

use ringscope_analysis::late::{self, Incident, Options};
use ringscope_analysis::report::{self, Filter};
use ringscope_engine::handover;
use ringscope_engine::view::GetFinding;
use ringscope_export::{Redaction, RedactionRules};
use ringscope_model::time::TimeRange;
use ringscope_model::{
    DiagnosticKind, FieldValue, FrameName, Host, LabelKind, Measure, Model, Owner, Resource,
    ResourceKind, StackId, StrId, ThreadId, TrackKind, Wait, WaitDetails,
};

use crate::export::{contents, excerpt_of};
use crate::released::SERVER;
use crate::scenario::{START_NS, load, load_files};
use crate::view::ask;

const EXAMPLE: &[u8] = include_bytes!("../../../../web/static/example.rscope");

/// With the lines on what was kept.
fn redacted(model: &Model, rules: RedactionRules) -> (Model, String) {
    let mut redaction = Redaction::new(model, &rules);
    let (copy, _) =
        handover::redacted(model, &Filter::default(), &mut redaction, Model::default()).unwrap();
    (copy, redaction.kept().lines().join("\n"))
}

fn all_text(model: &Model) -> String {
    let strings = (0..model.strings.count() as u32).map(|id| model.strings[StrId(id)].to_owned());
    let summary = format!("{:?}", report::summary(model, &Filter::default()));
    strings.chain(contents(model)).chain([summary]).collect::<Vec<_>>().join("\n").to_lowercase()
}

fn findings(model: &Model) -> Vec<Incident> {
    late::report(model, &Filter::default(), &Options::default()).incidents
}

#[test]
fn no_planted_name_is_left_wherever_it_stood() {
    let mut model = load(
        "task 10 app target
        task 20 payrolld
        task 30 kworker/0:1
        10 0 switch 0 R 10
        100 0 switch 10 S 20
        200 0 switch 20 S 30
        300 0 mark on-zebrahost
        9000 0 end",
    );
    let source = &mut model.sources[Default::default()];
    source.host = Some(Host {
        name: "Zebrahost.corp.test".into(),
        kernel: "6.1-zebrahost".into(),
        ..Host::default()
    });
    source.command_line =
        ["ringscope", "--user", "quentin", "--", "app", "--hunter2"].map(Into::into).into();
    model.diagnostics.add(DiagnosticKind::Note, 1, None, "app --hunter2 has ended");
    model.diagnostics.add(DiagnosticKind::Skipped, 1, None, "/home/walter/x is empty");
    let (app, at) = (ThreadId(0), |us: i64| START_NS as i64 + 1000 * us);
    let mut stack = StackId::EMPTY;
    for (function, module) in
        [("serve", "app"), ("payrolld+0x10", "payrolld"), ("acme_init", "libc.so.6")]
    {
        let frame = model.frame(&FrameName {
            file: "/home/walter/taxes/main.c",
            ..FrameName::new(function, module)
        });
        stack = model.stacks.push(stack, frame);
    }
    let event = model.sampled_event("cpu-clock", Measure::CpuTime);
    model.add_sample(event, app, at(50), stack, 1);
    let resources = [
        (ResourceKind::File, "/home/walter/divorce papers.db"),
        (ResourceKind::File, "/var/tmp/walter/quentin/payrolld.lock"),
        (ResourceKind::Tcp, "TCP 203.0.113.9:5432"),
        (ResourceKind::Cgroup, "/tenants/globex"),
        (ResourceKind(200), "initech"),
    ];
    for ((kind, name), start) in resources.into_iter().zip(1..) {
        let [name, peer_address] =
            [name, "[2001:db8::7]:80"].map(|text| model.strings.intern(text));
        let resource = Resource { kind, name, peer_address, ..Resource::default() };
        let range = TimeRange::new(at(start * 1000), at(start * 1000 + 900));
        let details = WaitDetails { resource, ..WaitDetails::default() };
        model.waits.add(&model.store().clone(), app, &Wait { range, details, ..Wait::default() });
    }
    let label = model.label(LabelKind::Region, "http", "GET https://intranet.test/x");
    let fields = [
        ("query", FieldValue::Text("select hunter2".into())),
        ("saddr", FieldValue::List([203, 0, 113, 9].map(FieldValue::Unsigned).into())),
        ("url.intranet.test.insteadof", FieldValue::Signed(1)),
        ("rows", FieldValue::Signed(4711)),
    ];
    let details = model.details.add(label, None, &fields);
    let track = model.add_track(TrackKind::Spans, Owner::Thread(app), "Regions");
    model.enter_span(track, at(20), label, Some(details));
    model.tracks[track].leave(at(30));

    let (named, _) = redacted(
        &model,
        RedactionRules { kept_programs: vec!["payrolld".into()], ..Default::default() },
    );
    assert!(all_text(&named).contains("payrolld+0x10"));
    let (copy, kept) = redacted(
        &model,
        RedactionRules { hidden_words: vec!["acme".into()], ..Default::default() },
    );
    let (before, after) = (all_text(&model), all_text(&copy));
    let planted = "zebrahost corp.test quentin hunter2 walter taxes divorce payrolld 203.0.113.9 2001:db8 globex initech intranet acme";
    for name in planted.split(' ').chain(["203, 0, 113"]) {
        assert!(
            before.contains(name) && !after.contains(name) && !kept.contains(name),
            "{name} in\n{after}"
        );
    }
    for name in [
        "app 10",
        "kworker/0:1",
        "next_comm=program-a",
        "program-a+0x10",
        "serve@main.c",
        "rows=4711",
        "tcp address-",
    ] {
        assert!(after.contains(name), "no {name} in\n{after}");
    }
    assert!(
        kept.contains("the recorded tasks: app\n")
            && kept.contains("/var/tmp/user-b/user-a/program-a.lock"),
        "{kept}"
    );
}

#[test]
fn redaction_leaves_every_time_and_explanation() {
    for model in [SERVER, EXAMPLE].map(|bytes| load_files(&[bytes])) {
        let (copy, _) = redacted(&model, RedactionRules::default());
        let times = |model: &Model| -> Vec<_> {
            let threads = report::sched(model, &Filter::default()).threads.into_iter();
            threads.map(|it| (it.tid, it.running_ns, it.runnable_ns, it.blocked_ns)).collect()
        };
        let explanations = |model: &Model| -> Vec<_> {
            let causes = |it: Incident| -> Vec<_> {
                it.causes.into_iter().map(|it| (it.kind, it.reason, it.tid, it.ns)).collect()
            };
            findings(model)
                .into_iter()
                .map(|it| (it.kind, it.tid, it.start_ns, causes(it)))
                .collect()
        };
        assert_eq!(times(&copy), times(&model));
        assert_eq!(explanations(&copy), explanations(&model));
        assert_eq!(
            (contents(&copy).len(), copy.event_count()),
            (contents(&model).len(), model.event_count())
        );
    }
}

#[test]
fn a_finding_is_explained_alike_from_its_own_range_and_threads() {
    let model = load_files(&[EXAMPLE]);
    let worst = &findings(&model)[0];
    assert!(worst.causes[0].steps.len() >= 2, "the example has a chain: {}", worst.text);
    let place = ringscope_export::FindingPlace::of(worst, model.range().start);
    let (range, tracks) = handover::part_for(&model, worst.thread, place.range);
    let part =
        load_files(&[&excerpt_of(&model, &handover::filter_of(&model, Some(range), &tracks))]);
    assert!(part.range() == range && part.tracks.len() < model.tracks.len());
    let explained = ask(&part, GetFinding(Some(place))).unwrap();
    let causes = |it: &Incident| -> Vec<_> {
        it.causes.iter().map(|it| (it.ns, it.text.clone(), it.stacks.clone())).collect()
    };
    assert_eq!(causes(&explained), causes(worst));
    assert_eq!((explained.kind, &explained.text), (worst.kind, &worst.text));
}

#[test]
fn a_part_keeps_the_parents_of_processes_that_only_a_cpu_shows() {
    let model = load(
        "task 10 make target
        10 0 switch 0 R 10
        20 0 fork 11
        30 0 switch 10 S 11
        40 0 fork 12
        50 0 switch 11 S 12
        60 0 switch 12 S 11
        70 0 switch 11 S 10
        80 0 end",
    );
    let last = model.tasks.threads().values().find(|it| it.tid == 12).unwrap();
    let tracks = [last.states, model.cpus.values().next().unwrap().runs].map(Option::unwrap);
    let part = load_files(&[&excerpt_of(&model, &handover::filter_of(&model, None, &tracks))]);
    let parents = part.tasks.processes().values();
    let parents = parents.map(|it| (it.pid, it.parent.map(|parent| part.tasks[parent].pid)));
    assert_eq!(Vec::from_iter(parents), [(10, None), (11, Some(10)), (12, Some(11))]);
}
