//! The software, hardware and cache events that have the same names on every machine.

use perf_event_open_sys::bindings::{PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_SOFTWARE};

/// Each event's names, the usual one first, at the index that is its `config`.
const SOFTWARE: &[&[&str]] = &[
    &["cpu-clock"],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs", "switches"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
    &["dummy"],
];
const HARDWARE: &[&[&str]] = &[
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];
const CACHES: &[&str] = &["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
/// Each cache operation's name for accesses and for misses.
const CACHE_OPERATIONS: &[[&str; 2]] =
    &[["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

pub(crate) struct Generic {
    pub name: String,
    pub aliases: &'static [&'static str],
    pub pmu_type: u32,
    pub config: u64,
}

pub(crate) fn all() -> Vec<Generic> {
    let mut events = Vec::new();
    for (table, pmu_type) in [(SOFTWARE, PERF_TYPE_SOFTWARE), (HARDWARE, PERF_TYPE_HARDWARE)] {
        for (names, config) in table.iter().zip(0..) {
            let name = names[0].to_owned();
            events.push(Generic { name, aliases: &names[1..], pmu_type, config });
        }
    }
    for (cache, cache_id) in CACHES.iter().zip(0..) {
        for (results, operation_id) in CACHE_OPERATIONS.iter().zip(0..) {
            for (result, result_id) in results.iter().zip(0..) {
                events.push(Generic {
                    name: format!("{cache}-{result}"),
                    aliases: &[],
                    pmu_type: PERF_TYPE_HW_CACHE,
                    config: cache_id | operation_id << 8 | result_id << 16,
                });
            }
        }
    }
    events
}

pub(crate) fn find(name: &str) -> Option<Generic> {
    all().into_iter().find(|event| event.name == name || event.aliases.contains(&name))
}
