//! The call trees of two profiles as one, for a differential flame graph.

use rustc_hash::FxHashMap;

use super::digest::{Digest, Unit};
use super::noise::exceeds_noise;

/// A function as reached by one path. Each pair has the first recording's number first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DiffNode {
    pub name: String,
    pub depth: u32,
    pub samples: [u64; 2],
    /// What the samples stand for.
    pub weights: [f64; 2],
    pub unit: Unit,
    /// The difference is more than chance explains.
    pub significant: bool,
}

/// Every path of either profile, depth first, with siblings in the order of their names.
pub fn call_tree(before: &Digest, after: &Digest) -> Vec<DiffNode> {
    struct Node<'a> {
        name: &'a str,
        samples: [u64; 2],
        children: Vec<usize>,
    }

    // Index 0 stands above the roots.
    let mut nodes = vec![Node { name: "", samples: [0; 2], children: Vec::new() }];
    let mut indices: FxHashMap<(usize, &str), usize> = FxHashMap::default();
    for (side, digest) in [before, after].into_iter().enumerate() {
        let mut path = vec![0];
        for (name, depth, samples) in &digest.tree {
            path.truncate(*depth as usize + 1);
            let parent = path[path.len() - 1];
            let index = *indices.entry((parent, name)).or_insert_with(|| {
                let index = nodes.len();
                nodes.push(Node { name, samples: [0; 2], children: Vec::new() });
                nodes[parent].children.push(index);
                index
            });
            nodes[index].samples[side] = nodes[index].samples[side].saturating_add(*samples);
            path.push(index);
        }
    }

    let (unit, sample_weights) = before.sample_weights(after);
    let (mut tree, mut next) = (Vec::new(), vec![(0, 0)]);
    while let Some((index, level)) = next.pop() {
        let mut children = std::mem::take(&mut nodes[index].children);
        children.sort_by_key(|&child| nodes[child].name);
        next.extend(children.into_iter().rev().map(|child| (child, level + 1)));
        let Node { name, samples, .. } = nodes[index];
        let weights = [0, 1].map(|side| samples[side] as f64 * sample_weights[side]);
        let variance = weights[0] * sample_weights[0] + weights[1] * sample_weights[1];
        let significant = exceeds_noise(weights[1] - weights[0], variance);
        if index > 0 {
            tree.push(DiffNode {
                name: name.to_owned(),
                depth: level - 1,
                samples,
                weights,
                unit,
                significant,
            });
        }
    }
    tree
}
