//! The timeline and its frames, on a model that is asked directly instead of through a worker.

use std::rc::Rc;

use ringscope_engine::Loader;
use ringscope_engine::view::{GetActiveRange, GetOutline, GetTiles, Query};
use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, Owner, SourceId, TrackId, TrackKind};

use crate::draw::{self, Font, Palette};
use crate::timeline::{Address, Follow, HEADER_HEIGHT_PX, RowKey, SelectedRange, TimelineState};

const LENGTH_NS: i64 = 1_000_000_000;

/// One process whose threads each run and sleep in turn, `rows` times in all.
fn model(threads: u32, rows: i64) -> Model {
    let mut model = Model::default();
    let process = model.add_process(SourceId(0), 1, "app");
    for tid in 1..=threads {
        let thread = model.add_thread(process, tid, &format!("thread-{tid}"));
        let track = model.add_track(TrackKind::ThreadStates, Owner::Thread(thread), "");
        for index in 0..rows {
            let class = [Class::Running, Class::Sleeping][index as usize % 2];
            let (start, end) = (index * LENGTH_NS / rows, (index + 1) * LENGTH_NS / rows);
            model.tracks[track].lane_mut().push(Row { start, end, class, ..Row::default() });
        }
    }
    model.cover(0);
    model.cover(LENGTH_NS);
    model
}

fn timeline(model: &Model) -> TimelineState {
    let mut timeline = TimelineState::default();
    timeline.resize(1000.0, 500.0, 1.0);
    timeline.set_extent(model.range(), false);
    timeline.set_outline(Rc::new(GetOutline.answer(model)));
    fetch(&mut timeline, model);
    timeline
}

/// A machine whose CPUs run each of `threads` once, for 100 µs. `process` gives a thread's pid.
fn machine(cpus: u32, threads: u32, process: fn(u32) -> u32) -> Loader {
    let switch = |next: u32| {
        let (cpu, previous, us) = (next % cpus, next.saturating_sub(cpus), next / cpus * 100);
        format!(
            "t-{previous} ({}) [{cpu:03}] d..2. 1.{us:06}: sched_switch: prev_comm=t prev_pid={previous} \
             prev_prio=120 prev_state=S ==> next_comm=t next_pid={next} next_prio=120\n",
            process(previous)
        )
    };
    let mut loader = Loader::new(Model::default());
    let input = loader.add_input("trace");
    loader.feed(input, (1..=threads).map(switch).collect::<String>().as_bytes()).unwrap();
    loader.end(input).unwrap();
    loader.finish().unwrap();
    loader
}

/// Returns how many tiles were asked for.
fn fetch(timeline: &mut TimelineState, model: &Model) -> usize {
    let query = GetTiles(timeline.missing_tiles(1));
    timeline.tiles.receive(&query.0, query.answer(model), 1);
    query.0.len()
}

/// How many rectangles a frame has, and its labels below the axis.
fn frame(timeline: &TimelineState) -> (usize, Vec<String>) {
    let (palette, font) = (Palette::new(false), Font([6.0; 128]));
    let list = draw::frame(timeline, &palette, &font);
    let labels = list.texts.into_iter().filter(|text| text.middle > HEADER_HEIGHT_PX);
    (list.fills.len(), labels.map(|text| text.text).collect())
}

fn track(index: u32) -> RowKey {
    RowKey::Track(TrackId(index))
}

fn visible_tracks(timeline: &TimelineState) -> Vec<u32> {
    let id = |key| if let RowKey::Track(track) = key { Some(track.0) } else { None };
    timeline.visible_rows().filter_map(|placed| id(placed.row.key)).collect()
}

fn middle_of(timeline: &TimelineState, key: RowKey) -> f64 {
    let row = timeline.rows.get(key).unwrap();
    timeline.place(row).top + row.height / 2.0
}

#[test]
fn a_frame_costs_pixels_rather_than_rows_or_threads() {
    let fills = |threads, rows| frame(&timeline(&model(threads, rows))).0;
    assert_eq!(fills(1, 200_000), fills(1, 20_000));
    assert_eq!(fills(20_000, 4), fills(30, 4));
}

