//! The call tree, which is also the flame graph.

use std::cmp::Reverse;

use ringscope_model::FunctionId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Paths;

/// A function, as reached by one path. In a tree, it is followed by all that lies under it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallNode {
    pub function: FunctionId,
    pub depth: u32,
    /// Of the stacks whose innermost frame this is.
    pub self_weight: u64,
    pub total: u64,
    /// Every call here was inlined.
    pub is_inlined: bool,
}

impl Paths<'_> {
    /// Depth first, the heaviest of siblings first. Inverted, the roots are the functions that
    /// ran, and under each are its callers.
    pub fn tree(&self, inverted: bool) -> Vec<CallNode> {
        // Index 0 stands above the roots.
        let mut nodes = vec![(0, CallNode::default())];
        let mut indices: FxHashMap<(usize, FunctionId), usize> = FxHashMap::default();
        self.for_each(|path, weight| {
            let mut parent = 0;
            for depth in 0..path.len() {
                let position = if inverted { path.len() - 1 - depth } else { depth };
                let function = path[position].function;
                parent = *indices.entry((parent, function)).or_insert_with(|| {
                    let (depth, is_inlined) = (depth as u32, true);
                    nodes.push((
                        parent,
                        CallNode { function, depth, is_inlined, ..CallNode::default() },
                    ));
                    nodes.len() - 1
                });
                let node = &mut nodes[parent].1;
                node.total = node.total.saturating_add(weight);
                node.is_inlined &= path[position].inlined_into.is_some();
                if position == path.len() - 1 {
                    node.self_weight = node.self_weight.saturating_add(weight);
                }
            }
        });

        let mut by_parent: Vec<usize> = (1..nodes.len()).collect();
        by_parent.sort_unstable_by(|&a, &b| {
            let weight = |index: usize| (nodes[index].0, Reverse(nodes[index].1.total));
            let name = |index: usize| (self.name(nodes[index].1.function), index);
            weight(a).cmp(&weight(b)).then_with(|| name(a).cmp(&name(b)))
        });
        let children = |parent: usize| {
            let first = by_parent.partition_point(|&index| nodes[index].0 < parent);
            let end = by_parent.partition_point(|&index| nodes[index].0 <= parent);
            by_parent[first..end].iter().rev()
        };
        let mut tree = Vec::with_capacity(by_parent.len());
        let mut next: Vec<usize> = children(0).copied().collect();
        while let Some(index) = next.pop() {
            tree.push(nodes[index].1);
            next.extend(children(index));
        }
        tree
    }
}
