//! A flame graph of one run, coloured by how each path differs in the other.

use ringscope_analysis::diff::{DiffNode, Unit};
use ringscope_model::format;
use yew::prelude::*;

use crate::flame::FlameNode;
use crate::page::shared::Shared;
use crate::page::widgets::{FlameGraph, FlameLook, choice};

/// Indices into a node's pairs.
const BEFORE: usize = 0;
const AFTER: usize = 1;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub tree: Shared<Vec<DiffNode>>,
    /// For the toolbar.
    pub children: Html,
}

#[component]
pub fn DiffFlame(props: &Props) -> Html {
    let side = use_state_eq(|| AFTER);
    let node = |(node, key): (&DiffNode, u32)| FlameNode {
        key,
        depth: node.depth,
        total: node.samples[*side],
    };
    let nodes = Shared::new(props.tree.iter().zip(0..).map(node).collect::<Vec<_>>());
    let roots = props.tree.iter().filter(|node| node.depth == 0);
    let [before, after] =
        [BEFORE, AFTER].map(|side| roots.clone().map(|node| node.samples[side]).sum::<u64>());
    let whole = format!(
        "All: {} → {} samples. Red has grown, blue has shrunk, grey is within noise",
        format::count(before),
        format::count(after)
    );
    let tree = props.tree.clone();
    let widths = [(BEFORE, "Widths before"), (AFTER, "Widths after")];
    html! {
        <>
            <div class="toolbar">
                { props.children.clone() }
                { choice("Widths", &widths, *side, move |chosen| side.set(chosen)) }
            </div>
            <FlameGraph {nodes} look={move |index: usize| look(&tree[index])} {whole} />
        </>
    }
}

fn look(node: &DiffNode) -> FlameLook {
    let [before, after] = node.weights;
    let amount = |side: usize| {
        let samples = format::counted(node.samples[side], "sample");
        match node.unit {
            Unit::Ns => format!("{}, {samples}", format::duration(node.weights[side] as i64)),
            _ => samples,
        }
    };
    let change = if before > 0.0 {
        format!("{:+.1}%", (after / before - 1.0) * 100.0)
    } else {
        "New".into()
    };
    let noise = if node.significant { "" } else { ", within noise" };
    // Mixed with the background, so that the page's text stays readable in both themes.
    let strength = 25.0 + 45.0 * (after - before).abs() / after.max(before).max(1.0);
    let color = match (node.significant, after > before) {
        (false, _) => "var(--border)".to_owned(),
        (true, has_grown) => {
            let hue = if has_grown { "--grown" } else { "--shrunk" };
            format!("color-mix(in srgb, var({hue}) {strength:.0}%, var(--background))")
        }
    };
    FlameLook {
        name: node.name.clone().into(),
        detail: format!("{change}{noise}\nBefore: {}\nAfter: {}", amount(BEFORE), amount(AFTER)),
        color: color.into(),
        class: Classes::new(),
    }
}
