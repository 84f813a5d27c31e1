//! What perf says about a recording: its events and its machine.
//!
//! A file has this in its header and feature sections, and a pipe in records of perf's own.

use ringscope_model::Host;
use ringscope_protocol::perf::{Cursor, EventAttr, Record, text_until_nul};
use ringscope_protocol::tracepoint::TracepointFormat;
use rustc_hash::FxHashMap;

use super::events::PerfEvents;
use super::tracing_data;

#[derive(Default)]
pub(super) struct Description {
    pub events: PerfEvents,
    /// By tracepoint id, with the name of the system.
    pub formats: FxHashMap<u64, (String, TracepointFormat)>,
    pub build_ids: FxHashMap<Vec<u8>, Vec<u8>>,
    pub host: Host,
    pub cpu_count: u32,
    pub online_cpu_count: u32,
    pub version: String,
    pub command_line: Vec<String>,
    /// The wall clock less the recording's.
    pub wall_ahead_ns: Option<i64>,
    /// The size of each ring, which only compressed files state.
    pub ring_bytes: Option<u32>,
    /// A directory that has `data.N` files.
    pub has_parts: bool,
}

impl Description {
    /// A feature that is unknown or cut short changes nothing further.
    pub fn read_feature(&mut self, number: u64, bytes: &[u8]) -> Option<()> {
        let cursor = &mut Cursor::new(bytes);
        match number {
            1 => tracing_data::read_formats(bytes, &mut self.formats)?,
            2 => ringscope_protocol::perf::Records::new(bytes).for_each(|entry| {
                self.read_build_id(entry);
            }),
            3 => self.host.name = string(cursor)?,
            4 => self.host.kernel = string(cursor)?,
            5 => self.version = string(cursor)?,
            6 => self.host.arch = string(cursor)?,
            7 => (self.cpu_count, self.online_cpu_count) = (cursor.u32()?, cursor.u32()?),
            8 => self.host.cpu_model = string(cursor)?,
            10 => self.host.memory_bytes = cursor.u64()?.saturating_mul(1024),
            11 => self.command_line = (0..cursor.u32()?).map_while(|_| string(cursor)).collect(),
            12 => self.read_event_names(cursor)?,
            24 => self.has_parts = cursor.u64()? == 1,
            27 => self.ring_bytes = cursor.bytes(16).and(cursor.u32()),
            29 => {
                let (_version_and_clock, wall_ns) = (cursor.u64()?, cursor.u64()?);
                self.wall_ahead_ns = Some(wall_ns.wrapping_sub(cursor.u64()?) as i64);
            }
            _ => {}
        }
        Some(())
    }

    /// Takes in one of the records that perf makes itself.
    pub fn read_record(&mut self, record: Record<'_>) -> Option<()> {
        const ATTR: u32 = 64;
        const EVENT_TYPE: u32 = 65;
        const BUILD_ID: u32 = 67;
        const ID_INDEX: u32 = 69;
        const EVENT_UPDATE: u32 = 78;
        const FEATURE: u32 = 80;
        const UPDATE_OF_NAME: u64 = 2;
        let cursor = &mut Cursor::new(record.body());
        match record.kind().0 {
            ATTR => {
                let attr_bytes = (Cursor::new(record.body()).u64()? >> 32).max(64);
                self.events.add(cursor.bytes(attr_bytes)?, cursor.rest());
            }
            EVENT_TYPE => {
                let config = cursor.u64()?;
                let event =
                    self.events.list.iter_mut().find(|event| event.attr.config == config)?;
                event.name.get_or_insert_with(|| text(cursor.rest()));
            }
            BUILD_ID => self.read_build_id(record)?,
            ID_INDEX => {
                for _ in 0..cursor.u64()? {
                    let [id, _index, cpu, tid] = [(); 4].map(|()| cursor.u64());
                    self.events.locate(id?, cpu? as i32, tid? as i32);
                }
            }
            EVENT_UPDATE if cursor.u64()? == UPDATE_OF_NAME => {
                let index = self.events.by_id(cursor.u64()?)?;
                self.events.list[index].name = Some(text(cursor.rest()));
            }
            FEATURE => self.read_feature(cursor.u64()?, cursor.rest())?,
            _ => {}
        }
        Some(())
    }

    fn read_build_id(&mut self, entry: Record<'_>) -> Option<()> {
        const HAS_LENGTH: u16 = 1 << 15;
        let cursor = &mut Cursor::new(entry.body());
        let id = cursor.u32().and(cursor.bytes(24))?;
        let len = if entry.misc() & HAS_LENGTH != 0 { id[20].min(20) } else { 20 };
        self.build_ids.insert(text_until_nul(cursor.rest()).to_vec(), id[..len.into()].to_vec());
        Some(())
    }

    fn read_event_names(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let (count, attr_bytes) = (cursor.u32()?, cursor.u32()?);
        for position in 0..count as usize {
            let attr = EventAttr::parse(cursor.bytes(attr_bytes.into())?)?;
            let (id_count, name) = (cursor.u32()?, string(cursor)?);
            let first_id = Cursor::new(cursor.bytes(u64::from(id_count) * 8)?).u64();
            let index = first_id.and_then(|id| self.events.by_id(id)).unwrap_or(position);
            let event = self.events.list.get_mut(index);
            if let Some(event) = event.filter(|event| event.attr.config == attr.config) {
                event.name = Some(name);
            }
        }
        Some(())
    }

    pub fn has_option(&self, names: &[&str]) -> bool {
        self.perf_options().any(|word| names.iter().any(|name| word.starts_with(name)))
    }

    /// Whether a `--filter` follows the `-e` that names `event`.
    pub fn is_filtered(&self, event: &str) -> bool {
        let mut after = self.perf_options().skip_while(|word| !word.ends_with(event)).skip(1);
        let next = after.find(|word| word.starts_with("-e") || word.starts_with("--filter"));
        next.is_some_and(|word| word.starts_with("--filter"))
    }

    fn perf_options(&self) -> impl Iterator<Item = &String> {
        self.command_line.iter().take_while(|word| *word != "--")
    }
}

fn string(cursor: &mut Cursor<'_>) -> Option<String> {
    let len = cursor.u32()?;
    cursor.bytes(len.into()).map(text)
}

pub(super) fn text(padded: &[u8]) -> String {
    String::from_utf8_lossy(text_until_nul(padded)).into_owned()
}
