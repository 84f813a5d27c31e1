//! A recording's switches and wakings as a Perfetto trace, in the compact form of its own recorder.

use anyhow::{Context, Result, ensure};
use prost::Message;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

const BUNDLE_EVENTS: usize = 4000;

#[derive(Debug, Default)]
pub struct Counts {
    pub events: u64,
    pub switches: u64,
}

/// The events of one CPU that are not written yet.
#[derive(Default)]
struct Bundle {
    events: usize,
    compact: CompactSched,
    last_switch_ns: u64,
    last_waking_ns: u64,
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
        let added = bundle.add(&event, is_switch);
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
    fn add(&mut self, event: &Value, is_switch: bool) -> Option<()> {
        let (time_ns, fields) = (event["clock_ns"].as_u64()?, &event["fields"]);
        let number = |key: &str| i32::try_from(fields[key].as_i64()?).ok();
        let name = fields[if is_switch { "next_comm" } else { "comm" }].as_str()?;
        let compact = &mut self.compact;
        let names = &mut compact.intern_table;
        let name_index = names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.to_owned());
            names.len() - 1
        }) as u32;
        if is_switch {
            compact
                .switch_timestamp
                .push(time_ns - std::mem::replace(&mut self.last_switch_ns, time_ns));
            compact.switch_prev_state.push(number("prev_state")?.into());
            compact.switch_next_pid.push(number("next_pid")?);
            compact.switch_next_prio.push(number("next_prio")?);
            compact.switch_next_comm_index.push(name_index);
        } else {
            compact
                .waking_timestamp
                .push(time_ns - std::mem::replace(&mut self.last_waking_ns, time_ns));
            compact.waking_pid.push(number("pid")?);
            compact.waking_target_cpu.push(number("target_cpu")?);
            compact.waking_prio.push(number("prio")?);
            compact.waking_comm_index.push(name_index);
        }
        self.events += 1;
        Some(())
    }

    /// Traces that follow each other read as one.
    fn append_to(self, trace: &mut Vec<u8>, cpu: u64) {
        let ftrace_events = FtraceEventBundle { cpu: cpu as u32, compact_sched: self.compact };
        let packet = vec![TracePacket { ftrace_events, trusted_packet_sequence_id: 1 }];
        trace.extend(Trace { packet }.encode_to_vec());
    }
}

// The part of Perfetto's `perfetto_trace.proto` that is written.

#[derive(Message)]
struct Trace {
    #[prost(message, repeated, tag = "1")]
    packet: Vec<TracePacket>,
}

#[derive(Message)]
struct TracePacket {
    #[prost(message, required, tag = "1")]
    ftrace_events: FtraceEventBundle,
    #[prost(uint32, tag = "10")]
    trusted_packet_sequence_id: u32,
}

#[derive(Message)]
struct FtraceEventBundle {
    #[prost(uint32, required, tag = "1")]
    cpu: u32,
    #[prost(message, required, tag = "4")]
    compact_sched: CompactSched,
}

#[derive(Message)]
struct CompactSched {
    #[prost(uint64, repeated, tag = "1")]
    switch_timestamp: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    switch_prev_state: Vec<i64>,
    #[prost(int32, repeated, tag = "3")]
    switch_next_pid: Vec<i32>,
    #[prost(int32, repeated, tag = "4")]
    switch_next_prio: Vec<i32>,
    #[prost(string, repeated, tag = "5")]
    intern_table: Vec<String>,
    #[prost(uint32, repeated, tag = "6")]
    switch_next_comm_index: Vec<u32>,
    #[prost(uint64, repeated, tag = "7")]
    waking_timestamp: Vec<u64>,
    #[prost(int32, repeated, tag = "8")]
    waking_pid: Vec<i32>,
    #[prost(int32, repeated, tag = "9")]
    waking_target_cpu: Vec<i32>,
    #[prost(int32, repeated, tag = "10")]
    waking_prio: Vec<i32>,
    #[prost(uint32, repeated, tag = "11")]
    waking_comm_index: Vec<u32>,
}
