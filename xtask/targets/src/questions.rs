//! The reports, exports and queries of the viewer. A bad model often loads, and fails only here.

use std::hint::black_box;
use std::io::sink;

use ringscope_analysis::profile::{Selection, Transform, Weight, weigh};
use ringscope_analysis::report::{self, Filter, ProfileParts};
use ringscope_analysis::{diff, late};
use ringscope_engine::plot::plot_field;
use ringscope_engine::view::*;
use ringscope_export as export;
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, TrackId};

/// How many tracks, threads or rows are looked at singly.
const FEW: usize = 3;

/// Asks one group of questions, about all of the time or a part, as `choice` says. Asking all at
/// once would leave the fuzzer few runs.
pub fn ask(model: &mut Model, choice: usize) {
    const GROUPS: [fn(&Question<'_>); 7] =
        [reports, findings, exports, profiles, tiles, items, panels];
    let all = model.range();
    let third_ns = all.len_ns() / 3;
    let part = TimeRange::new(all.start + third_ns, all.end - third_ns);
    let scope = match choice % 5 {
        0 => Scope { range: Some(part), tracks: Vec::new() },
        1 => Scope { range: Some(all), tracks: few(model.tracks.iter().map(|it| it.0), choice) },
        _ => Scope::default(),
    };
    let filter = scope.filter(model);
    GROUPS[choice % GROUPS.len()](&Question { model, scope, filter, choice });
    if choice.is_multiple_of(11) {
        plot(model);
    }
}

struct Question<'a> {
    model: &'a Model,
    scope: Scope,
    filter: Filter,
    choice: usize,
}

impl Question<'_> {
    fn ask<Q: Query>(&self, query: Q) -> Q::Answer {
        black_box(query.answer(self.model))
    }

    fn tracks(&self) -> Vec<TrackId> {
        few(self.model.tracks.iter().map(|(id, _)| id), self.choice)
    }
}

fn few<T>(all: impl ExactSizeIterator<Item = T>, choice: usize) -> Vec<T> {
    let step = all.len().div_ceil(FEW).max(1);
    all.skip(choice % step).step_by(step).collect()
}

fn reports(&Question { model, ref filter, .. }: &Question<'_>) {
    let request = report::Request { filter: filter.clone(), ..Default::default() };
    for report in report::REPORTS.iter().filter_map(|kind| (kind.run)(model, &request).ok()) {
        report.write_json(&mut sink()).unwrap();
        for table in report.layout(model, &request).tables() {
            black_box(table.csv_lines(&table.rows).count());
        }
    }
    let (empty, digest) = (diff::Digest::default(), diff::Digest::new(model));
    for [before, after] in [[&empty, &digest], [&digest, &digest]] {
        black_box((diff::compare(before, after), diff::call_tree(before, after)));
    }
}

fn findings(question @ &Question { model, choice, .. }: &Question<'_>) {
    let threads = few(model.tasks.threads().iter().map(|(id, _)| id), choice);
    let labels = few(model.labels.all().iter().map(|(id, _)| id), choice);
    let names = threads.iter().map(|&thread| model.thread_name(thread));
    let names = names.chain(labels.iter().map(|&label| model.label_name(label)));
    let mut options = late::Options::default();
    if choice.is_multiple_of(2) {
        options.deadlines = names.filter_map(|name| format!("{name}=2us").parse().ok()).collect();
        options.min_delay_ns = Some(1);
    }
    black_box(late::report(model, &question.filter, &options));
    for thread in threads {
        let focus = Focus { item: None, scope: question.scope.clone(), thread: Some(thread) };
        question.ask(GetExplanation(focus.clone()));
        question.ask(GetDelays(focus));
        question.ask(GetPath { thread, range: question.filter.window(model) });
    }
}

fn exports(&Question { model, ref filter, choice, .. }: &Question<'_>) {
    match choice % 2 {
        0 => export::write_rscope(model, filter, &mut sink()).unwrap(),
        _ => export::write_chrome(model, filter, &mut sink()).unwrap(),
    }
}

