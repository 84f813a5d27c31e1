//! A recording's switches and wakings as a Perfetto trace, in the compact form of its own recorder.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

const BUNDLE_EVENTS: usize = 4000;

/// Where an event's values go among the fields of `FtraceEventBundle.CompactSched`.
struct Columns {
    time: u64,
    /// The key of a task's name, and the field of its index in [`NAMES_FIELD`].
    name: (&'static str, u64),
    numbers: [(&'static str, u64); 3],
}

const NAMES_FIELD: u64 = 5;
const SWITCH: Columns = Columns {
    time: 1,
    name: ("next_comm", 6),
    numbers: [("prev_state", 2), ("next_pid", 3), ("next_prio", 4)],
};
const WAKING: Columns =
    Columns { time: 7, name: ("comm", 11), numbers: [("pid", 8), ("target_cpu", 9), ("prio", 10)] };

#[derive(Debug, Default)]
pub struct Counts {
    pub events: u64,
    pub switches: u64,
}

/// The events of one CPU that are not written yet.
#[derive(Default)]
struct Bundle {
    events: usize,
    names: Vec<String>,
    columns: BTreeMap<u64, Vec<u8>>,
    last_ns: BTreeMap<u64, u64>,
}

/// `stream` prints the events as JSON.
pub fn write(mut stream: Command, path: &Path) -> Result<Counts> {
    let mut child = stream.stdout(Stdio::piped()).spawn()?;
    let (mut trace, mut counts) = (Vec::new(), Counts::default());
    let mut bundles: BTreeMap<u64, Bundle> = BTreeMap::new();
    for line in BufReader::new(child.stdout.take().context("stdout is piped")?).lines() {
        let event: Value = serde_json::from_str(&line?)?;
        let is_switch = event["event"] == "sched:sched_switch";
        counts.events += 1;
        counts.switches += u64::from(is_switch);
        let cpu = event["cpu"].as_u64().with_context(|| format!("no CPU in {event}"))?;
        let bundle = bundles.entry(cpu).or_default();
        let added = bundle.add(&event, if is_switch { &SWITCH } else { &WAKING });
        added.with_context(|| format!("a field is missing from {event}"))?;
        if bundle.events == BUNDLE_EVENTS {
            std::mem::take(bundle).append_to(&mut trace, cpu);
        }
    }
    ensure!(child.wait()?.success(), "the recording cannot be streamed");
    bundles.into_iter().for_each(|(cpu, bundle)| bundle.append_to(&mut trace, cpu));
    fs::write(path, trace)?;
    Ok(counts)
}

impl Bundle {
    fn add(&mut self, event: &Value, columns: &Columns) -> Option<()> {
        let (time_ns, fields) = (event["clock_ns"].as_u64()?, &event["fields"]);
        let name = fields[columns.name.0].as_str()?;
        let name_index = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        let last_ns = self.last_ns.insert(columns.time, time_ns).unwrap_or(0);
        let mut put = |field, value| put_varint(self.columns.entry(field).or_default(), value);
        put(columns.time, time_ns - last_ns);
        put(columns.name.1, name_index as u64);
        for (key, field) in columns.numbers {
            put(field, fields[key].as_i64()? as u64);
        }
        self.events += 1;
        Some(())
    }

    fn append_to(self, trace: &mut Vec<u8>, cpu: u64) {
        let (mut compact, mut bundle, mut packet) = (Vec::new(), Vec::new(), Vec::new());
        self.names.iter().for_each(|name| put_bytes(&mut compact, NAMES_FIELD, name.as_bytes()));
        self.columns.iter().for_each(|(&field, column)| put_bytes(&mut compact, field, column));
        // FtraceEventBundle's `cpu` and `compact_sched`.
        put_number(&mut bundle, 1, cpu);
        put_bytes(&mut bundle, 4, &compact);
        // TracePacket's `ftrace_events` and `trusted_packet_sequence_id`, and Trace's `packet`.
        put_bytes(&mut packet, 1, &bundle);
        put_number(&mut packet, 10, 1);
        put_bytes(trace, 1, &packet);
    }
}

fn put_number(out: &mut Vec<u8>, field: u64, value: u64) {
    put_varint(out, field << 3);
    put_varint(out, value);
}

fn put_bytes(out: &mut Vec<u8>, field: u64, bytes: &[u8]) {
    put_varint(out, field << 3 | 2);
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
