//! The bars above and below a profile.

use ringscope_analysis::profile::{Transform, Weight};
use ringscope_model::{FunctionId, LabelId, SampledEventId, format};
use web_sys::HtmlSelectElement;
use yew::prelude::*;

use super::shown::{Shown, change};
use crate::page::panel_state::{ProfileSettings, ProfileView};
use crate::page::widgets::{Icon, ScopeNote, choice, filter_field};

const VIEWS: [(ProfileView, &str); 5] = [
    (ProfileView::Flame, "Flame graph"),
    (ProfileView::Tree, "Call tree"),
    (ProfileView::Functions, "Functions"),
    (ProfileView::Lines, "Hot lines"),
    (ProfileView::Source, "Source"),
];
const WEIGHTS: [(Weight, &str); 4] = [
    (Weight::Samples, "Samples"),
    (Weight::OnCpu, "On-CPU"),
    (Weight::OffCpu, "Off-CPU"),
    (Weight::Wall, "Wall clock"),
];

type MakeTransform = fn(FunctionId) -> Transform;

const TRANSFORMS: [(MakeTransform, &str, &str); 3] = [
    (Transform::Focus, "Focus", "Keep only its samples, with it as their root"),
    (Transform::Merge, "Merge", "Take it out of every stack, and give its time to its callers"),
    (Transform::Drop, "Drop", "Leave out its samples"),
];

pub fn toolbar(shown: &Shown, settings: &ProfileSettings, search: &UseStateHandle<String>) -> Html {
    let profile = &shown.profile;
    let weights: Vec<_> =
        WEIGHTS.into_iter().filter(|(w, _)| profile.weights.contains(w)).collect();
    let events = profile.events.iter().map(|(id, name)| (Some(id.0), name.as_str()));
    let regions = profile.regions.iter().map(|(id, name)| (Some(id.0), name.as_str()));
    html! {
        <div class="toolbar">
            { choice("View", &VIEWS, settings.view, |view| change(|settings| settings.view = view)) }
            if matches!(settings.view, ProfileView::Flame | ProfileView::Tree) {
                <button aria-pressed={settings.inverted.to_string()} title="Start from the functions that ran"
                    onclick={|_| change(|settings| settings.inverted ^= true)}>{"Inverted"}</button>
            }
            if weights.len() > 1 {
                { choice("Weight", &weights, profile.weighed_by, |weight| change(|settings| settings.weight = Some(weight))) }
            }
            if profile.events.len() > 1 && profile.weighed_by != Weight::OffCpu {
                { select("Event", events, profile.event.map(|id| id.0), |settings, id| settings.event = id.map(SampledEventId)) }
            }
            if !profile.regions.is_empty() {
                { select("Region", [(None, "In any region or none")].into_iter().chain(regions), settings.region.map(|id| id.0),
                    |settings, id| settings.region = id.map(LabelId)) }
            }
            { filter_field("Find a function or module", search) }
            <ScopeNote />
        </div>
    }
}

/// The transforms that are in force, and those that the picked function offers.
pub fn status_bar(shown: &Shown, settings: &ProfileSettings) -> Html {
    let profile = &shown.profile;
    let picked = settings.picked.filter(|function| profile.names.contains_key(function));
    let chip = |&transform: &Transform| {
        let function = transform.function();
        let kind = TRANSFORMS.iter().find(|(make, ..)| make(function) == transform);
        let undo =
            move |_| change(|settings| settings.transforms.retain(|&other| other != transform));
        html! {
            <span class="transform">
                <span>{format!("{} {}", kind.map_or("", |kind| kind.1), shown.name(function))}</span>
                { Icon::Close.button("Undo", undo) }
            </span>
        }
    };
    let offer = |function: FunctionId| {
        TRANSFORMS.map(|(make, label, title)| {
            let apply = move |_| {
                change(|settings| {
                    settings.transforms.push(make(function));
                    settings.picked = None;
                })
            };
            html! { <button class="link" {title} onclick={apply}>{label}</button> }
        })
    };
    html! {
        <div class="profile-status">
            { for settings.transforms.iter().map(chip) }
            if let Some(function) = picked {
                <b title={shown.name(function).to_owned()}>{shown.name(function)}</b>
                { for offer(function) }
                if settings.view != ProfileView::Source {
                    <button class="link" title="Show its file, with the weight of each line"
                        onclick={|_| change(|settings| settings.view = ProfileView::Source)}>{"Source"}</button>
                }
            } else {
                <span>{"Click a function to see its source, focus on it, merge it or drop its samples."}</span>
            }
            <span class="sample-count">{format::counted(profile.samples, "sample")}</span>
            if profile.cut_short > 0 {
                <span title="The Summary panel says why, and what helps">
                    {format!("{} cut short", format::percent(profile.cut_short as f64 / profile.samples as f64))}
                </span>
            }
        </div>
    }
}

fn select<'a>(
    label: &'static str,
    options: impl Iterator<Item = (Option<u32>, &'a str)>,
    chosen: Option<u32>,
    choose: fn(&mut ProfileSettings, Option<u32>),
) -> Html {
    let onchange = move |event: Event| {
        let id = event.target_unchecked_into::<HtmlSelectElement>().value().parse().ok();
        change(|settings| choose(settings, id));
    };
    let option = |(id, name): (Option<u32>, &str)| {
        let value = id.map(|id| id.to_string()).unwrap_or_default();
        html! { <option {value} selected={id == chosen}>{name}</option> }
    };
    html! { <select aria-label={label} {onchange}>{ for options.map(option) }</select> }
}
