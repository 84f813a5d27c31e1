//! What was late, and why.

use ringscope_model::Model;
use ringscope_model::format::{count, duration};
use ringscope_model::time::TimeRange;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::incident::tell_in_full;
use super::kind::{Report, ReportKind};
use super::request::Request;
use crate::late::{self, DelayProfile, Incident, IncidentKind, LateReport, Pattern};
use crate::table::ColumnType::{Count, Duration, Id, Name, Text, Time};
use crate::table::{Layout, Link, Table};

pub const KIND: ReportKind = ReportKind::new("late", "What was late, and why", |model, request| {
    let findings = late::report(model, &request.filter, &request.late);
    let window = request.filter.window(model);
    let threads = findings.most_delayed.iter().map(|&thread| late::delays(model, thread, window));
    Ok(Box::new(FindingsAndDelays { threads: threads.collect(), findings }))
});

/// Incidents that are told in full, and in a line each.
const MAX_IN_FULL: usize = 5;
const MAX_BRIEF: usize = 8;

#[derive(Serialize)]
struct FindingsAndDelays {
    #[serde(flatten)]
    findings: LateReport,
    threads: Vec<DelayProfile>,
}

/// How much a terminal says of an incident.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Full,
    Brief,
    Omitted,
}

impl Report for FindingsAndDelays {
    fn layout(&self, model: &Model, _: &Request) -> Layout {
        let LateReport { incidents, patterns, examined, deadlines, notes, .. } = &self.findings;
        let mut layout = Layout::default();
        for deadline in deadlines {
            layout.line(&deadline.text);
        }
        if incidents.is_empty() && deadlines.is_empty() {
            layout.line("No stall, missed period, slow region or long wait for a CPU was found.");
        }
        let incidents = with_detail(incidents);
        for (incident, _) in incidents.iter().filter(|(_, detail)| *detail == Detail::Full) {
            tell_in_full(layout.gap(), incident, notes);
            if let Some(pattern) =
                incident.pattern.map(|it| &patterns[it]).filter(|it| it.count > 1)
            {
                let (count, total) = (count(pattern.count), duration(pattern.total_ns));
                layout.line(format!(
                    "  It is the worst of {count} like it, which took {total} in all."
                ));
            }
        }
        if incidents.iter().any(|(_, detail)| *detail == Detail::Brief) {
            layout.gap().line("Also:");
        }
        layout.table(incidents_table(model, &incidents)).gap().table(patterns_table(patterns));
        layout.gap().table(delays_table(&self.threads)).gap().line(examined);
        for note in notes {
            layout.gap().line(note);
        }
        layout
    }

    fn failures(&self, model: &Model, request: &Request) -> Vec<String> {
        let (deadlines, results) = (&request.late.deadlines, &self.findings.deadlines);
        crate::gate::deadline_failures(model, &request.filter, deadlines, results)
    }
}

/// The worst of each pattern is told in full, and the others in a line each.
fn with_detail(incidents: &[Incident]) -> Vec<(&Incident, Detail)> {
    let has_target = incidents.iter().any(|incident| incident.target);
    let (mut told, mut brief) = (FxHashSet::default(), 0);
    let detailed = incidents.iter().map(|incident| {
        if told.len() < MAX_IN_FULL
            && (incident.target || !has_target)
            && told.insert(incident.pattern)
        {
            return (incident, Detail::Full);
        }
        if has_target && !incident.target && incident.kind != IncidentKind::MissedDeadline {
            return (incident, Detail::Omitted);
        }
        // Every missed deadline was asked for.
        brief += usize::from(incident.kind != IncidentKind::MissedDeadline);
        (incident, if brief <= MAX_BRIEF { Detail::Brief } else { Detail::Omitted })
    });
    detailed.collect()
}

fn incidents_table(model: &Model, incidents: &[(&Incident, Detail)]) -> Table {
    let omitted = incidents.iter().filter(|(_, detail)| *detail == Detail::Omitted).count();
    let link = |incident: &Incident| {
        let start = model.range().start + incident.start_ns;
        let range = Some(TimeRange::new(start, start + incident.duration_ns));
        Some(Link { track: model.tasks[incident.thread].states?, range })
    };
    Table::of("Incidents", incidents.iter().copied())
        .column("At", Time, |(it, _)| it.start_ns)
        .extra_column("Duration", Duration, |(it, _)| it.duration_ns)
        .extra_column("Expected", Duration, |(it, _)| it.expected_ns)
        .extra_column("Thread", Text, |(it, _)| &it.name)
        .extra_column("PID", Id, |(it, _)| it.pid)
        .extra_column("TID", Id, |(it, _)| it.tid)
        .extra_column("Main cause", Text, |(it, _)| it.main_cause.as_ref())
        .column("Incident", Name, |(it, _)| &it.text)
        .extra_rows(|(_, detail)| detail != Detail::Brief)
        .links(|(it, _)| link(it))
        .headless()
        .note((omitted > 0).then(|| format!("{omitted} more; --csv and --json list all.")))
        .finish()
}

fn patterns_table(patterns: &[Pattern]) -> Table {
    Table::of("Patterns", patterns.iter().enumerate())
        .column("Count", Count, |(_, it)| it.count)
        .column("Total", Duration, |(_, it)| it.total_ns)
        .column("Worst", Duration, |(_, it)| it.worst_ns)
        .column("Pattern", Name, |(_, it)| &it.text)
        .extra_rows(|(index, it)| index >= MAX_IN_FULL || it.count == 1)
        .finish()
}

fn delays_table(threads: &[DelayProfile]) -> Table {
    Table::of("Threads", threads)
        .column("Thread", Text, |it| &it.name)
        .column("TID", Id, |it| it.tid)
        .column("Waits for a CPU", Count, |it| it.count)
        .extra_column("Total", Duration, |it| it.total_ns)
        .column("p50", Duration, |it| it.p50_ns)
        .column("p99", Duration, |it| it.p99_ns)
        .column("p99.9", Duration, |it| it.p999_ns)
        .column("Max", Duration, |it| it.max_ns)
        .column("Mostly", Name, |it| it.delayed_by.first().map(|cause| &cause.text))
        .finish()
}
