//! The names of the visible rows, with what pins, hides, moves and resizes them.

use std::cell::Cell;

use ringscope_model::{Owner, TrackKind};
use yew::prelude::*;

use crate::draw::Palette;
use crate::page::hooks::use_watch;
use crate::page::shared::Shared;
use crate::page::store;
use crate::page::widgets::{Grip, Icon};
use crate::timeline::{Level, Placed, RowKey, TimelineState};

thread_local! {
    /// The row whose name is being dragged.
    static DRAGGED: Cell<Option<RowKey>> = Cell::default();
}

#[derive(Clone, PartialEq)]
struct Label {
    row: RowKey,
    name: AttrValue,
    detail: AttrValue,
    class: Classes,
    top: f64,
    height: f64,
    tint: Option<u32>,
    /// Whether it is open, if it can be collapsed.
    open: Option<bool>,
    pinned: bool,
    /// Whether a counter shows its rate.
    rate: Option<bool>,
    recorded: bool,
}

#[derive(PartialEq, Properties)]
struct LabelProps {
    label: Label,
    palette: Shared<Palette>,
}

/// Scrolling moves one container, and renders only the names that come into view.
#[component]
pub fn Labels() -> Html {
    let labels = use_watch(|state| {
        state
            .timeline
            .visible_rows()
            .filter_map(|placed| label(&state.timeline, &placed))
            .collect::<Vec<_>>()
    });
    let (dark, scroll_px, frozen_px) =
        use_watch(|state| (state.dark, state.timeline.scroll_px(), state.timeline.frozen_px()));
    let palette = use_memo(dark, |&dark| Palette::new(dark));
    let focused = labels.iter().find(|label| label.class.contains("focused"));
    let (frozen, scrolling) =
        labels.split_at(labels.partition_point(|label| label.top < frozen_px));
    let view = |label: &Label| {
        html! { <LabelView key={format!("{:?}", label.row)} label={label.clone()} palette={Shared(palette.clone())} /> }
    };
    html! {
        <div class="labels">
            <span class="unseen" aria-live="polite">{focused.map(|label| format!("{} {}", label.name, label.detail))}</span>
            <div class="frozen">{ for frozen.iter().map(view) }</div>
            <div style={format!("transform: translateY(-{scroll_px}px)")}>{ for scrolling.iter().map(view) }</div>
        </div>
    }
}

fn label(timeline: &TimelineState, placed: &Placed) -> Option<Label> {
    let row = placed.row;
    let group = timeline.rows.group(&row);
    let mut label = Label {
        row: row.key,
        name: group.name.clone().into(),
        detail: group.detail.clone().into(),
        class: classes!(
            "label",
            (timeline.focus == Some(row.key)).then_some("focused"),
            row.is_pinned().then_some("pinned")
        ),
        top: row.top,
        height: row.height,
        tint: None,
        open: Some(row.open),
        pinned: row.is_pinned(),
        rate: None,
        recorded: group.recorded,
    };
    let RowKey::Track(id) = row.key else {
        label.class.push("group");
        return Some(label);
    };
    let track = timeline.rows.track(id)?;
    // Away from its owner's first track, a track has to say whose it is.
    let is_shared = matches!(track.owner, Owner::Process(_) | Owner::Machine(_));
    let above =
        timeline.rows.index_of(row.key)?.checked_sub(1).map(|index| timeline.rows.all()[index].key);
    let under_owner = match above {
        _ if is_shared => !row.is_pinned(),
        Some(RowKey::Track(above)) => {
            timeline.rows.track(above).is_some_and(|above| above.owner == track.owner)
        }
        _ => false,
    };
    if row.level == Level::Top {
        label.class.push(classes!("lone", group.recorded.then_some("recorded")));
    } else {
        let detail = if track.leads || under_owner { &track.detail } else { &track.owner_name };
        (label.name, label.detail) = (track.name.clone().into(), detail.clone().into());
    }
    label.recorded = false;
    label.class.push((!track.leads && !is_shared).then_some("minor"));
    label.class.push(timeline.rows.begins_block(&row).then_some("parted"));
    label.tint = track.tint.filter(|_| track.leads);
    let is_counter = matches!(track.kind, TrackKind::Counter { .. });
    label.open = (track.depth > 1 || is_counter).then_some(row.open);
    label.class.push((!row.open).then_some("collapsed"));
    label.rate = is_counter.then(|| timeline.shows_rate(id));
    Some(label)
}

