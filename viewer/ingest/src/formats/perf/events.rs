//! The events of a perf.data file, and which of them wrote a record, when and where.

use ringscope_model::limits::{MAX_CPUS, MAX_STREAMS};
use ringscope_protocol::perf::{
    AttrFlag, Cursor, EventAttr, Record, RecordKind, SampleId, event_type, sample_type as has,
};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct PerfEvents {
    pub list: Vec<Event>,
    /// The event and the CPU of each file descriptor.
    descriptors: FxHashMap<u64, (u16, Option<u16>)>,
}

pub(super) struct Event {
    pub attr: EventAttr,
    pub name: Option<String>,
    /// It was opened for whole CPUs. Older files do not say.
    pub all_tasks: Option<bool>,
    /// Offsets in a sample's body.
    id_at: Option<usize>,
    time_at: Option<usize>,
    cpu_at: Option<usize>,
}

/// What is needed to put a record in its place.
#[derive(Clone, Copy, Default)]
pub(super) struct RecordStamp {
    pub event: u16,
    pub cpu: Option<u16>,
    /// 0 for a record that perf made up to describe what was there at the start.
    pub time_ns: Option<u64>,
}

impl PerfEvents {
    pub fn add(&mut self, attr: &[u8], ids: &[u8]) {
        let Some(attr) = EventAttr::parse(attr).filter(|_| self.list.len() < MAX_STREAMS) else {
            return;
        };
        let index = self.list.len() as u16;
        let ids = ids.as_chunks().0.iter().map(|id| u64::from_le_bytes(*id));
        self.descriptors.extend(ids.map(|id| (id, (index, None))));
        let at = |field: u64, before: u64| {
            let words = (attr.sample_type & before).count_ones() as usize;
            (attr.sample_type & field != 0).then_some(8 * words)
        };
        let before_time = has::IDENTIFIER | has::IP | has::TID;
        let before_id = before_time | has::TIME | has::ADDR;
        self.list.push(Event {
            attr,
            name: None,
            all_tasks: None,
            id_at: at(has::IDENTIFIER, 0).or(at(has::ID, before_id)),
            time_at: at(has::TIME, before_time),
            cpu_at: at(has::CPU, before_id | has::ID | has::STREAM_ID),
        });
    }

    /// Notes what the descriptor with this id was opened for. Either may be -1.
    pub fn locate(&mut self, id: u64, cpu: i32, tid: i32) {
        if let Some((index, place)) = self.descriptors.get_mut(&id) {
            *place = cpu_number(cpu as u32);
            self.list[usize::from(*index)].all_tasks = Some(tid == -1);
        }
    }

    /// The CPUs that an event was opened on. Older files do not say.
    pub fn cpus_of(&self, event: usize) -> impl Iterator<Item = u32> {
        let descriptors =
            self.descriptors.values().filter(move |(index, _)| usize::from(*index) == event);
        descriptors.filter_map(|(_, cpu)| cpu.map(u32::from))
    }

    pub fn by_id(&self, id: u64) -> Option<usize> {
        self.descriptors.get(&id).map(|&(index, _)| index.into())
    }

    /// `None` for a sample of no known event.
    #[inline]
    pub fn stamp(&self, record: Record<'_>) -> Option<RecordStamp> {
        if record.kind() != RecordKind::SAMPLE {
            return self.stamp_side_record(record);
        }
        let word = |at: Option<usize>| Cursor::new(record.body().get(at?..)?).u64();
        // perf sees to it that all events keep their id in the same place.
        let id = word(self.list.first()?.id_at);
        let (index, cpu) = match id.map(|id| self.descriptors.get(&id)) {
            Some(Some(&found)) => found,
            Some(None) if self.list.len() > 1 => return None,
            _ => (0, None),
        };
        let event = &self.list[usize::from(index)];
        let cpu = word(event.cpu_at).map_or(cpu, |cpu| cpu_number(cpu as u32));
        Some(RecordStamp { event: index, cpu, time_ns: word(event.time_at) })
    }

    fn stamp_side_record(&self, record: Record<'_>) -> Option<RecordStamp> {
        let first = &self.list.first()?.attr;
        if !first.has(AttrFlag::SampleIdAll) {
            return Some(RecordStamp::default());
        }
        let id = match first.sample_type & has::IDENTIFIER {
            0 => SampleId::parse_trailer(record, first).and_then(|trailer| trailer.id),
            _ => record.identifier(),
        };
        if id == Some(0) {
            return Some(RecordStamp { time_ns: Some(0), ..RecordStamp::default() });
        }
        let found = id.and_then(|id| self.descriptors.get(&id));
        let (index, cpu) = found.copied().unwrap_or_default();
        let trailer = SampleId::parse_trailer(record, &self.list[usize::from(index)].attr);
        let trailer = trailer.unwrap_or_default();
        // In the records that perf makes itself, the CPU is as made up as the time.
        let stated_cpu = trailer.cpu.filter(|_| trailer.time_ns != Some(0));
        Some(RecordStamp {
            event: index,
            cpu: stated_cpu.map_or(cpu, cpu_number),
            time_ns: trailer.time_ns,
        })
    }
}

fn cpu_number(cpu: u32) -> Option<u16> {
    (cpu < MAX_CPUS).then_some(cpu as u16)
}

/// A name for an event of a file that has none for it.
pub(super) fn name_from_attr(attr: &EventAttr) -> String {
    const HARDWARE: &str = "cycles instructions cache-references cache-misses branches \
        branch-misses bus-cycles stalled-cycles-frontend stalled-cycles-backend ref-cycles";
    const SOFTWARE: &str = "cpu-clock task-clock page-faults context-switches cpu-migrations \
        minor-faults major-faults alignment-faults emulation-faults dummy";
    let names = match attr.event_type {
        event_type::HARDWARE => HARDWARE,
        event_type::SOFTWARE => SOFTWARE,
        event_type::TRACEPOINT => return format!("tracepoint {}", attr.config),
        _ => "",
    };
    let name = names.split_whitespace().nth(attr.config as u32 as usize);
    name.map_or_else(|| format!("event {}:{:#x}", attr.event_type, attr.config), str::to_owned)
}
