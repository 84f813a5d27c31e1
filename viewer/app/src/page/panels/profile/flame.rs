//! The profile as a flame graph.

use ringscope_analysis::profile::CallNode;
use ringscope_engine::view::FunctionName;
use ringscope_model::{CodeKind, FunctionId, format};
use yew::prelude::*;

use super::shown::{Shown, pick};
use crate::flame::{self, FlameNode};
use crate::page::shared::Shared;
use crate::page::widgets::{FlameGraph, FlameLook};

pub fn view(shown: &Shown, calls: &[CallNode]) -> Html {
    let node =
        |call: &CallNode| FlameNode { key: call.function.0, depth: call.depth, total: call.total };
    let nodes = Shared::new(calls.iter().map(node).collect::<Vec<_>>());
    let mut whole = format!("All: {}", shown.amount_text(shown.profile.weight));
    if shown.found.is_some() {
        let found = flame::matching_total(&nodes, |node| shown.is_found(FunctionId(node.key)));
        whole += &format!(" · found in {}", format::percent(shown.share(found)));
    }
    let onpick = {
        let nodes = nodes.clone();
        move |index: usize| pick(FunctionId(nodes[index].key))
    };
    let look = {
        let (shown, calls) = (shown.clone(), calls.to_vec());
        move |index: usize| look(&shown, &calls[index])
    };
    html! { <FlameGraph {nodes} {look} {onpick} {whole} /> }
}

fn look(shown: &Shown, call: &CallNode) -> FlameLook {
    let function = call.function;
    let amount = |weight| {
        format!("{} ({})", shown.amount_text(weight), format::percent(shown.share(weight)))
    };
    let inlined = if call.is_inlined { ", inlined" } else { "" };
    let (total, own) = (amount(call.total), amount(call.self_weight));
    FlameLook {
        name: shown.name(function).to_owned().into(),
        detail: format!("{}{inlined}\nTotal: {total}\nSelf: {own}", shown.module(function)),
        color: shown.profile.names.get(&function).map(color).unwrap_or_default().into(),
        class: classes!(
            shown.is_found(function).then_some("found"),
            (shown.picked == Some(function)).then_some("picked"),
            call.is_inlined.then_some("inlined"),
        ),
    }
}

/// The kernel is blue and generated code green. Each other module has a warm hue of its own, and
/// each function a shade of it.
fn color(function: &FunctionName) -> String {
    let hash =
        |text: &str| text.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31) ^ u32::from(byte));
    let hue = match function.kind {
        CodeKind::Kernel => 245,
        CodeKind::Jit => 150,
        CodeKind::Marker => return "var(--border)".into(),
        _ => 30 + hash(&function.module) % 5 * 18,
    };
    format!(
        "oklch(calc(var(--flame-lightness) + {}%) var(--flame-chroma) {hue})",
        hash(&function.name) % 7
    )
}
