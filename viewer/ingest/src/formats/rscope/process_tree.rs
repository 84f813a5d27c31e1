//! The one track on which each process of the target stands below the one that started it.

use ringscope_model::limits::MAX_SPAN_DEPTH;
use ringscope_model::store::{BlobId, Row};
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
    let mut depths = vec![None; threads.len()];
    for (process, life) in lives {
        let least = model.tasks[process]
            .parent
            .and_then(|parent| depths[parent.index()])
            .map_or(0, |depth| depth + 1);
        let busy = model.tracks[track]
            .lanes()
            .iter()
            .skip(least)
            .take_while(|lane| lane.end() > life.start);
        let depth = MAX_SPAN_DEPTH.min(least + busy.count());
        depths[process.index()] = Some(depth);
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
