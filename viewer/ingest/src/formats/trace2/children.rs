//! The children and hooks of one process. They may overlap each other and its regions, so they
//! have a track of their own.

use std::collections::BTreeMap;

use ringscope_model::store::{Class, Row};
use ringscope_model::time::{TimeNs, clamp_time};
use ringscope_model::{LabelKind, Model, Owner, ThreadId, TrackId, TrackKind};

use super::event::{Fields, Trace2Event};
use super::naming;
use super::spans::add_details;
use super::tree::{NodeId, ProcessTree, begin_in_free_lane, end_at_depth};

/// These are not Git, so nothing else would show them in the tree.
const FOREIGN_CLASSES: [&str; 5] = ["editor", "hook", "pager", "shell_alias", "transport/ssh"];

pub(super) struct Children {
    thread: ThreadId,
    parent: NodeId,
    track: Option<TrackId>,
    /// By `child_id`.
    running: BTreeMap<Option<i64>, Child>,
}

struct Child {
    row: Row,
    fields: Fields,
    depth: Option<usize>,
    node: Option<NodeId>,
}

impl Children {
    pub fn new(thread: ThreadId, parent: NodeId) -> Self {
        Self { thread, parent, track: None, running: BTreeMap::new() }
    }

    pub fn start(
        &mut self,
        model: &mut Model,
        tree: &mut ProcessTree,
        event: &Trace2Event<'_>,
        time: TimeNs,
    ) {
        let label = match event.text("hook_name") {
            Some(hook) => model.label(LabelKind::Process, "hook", hook),
            None => {
                let name = naming::command(&event.argv(), event.text("use_shell") == Some("true"));
                model.label(LabelKind::Process, "child", &name)
            }
        };
        let fields = event.pick(&["child_class", "hook_name", "argv", "cd"]);
        let row = Row::instant(time, label.0.into(), add_details(model, label, &fields));
        let track = *self.track.get_or_insert_with(|| {
            model.add_track(TrackKind::Spans, Owner::Thread(self.thread), "Git children")
        });
        let depth = begin_in_free_lane(model, track, 0, row);
        let is_foreign =
            event.text("child_class").is_some_and(|class| FOREIGN_CLASSES.contains(&class));
        let node = is_foreign.then(|| tree.begin(model, Some(self.parent), row));
        let child = Child { row, fields, depth, node };
        if let Some(earlier) = self.running.insert(event.integer("child_id"), child) {
            self.close(model, tree, earlier, time, Class::Unclosed);
        }
    }

    /// The child has ended, or is left to run. Returns when that was, if its start was seen.
    pub fn end(
        &mut self,
        model: &mut Model,
        tree: &mut ProcessTree,
        event: &Trace2Event<'_>,
        time: Option<TimeNs>,
    ) -> Option<TimeNs> {
        let mut child = self.running.remove(&event.integer("child_id"))?;
        let by_length = event.duration_ns("t_rel").map(|ns| clamp_time(child.row.start + ns));
        let end = by_length.into_iter().chain(time).min().unwrap_or(child.row.start);
        child.fields.extend(event.pick(&["pid", "code", "ready"]));
        let label = model.label(LabelKind::Event, "trace2", &event.kind);
        child.row.aux = add_details(model, label, &child.fields);
        self.close(model, tree, child, end, Class::Running);
        Some(end)
    }

    /// Their parent has ended without waiting for them.
    pub fn abandon(&mut self, model: &mut Model, tree: &mut ProcessTree, time: TimeNs) {
        for child in std::mem::take(&mut self.running).into_values() {
            self.close(model, tree, child, time, Class::Unclosed);
        }
    }

    fn close(
        &self,
        model: &mut Model,
        tree: &mut ProcessTree,
        child: Child,
        end: TimeNs,
        class: Class,
    ) {
        let row = Row { end: end.max(child.row.start), class, ..child.row };
        if let Some(track) = self.track {
            end_at_depth(&mut model.tracks[track], child.depth, row);
        }
        if let Some(node) = child.node {
            tree.end(model, node, row);
        }
    }
}
