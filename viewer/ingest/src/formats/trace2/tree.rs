//! The one track on which every Git process, and every hook, stands below the one that ran it.

use ringscope_model::store::Row;
use ringscope_model::time::TimeNs;
use ringscope_model::{
    DiagnosticKind, Model, Owner, SourceId, TREE_TRACK, Track, TrackId, TrackKind,
};

#[derive(Clone, Copy)]
pub(super) struct NodeId(usize);

pub(super) struct ProcessTree {
    track: TrackId,
    /// ThreadSpans come in the order of time, so each can be shown as it begins. Those of several
    /// files do not, and are placed at the end.
    is_in_order: bool,
    nodes: Vec<Node>,
}

struct Node {
    parent: Option<NodeId>,
    row: Row,
    depth: Option<usize>,
}

impl ProcessTree {
    pub fn new(model: &mut Model, source: SourceId, is_in_order: bool) -> Self {
        let track = model.add_track(TrackKind::Spans, Owner::Machine(source), TREE_TRACK);
        Self { track, is_in_order, nodes: Vec::new() }
    }

    pub fn begin(&mut self, model: &mut Model, parent: Option<NodeId>, row: Row) -> NodeId {
        let node = NodeId(self.nodes.len());
        self.nodes.push(Node { parent, row, depth: None });
        if self.is_in_order {
            self.place(model, node);
        }
        node
    }

    pub fn set_parent(&mut self, node: NodeId, parent: NodeId) {
        self.nodes[node.0].parent = Some(parent);
    }

    /// Replaces the row of a span that is still open.
    pub fn restate(&mut self, model: &mut Model, node: NodeId, row: Row) {
        let node = &mut self.nodes[node.0];
        node.row = row;
        if let Some(lane) =
            node.depth.and_then(|depth| model.tracks[self.track].lane_at_depth(depth))
        {
            lane.begin(row);
        }
    }

    pub fn end(&mut self, model: &mut Model, node: NodeId, row: Row) {
        self.nodes[node.0].row = row;
        end_at_depth(&mut model.tracks[self.track], self.nodes[node.0].depth, row);
    }

    /// Every span has ended.
    pub fn finish(&mut self, model: &mut Model) {
        if self.is_in_order {
            return;
        }
        let mut order: Vec<NodeId> = (0..self.nodes.len()).map(NodeId).collect();
        order.sort_by_key(|node| self.nodes[node.0].row.start);
        for node in order {
            self.place(model, node);
            self.end(model, node, self.nodes[node.0].row);
        }
    }

    fn place(&mut self, model: &mut Model, node: NodeId) {
        let Node { parent, row, .. } = self.nodes[node.0];
        let parent_depth = parent.and_then(|parent| self.nodes[parent.0].depth);
        let least_depth = parent_depth.map_or(0, |depth| depth + 1);
        self.nodes[node.0].depth = begin_in_free_lane(model, self.track, least_depth, row);
    }
}

/// Opens a span that may overlap others, and returns its depth.
pub(super) fn begin_in_free_lane(
    model: &mut Model,
    track: TrackId,
    least_depth: usize,
    row: Row,
) -> Option<usize> {
    let depth = free_depth(&model.tracks[track], least_depth, row.start);
    let lane = model.tracks[track].lane_at_depth(depth).map(|lane| lane.begin(row));
    if lane.is_none() {
        let message = "too many Git processes ran at once to draw them all";
        model.diagnostics.add(DiagnosticKind::TooDeep, 1, None, message);
    }
    lane.map(|()| depth)
}

pub(super) fn end_at_depth(track: &mut Track, depth: Option<usize>, row: Row) {
    if let Some(lane) = depth.and_then(|depth| track.lane_at_depth(depth)) {
        lane.take_open_row();
        lane.push(row);
    }
}

fn free_depth(track: &Track, least_depth: usize, time: TimeNs) -> usize {
    let lanes = track.lanes().iter().skip(least_depth);
    least_depth + lanes.take_while(|lane| lane.open_row().is_some() || lane.end() > time).count()
}
