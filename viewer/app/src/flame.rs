//! Where the boxes of a flame graph go.

/// One node of a tree that is listed depth first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlameNode {
    /// Tells it from its siblings, also in the next version of the tree.
    pub key: u32,
    pub depth: u32,
    pub total: u64,
}

/// `left` and `width` are parts of the graph's width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlameBox {
    pub index: usize,
    pub left: f64,
    pub width: f64,
    /// It lies above the node that is zoomed to, and is wider than it looks.
    pub is_above_zoom: bool,
}

/// The boxes that are at least `min_width` wide when the node at the end of `zoom`, a path of keys,
/// fills the graph. Of a path that is no longer there, what is left counts.
pub fn lay_out(nodes: &[FlameNode], zoom: &[u32], min_width: f64) -> Vec<FlameBox> {
    let mut boxes: Vec<FlameBox> = Vec::new();
    let mut under = 0..nodes.len();
    for (&key, depth) in zoom.iter().zip(0..) {
        let is_meant = |&index: &usize| (nodes[index].key, nodes[index].depth) == (key, depth);
        let Some(index) = under.clone().find(is_meant) else { break };
        let end = (index + 1..under.end).find(|&later| nodes[later].depth <= depth);
        under = index + 1..end.unwrap_or(under.end);
        boxes.push(FlameBox { index, left: 0.0, width: 1.0, is_above_zoom: true });
    }
    let top = boxes.len();
    let roots = nodes.iter().filter(|node| node.depth == 0);
    let whole = match boxes.last_mut() {
        Some(zoomed) => {
            zoomed.is_above_zoom = false;
            nodes[zoomed.index].total as f64
        }
        None => roots.map(|node| node.total as f64).sum(),
    };
    // Where the next box begins, for each depth from `top` to that of the last node's children.
    let mut lefts = vec![0.0];
    for index in under {
        let level = nodes[index].depth as usize - top;
        lefts.truncate(level + 1);
        let (left, width) = (lefts[level], nodes[index].total as f64 / whole.max(1.0));
        lefts[level] += width;
        lefts.push(left);
        if width >= min_width {
            boxes.push(FlameBox { index, left, width, is_above_zoom: false });
        }
    }
    boxes
}

/// The keys from the root to the node at `index`.
pub fn path_to(nodes: &[FlameNode], index: usize) -> Vec<u32> {
    let mut path = Vec::new();
    let mut above = u32::MAX;
    for node in nodes[..=index].iter().rev() {
        if node.depth < above {
            above = node.depth;
            path.push(node.key);
        }
    }
    path.reverse();
    path
}

/// The weight of the stacks that hold a node for which `matches` is true.
pub fn matching_total(nodes: &[FlameNode], matches: impl Fn(&FlameNode) -> bool) -> u64 {
    let (mut total, mut inside) = (0u64, None);
    for node in nodes {
        inside = inside.filter(|&depth| node.depth > depth);
        if inside.is_none() && matches(node) {
            (total, inside) = (total.saturating_add(node.total), Some(node.depth));
        }
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 1 calls 2, which calls itself, and then 3. Beside it is another root, 3.
    fn tree() -> [FlameNode; 5] {
        [(1, 0, 6), (2, 1, 4), (2, 2, 1), (3, 1, 2), (3, 0, 2)]
            .map(|(key, depth, total)| FlameNode { key, depth, total })
    }

    fn places(zoom: &[u32], min_width: f64) -> Vec<(usize, f64, f64)> {
        lay_out(&tree(), zoom, min_width).iter().map(|b| (b.index, b.left, b.width)).collect()
    }

    #[test]
    fn boxes_lie_under_their_callers_and_slivers_are_left_out() {
        assert_eq!(
            places(&[], 0.2),
            [(0, 0.0, 0.75), (1, 0.0, 0.5), (3, 0.5, 0.25), (4, 0.75, 0.25)]
        );
    }

    #[test]
    fn a_zoom_fills_the_width_and_outlives_its_node() {
        assert_eq!(path_to(&tree(), 3), [1, 3]);
        assert_eq!(places(&[1, 2], 0.0), [(0, 0.0, 1.0), (1, 0.0, 1.0), (2, 0.0, 0.25)]);
        assert_eq!(places(&[1, 2, 9], 0.0), places(&[1, 2], 0.0));
    }

    #[test]
    fn a_search_counts_recursion_once() {
        assert_eq!(matching_total(&tree(), |node| node.key == 2), 4);
        assert_eq!(matching_total(&tree(), |node| node.key == 3), 4);
    }
}
