//! The engine with the bytes that wait for it, wherever they come from.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::rc::Rc;

use ringscope_engine::Loader;
use ringscope_engine::plot::plot_field;
use ringscope_engine::view::{FromWorker, Phase, Status};
use ringscope_ingest::binaries::SavedNames;
use ringscope_ingest::{InputId, LoadError};
use ringscope_model::{LabelId, Model, SourceId, TrackId};
use ringscope_protocol::socket::InputInfo;

use super::budget::Budget;
use super::global_scope::{now_ms, post, yield_to_page};

/// The longest that the page waits for an answer while the engine reads.
const SLICE_MS: f64 = 20.0;
/// The clock is read after each piece of this size. Compressed, that is thousands of events.
const PIECE_BYTES: usize = 16 << 10;
/// Each report has the page ask for new tiles, which takes time from reading.
const REPORT_INTERVAL_MS: f64 = 200.0;
const PLOT_INTERVAL_MS: f64 = 500.0;
/// An input is read ahead by twice as much each time that it runs dry, within these bounds.
const MIN_WINDOW_BYTES: u64 = 128 << 10;
const MAX_WINDOW_BYTES: u64 = 8 << 20;
const ALL_WINDOWS_BYTES: u64 = 64 << 20;

pub type SharedHost = Rc<RefCell<Host>>;

pub struct Host {
    loader: Loader,
    pub budget: Budget,
    pub inputs: Vec<Input>,
    /// The reader sets the phase and the link. [`Host::report`] fills in the rest.
    pub status: Status,
    /// How far the user has moved the inputs with these names.
    pub shifts: Vec<(String, i64)>,
    /// The URLs of the collectors that the user has removed.
    pub left: Vec<String>,
    /// How many inputs came with each name.
    namesakes: HashMap<String, u32>,
    /// Those that count as cut short only for as long as their collectors do not answer.
    cut_off: BTreeSet<SourceId>,
    /// When the tracks of the plotted fields last took in new events.
    plotted_at_ms: f64,
    changed: bool,
    reported_at_ms: f64,
}

pub struct Input {
    id: InputId,
    /// No other has it.
    name: String,
    pub len_bytes: u64,
    pub received_bytes: u64,
    /// Nothing follows what was received.
    pub complete: bool,
    /// How often the engine has asked to go on from another offset.
    pub jumps: u32,
    window_bytes: u64,
    queue: VecDeque<u8>,
}

/// Whether more is coming from a collector.
#[derive(Clone, Copy, PartialEq)]
pub enum Supply {
    Flowing,
    /// It does not answer, and may have had more.
    CutOff,
    Ended,
}

/// Why [`pump`] returned.
pub enum Stop {
    /// The engine needs more of the input at this index.
    Dry(usize),
    /// Every input has been read to its end.
    Drained,
    Failed(LoadError),
}

impl Default for Host {
    fn default() -> Self {
        Self::new(Budget::default())
    }
}

/// Feeds the engine until it cannot go on, and lets the page in between slices.
pub async fn pump(host: &SharedHost) -> Stop {
    loop {
        if let Some(stop) = host.borrow_mut().feed_for_a_slice() {
            return stop;
        }
        host.borrow_mut().report_if_due();
        yield_to_page().await;
    }
}

impl Host {
    pub fn new(budget: Budget) -> Self {
        let status = Status { phase: Phase::Loading, ..Status::default() };
        Self {
            loader: Loader::new(Model::new(budget.store.clone())),
            budget,
            inputs: Vec::new(),
            status,
            shifts: Vec::new(),
            left: Vec::new(),
            namesakes: HashMap::new(),
            cut_off: BTreeSet::new(),

            plotted_at_ms: 0.0,
            changed: false,
            reported_at_ms: f64::MIN,
        }
    }

    pub fn prepare(&mut self, shifts: Vec<(String, i64)>, plots: Vec<(String, String)>) {
        (self.shifts, self.status.plots) = (shifts, plots);
    }

    pub fn model(&self) -> &Model {
        self.loader.model()
    }

    pub fn add_input(&mut self, info: &InputInfo) {
        let count = self.namesakes.entry(info.name.clone()).or_default();
        *count += 1;
        let name = if *count == 1 { info.name.clone() } else { format!("{} ({count})", info.name) };
        let id = self.loader.add_input(&name);
        let shift = self.shifts.iter().find(|(shifted, _)| *shifted == name);
        let shift_ns = shift.map_or(info.shift_ns, |shift| shift.1);
        self.loader.shift(id, shift_ns);
        self.status.shifts.extend((shift_ns != 0).then(|| (name.clone(), shift_ns)));
        self.loader.allow_skipping(id);
        if !info.growing {
            self.loader.allow_seeking(id);
        }
        self.status.inputs += u64::from(!name.ends_with(SavedNames::INPUT_NAME));
        self.inputs.push(Input {
            id,
            name,
            len_bytes: info.len_bytes,
            received_bytes: 0,
            complete: false,
            jumps: 0,
            window_bytes: 0,
            queue: VecDeque::new(),
        });
    }

