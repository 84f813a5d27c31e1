//! One incident, for the reports that tell any.

use ringscope_model::format::{duration, percent, time_in_steps};

use crate::late::Incident;
use crate::table::ColumnType::{Duration, Id, Name, Text};
use crate::table::{Block, Layout, Table};

/// Of each incident of `report late`. Its JSON has all.
pub const MAX_TOLD_CAUSES: usize = 5;

/// As `report late` tells it, for a ticket.
pub fn incident_text(incident: &Incident) -> String {
    let mut layout = Layout::default();
    tell_in_full(&mut layout, incident, &[]);
    let lines = layout.blocks.iter().filter_map(|block| match block {
        Block::Line(line) => Some(format!("{}\n", ringscope_model::escape::plain(line))),
        _ => None,
    });
    lines.collect()
}

pub(super) fn tell_in_full(layout: &mut Layout, incident: &Incident, common_notes: &[String]) {
    let start = time_in_steps(incident.start_ns, 1_000, 1_000_000_000).replace('\u{2009}', "");
    layout.line(&incident.text).line(format!("  At {start}, thread {}", incident.tid));
    let share = |ns: i64| ns as f64 / incident.duration_ns as f64;
    for cause in
        incident.causes.iter().take(MAX_TOLD_CAUSES).filter(|cause| share(cause.ns) >= 0.01)
    {
        let tid = cause.tid.filter(|&tid| tid != incident.tid);
        let thread = tid.map(|tid| format!(" [thread {tid}]")).unwrap_or_default();
        let (time, share) = (duration(cause.ns), percent(share(cause.ns)));
        layout.line(format!("  {time:>7}  {share:>6}  {}{thread}", cause.text));
        for stack in &cause.stacks {
            layout.line(format!("{:19}{}", "", stack.brief()));
        }
    }
    for note in incident.notes.iter().filter(|note| !common_notes.contains(note)) {
        layout.line(format!("  {note}"));
    }
    for advice in &incident.advice {
        layout.line(format!("  Try: {advice}"));
    }
}

/// All of them, for CSV and the page. A terminal has told the largest.
pub(super) fn causes_table(incident: &Incident) -> Table {
    Table::of("Causes", &incident.causes)
        .column("Time", Duration, |it| it.ns)
        .column("Kind", Text, |it| it.kind.title())
        .column("Reason", Text, |it| it.reason.as_ref())
        .column("System call", Text, |it| it.syscall.as_ref())
        .column("Resource", Text, |it| it.resource.as_ref())
        .column("Holder", Id, |it| it.holder.as_ref().map(|holder| holder.tid))
        .column("Cause", Name, |it| &it.text)
        .extra_rows(|_| true)
        .finish()
}
