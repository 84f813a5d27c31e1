//! How often each system call was made on each file or socket, and how long it took.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ringscope_model::format::counted;
use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::{
    BYTES_FIELD, ERROR_FIELD, FieldValue, LabelId, LabelKind, Model, Owner, RESOURCE_FIELD,
    TrackKind,
};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::kind::{Report, ReportKind};
use super::request::Request;
use crate::distribution::Distribution;
use crate::filter::Filter;
use crate::table::ColumnType::{Count, Duration, Name, Text};
use crate::table::{Layout, Link, Table};

pub const KIND: ReportKind = ReportKind::new(
    "syscalls",
    "Each system call's count, errors and time, by file or socket",
    |model, request| Ok(Box::new(syscalls(model, &request.filter))),
);

/// Rows that a terminal shows of each table.
const MAX_SHOWN: usize = 25;
/// Details that stay decoded.
const MAX_CACHED: usize = 1 << 16;

#[derive(Serialize)]
struct SyscallsReport {
    /// One for each call and resource, by total time.
    syscalls: Vec<CallStats>,
    /// The same for each call, over all its resources.
    calls: Vec<CallStats>,
    /// Calls that had not returned when the recording ended. They count nowhere else.
    unfinished: u64,
}

#[derive(Serialize)]
struct CallStats {
    name: String,
    resource: Option<String>,
    count: u64,
    errors: u64,
    /// How often it gave each error.
    error_counts: BTreeMap<String, u64>,
    bytes: Option<u64>,
    total_ns: i64,
    p50_ns: i64,
    p99_ns: i64,
    max_ns: i64,
    #[serde(skip)]
    slowest: Option<Link>,
}

#[derive(Default)]
struct Sums {
    lengths: Distribution,
    total_ns: i64,
    errors: BTreeMap<String, u64>,
    bytes: Option<u64>,
    slowest: Option<Link>,
}

/// What the details of a call say.
struct Outcome {
    /// Where its call and resource, and its call alone, are summed.
    sums: [usize; 2],
    error: Option<String>,
    bytes: Option<u64>,
}

/// Counts, whole, the calls that begin in the filter's window.
fn syscalls(model: &Model, filter: &Filter) -> SyscallsReport {
    let window = filter.search_range(model);
    // The resource is `None` in the sums over all.
    let mut places: FxHashMap<(LabelId, Option<Option<String>>), usize> = FxHashMap::default();
    let (mut sums, mut unfinished) = (Vec::<Sums>::new(), 0);
    let mut outcomes: FxHashMap<(LabelId, Option<BlobId>), Outcome> = FxHashMap::default();
    let syscall_of =
        |row: &Row| row.label().filter(|&label| model.labels[label].kind == LabelKind::Syscall);
    for (id, track) in model.tracks.iter() {
        if track.kind != TrackKind::Spans
            || !matches!(track.owner, Owner::Thread(_))
            || !filter.allows_owner(model, track.owner)
        {
            continue;
        }
        for row in track.lane().rows(window).filter(|row| window.contains(row.start)) {
            let Some(label) = syscall_of(&row) else { continue };
            if row.class == Class::Unclosed {
                unfinished += 1;
                continue;
            }
            if outcomes.len() >= MAX_CACHED {
                outcomes.clear();
            }
            let outcome = outcomes.entry((label, row.details())).or_insert_with(|| {
                let fields = row
                    .details()
                    .and_then(|it| model.details.get(it))
                    .map(|it| it.fields)
                    .unwrap_or_default();
                let field = |name| fields.iter().find(|(it, _)| it == name).map(|(_, value)| value);
                let [resource, error] = [RESOURCE_FIELD, ERROR_FIELD]
                    .map(|name| field(name).map(FieldValue::to_string));
                let place = |resource| {
                    *places.entry((label, resource)).or_insert_with(|| {
                        sums.push(Sums::default());
                        sums.len() - 1
                    })
                };
                let bytes =
                    field(BYTES_FIELD).and_then(FieldValue::number).map(|bytes| bytes as u64);
                Outcome { sums: [Some(resource), None].map(place), error, bytes }
            });
            for place in outcome.sums {
                sums[place].add(&row, outcome, Link { track: id, range: Some(row.range()) });
            }
        }
    }
    let (mut syscalls, mut calls) = (Vec::new(), Vec::new());
    for ((label, resource), place) in places {
        let list = if resource.is_some() { &mut syscalls } else { &mut calls };
        list.push(
            std::mem::take(&mut sums[place]).finish(model.label_name(label), resource.flatten()),
        );
    }
    for list in [&mut syscalls, &mut calls] {
        list.sort_by(|a, b| {
            (Reverse(a.total_ns), &a.name, &a.resource).cmp(&(
                Reverse(b.total_ns),
                &b.name,
                &b.resource,
            ))
        });
    }
    SyscallsReport { syscalls, calls, unfinished }
}

