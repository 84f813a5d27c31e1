//! The rows that a filter selects, for the writers that go through tracks.

use ringscope_analysis::report::Filter;
use ringscope_model::store::{Class, Lane, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, ThreadState, TrackKind};

/// The rows of `lane` that lie in the filter's window, cut to it, as a recording of only that time
/// would have them. A counter begins with the value that it had.
pub fn rows_within<'a>(
    model: &Model,
    filter: &Filter,
    kind: TrackKind,
    lane: &'a Lane,
) -> impl Iterator<Item = Row> + use<'a> {
    let window = filter.window(model);
    let is_counter = matches!(kind, TrackKind::Counter { .. });
    let held = is_counter.then(|| lane.last_row_from(window.start)).flatten();
    let held = held.filter(|row| row.start < window.start);
    held.into_iter()
        .chain(lane.rows(filter.search_range(model)))
        .map(move |row| cut(row, kind, window))
}

fn cut(row: Row, kind: TrackKind, window: TimeRange) -> Row {
    let kept = row.range().clip(window);
    let is_end_cut = row.end > window.end;
    let row_kept = Row { start: kept.start, end: kept.end, ..row };
    match kind {
        TrackKind::ThreadStates if kept != row.range() => {
            let mut state = ThreadState::from_row(&row);
            match &mut state {
                ThreadState::Running { left, .. } if is_end_cut => *left = None,
                ThreadState::Waiting { is_whole, .. } => *is_whole = false,
                _ => {}
            }
            state.row(kept.start, kept.end)
        }
        TrackKind::Spans if is_end_cut && row.label().is_some() => {
            Row { class: Class::Unclosed, ..row_kept }
        }
        _ => row_kept,
    }
}

/// The details of a span or an instant.
pub fn fields(model: &Model, row: &Row) -> serde_json::Map<String, serde_json::Value> {
    let fields =
        row.details().and_then(|id| model.details.get(id)).into_iter().flat_map(|it| it.fields);
    fields.map(|(name, value)| (name, value.to_json())).collect()
}
