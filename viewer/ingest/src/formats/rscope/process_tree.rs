//! The one track on which each process of the target stands below the one that started it.

use ringscope_model::limits::MAX_SPAN_DEPTH;
use ringscope_model::store::{BlobId, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    DiagnosticKind, FieldValue, Id, LabelKind, Model, Owner, PROCESS_TREE_TRACK, ProcessId,
    SourceId, TrackKind, naming,
};

/// A tree is drawn where the target starts processes. Git has one of its own, with its hooks.
pub(super) fn add(model: &mut Model, source: SourceId) {
    let (threads, range) = (model.tasks.threads_by_process(), model.range());
    let members =
        model.tasks.processes().iter().filter(|(_, it)| it.is_target && it.source == source);
    let mut lives: Vec<_> = members
        .filter_map(|(id, _)| Some((id, model.tasks.life_of(&threads[id.index()], range)?)))
        .collect();
    lives.sort_by_key(|&(id, life)| (life.start, id));
    let is_git =
        lives.first().is_some_and(|&(id, _)| &model.strings[model.tasks[id].name] == "git");
    if is_git || !lives.iter().skip(1).any(|(_, life)| life.start > range.start) {
        return;
    }
    let track = model.add_track(TrackKind::Spans, Owner::Machine(source), PROCESS_TREE_TRACK);
    let depths = depths(model, &lives);
    for (process, life) in lives {
        let depth = depths[process.index()];
        let name = naming::process_name(model, process);
        let label = model.label(LabelKind::Process, "process", &name);
        let details = model.details.add(label, None, &fields(model, process));
        let row = Row {
            end: life.end,
            ..Row::instant(life.start, label.0.into(), BlobId::code(Some(details)))
        };
        if model.tracks[track].lane_at_depth(depth).map(|lane| lane.push(row)).is_none() {
            let message = "too many processes ran at once to draw them all in the tree";
            model.diagnostics.add(DiagnosticKind::TooDeep, 1, None, message);
        }
    }
}

/// By process. Each gets a block of lanes with its descendants, so that they stand right below it.
fn depths(model: &Model, lives: &[(ProcessId, TimeRange)]) -> Vec<usize> {
    let count = model.tasks.processes().len();
    // A parent's index is below its children's. The roots are the children of `count`.
    let mut extents = vec![None; count + 1];
    lives.iter().for_each(|&(process, life)| extents[process.index()] = Some(life));
    let mut children = vec![Vec::new(); count + 1];
    for &(process, _) in lives {
        let parent = model.tasks[process].parent.map(Id::index);
        let parent = parent.filter(|&it| it < process.index() && extents[it].is_some());
        children[parent.unwrap_or(count)].push(process.index());
    }
    let (mut heights, mut depths) = (vec![1; count + 1], vec![0; count + 1]);
    for parent in (0..count).rev().chain([count]) {
        let mut lane_ends: Vec<TimeNs> = Vec::new();
        for &child in &children[parent] {
            let (height, extent) = (heights[child], extents[child].unwrap_or_default());
            let mut first = 0;
            for (lane, &end) in lane_ends.iter().enumerate() {
                if lane < first + height && end > extent.start {
                    first = lane + 1;
                }
            }
            let last = MAX_SPAN_DEPTH.min(first + height);
            lane_ends.resize(lane_ends.len().max(last), TimeNs::MIN);
            lane_ends[first.min(last)..last].fill(extent.end);
            (depths[child], extents[parent]) = (first, extents[parent].map(|it| it.hull(extent)));
        }
        heights[parent] += lane_ends.len();
    }
    for (parent, children) in children.iter().enumerate().take(count) {
        children.iter().for_each(|&child| depths[child] += depths[parent] + 1);
    }
    depths
}

fn fields(model: &Model, process: ProcessId) -> Vec<(&'static str, FieldValue)> {
    let process = &model.tasks[process];
    let line = process.command_line().map(|line| Vec::from_iter(line.arguments()).join(" "));
    let fields = [
        ("pid", Some(FieldValue::Unsigned(process.pid.into()))),
        (
            "parent_pid",
            process.parent.map(|parent| FieldValue::Unsigned(model.tasks[parent].pid.into())),
        ),
        ("exit_code", process.exit_code().map(|code| FieldValue::Signed(code.into()))),
        ("argv", line.map(FieldValue::Text)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
