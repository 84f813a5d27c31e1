//! A recording's events, and the decoding of a batch's distinct records by them.

use ringscope_model::limits::MAX_STREAMS;
use ringscope_model::{DiagnosticKind, EventSettings, Model, SourceId};
use ringscope_protocol::batch::UnpackedBatch;
use ringscope_protocol::payload::Schema;
use ringscope_protocol::perf::{AttrFlag, EventDecoder, Record, RecordKind, SideRecord};
use ringscope_protocol::profile::STACK_TWIN_PREFIX;
use rustc_hash::FxHashMap;

use crate::kernel::{Coverage, RecordDecoder, Step, TaskScope};

pub(super) struct RecordedSchemas {
    source: SourceId,
    entries: Vec<SchemaEntry>,
    by_index: FxHashMap<u32, usize>,
    by_id: FxHashMap<u64, usize>,
}

struct SchemaEntry {
    decoder: RecordDecoder,
    /// Its place in the source's settings; `None` if it only carries task records or stacks.
    settings: Option<usize>,
}

impl RecordedSchemas {
    pub fn new(source: SourceId) -> Self {
        Self {
            source,
            entries: Vec::new(),
            by_index: FxHashMap::default(),
            by_id: FxHashMap::default(),
        }
    }

    pub fn define(&mut self, model: &mut Model, schemas: &[Schema], coverage: &mut Coverage) {
        for schema in schemas {
            let place = self
                .by_index
                .get(&schema.index)
                .copied()
                .or_else(|| self.add(model, schema, coverage));
            if let Some(place) = place {
                self.by_id.extend(schema.ids.iter().map(|&id| (id, place)));
            }
        }
    }

    fn add(
        &mut self,
        model: &mut Model,
        schema: &Schema,
        coverage: &mut Coverage,
    ) -> Option<usize> {
        let event = EventDecoder::new(schema).inspect_err(|error| {
            let message = format!("event {} cannot be decoded: {error}", schema.name);
            model.diagnostics.add(DiagnosticKind::Undecodable, 1, None, &message);
        });
        let event = event.ok().filter(|_| self.entries.len() < MAX_STREAMS)?;
        let arch = model.sources[self.source].host.as_ref().map(|host| host.arch.clone());
        let decoder = RecordDecoder::new(event, &arch.unwrap_or_default(), model);
        let (name, attr) = (&decoder.event.name, &decoder.event.attr);
        let filter = schema.filter.clone().filter(|filter| !filter.is_empty());
        decoder.add_to(coverage, TaskScope::new(schema.all_tasks, filter.is_some()));
        let source = &mut model.sources[self.source];
        let has_events = !attr.is_dummy() || attr.has(AttrFlag::ContextSwitch);
        let settings = (has_events && !name.starts_with(STACK_TWIN_PREFIX)).then(|| {
            source.count_events(name, 0);
            let settings = EventSettings::from_attr(name, attr);
            source.settings.push(EventSettings { filter, all_tasks: schema.all_tasks, ..settings });
            source.settings.len() - 1
        });
        self.entries.push(SchemaEntry { decoder, settings });
        self.by_index.insert(schema.index, self.entries.len() - 1);
        Some(self.entries.len() - 1)
    }

    /// Adds a loss to its event. Returns false if what was lost were task records, not events.
    pub fn count_loss(&self, model: &mut Model, index: u32, count: u64) -> bool {
        let Some(&place) = self.by_index.get(&index) else { return true };
        let Some(settings) = self.entries[place].settings else { return false };
        let lost = &mut model.sources[self.source].settings[settings].lost;
        *lost = lost.saturating_add(count);
        true
    }

    /// A step for each entry of the batch. `uses` says how many records each stands for.
    pub fn decode(
        &mut self,
        model: &mut Model,
        batch: &UnpackedBatch,
        uses: &[u64],
        cpu: Option<u32>,
    ) -> Vec<Step> {
        let mut events: FxHashMap<usize, u64> = FxHashMap::default();
        let mut records: FxHashMap<RecordKind, u64> = FxHashMap::default();
        let mut undecodable = 0;
        let decode_entry = |(record, &uses): (Record<'_>, &u64)| {
            *records.entry(record.kind()).or_default() += uses;
            let place = record.identifier().and_then(|id| self.by_id.get(&id).copied());
            let step = self.step(model, record, place, cpu);
            match (&step, place) {
                (Step::Event(_), Some(place)) if record.kind().is_event() => {
                    *events.entry(place).or_default() += uses
                }
                _ if record.kind().is_event() => undecodable += uses,
                _ => {}
            }
            step
        };
        let steps = batch.entries().zip(uses).map(decode_entry).collect();

        let source = &mut model.sources[self.source];
        for (place, count) in events {
            source.count_events(&self.entries[place].decoder.event.name, count);
        }
        source.throttled += records.get(&RecordKind::THROTTLE).unwrap_or(&0);
        for (kind, count) in records {
            source.count_records(kind.name(), count);
        }
        if undecodable > 0 {
            let message = "records have no schema, or are shorter than it says";
            model.diagnostics.add(DiagnosticKind::Undecodable, undecodable, None, message);
        }
        steps
    }

    fn step(
        &mut self,
        model: &mut Model,
        record: Record<'_>,
        place: Option<usize>,
        cpu: Option<u32>,
    ) -> Step {
        match SideRecord::parse(record) {
            Some(SideRecord::Lost { count }) => return Step::Lost(count),
            Some(SideRecord::LostSamples { count }) => return Step::LostInHardware(count),
            _ => {}
        }
        let event = place.and_then(|place| self.entries[place].decoder.decode(record, cpu, model));
        event.map_or(Step::Nothing, Step::Event)
    }
}
