//! Whatever is selected, the viewer's totals and exports are about that, as the terminal's reports are.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringscope_analysis::report::{self, Filter};
use ringscope_engine::view::{
    Export, ExportFormat, FirstView, GetRegions, GetTotals, Scope, Totals, TotalsBy,
};
use ringscope_model::naming::owner_name;
use ringscope_model::time::TimeRange;
use ringscope_model::{CpuRun, Model, Owner, TrackId, TrackKind};

use crate::scenario::load_files;
use crate::view::ask;

thread_local! {
    /// It has CPUs, threads, Git's processes, regions, samples and a counter.
    static MODEL: Model = load_files(&[include_bytes!("../fixtures/version-1.rscope")]);
}

fn check_threads(model: &Model, scope: &Scope, window: &Filter) {
    let mut selected = BTreeSet::new();
    for (_, track) in scope.tracks(model) {
        match (track.owner, track.kind) {
            (Owner::Thread(thread), _) => _ = selected.insert(thread),
            (_, TrackKind::Cpu) => {
                selected.extend(
                    track
                        .lane()
                        .rows(scope.time())
                        .filter_map(|row| Some(CpuRun::from_row(&row)?.thread)),
                );
            }
            _ => {}
        }
    }
    let by_process: Vec<_> = model
        .tasks
        .threads()
        .iter()
        .filter(|(_, thread)| {
            scope
                .tracks(model)
                .iter()
                .any(|(_, track)| track.owner == Owner::Process(thread.process))
                && selected.iter().all(|&other| model.tasks[other].process != thread.process)
        })
        .collect();
    selected.extend(by_process.iter().map(|(id, _)| id));
    let expected: BTreeMap<_, _> = (report::sched(model, window).threads.iter())
        .filter(|it| scope.tracks.is_empty() || selected.contains(&it.thread))
        .filter_map(|it| {
            Some((
                model.tasks[it.thread].states?,
                [it.running_ns, it.runnable_ns, it.blocked_ns, it.unknown_ns],
            ))
        })
        .collect();
    let Totals::Threads(threads) =
        ask(model, GetTotals { scope: scope.clone(), by: TotalsBy::Thread })
    else {
        panic!()
    };
    let found = threads.iter().map(|it| {
        let [running, runnable, preempted, sleeping, uninterruptible, unknown] = it.state_ns;
        (it.track, [running, runnable + preempted, sleeping + uninterruptible, unknown])
    });
    assert_eq!(found.collect::<BTreeMap<_, _>>(), expected);
    let reported = report::sched(model, &scope.filter(model)).threads;
    assert!(
        reported
            .iter()
            .filter_map(|it| model.tasks[it.thread].states)
            .collect::<BTreeSet<_>>()
            .iter()
            .eq(expected.keys())
    );
}

fn check_cpus(model: &Model, scope: &Scope, window: &Filter) {
    let Totals::Cpus(cpus) = ask(model, GetTotals { scope: scope.clone(), by: TotalsBy::Cpu })
    else {
        panic!()
    };
    let with_runs = scope.cpus(model).into_iter().filter_map(|cpu| model.cpus[cpu].runs);
    assert_eq!(cpus.iter().map(|cpu| cpu.track).collect::<BTreeSet<_>>(), with_runs.collect());
    if scope.tracks.is_empty() {
        let running_ns: i64 =
            report::sched(model, window).threads.iter().map(|it| it.running_ns).sum();
        assert_eq!(cpus.iter().map(|cpu| cpu.busy_ns).sum::<i64>(), running_ns);
    }
}

/// Totals cuts spans to a range and the report does not, so they agree without one.
fn check_regions(model: &Model, tracks: &[TrackId]) {
    let owners: Vec<_> = tracks
        .iter()
        .map(|&id| model.tracks[id].owner)
        .filter(|it| !matches!(it, Owner::Cpu(_) | Owner::Process(_)))
        .collect();
    let tracks = model.tracks.iter().filter(|(_, track)| owners.contains(&track.owner));
    let scope = Scope { range: None, tracks: tracks.map(|(id, _)| id).collect() };
    let Totals::Spans(spans) = ask(model, GetTotals { scope: scope.clone(), by: TotalsBy::Span })
    else {
        panic!()
    };
    for (region, _) in ask(model, GetRegions(scope)).unwrap() {
        let name = format!("{}:{}", region.category, region.name);
        let span = spans.iter().find(|span| span.name == name.trim_start_matches(':')).unwrap();
        assert_eq!((span.count, span.total_ns), (region.count, region.total_ns), "{name}");
    }
}

fn check_export(model: &Model, scope: &Scope) {
    let export = Export {
        format: ExportFormat::Rscope,
        scope: scope.clone(),
        redaction: None,
        first_view: FirstView::default(),
    };
    let mut bytes = Vec::new();
    export.write(model, &[], &mut bytes).unwrap();
    let names = |model: &Model, scope: &Scope| -> BTreeSet<_> {
        let tracks = scope.tracks(model).into_iter();
        tracks
            .map(|(_, it)| (owner_name(model, it.owner), model.strings[it.name].to_owned()))
            .collect()
    };
    let written = names(&load_files(&[&bytes]), &Scope::default());
    assert!(written.is_subset(&names(model, scope)), "{written:?}");
    let mut with_rows = scope.clone();
    with_rows.tracks.retain(|&id| model.tracks[id].lane().rows(scope.time()).next().is_some());
    assert!(with_rows.tracks.is_empty() || names(model, &with_rows).is_subset(&written));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_scope_agrees_with_the_reports(
        ends in prop::option::weighted(0.8, (0..500i64, 500..=1000i64)),
        picks in prop::collection::vec(any::<prop::sample::Index>(), 0..6),
    ) {
        MODEL.with(|model| {
            let at = |part: i64| model.range().start + model.range().len_ns() * part / 1000;
            let range = ends.map(|(start, end)| TimeRange::new(at(start), at(end)));
            let tracks: BTreeSet<_> = picks.iter().map(|pick| TrackId(pick.index(model.tracks.len()) as u32)).collect();
            let scope = Scope { range, tracks: tracks.into_iter().collect() };
            let window = range.map_or_else(Filter::default, |range| Filter::default().during(model, range));
            check_threads(model, &scope, &window);
            check_cpus(model, &scope, &window);
            check_regions(model, &scope.tracks);
            check_export(model, &scope);
        });
    }
}
