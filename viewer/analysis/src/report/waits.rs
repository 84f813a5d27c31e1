//! What threads slept for, by the place at which they did.

use std::cmp::Reverse;

use ringscope_model::store::Class;
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::kind::{Report, ReportKind};
use super::request::Request;
use crate::distribution::Distribution;
use crate::evidence::{
    Cause, Purpose, Site, SleepReader, ThreadRole, function_names, waiting_function,
};
use crate::filter::Filter;
use crate::table::ColumnType::{Count, Duration, Name, Text};
use crate::table::{Layout, Link, Table};
use crate::words;

pub const KIND: ReportKind =
    ReportKind::new("waits", "What each kind of thread slept for, and where", |model, request| {
        Ok(Box::new(waits(model, &request.filter)))
    });

#[derive(Serialize)]
struct WaitsReport {
    /// Those that held a thread up, and then the idle ones; each by total time.
    waits: Vec<SiteStats>,
}

#[derive(Serialize)]
struct SiteStats {
    /// This, the resource and the last two fields are those of the longest wait.
    name: String,
    reason: &'static str,
    syscall: Option<String>,
    resource: Option<String>,
    idle: bool,
    count: u64,
    total_ns: i64,
    p50_ns: i64,
    p99_ns: i64,
    max_ns: i64,
    /// Innermost first.
    frames: Vec<String>,
    /// The program's own function that waited.
    function: Option<String>,
    /// The innermost function that tells it from the other sites that look the same.
    #[serde(skip)]
    caller: Option<String>,
    tid: u32,
    max_start_ns: i64,
    #[serde(skip)]
    link: Option<Link>,
}

struct Sums {
    lengths: Distribution,
    total_ns: i64,
    longest: (ThreadId, TimeRange, Cause),
}

/// Of the recorded command's threads, unless the filter names others.
fn waits(model: &Model, filter: &Filter) -> WaitsReport {
    let window = filter.window(model);
    let takes_all =
        filter.narrows_tasks() || !model.tasks.processes().values().any(|it| it.is_target);
    let mut roles: FxHashMap<ThreadRole, FxHashMap<Site, Sums>> = FxHashMap::default();
    let mut reader = SleepReader::new(model);
    for (thread, _) in model.tasks.threads().iter() {
        let is_meant = takes_all || model.tasks.process_of(thread).is_target;
        let Some(states) =
            model.states(thread).filter(|_| is_meant && filter.allows_thread(model, thread))
        else {
            continue;
        };
        let sites = roles.entry(ThreadRole::of(model, thread)).or_default();
        for row in states.rows(window) {
            if !matches!(row.class, Class::Sleeping | Class::Uninterruptible) {
                continue;
            }
            let (sleep, range) = (reader.read(thread, &row).0, row.range().clip(window));
            let longest = (thread, range, reader.cause(&sleep));
            let new = || Sums { lengths: Distribution::default(), total_ns: 0, longest };
            let sums = sites.entry(Site::of(&sleep, &longest.2)).or_insert_with(new);
            sums.lengths.add(range.len_ns());
            sums.total_ns += range.len_ns();
            if range.len_ns() > sums.longest.1.len_ns() {
                sums.longest = longest;
            }
        }
    }
    let mut waits = Vec::new();
    for sites in roles.into_values() {
        // Where the purpose of a wait is unclear, a client's is taken to be for a reply.
        let is_client = sites.keys().any(|site| site.mechanism.purpose == Purpose::Reply)
            && !sites.keys().any(|site| site.mechanism.purpose == Purpose::Work);
        waits.extend(sites.into_values().map(|sums| stats(model, sums, is_client)));
    }
    waits.sort_by_key(|it| (it.idle, Reverse(it.total_ns), it.max_start_ns, it.tid));
    tell_apart(&mut waits);
    WaitsReport { waits }
}

fn tell_apart(waits: &mut [SiteStats]) {
    let mut twins: FxHashMap<_, Vec<&mut SiteStats>> = FxHashMap::default();
    for site in waits.iter_mut().filter(|site| !site.frames.is_empty()) {
        twins.entry((site.name.clone(), site.reason, place(site))).or_default().push(site);
    }
    for sites in twins.into_values() {
        let mut common: FxHashSet<String> = sites[0].frames.iter().cloned().collect();
        sites.iter().for_each(|site| common.retain(|name| site.frames.contains(name)));
        for site in sites {
            let mut named = site.frames.iter().filter(|name| !name.contains("+0x"));
            site.caller = named.find(|name| !common.contains(*name)).cloned();
        }
    }
}

fn place(site: &SiteStats) -> String {
    let is_repeated = |call: &String| site.resource.as_ref().is_some_and(|it| it.starts_with(call));
    let parts = [
        site.syscall.clone().filter(|call| !is_repeated(call)),
        site.resource.clone(),
        site.function.as_ref().map(|name| format!("in {name}")),
        site.caller.as_ref().map(|name| format!("via {name}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn stats(model: &Model, mut sums: Sums, is_client: bool) -> SiteStats {
    let (thread, range, cause) = sums.longest;
    SiteStats {
        name: words::thread(model, thread),
        reason: cause.mechanism.reason,
        syscall: cause.syscall_name(model).map(str::to_owned),
        resource: cause.resource_name(model).map(str::to_owned),
        idle: match cause.mechanism.purpose {
            Purpose::Work | Purpose::Spare | Purpose::Timer => true,
            Purpose::Unclear => !is_client,
            Purpose::Reply | Purpose::Child | Purpose::HeldUp => false,
        },
        count: sums.lengths.count(),
        total_ns: sums.total_ns,
        p50_ns: sums.lengths.percentile_ns(0.5),
        p99_ns: sums.lengths.percentile_ns(0.99),
        max_ns: range.len_ns(),
        frames: function_names(model, cause.stack).map(str::to_owned).collect(),
        function: waiting_function(model, cause.stack).map(str::to_owned),
        caller: None,
        tid: model.tasks[thread].tid,
        max_start_ns: range.start - model.range().start,
        link: model.tasks[thread].states.map(|track| Link { track, range: Some(range) }),
    }
}

impl Report for WaitsReport {
    fn layout(&self, _: &Model, _: &Request) -> Layout {
        let waits = Table::of("Waits", &self.waits)
            .column("Thread", Text, |it| &it.name)
            .column("Reason", Text, |it| it.reason)
            .column("Idle", Text, |it| it.idle.then_some("idle"))
            .column("Count", Count, |it| it.count)
            .column("Total", Duration, |it| it.total_ns)
            .column("Median", Duration, |it| it.p50_ns)
            .column("p99", Duration, |it| it.p99_ns)
            .column("Max", Duration, |it| it.max_ns)
            .column("Where", Name, place)
            .extra_column("Stack", Text, |it| it.frames.join(" ← "))
            .links(|it| it.link)
            .when_empty("No thread was seen to sleep. `ringscope record` without -e records that.");
        [waits.finish()].into()
    }
}
