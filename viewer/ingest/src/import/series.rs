//! Counter values that come in any order, to counter tracks.

use bytemuck::{Pod, Zeroable};
use ringscope_model::store::{Sortable, Sorter, Store};
use ringscope_model::{CounterTotal, FieldValue, LabelKind, Model, Owner, StrId, TrackKind};
use rustc_hash::FxHashMap;

use crate::import::file::shifted;

#[derive(Default)]
pub(crate) struct SeriesSet {
    series: Vec<Series>,
    indices: FxHashMap<(Owner, StrId), usize>,
    points: Option<Sorter<Point>>,
}

struct Series {
    owner: Owner,
    name: StrId,
    kind: TrackKind,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Point {
    series: u64,
    own_ns: i64,
    value: f64,
}

impl Sortable for Point {
    type Key = i64;

    fn group(&self) -> u32 {
        self.series as u32
    }

    fn key(&self) -> i64 {
        self.own_ns
    }
}

impl SeriesSet {
    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    /// For a cumulative counter, which is 0 at time 0, `value` is what it grew by.
    pub fn add(
        &mut self,
        store: &Store,
        (owner, name): (Owner, StrId),
        own_ns: i64,
        value: f64,
        kind: impl FnOnce() -> TrackKind,
    ) {
        let index = *self.indices.entry((owner, name)).or_insert_with(|| {
            self.series.push(Series { owner, name, kind: kind() });
            self.series.len() - 1
        });
        let points = self.points.get_or_insert_with(|| Sorter::new(store));
        points.push(Point { series: index as u64, own_ns, value });
    }

    /// Each counter's last value becomes its total, under the name of the file's `format`. With
    /// `as_events`, each value is also an event.
    pub fn write(self, model: &mut Model, format: &str, offset_ns: i64, as_events: bool) {
        let Some(points) = self.points else { return };
        let mut points = points.into_sorted().peekable();
        for (series, index) in self.series.into_iter().zip(0..) {
            if model.is_overfull() {
                break;
            }
            let name = model.strings[series.name].to_owned();
            let track = model.add_track(series.kind, series.owner, &name);
            let is_cumulative = matches!(series.kind, TrackKind::Counter { cumulative: true, .. });
            let log = as_events
                .then(|| (model.events.add_log(), model.label(LabelKind::Event, "", &name)));
            let mut shown = 0.0;
            if is_cumulative {
                model.tracks[track].push_number(shifted(0, offset_ns), shown);
            }
            while let Some(Point { own_ns, value, .. }) = points.next_if(|it| it.series == index) {
                shown = if is_cumulative { shown + value } else { value };
                let time = shifted(own_ns, offset_ns);
                model.tracks[track].push_number(time, shown);
                if let Some((log, label)) = log {
                    let fields = [("value", FieldValue::Float(value))];
                    let details = model.details.add(label, None, &fields);
                    model.events.push(log, time, None, details);
                }
            }
            let pid = if let Owner::Process(process) = series.owner {
                model.tasks[process].pid
            } else {
                0
            };
            let (source, category, total) = (format.to_owned(), format.to_owned(), shown.into());
            model.totals.add_counter(CounterTotal {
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
