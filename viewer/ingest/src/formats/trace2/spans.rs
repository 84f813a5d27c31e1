//! The nested spans of one thread: its life, and its regions inside that.
//!
//! Git measures a region's length on the monotonic clock, but stamps each line a little later, on
//! the wall clock. The length is kept, and the span is placed as the stamps and its neighbours allow.

use ringscope_model::limits::{MAX_SPAN_DEPTH, MAX_SPAN_FIELDS};
use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::{TimeNs, TimeRange, clamp_time};
use ringscope_model::{DiagnosticKind, LabelId, Model, TrackId};

use super::event::Fields;

/// Lanes left free for regions that began before the log did.
const MAX_UNSEEN_LEVELS: u64 = 8;

pub(super) struct ThreadSpans {
    track: TrackId,
    /// The label of `data` events, through which a span's numbers are plotted.
    data_label: LabelId,
    open: Vec<OpenSpan>,
    /// Where the newest closed span ends. No later one starts before.
    floor: TimeNs,
}

struct OpenSpan {
    /// As Git counts: 1 for an outermost region. The thread's life has 0.
    nesting: u64,
    depth: usize,
    row: Row,
    fields: Fields,
    /// `row` lacks some of `fields`.
    is_stale: bool,
    floor: TimeNs,
    /// What the spans inside it cover.
    inner: Option<TimeRange>,
}

impl ThreadSpans {
    pub fn new(track: TrackId, data_label: LabelId, floor: TimeNs) -> Self {
        Self { track, data_label, open: Vec::new(), floor }
    }

    pub fn floor(&self) -> TimeNs {
        self.floor
    }

    /// That of the innermost open span.
    pub fn nesting(&self) -> Option<u64> {
        self.open.last().map(|span| span.nesting)
    }

    pub fn enter(
        &mut self,
        model: &mut Model,
        nesting: u64,
        time: TimeNs,
        label: LabelId,
        fields: Fields,
    ) {
        let below = |outer: &OpenSpan| {
            outer.depth + nesting.saturating_sub(outer.nesting).clamp(1, MAX_UNSEEN_LEVELS) as usize
        };
        let depth = self.open.last().map_or(0, below);
        if depth >= MAX_SPAN_DEPTH {
            let message = format!("Trace2 regions nested over {MAX_SPAN_DEPTH} deep are left out");
            model.diagnostics.add(DiagnosticKind::TooDeep, 1, None, &message);
        }
        let details = add_details(model, self.data_label, &fields);
        let row = Row::instant(time.max(self.floor), label.0.into(), details);
        if let Some(lane) = model.tracks[self.track].lane_at_depth(depth) {
            lane.begin(row);
        }
        let floor = self.floor;
        self.open.push(OpenSpan {
            nesting,
            depth,
            row,
            fields,
            is_stale: false,
            floor,
            inner: None,
        });
    }

    /// Adds fields to the innermost open span.
    pub fn attach(&mut self, fields: Fields) {
        if let Some(span) = self.open.last_mut() {
            span.attach(fields);
        }
    }

    /// Adds fields to the outermost span.
    pub fn attach_to_life(&mut self, fields: Fields) {
        if let Some(life) = self.open.first_mut() {
            life.attach(fields);
        }
    }

    /// Gives the outermost span another start and name, and returns it.
    pub fn restate_life(
        &mut self,
        model: &mut Model,
        start: TimeNs,
        label: LabelId,
    ) -> Option<Row> {
        let life = self.open.first_mut()?;
        (life.row.start, life.row.value) = (start.max(life.floor), label.0.into());
        life.store_fields(model, self.data_label);
        model.tracks[self.track].lane_mut().begin(life.row);
        Some(life.row)
    }

    /// Closes the innermost open span. `time` is that of the line that says so.
    pub fn leave(
        &mut self,
        model: &mut Model,
        time: Option<TimeNs>,
        length_ns: Option<i64>,
    ) -> Option<Row> {
        let span = self.open.last()?;
        let entered = span.row.start;
        let length_ns = length_ns.or(time.map(|time| (time - entered).max(0))).unwrap_or(0);
        let latest_start = span.inner.map_or(TimeNs::MAX, |inner| inner.start);
        let start = time.map_or(entered, |time| entered.min(time - length_ns));
        let start = start.min(latest_start).max(span.floor);
        let end = clamp_time(start + length_ns).max(span.inner.map_or(start, |inner| inner.end));
        self.close(model, TimeRange::new((end - length_ns).min(latest_start), end), Class::Running)
    }

    /// Closes the innermost open span, whose end was not seen.
    pub fn abandon(&mut self, model: &mut Model, time: TimeNs) -> Option<Row> {
        let span = self.open.last()?;
        let range = TimeRange::new(span.row.start, time);
        self.close(model, span.inner.map_or(range, |inner| inner.hull(range)), Class::Unclosed)
    }

    /// Abandons the regions at `nesting` and deeper.
    pub fn abandon_regions(&mut self, model: &mut Model, nesting: u64, time: TimeNs) {
        while self.nesting() >= Some(nesting.max(1))
            && let Some(row) = self.abandon(model, time)
        {
            let message = "Trace2 regions were never left, and are marked as unclosed";
            model.diagnostics.add(DiagnosticKind::Unclosed, 1, Some(row.range()), message);
        }
    }

    fn close(&mut self, model: &mut Model, range: TimeRange, class: Class) -> Option<Row> {
        let mut span = self.open.pop()?;
        span.store_fields(model, self.data_label);
        let row = Row { start: range.start, end: range.end, class, ..span.row };
        if let Some(lane) = model.tracks[self.track].lane_at_depth(span.depth) {
            lane.take_open_row();
            lane.push(row);
        }
        if let Some(outer) = self.open.last_mut() {
            outer.inner = Some(outer.inner.map_or(range, |inner| inner.hull(range)));
        }
        self.floor = self.floor.max(range.end);
        model.cover(range.end.max(model.range().start));
        Some(row)
    }
}

impl OpenSpan {
    fn attach(&mut self, fields: Fields) {
        self.is_stale |= !fields.is_empty();
        let room = MAX_SPAN_FIELDS.saturating_sub(self.fields.len());
        self.fields.extend(fields.into_iter().take(room));
    }

    fn store_fields(&mut self, model: &mut Model, label: LabelId) {
        if std::mem::take(&mut self.is_stale) {
            self.row.aux = add_details(model, label, &self.fields);
        }
    }
}

/// Returns a row's `aux`.
pub(super) fn add_details(model: &mut Model, label: LabelId, fields: &Fields) -> u64 {
    BlobId::code((!fields.is_empty()).then(|| model.details.add_fields(label, None, fields)))
}