#[test]
fn with_256_cpus_and_20_000_threads_only_the_screen_is_asked_for() {
    let loader = machine(256, 20_000, |tid| tid / 10 * 10 + 1);
    let (model, mut timeline) = (loader.model(), timeline(loader.model()));
    (0..2).for_each(|_| timeline.toggle_all_groups());
    assert!(timeline.rows.all().len() > 20_256);
    let changes: [fn(&mut TimelineState); 5] = [
        |timeline| timeline.zoom(0.1, 500.0),
        |timeline| timeline.navigate(|view| view.pan(1000.0)),
        |timeline| timeline.scroll_to(200_000.0),
        TimelineState::toggle_all_groups,
        |timeline| timeline.arrange(|arrangement| arrangement.filter = "t 12".into()),
    ];
    for change in changes {
        change(&mut timeline);
        let rows = timeline.visible_rows().count();
        assert!((15..=25).contains(&rows), "{rows} rows");
        assert!((1..=5 * rows).contains(&fetch(&mut timeline, model)));
        assert_eq!(fetch(&mut timeline, model), 0);
    }

    timeline.press(100.0, HEADER_HEIGHT_PX - 1.0, false);
    timeline.point_at(900.0, HEADER_HEIGHT_PX - 1.0);
    assert!(timeline.range().is_some() && timeline.scope().range.is_none());
    timeline.release();
    assert_eq!(timeline.scope().range, timeline.range().map(|selected| selected.range));
}

#[test]
fn a_process_of_one_thread_takes_one_row_and_a_run_names_its_thread() {
    let loader = machine(1, 4, |tid| tid);
    let timeline = timeline(loader.model());
    let groups = timeline.rows.all().iter().filter(|row| matches!(row.key, RowKey::Group(_)));
    assert_eq!(groups.count(), 1, "the CPUs");
    assert_eq!(frame(&timeline).1[..3], ["t 1", "t 2", "t 3"]);
}

#[test]
fn a_thread_moves_with_all_its_tracks() {
    let mut model = model(2, 2);
    for thread in [0, 1].map(|index| model.tracks[TrackId(index)].owner) {
        let track = model.add_track(TrackKind::Instants, thread, "Events");
        model.tracks[track].lane_mut().push(Row::instant(0, 0, 0));
    }
    let mut timeline = TimelineState::default();
    timeline.resize(1000.0, 500.0, 1.0);
    timeline.set_outline(Rc::new(GetOutline.answer(&model)));
    timeline.move_row(track(0), track(3));
    assert_eq!(visible_tracks(&timeline), [1, 3, 0, 2]);
    timeline.move_row(track(2), track(3));
    assert_eq!(visible_tracks(&timeline), [1, 3, 0, 2]);
}

#[test]
fn a_recording_that_is_mostly_empty_opens_on_the_rest() {
    let mut model = model(1, 2);
    let track = model.add_track(TrackKind::Spans, Owner::Machine(SourceId(0)), "Spans");
    model.tracks[track].lane_mut().push(Row { start: 100, end: 900, ..Row::default() });
    let mut timeline = TimelineState::default();
    timeline.set_extent(model.range(), false);
    timeline.set_active_range(GetActiveRange.answer(&model));
    assert_eq!(timeline.viewport.range(), TimeRange::new(100, 900));
    timeline.fit();
    assert_eq!(timeline.viewport.range(), model.range());
}

#[test]
fn a_slice_that_crosses_tiles_is_labelled_once() {
    let model = model(1, 2);
    let mut timeline = timeline(&model);
    assert_eq!(frame(&timeline).1, ["Running"]);
    timeline.zoom_to(TimeRange::new(1000, 1010));
    assert_eq!(frame(&timeline).1, ["Running"], "from a coarser tile");
    fetch(&mut timeline, &model);
    assert_eq!(frame(&timeline).1, ["Running"]);
}

#[test]
fn a_drag_selects_its_rows_and_snaps_to_the_edges_of_slices() {
    let mut timeline = timeline(&model(4, 4));
    timeline.press(253.0, middle_of(&timeline, track(1)), false);
    timeline.point_at(600.0, middle_of(&timeline, track(2)));
    assert_eq!(timeline.release(), None);
    assert_eq!(timeline.scope().range, Some(TimeRange::new(250_000_000, 600_000_000)));
    assert_eq!(timeline.scope().tracks, [TrackId(1), TrackId(2)]);
}

