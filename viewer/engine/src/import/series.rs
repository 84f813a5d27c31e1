//! Counter values that come in any order, to counter tracks.

use rustc_hash::FxHashMap;

use super::file::shifted;
use crate::model::{CounterTotal, Model, Owner, StrId, TrackKind};

#[derive(Default)]
pub(super) struct SeriesSet {
    series: Vec<Series>,
    indices: FxHashMap<(Owner, StrId), usize>,
}

struct Series {
    owner: Owner,
    name: StrId,
    kind: TrackKind,
    points: Vec<(i64, f64)>,
}

impl SeriesSet {
    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    /// For a cumulative counter, which is 0 at time 0, `value` is what it grew by.
    pub fn add(
        &mut self,
        (owner, name): (Owner, StrId),
        own_ns: i64,
        value: f64,
        kind: impl FnOnce() -> TrackKind,
    ) {
        let index = *self.indices.entry((owner, name)).or_insert_with(|| {
            self.series.push(Series { owner, name, kind: kind(), points: Vec::new() });
            self.series.len() - 1
        });
        self.series[index].points.push((own_ns, value));
    }

    /// Each counter's last value becomes its total, under the name of the file's `format`.
    pub fn write(self, model: &mut Model, format: &str, offset_ns: i64) {
        for mut series in self.series {
            let name = model.strings[series.name].to_owned();
            let track = model.add_track(series.kind, series.owner, &name);
            let is_cumulative = matches!(series.kind, TrackKind::Counter { cumulative: true, .. });
            series.points.sort_by_key(|point| point.0);
            let mut shown = 0.0;
            if is_cumulative {
                model.tracks[track].push_number(shifted(0, offset_ns), shown);
            }
            for (own_ns, value) in series.points {
                shown = if is_cumulative { shown + value } else { value };
                model.tracks[track].push_number(shifted(own_ns, offset_ns), shown);
            }
            let pid = if let Owner::Process(process) = series.owner {
                model.processes[process].pid
            } else {
                0
            };
            let (source, category, total) =
                (format.to_owned(), format.to_owned(), shown.round() as i64);
            model.counters.push(CounterTotal {
                source,
                category,
                name,
                pid,
                total,
                ..Default::default()
            });
        }
    }
}
