//! The viewer's queries, asked as the page asks them.

use ringscope_analysis::diff::{Digest, Kind, obstacles};
use ringscope_analysis::report::Filter;
use ringscope_engine::Loader;
use ringscope_engine::view::{self, *};
use ringscope_model::store::Class;
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelKind, Model, Owner, SourceId, TrackId, TrackKind, Unit};

use crate::export::excerpt_of;
use crate::scenario::{START_NS, load, load_files, record};
use crate::scheduling::PING_PONG;
use crate::trace2::log;

pub fn ask<Q: Query>(model: &Model, query: Q) -> Q::Answer {
    view::decode(&view::answer(model, Q::name(), &view::encode(&query)))
}

fn at_us(us: i64) -> i64 {
    START_NS as i64 + 1000 * us
}

fn track_named(model: &Model, name: &str) -> TrackId {
    let mut tracks = ask(model, GetOutline).groups.into_iter().flat_map(|group| group.tracks);
    tracks.find(|track| track.name == name).unwrap().id
}

fn tile(model: &Model, subject: Subject, level: u8, known_stamp: Option<u64>) -> Option<Tile> {
    let key = TileKey::at(subject, level, 0);
    ask(model, GetTiles(vec![TileRequest { key, known_stamp }])).remove(0)
}

fn with_track(kind: TrackKind) -> (Model, TrackId) {
    let mut model = Model::default();
    let track = model.add_track(kind, Owner::Machine(SourceId(0)), "track");
    model.cover(0);
    (model, track)
}

fn add_span(model: &mut Model, track: TrackId, name: &str, start: i64, end: i64) {
    let label = model.label(LabelKind::Region, "", name);
    model.tracks[track].enter(start, label, None);
    model.tracks[track].leave(end);
    model.cover(end);
}

#[test]
fn the_command_comes_first_and_then_what_delayed_it() {
    let model = load(
        "task 10 busiest
         task 20 hog
         task 30 app target
         10 0 switch 0 R 30
         10 1 switch 0 R 10
         1000 0 switch 30 R 20
         3000 0 switch 20 S 30
         90000 0 end",
    );
    let groups = ask(&model, GetOutline).groups;
    let groups: Vec<_> = groups.iter().map(|group| (&*group.name, group.open)).collect();
    assert_eq!(groups, [("CPUs", true), ("app", true), ("hog", true), ("busiest", false)]);
}

#[test]
fn a_picked_run_names_its_waker_and_points_from_there() {
    let model = load(PING_PONG);
    let (ping, pong) = (track_named(&model, "ping"), track_named(&model, "pong"));
    let found = ask(&model, Pick { track: pong, lane: 0, time: at_us(40), reach_ns: 0 }).unwrap();
    assert_eq!(found.range, TimeRange::new(at_us(30), at_us(50)));

    let details = ask(&model, GetDetails(found.item)).unwrap();
    let facts = || details.sections.iter().flat_map(|(_, facts)| facts);
    let fact = |name| &facts().find(|fact| fact.name == name).unwrap().value;
    assert_eq!(fact("Waited for the CPU"), &FactValue::Duration(8000));
    assert!(matches!(fact("Woken by"), FactValue::Link(name, _) if name == "ping 10"));
    let spot = |track, us| TrackPoint { track, lane: 0, time: at_us(us) };
    assert_eq!(details.arrows, [Arrow { from: spot(ping, 22), to: spot(pong, 30) }]);
}

#[test]
fn ids_from_another_recording_find_nothing() {
    let (model, track) = (load(PING_PONG), TrackId(999));
    assert_eq!(ask(&model, GetDetails(Item { track, lane: 0, index: 0 })), None);
    assert_eq!(ask(&model, GetDetails(Item { track: TrackId(0), lane: 0, index: u64::MAX })), None);
    let scope = Scope { range: None, tracks: vec![track] };
    assert_eq!(ask(&model, GetTotals { scope, by: TotalsBy::Thread }), Totals::Threads(Vec::new()));
}