impl Sums {
    fn add(&mut self, row: &Row, outcome: &Outcome, link: Link) {
        if self.slowest.is_none() || row.len_ns() > self.lengths.max_ns() {
            self.slowest = Some(link);
        }
        self.lengths.add(row.len_ns());
        self.total_ns = self.total_ns.saturating_add(row.len_ns());
        if let Some(bytes) = outcome.bytes {
            self.bytes = Some(self.bytes.unwrap_or(0).saturating_add(bytes));
        }
        if let Some(error) = &outcome.error {
            *self.errors.entry(error.clone()).or_default() += 1;
        }
    }

    fn finish(mut self, name: &str, resource: Option<String>) -> CallStats {
        CallStats {
            name: name.to_owned(),
            resource,
            count: self.lengths.count(),
            errors: self.errors.values().sum(),
            error_counts: self.errors,
            bytes: self.bytes,
            total_ns: self.total_ns,
            p50_ns: self.lengths.percentile_ns(0.5),
            p99_ns: self.lengths.percentile_ns(0.99),
            max_ns: self.lengths.max_ns(),
            slowest: self.slowest,
        }
    }
}

impl Report for SyscallsReport {
    fn layout(&self, _: &Model, _: &Request) -> Layout {
        let mut layout = Layout::default();
        layout.table(table("Resources", &self.syscalls, true)).gap();
        if !self.calls.is_empty() {
            layout.table(table("Calls", &self.calls, false)).gap();
        }
        if self.unfinished > 0 {
            layout.line(format!(
                "Left out: {} that had not returned by the end.",
                counted(self.unfinished, "call")
            ));
        }
        layout
    }
}

fn table(title: &str, stats: &[CallStats], has_resources: bool) -> Table {
    let commonest_error = |it: &CallStats| {
        it.error_counts.iter().max_by_key(|(_, count)| **count).map(|(name, _)| name.clone())
    };
    let omitted = stats.len().saturating_sub(MAX_SHOWN);
    let table = Table::of(title, stats.iter().enumerate())
        .column("Call", Text, |(_, it)| &it.name)
        .column("Total", Duration, |(_, it)| it.total_ns)
        .column("Count", Count, |(_, it)| it.count)
        .column("Median", Duration, |(_, it)| it.p50_ns)
        .column("p99", Duration, |(_, it)| it.p99_ns)
        .column("Max", Duration, |(_, it)| it.max_ns)
        .column("Bytes", Count, |(_, it)| it.bytes)
        .column("Errors", Count, |(_, it)| (it.errors > 0).then_some(it.errors))
        .column("Mostly", Text, |(_, it)| commonest_error(it))
        .extra_rows(|(index, _)| index >= MAX_SHOWN)
        .links(|(_, it)| it.slowest)
        .note((omitted > 0).then(|| format!("{omitted} more; --json lists all.")))
        .when_empty("No system calls. `sudo ringscope record --syscalls` records them.");
    if has_resources {
        table.column("Resource", Name, |(_, it)| it.resource.as_ref()).finish()
    } else {
        table.finish()
    }
}