#[test]
fn rows_are_pinned_moved_hidden_and_revealed() {
    let mut timeline = timeline(&model(100, 2));
    timeline.toggle_pin(track(50));
    timeline.move_row(track(2), track(0));
    timeline.hide(track(1));
    assert_eq!(visible_tracks(&timeline)[..4], [50, 2, 0, 3]);
    timeline.scroll_to(f64::MAX);
    assert_eq!(
        visible_tracks(&timeline).first().zip(visible_tracks(&timeline).last()),
        Some((&50, &99))
    );

    timeline.arrange(|arrangement| arrangement.filter = "THREAD-100".into());
    assert_eq!(visible_tracks(&timeline), [50, 99]);
    timeline.reveal(TrackId(1));
    assert!(visible_tracks(&timeline).contains(&1));
}

#[test]
fn a_live_view_follows_until_it_is_panned() {
    let mut timeline = timeline(&model(1, 2));
    let grow = |timeline: &mut TimelineState, seconds| {
        timeline.set_extent(TimeRange::new(0, seconds * LENGTH_NS), true);
        (timeline.viewport.range().end + LENGTH_NS / 2) / LENGTH_NS
    };
    assert_eq!(grow(&mut timeline, 20), 20);
    timeline.zoom(0.5, 100.0);
    assert_eq!((grow(&mut timeline, 30), timeline.follow), (30, Follow::Newest));
    timeline.navigate(|view| view.pan(-1.0));
    assert_eq!(grow(&mut timeline, 40), 30);
    timeline.toggle_following();
    assert_eq!(grow(&mut timeline, 50), 50);
}

#[test]
fn a_link_returns_to_its_rows_and_never_to_a_view_of_nothing() {
    let model = model(100, 2);
    let mut shared = timeline(&model);
    shared.arrange(|arrangement| arrangement.filter = "thread".into());
    shared.scroll_to(1000.0);
    shared.zoom_to(TimeRange::new(5000, 9000));
    let open = |fragment: &str| {
        let mut timeline = TimelineState::default();
        timeline.go_to(Address::parse(fragment));
        // As after a file that could not be read, or a key that was pressed early.
        timeline.navigate(|view| view.pan(0.0));
        timeline.set_extent(model.range(), false);
        timeline.set_outline(Rc::new(GetOutline.answer(&model)));
        timeline.resize(1000.0, 500.0, 1.0);
        timeline.leave_view_outside();
        timeline
    };
    let opened = open(&shared.address().fragment());
    assert_eq!((opened.scroll_px(), opened.address()), (1000.0, shared.address()));
    assert_eq!(open("view=7000000000_7000000010").viewport.range(), model.range());
}

#[test]
fn work_is_carried_to_tracks_with_other_ids() {
    let mut timeline = timeline(&model(3, 2));
    timeline.toggle_pin(track(2));
    timeline.hide(track(0));
    timeline
        .select_range(Some(SelectedRange { range: TimeRange::new(10, 20), rows: vec![track(1)] }));
    timeline.toggle_mark();
    let mut reread = Model::default();
    let process = reread.add_process(SourceId(0), 1, "app");
    for tid in [3, 9, 1, 2] {
        let thread = reread.add_thread(process, tid, &format!("thread-{tid}"));
        let track = reread.add_track(TrackKind::ThreadStates, Owner::Thread(thread), "");
        reread.tracks[track].lane_mut().push(Row { end: 100, ..Row::default() });
    }
    timeline.carry_over(5);
    timeline.set_outline(Rc::new(GetOutline.answer(&reread)));
    assert_eq!(visible_tracks(&timeline), [0, 1, 3]);
    assert_eq!(timeline.arrangement().pinned, [TrackId(0)]);
    assert_eq!(
        (&timeline.scope().tracks[..], timeline.marks[0].range),
        (&[TrackId(3)][..], TimeRange::new(15, 25))
    );
}

#[test]
fn selected_headers_stand_for_their_own_tracks_and_not_for_all() {
    let loader = machine(2, 8, |tid| tid / 4 * 4 + 1);
    let mut timeline = timeline(loader.model());
    let groups = timeline.rows.outline().groups.clone();
    let rows = groups[1..3].iter().map(|group| RowKey::Group(group.key)).collect();
    timeline.select_range(Some(SelectedRange { range: TimeRange::new(0, 1), rows }));
    assert_eq!(timeline.scope().tracks.len(), groups[1].tracks.len() + groups[2].tracks.len());
}