#[test]
fn the_totals_of_a_cpu_list_the_threads_that_ran_there() {
    let model = load(PING_PONG);
    let range = Some(TimeRange::new(at_us(40), at_us(90)));
    let scope = Scope { range, tracks: vec![track_named(&model, "CPU 1")] };
    let Totals::Threads(threads) = ask(&model, GetTotals { scope, by: TotalsBy::Thread }) else {
        panic!()
    };
    let threads: Vec<_> = threads.iter().map(|thread| (&*thread.name, thread.state_ns)).collect();
    assert_eq!(threads, [("pong", [20_000, 9000, 0, 0, 21_000, 0])]);
}

#[test]
fn span_totals_are_clipped_and_count_recursion_once() {
    let (mut model, track) = with_track(TrackKind::Spans);
    let outer = model.label(LabelKind::Region, "", "walk");
    model.tracks[track].enter(0, outer, None);
    add_span(&mut model, track, "walk", 10, 40);
    add_span(&mut model, track, "read", 50, 90);
    model.tracks[track].leave(100);
    let scope = Scope { range: Some(TimeRange::new(20, 60)), tracks: Vec::new() };
    let Totals::Spans(spans) = ask(&model, GetTotals { scope, by: TotalsBy::Span }) else {
        panic!()
    };
    let spans: Vec<_> =
        spans.iter().map(|span| (&*span.name, span.count, span.total_ns, span.self_ns)).collect();
    assert_eq!(spans, [("walk", 2, 40, 30), ("read", 1, 10, 10)]);
}

#[test]
fn a_tile_is_bounded_and_keeps_the_one_long_span_among_many() {
    let (mut model, track) = with_track(TrackKind::Spans);
    (0..20_000).for_each(|index| add_span(&mut model, track, "short", 4 * index, 4 * index + 2));
    add_span(&mut model, track, "long", 100_000, 103_000);

    let first = tile(&model, Subject::Track(track), 10, None).unwrap();
    let lane = &first.lanes[0];
    let slices: Vec<_> =
        lane.slices.iter().map(|slice| (first.label(slice.label), slice.range)).collect();
    assert_eq!(slices, [("long", TimeRange::new(100_000, 103_000))]);
    assert_eq!(lane.merged.len(), 80_000_usize.div_ceil(1024));
    assert!((lane.merged[7].share(Class::Running) - 0.5).abs() < 0.01);

    add_span(&mut model, track, "short", 900_000, 900_001);
    assert_eq!(tile(&model, Subject::Track(track), 10, Some(first.stamp)), None);
    assert_ne!(tile(&model, Subject::Track(track), 12, None).unwrap().lanes[0].merged.last(), None);
}

#[test]
fn a_counter_keeps_its_spike_and_gives_its_rate() {
    let (mut model, track) = with_track(TrackKind::Counter { unit: Unit::Count, cumulative: true });
    for step in 0..10_000 {
        model.tracks[track]
            .push_number(step * 100, if step == 5003 { 1e9 } else { 2.0 * step as f64 });
    }
    model.cover(1_000_000);
    let levels = tile(&model, Subject::Track(track), 12, None).unwrap().levels;
    assert!(levels.len() <= 512 && levels.iter().any(|level| level.max == 1e9));
    let rates = tile(&model, Subject::Rate(track), 10, None).unwrap().levels;
    assert!(rates.len() > 250 && rates.iter().all(|rate| (rate.last - 2e7).abs() < 1.0));
}

#[test]
fn search_steps_through_all_matches_in_both_directions() {
    let (mut model, first) = with_track(TrackKind::Spans);
    let second = model.add_track(TrackKind::Spans, Owner::Machine(SourceId(0)), "second");
    for (track, name, start) in
        [(first, "Index", 0), (first, "other", 10), (second, "reindex", 0), (second, "index", 30)]
    {
        add_span(&mut model, track, name, start, start + 5);
    }
    let walk = |backwards| {
        let mut from = None;
        [(); 4].map(|()| {
            let result = ask(&model, Search { text: "INDEX".into(), from, backwards });
            from = result.found;
            result.position.unwrap()
        })
    };
    assert_eq!(walk(false), [(0, 3), (1, 3), (2, 3), (0, 3)]);
    assert_eq!(walk(true), [(2, 3), (1, 3), (0, 3), (2, 3)]);
}