fn profiles(question @ &Question { model, ref filter, choice, .. }: &Question<'_>) {
    let weight = [Weight::Samples, Weight::OnCpu, Weight::OffCpu, Weight::Wall][choice % 4];
    let selection = Selection::new(filter.clone(), weight);
    let parts = ProfileParts {
        tree: true,
        lines: true,
        inverted: choice.is_multiple_of(3),
        by_self: choice.is_multiple_of(2),
    };
    black_box(report::profile(model, &selection, parts));
    let profile = weigh(model, &selection);
    export::write_folded(model, &profile, &mut sink()).unwrap();
    export::write_pprof(model, &profile, weight, filter.window(model), &mut sink()).unwrap();

    let query =
        GetProfile { scope: question.scope.clone(), weight: Some(weight), ..GetProfile::default() };
    let region = question.ask(query.clone()).regions.first().map(|(id, _)| *id);
    let functions = few(model.stacks.functions().iter().map(|(id, _)| id), choice);
    for (function, transform) in
        functions.into_iter().zip([Transform::Focus, Transform::Merge, Transform::Drop])
    {
        let (form, transforms) =
            (ProfileForm::Functions(Some(function)), vec![transform(function)]);
        question.ask(GetProfile { form, transforms, region, ..query.clone() });
    }
}

fn tiles(question @ &Question { model, choice, .. }: &Question<'_>) {
    let groups = few(question.ask(GetOutline).groups.into_iter(), choice);
    let loads = groups.iter().map(|group| Some(group.key)).chain([None]).map(Subject::Load);
    let tracks = question.tracks().into_iter();
    let subjects = tracks.flat_map(|track| match model.tracks[track].kind {
        ringscope_model::TrackKind::Counter { .. } => {
            vec![Subject::Track(track), Subject::Rate(track)]
        }
        _ => vec![Subject::Track(track)],
    });
    let window = question.filter.window(model);
    let level = (window.len_ns() / 256).max(1).ilog2() as u8;
    let keys = subjects.chain(loads).flat_map(|subject| {
        [TileKey::at(subject, level, window.start), TileKey::at(subject, level / 2, window.end)]
    });
    question.ask(GetTiles(keys.map(|key| TileRequest { key, known_stamp: None }).collect()));
}

fn items(question @ &Question { model, choice, .. }: &Question<'_>) {
    for track in question.tracks() {
        let lane = choice % model.tracks[track].lanes().len();
        for index in few(0..model.tracks[track].lanes()[lane].len() as usize, choice) {
            let item = Item { track, lane: lane as u32, index: index as u64 };
            let time = item.find(model).expect("a row is an item").range.end;
            question.ask(GetDetails(item));
            question.ask(Pick { track, lane: item.lane, time, reach_ns: 1000 });
            question.ask(Neighbour::Of { item, later: 0, deeper: 1 });
            question.ask(Neighbour::Of { item, later: -1, deeper: 0 });
            let focus = Focus { item: Some(item), scope: Scope::default(), thread: None };
            question.ask(GetExplanation(focus));
        }
    }
    let from = question.ask(Search { text: "a".into(), from: None, backwards: false }).found;
    question.ask(Search { text: "a".into(), from, backwards: true });
}

fn panels(question: &Question<'_>) {
    let scope = || question.scope.clone();
    for by in [TotalsBy::Thread, TotalsBy::Cpu, TotalsBy::Span, TotalsBy::Counter] {
        question.ask(GetTotals { scope: scope(), by });
    }
    question.ask(GetCounters);
    question.ask(GetRegions(scope()));
    question.ask(GetCalls { scope: scope() });
    let events = question.ask(GetEvents { scope: scope(), text: String::new(), from: None }).rows;
    for event in few(events.into_iter(), question.choice) {
        question.ask(event.place);
    }
}

fn plot(model: &mut Model) {
    let details =
        model.events.during(TimeRange::ALL).filter_map(|event| model.details.get(event.details));
    let mut fields =
        details.flat_map(|it| it.fields.into_iter().map(move |field| (it.label, field)));
    let found = fields.find(|(_, (_, value))| value.number().is_some());
    drop(fields);
    if let Some((label, (name, _))) = found {
        plot_field(model, label, &name);
    }
}