    /// Says how it stands with the collector of the inputs at `indices`.
    pub fn set_supply(&mut self, indices: &[usize], supply: Supply) {
        let model = self.loader.model_mut();
        let is_meant =
            |file: &String| indices.iter().any(|&index| self.inputs[index].name == *file);
        let sources = model.sources.iter().filter(|(_, source)| source.files.iter().any(is_meant));
        for id in sources.map(|(id, _)| id).collect::<Vec<_>>() {
            model.set_silent(id, supply != Supply::Flowing);
            let is_broken = &mut model.sources[id].is_broken;
            *is_broken &= !self.cut_off.remove(&id);
            if supply == Supply::CutOff && !std::mem::replace(is_broken, true) {
                self.cut_off.insert(id);
            }
        }
        self.changed = true;
    }

    pub fn turn_to_next_recording(&mut self) {
        self.loader.turn_to_next_recording();
    }

    /// How far to read ahead in an input that has run dry.
    pub fn widen_window(&mut self, index: usize) -> u64 {
        let unfinished = self.inputs.iter().filter(|input| !input.complete).count().max(1);
        let most = (ALL_WINDOWS_BYTES / unfinished as u64).min(MAX_WINDOW_BYTES);
        let window_bytes = &mut self.inputs[index].window_bytes;
        *window_bytes = (*window_bytes * 2).min(most).max(MIN_WINDOW_BYTES);
        *window_bytes
    }

    pub fn plot(&mut self, label: LabelId, field: &str) -> TrackId {
        let track = plot_field(self.loader.model_mut(), label, field);
        self.status.plots.push((self.model().full_label_name(label), field.into()));
        self.changed = true;
        self.report();
        track
    }

    /// Ends the reading, and tells the page. What was read stays on show even after a failure.
    pub fn finish(&mut self, failure: Option<String>) {
        let finished = self.loader.finish();
        let failure = failure.or(finished.err().map(|error| error.to_string()));
        if failure.is_none() && self.status.revision == 0 {
            self.status.revision = 1;
        }
        (self.status.phase, self.changed) = (Phase::Done, true);
        if let Some(failure) = failure {
            post(&FromWorker::Failed(failure));
        }
        self.report();
    }

    pub fn report_if_due(&mut self) {
        if now_ms() - self.reported_at_ms >= REPORT_INTERVAL_MS || self.status.revision == 0 {
            self.report();
        }
    }

    pub fn report(&mut self) {
        if self.status.phase == Phase::Done || now_ms() - self.plotted_at_ms >= PLOT_INTERVAL_MS {
            let model = self.loader.model_mut();
            for (name, field) in &self.status.plots {
                let labels = model.labels.all().iter().map(|(label, _)| label);
                for label in
                    labels.filter(|&it| model.full_label_name(it) == *name).collect::<Vec<_>>()
                {
                    plot_field(model, label, field);
                }
            }
            self.plotted_at_ms = now_ms();
        }
        let (model, status) = (self.loader.model(), &mut self.status);
        let has_data =
            status.revision > 0 || !(model.tracks.is_empty() || model.range().is_empty());
        status.revision += u64::from(std::mem::take(&mut self.changed) && has_data);
        let first_read = model.sources.values().find_map(|source| source.files.first());
        let first = self.inputs.first().map(|input| &input.name);
        status.skipped = self.loader.skipped_inputs() as u64;
        status.name =
            first_read.filter(|_| status.skipped > 0).or(first).cloned().unwrap_or_default();
        status.sources = model.sources.len() as u64;
        status.extent = model.range();
        status.wall_offset_ns = model.clock.wall_offset_ns().unwrap_or(0);
        status.events = model.event_count();
        status.lost =
            model.sources.values().fold(0, |lost, source| source.lost.saturating_add(lost));
        status.incomplete = model.sources.values().any(|source| source.is_broken);
        status.read_bytes =
            self.inputs.iter().map(|input| input.received_bytes - input.queue.len() as u64).sum();
        status.total_bytes =
            self.inputs.iter().fold(0, |total, input| input.len_bytes.saturating_add(total));
        self.reported_at_ms = now_ms();
        post(&FromWorker::Status(status.clone()));
    }

    /// `None` if time ran out first.
    fn feed_for_a_slice(&mut self) -> Option<Stop> {
        let deadline_ms = now_ms() + SLICE_MS;
        while now_ms() < deadline_ms {
            let Some(wanted) = self.loader.wanted() else { return Some(Stop::Drained) };
            let index = self
                .inputs
                .iter()
                .position(|input| input.id == wanted.input)
                .expect("the host added it");
            let input = &mut self.inputs[index];
            input.move_to(wanted.offset);
            let waiting = input.queue.as_slices().0;
            let piece = &waiting[..waiting.len().min(PIECE_BYTES).min(wanted.max_bytes)];
            let fed = match piece.len() {
                0 if !input.complete => return Some(Stop::Dry(index)),
                0 => {
                    input.queue = VecDeque::new();
                    self.loader.end(input.id)
                }
                len => self.loader.feed(input.id, piece).map(|()| drop(input.queue.drain(..len))),
            };
            self.changed = true;
            if let Err(error) = fed {
                return Some(Stop::Failed(error));
            }
        }
        None
    }
}

impl Input {
    fn move_to(&mut self, offset: u64) {
        if offset != self.received_bytes - self.queue.len() as u64 {
            self.queue.clear();
            (self.received_bytes, self.complete) = (offset, offset >= self.len_bytes);
            (self.jumps, self.window_bytes) = (self.jumps + 1, 0);
        }
    }

    pub fn receive(&mut self, bytes: &[u8]) {
        self.queue.extend(bytes);
        self.received_bytes += bytes.len() as u64;
    }
}