#[test]
fn pages_of_events_hold_each_match_once() {
    // Three events share each time, so that pages end between them.
    let lines =
        (1..=600).map(|us| format!("{us} 0 waking 20\n{us} 0 waking 30\n{us} 0 waking 20\n"));
    let model = load(&format!("task 20 pong\ntask 30 other\n{}", lines.collect::<String>()));
    for (text, expected) in [("", 1800), ("sched:sched_wak COMM=pong", 1200), ("nothing", 0)] {
        let mut query = GetEvents { scope: Scope::default(), text: text.into(), from: None };
        let mut count = 0;
        loop {
            let page = ask(&model, query.clone());
            (count, query.from) = (count + page.rows.len(), page.next);
            if page.next.is_none() {
                break;
            }
        }
        assert_eq!(count, expected, "{text}");
    }
}

/// Each fact of one section, as its name and its text.
fn facts(model: &Model, item: Item, heading: &str) -> Vec<(String, String)> {
    let sections = ask(model, GetDetails(item)).unwrap().sections;
    let facts = sections.into_iter().filter(|section| section.0 == heading).flat_map(|it| it.1);
    let pair = |fact: Fact| match fact.value {
        FactValue::Link(text, _) => (fact.name, text),
        other => panic!("{other:?} leads nowhere"),
    };
    facts.map(pair).collect()
}

#[test]
fn a_wait_is_held_by_each_task_for_its_share() {
    let model = load(
        "task 10 app target
        task 20 long
        task 30 brief
        10 0 switch 0 R 10
        100 0 switch 10 R 20
        550 0 switch 20 R 30
        650 0 switch 30 S 20
        1100 0 switch 20 S 10
        1200 0 end",
    );
    let wait = Found::at(&model, track_named(&model, "app"), 0, at_us(600)).unwrap();
    let expected = [("90.0%, 900 µs", "long 20"), ("10.0%, 100 µs", "brief 30")];
    assert_eq!(facts(&model, wait.item, "Held by"), expected.map(|(a, b)| (a.into(), b.into())));
}

const GIT_WITH_A_THREAD: &str = r#"
    100 7 start "argv":["git","status"]
    200 7:th01:preload thread_start
    300 7:th01:preload thread_exit
    1100 7 exit
    1100 7 atexit"#;

#[test]
fn a_git_process_counts_once_and_its_bar_leads_to_its_threads() {
    let model = load_files(&[log(GIT_WITH_A_THREAD).as_bytes()]);
    let tree = track_named(&model, ringscope_model::TREE_TRACK);
    let all: Vec<_> = model.tracks.iter().map(|(id, _)| id).collect();
    for tracks in [Vec::new(), vec![tree], all] {
        let scope = Scope { range: None, tracks };
        let Totals::Spans(spans) = ask(&model, GetTotals { scope, by: TotalsBy::Span }) else {
            panic!()
        };
        let status = spans.iter().find(|span| span.name == "git:git status").unwrap();
        assert_eq!((status.count, status.total_ns), (1, 1_000_000));
    }
    let threads = facts(&model, Item { track: tree, lane: 0, index: 0 }, "Threads");
    assert_eq!(threads.iter().map(|fact| &fact.1).collect::<Vec<_>>(), ["main 7", "th01:preload"]);
}

#[test]
fn a_counter_changes_by_as_much_in_an_exported_range() {
    let (mut model, track) = with_track(TrackKind::Counter { unit: Unit::Count, cumulative: true });
    model.sources.push(Default::default());
    (1..=100).for_each(|step| model.tracks[track].push_number(step * 100, step as f64));
    model.cover(10_000);
    let change = |model: &Model, range| {
        let scope = Scope { range, tracks: Vec::new() };
        let Totals::Counters(all) = ask(model, GetTotals { scope, by: TotalsBy::Counter }) else {
            panic!()
        };
        all[0].last - all[0].first
    };
    let range = TimeRange::new(9050, 9750);
    let excerpt = load_files(&[&excerpt_of(&model, &Filter::default().during(&model, range))]);
    assert_eq!(
        [change(&model, None), change(&model, Some(range)), change(&excerpt, None)],
        [100.0, 7.0, 7.0]
    );
}

