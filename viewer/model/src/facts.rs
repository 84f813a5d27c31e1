//! How `report summary` and the viewer's Summary word what is known of a source.

use std::collections::{BTreeMap, BTreeSet};

use crate::format::{count, counted, duration, percent, quantity, ranges};
use crate::{EventSettings, Host, RecordingCost, Source};

/// Each with its heading. Those that are not known are left out.
type SourceFacts = Vec<(&'static str, String)>;

impl Source {
    pub fn facts(&self) -> SourceFacts {
        let is_from_perf_events = !self.settings.is_empty();
        known([
            ("File", Some(file_names(&self.files))),
            ("Format", Some(self.format.clone())),
            ("Size", Some(size(self.file_bytes))),
            ("Kernel records", self.compression()),
            ("Written by", Some(self.writer.clone())),
            ("Command line", Some(shell_line(&self.command_line))),
            ("Started", self.start_wall_ns.and_then(date)),
            ("Scheduler events", self.scheduler()),
            ("Cost", self.cost.map(cost)),
            ("Lost", is_from_perf_events.then(|| self.losses())),
            ("Throttled", is_from_perf_events.then(|| counted(self.throttled, "time"))),
            ("Overwritten", (self.overwritten > 0).then(|| counted(self.overwritten, "record"))),
        ])
    }

    fn scheduler(&self) -> Option<String> {
        let source = match self.scheduler_source.as_deref()? {
            "bpf" => "BPF programs",
            "perf" => "perf events",
            other => other,
        };
        let reason = self.scheduler_reason.as_ref().map(|reason| format!(", as {reason}"));
        Some(format!("from {source}{}", reason.unwrap_or_default()))
    }

    fn compression(&self) -> Option<String> {
        let (rings, stored) = (self.ring_bytes, self.stored_ring_bytes);
        (rings > 0 && stored > 0).then(|| {
            let ratio = rings as f64 / stored as f64;
            format!("{} in {}, a compression ratio of {ratio:.1}", size(rings), size(stored))
        })
    }

    fn losses(&self) -> String {
        let by_cpu = self.lost_by_cpu.iter().filter(|(_, lost)| **lost > 0);
        let by_cpu: Vec<_> =
            by_cpu.map(|(cpu, &lost)| format!("{} on CPU {cpu}", count(lost))).collect();
        if by_cpu.is_empty() && self.lost == 0 {
            "none on any CPU".into()
        } else {
            by_cpu.join(", ")
        }
    }
}

fn cost(cost: RecordingCost) -> String {
    let available_ns = (cost.elapsed_ns as f64 * f64::from(cost.cpu_count)).max(1.0);
    let share = (cost.kernel_ns as f64 + cost.recorder_ns as f64) / available_ns;
    let time = |ns: u64| duration(ns.try_into().unwrap_or(i64::MAX));
    format!(
        "about {} of {}: {} added to the recorded tasks, and {} in the recorder",
        percent(share.min(1.0)),
        counted(cost.cpu_count.into(), "CPU"),
        time(cost.kernel_ns),
        time(cost.recorder_ns),
    )
}

impl Host {
    pub fn facts(&self) -> SourceFacts {
        let mut nodes: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for place in &self.cpus {
            nodes.entry(place.node).or_default().push(place.cpu);
        }
        let nodes =
            nodes.into_iter().map(|(node, cpus)| format!("node {node}: CPUs {}", ranges(cpus)));
        let cores: BTreeSet<_> = self.cpus.iter().map(|place| (place.socket, place.core)).collect();
        let sockets: BTreeSet<_> = self.cpus.iter().map(|place| place.socket).collect();
        let topology = [(self.cpus.len(), "CPU"), (cores.len(), "core"), (sockets.len(), "socket")]
            .map(|(number, noun)| counted(number as u64, noun));
        known([
            ("Host", Some(self.name.clone())),
            ("Kernel", Some(format!("{} {}", self.kernel, self.arch).trim().to_owned())),
            ("CPU model", Some(self.cpu_model.clone())),
            ("Topology", (!self.cpus.is_empty()).then(|| topology.join(", "))),
            ("NUMA", Some(nodes.collect::<Vec<_>>().join("; "))),
            ("Memory", (self.memory_bytes > 0).then(|| size(self.memory_bytes))),
        ])
    }
}

impl EventSettings {
    /// Such as `999 Hz, the target, user mode`.
    pub fn text(&self) -> String {
        let rate = match (self.frequency_hz, self.period) {
            (Some(hz), _) => format!("{} Hz", count(hz)),
            (None, Some(period @ 2..)) => format!("1 in {}", count(period)),
            _ => "every hit".into(),
        };
        let mut parts = vec![rate, if self.all_tasks { "all tasks" } else { "the target" }.into()];
        match (self.user, self.kernel) {
            (true, false) => parts.push("user mode".into()),
            (false, true) => parts.push("kernel mode".into()),
            _ => {}
        }
        parts.extend(self.filter.iter().map(|filter| format!("where {filter}")));
        parts.join(", ")
    }
}

fn known<const N: usize>(facts: [(&'static str, Option<String>); N]) -> SourceFacts {
    let facts = facts.into_iter().filter_map(|(heading, text)| Some((heading, text?)));
    facts.filter(|(_, text)| !text.is_empty()).collect()
}

fn size(bytes: u64) -> String {
    quantity(bytes as f64, "bytes")
}

fn file_names(files: &[String]) -> String {
    match files {
        [first, _, _, .., last] => format!("{first} ... {last} ({} files)", files.len()),
        few => few.join(", "),
    }
}

fn shell_line(words: &[String]) -> String {
    let is_bare = |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c);
    let quote = |word: &String| match !word.is_empty() && word.chars().all(is_bare) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn date(wall_ns: i64) -> Option<String> {
    Some(format!("{:.0}", jiff::Timestamp::from_nanosecond(wall_ns.into()).ok()?))
}
