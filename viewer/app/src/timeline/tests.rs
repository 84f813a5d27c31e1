//! The timeline and its frames, on a model that is asked directly instead of through a worker.

use std::rc::Rc;

use ringscope_engine::model::{Model, Owner, SourceId, TrackId, TrackKind};
use ringscope_engine::store::{Class, Row};
use ringscope_engine::time::TimeRange;
use ringscope_engine::view::{GetOutline, GetTiles, Query};

use super::{Follow, HEADER_HEIGHT_PX, RowKey, Timeline};
use crate::draw::{self, Font, Palette};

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

fn timeline(model: &Model) -> Timeline {
    let mut timeline = Timeline::default();
    timeline.resize(1000.0, 500.0, 1.0);
    timeline.set_extent(model.range(), false);
    timeline.set_outline(Rc::new(GetOutline.answer(model)));
    fetch(&mut timeline, model);
    timeline
}

fn fetch(timeline: &mut Timeline, model: &Model) {
    let query = GetTiles(timeline.missing_tiles(1));
    timeline.tiles.receive(&query.0, query.answer(model), 1);
}

/// How many rectangles a frame has, and its labels below the axis.
fn frame(timeline: &Timeline) -> (usize, Vec<String>) {
    let (palette, font) = (Palette::new(false), Font([6.0; 128]));
    let list = draw::frame(timeline, &palette, &font);
    let labels = list.texts.into_iter().filter(|text| text.middle > HEADER_HEIGHT_PX);
    (list.fills.len(), labels.map(|text| text.text).collect())
}

fn track(index: u32) -> RowKey {
    RowKey::Track(TrackId(index))
}

fn visible_tracks(timeline: &Timeline) -> Vec<u32> {
    let id = |key| if let RowKey::Track(track) = key { Some(track.0) } else { None };
    timeline.visible_rows().filter_map(|placed| id(placed.row.key)).collect()
}

fn middle_of(timeline: &Timeline, key: RowKey) -> f64 {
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
    let grow = |timeline: &mut Timeline, seconds| {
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