#[test]
fn search_finds_each_kernel_event_once() {
    let model = load(&PING_PONG.replace("25 0 flush", "24 0 signal 9 20"));
    let search =
        |text: &str, from| ask(&model, Search { text: text.into(), from, backwards: false });
    let first = search("sched_switch", None);
    let second = search("sched_switch", first.found);
    assert_eq!([first.position, second.position], [Some((0, 5)), Some((1, 5))]);
    assert!(matches!(second.found, Some(Match::Event(_, event)) if event.time == at_us(30)));
    assert_eq!(search("signal_generate", None).position, Some((0, 1)));
}

#[test]
fn idle_parents_are_folded_below_the_processes_that_worked() {
    let model = load(
        "task 10 shell target
        task 20 worker target
        10 0 switch 0 R 10
        20 0 switch 10 S 20
        90000 0 end",
    );
    let groups = ask(&model, GetOutline).groups;
    let groups: Vec<_> = groups.iter().map(|group| (&*group.name, group.open)).collect();
    assert_eq!(groups, [("CPUs", true), ("worker", true), ("shell", false)]);
}

#[test]
fn a_silent_source_sleeps_no_longer_than_it_was_heard() {
    let mut model = load(PING_PONG);
    let ping = track_named(&model, "ping");
    model.tracks[ping].lane_mut().begin(ringscope_model::ThreadState::Sleeping.row(at_us(100), 0));
    model.cover(at_us(1000));
    let asleep_us =
        |model: &Model| model.tracks[ping].lane().totals(TimeRange::ALL).ns(Class::Sleeping) / 1000;
    model.set_silent(SourceId(0), true);
    assert_eq!(asleep_us(&model), 40);
    model.set_silent(SourceId(0), false);
    assert_eq!(asleep_us(&model), 940);
}

#[test]
fn a_stray_file_is_skipped_unless_it_is_all_there_is() {
    let open = |files: &[(&str, &[u8])]| {
        let mut loader = Loader::new(Model::default());
        let inputs: Vec<_> = files.iter().map(|file| loader.add_input(file.0)).collect();
        for (input, (_, bytes)) in inputs.into_iter().zip(files) {
            loader.allow_skipping(input);
            loader.feed(input, bytes).and_then(|()| loader.end(input))?;
        }
        loader.finish().map(|()| loader.into_model())
    };
    let (notes, photo) = (("notes", &b"Call Ann.\n"[..]), ("photo", &b"\xff\xd8\0\0"[..]));
    let model = open(&[notes, ("a", &record(PING_PONG)), photo]).unwrap();
    assert_eq!(model.event_count(), load(PING_PONG).event_count());
    let messages: Vec<_> = model.diagnostics.all().iter().map(|it| &it.message).collect();
    assert_eq!(
        messages,
        ["notes is not a recording, and was skipped", "photo is not a recording, and was skipped"]
    );
    assert!(
        open(&[notes, photo]).err().unwrap().to_string().starts_with("notes is not a recording")
    );
}

#[test]
fn sides_that_cannot_be_compared_say_why() {
    let digest = |bytes: &[u8]| Digest::new(&load_files(&[bytes]));
    let between = |kind, a: &Digest, b: &Digest| obstacles(kind, [("A", a), ("B", b)]).join(" ");
    let (named, unnamed) = (digest(b"main;work 90\n"), digest(b"app+0x10;app+0x20 90\n"));
    let recording = record(PING_PONG);
    let (whole, cut) = (digest(&recording), digest(&recording[..recording.len() - 7]));
    assert_eq!(between(Kind::Profile, &named, &named) + &between(Kind::Delays, &whole, &whole), "");
    assert!(
        between(Kind::Profile, &unnamed, &named).starts_with("Most functions of A have no name")
    );
    assert!(
        between(Kind::Delays, &cut, &whole).starts_with("A lacks data: test.rscope is cut short")
    );
    assert!(between(Kind::Delays, &whole, &named).starts_with("B has no scheduling delay"));
}
