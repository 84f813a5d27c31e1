//! Says what a snapshot shows, by what `report late` finds in it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use ringscope_analysis::late::{self, Deadline, Incident, IncidentKind};
use ringscope_analysis::report::Filter;
use ringscope_record::{Explainer, Options};

use crate::terminal::note;
use crate::{inputs, load};

pub fn explainer(options: &Options) -> Explainer {
    let deadline =
        |(name, limit): &(String, Duration)| format!("{name}={}ns", limit.as_nanos()).parse().ok();
    let deadlines: Vec<Deadline> = options.deadlines.iter().filter_map(deadline).collect();
    let stall = options.snapshot_on_stall;
    let hang_told_ns = AtomicI64::new(i64::MIN);
    Explainer::new(move |files, times_ns| {
        let explained = explain(files, times_ns, &deadlines, stall, &hang_told_ns);
        explained.inspect_err(|error| note!("cannot read a snapshot: {error:#}")).ok()?
    })
}

/// The sentence of the worst incident that overlaps one of `times_ns`. A stall that goes on is told
/// once: `hang_told_ns` is the latest time at which one that was told still went on.
fn explain(
    files: &[PathBuf],
    times_ns: &[Range<u64>],
    deadlines: &[Deadline],
    stall: Option<Duration>,
    hang_told_ns: &AtomicI64,
) -> Result<Option<String>> {
    let mut model = load::new_model();
    model.events.set_kept(false);
    let model = load::load_silently(model, &inputs::open(files)?)?;
    let options = late::Options {
        deadlines: deadlines.to_vec(),
        max_incidents: 1000,
        max_causes: 0,
        ..Default::default()
    };
    let has_target = model.tasks.processes().values().any(|process| process.is_target);
    let is_meant = |incident: &Incident| {
        let start_ns = (model.range().start + incident.start_ns).max(0) as u64;
        let len_ns = incident.duration_ns.max(0) as u64;
        let is_stall = stall.is_some_and(|stall| Duration::from_nanos(len_ns) >= stall)
            && (incident.target || !has_target);
        (is_stall || incident.kind == IncidentKind::MissedDeadline)
            && times_ns.iter().any(|it| it.start < start_ns + len_ns && start_ns < it.end)
    };
    let incidents = late::report(&model, &Filter::default(), &options).incidents;
    let (range, told_ns) = (model.range(), hang_told_ns.load(Relaxed));
    let is_told = |it: &Incident| range.start + it.start_ns <= told_ns;
    let hang_goes_on = incidents.iter().any(|it| it.unfinished && is_told(it));
    let found = incidents.into_iter().find(|it| is_meant(it) && !(it.unfinished && hang_goes_on));
    if hang_goes_on || found.as_ref().is_some_and(|it| it.unfinished) {
        hang_told_ns.store(range.end, Relaxed);
    }
    Ok(found.map(|incident| incident.text))
}
