//! Values that the recorder read at intervals, to counter tracks.

use ringscope_model::time::TimeNs;
use ringscope_model::{CounterTotal, Model, Owner, StrId, TrackId, TrackKind, Unit};
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::payload::{Readings, Series};
use rustc_hash::FxHashMap;

use super::{FrameContext, FrameReader};

#[derive(Default)]
pub(super) struct ReadingsReader {
    tracks: FxHashMap<(Owner, StrId), TrackId>,
    /// Where in [`Model::counters`] a counter of the whole target has its total.
    totals: FxHashMap<TrackId, usize>,
}

impl FrameReader for ReadingsReader {
    fn reads(&self, kind: FrameKind) -> bool {
        kind == FrameKind::READINGS
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        for series in context.decode::<Readings>(frame)?.series {
            let Some(&first_ns) = series.times_ns.first() else { continue };
            let owner = owner(&series, context.clock.time(first_ns), context);
            let model = &mut *context.model;
            let kind =
                TrackKind::Counter { unit: unit(&series.unit), cumulative: series.cumulative };
            let key = (owner, model.strings.intern(&series.name));
            let track = *self
                .tracks
                .entry(key)
                .or_insert_with(|| model.add_track(kind, owner, &series.name));
            for (&time_ns, &value) in series.times_ns.iter().zip(&series.values) {
                model.tracks[track].push_number(context.clock.time(time_ns), value);
            }
            model.cover(model.tracks[track].lane().end().max(model.range().start));
            if series.cumulative && matches!(owner, Owner::Machine(_)) {
                self.update_total(model, track, &series);
            }
        }
        Ok(())
    }
}

impl ReadingsReader {
    fn update_total(&mut self, model: &mut Model, track: TrackId, series: &Series) {
        let index = *self.totals.entry(track).or_insert_with(|| {
            let (source, category, name) = ("perf".into(), "perf".into(), series.name.clone());
            model.totals.add_counter(CounterTotal { source, category, name, ..Default::default() })
        });
        if let Some(&newest) = series.values.last() {
            model.totals.counter_mut(index).total = (newest as i64).into();
        }
    }
}

fn owner(series: &Series, time: TimeNs, context: &mut FrameContext<'_>) -> Owner {
    if let Ok(pid) = u32::try_from(series.pid) {
        let leader = context.kernel.tasks.thread_at(context.model, pid, pid, time);
        return Owner::Process(context.model.tasks[leader].process);
    }
    let cpu = u32::try_from(series.cpu).ok().and_then(|cpu| context.kernel.cpu(context.model, cpu));
    cpu.map_or(Owner::Machine(context.source), Owner::Cpu)
}

fn unit(name: &str) -> Unit {
    match name {
        "ns" => Unit::Nanoseconds,
        "bytes" => Unit::Bytes,
        "%" => Unit::Percent,
        _ => Unit::Count,
    }
}