#[component]
fn LabelView(props: &LabelProps) -> Html {
    let LabelProps { label, palette } = props;
    let (key, height) = (label.row, label.height);
    let command = |run: fn(&mut TimelineState, RowKey)| {
        move |event: MouseEvent| {
            event.stop_propagation();
            store::timeline(|timeline| run(timeline, key));
        }
    };
    // Keys do all that these do, so they stay out of the way of Tab and leave the focus on the tracks.
    let action = |title: &'static str, content: Html, run| {
        html! {
            <button tabindex="-1" {title} aria-label={title} onclick={command(run)}
                onmousedown={|event: MouseEvent| event.prevent_default()}>{content}</button>
        }
    };
    let onclick = command(|timeline, key| {
        timeline.focus = Some(key);
        if matches!(key, RowKey::Group(_)) {
            timeline.toggle_open(key);
        }
    });
    let ondragstart = move |event: DragEvent| {
        DRAGGED.set(Some(key));
        // Firefox starts no drag without data.
        _ = event
            .data_transfer()
            .map(|transfer| transfer.set_data("application/x-ringscope-row", ""));
    };
    // Whether a row that is dropped here lands below this one or above it.
    let landing = use_state_eq(|| None);
    let ondragover = {
        let landing = landing.setter();
        move |event: DragEvent| {
            let side = store::read(|state| {
                let (rows, dragged) = (&state.timeline.rows, DRAGGED.get()?);
                let target = rows.sibling_at(dragged, key).filter(|&target| target != dragged)?;
                Some(if rows.index_of(target) > rows.index_of(dragged) {
                    "drop-below"
                } else {
                    "drop-above"
                })
            });
            if side.is_some() {
                event.prevent_default();
            }
            landing.set(side);
        }
    };
    let leave = Callback::from({
        let landing = landing.setter();
        move |()| landing.set(None)
    });
    let ondrop = leave.reform(move |_| {
        if let Some(dragged) = DRAGGED.take() {
            store::timeline(|timeline| timeline.move_row(dragged, key));
        }
    });
    // Only the name under the pointer has buttons, since making them slows scrolling.
    let is_hovered = use_state_eq(|| false);
    let hover = |over| {
        let is_hovered = is_hovered.setter();
        move |_| is_hovered.set(over)
    };
    let onresize = move |px| store::timeline(|timeline| timeline.set_height(key, px));

    html! {
        <div class={classes!(label.class.clone(), *landing)} style={format!("top: {}px; height: {height}px", label.top)}
            {ondragover} ondragleave={leave.reform(|_| ())} {ondrop}
            onpointerenter={hover(true)} onpointerleave={hover(false)}>
            <div class="line" draggable="true" title={format!("{} {}", label.name, label.detail)}
                {onclick} {ondragstart} ondragend={|_| DRAGGED.set(None)}>
                <span class="lead">
                    if let Some(open) = label.open {
                        { action("Collapse or open (Enter)", if open { Icon::Down } else { Icon::Right }.view(), TimelineState::toggle_open) }
                    } else if let Some(tint) = label.tint {
                        <i style={format!("background: {}", palette.tint(tint).css())} />
                    }
                </span>
                <span class="name">{&label.name}</span>
                <span class="detail">{&label.detail}</span>
                if label.recorded {
                    <span class="tag">{"recorded"}</span>
                }
                if label.rate == Some(true) {
                    <span class="tag">{"rate"}</span>
                }
                if *is_hovered {
                    <span class="actions">
                        if let Some(rate) = label.rate {
                            { action("Show the value or the rate (C)", if rate { "value" } else { "rate" }.into(), TimelineState::toggle_rate) }
                        }
                        if matches!(key, RowKey::Track(_)) {
                            { action(if label.pinned { "Unpin (P)" } else { "Pin (P)" }, Icon::Pin.view(), TimelineState::toggle_pin) }
                        }
                        { action("Hide (H)", Icon::Hide.view(), TimelineState::hide) }
                    </span>
                }
            </div>
            if matches!(key, RowKey::Track(_)) {
                <Grip class="edge" value={height} per_px={(0.0, 1.0)} onchange={onresize} />
            }
        </div>
    }
}
