//! Where the samples of the selection fell: as a flame graph, a tree, functions, lines or source.

mod controls;
mod flame;
mod shown;
mod source;
mod source_folder;
mod tables;
mod tree;

use std::collections::BTreeSet;

use ringscope_engine::view::{
    FunctionName, GetProfile, ProfileAnswer, ProfileContent, ProfileForm,
};
use ringscope_model::{FunctionId, TrackKind};
use shown::Shown;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_query, use_scope, use_watch};
use crate::page::panel_state::{ProfileSettings, ProfileView};
use crate::page::shared::Shared;
use crate::page::widgets::hint;

pub const PANEL: Panel = Panel {
    id: "profile",
    title: "Profile",
    offered: |state| state.timeline.rows.outline().has(TrackKind::Samples),
    follows_range: true,
    view: || html! { <ProfilePanel /> },
};

#[component]
fn ProfilePanel() -> Html {
    let settings = use_watch(|state| state.profile.clone());
    let search = use_state_eq(String::new);
    let form = match settings.view {
        ProfileView::Flame | ProfileView::Tree if settings.inverted => ProfileForm::InvertedTree,
        ProfileView::Flame | ProfileView::Tree => ProfileForm::Tree,
        ProfileView::Functions => ProfileForm::Functions(settings.picked),
        ProfileView::Lines | ProfileView::Source => ProfileForm::Lines,
    };
    let scope = use_scope();
    let ProfileSettings { weight, event, region, .. } = settings;
    let transforms = settings.transforms.clone();
    let query = GetProfile { scope, weight, event, region, transforms, form };
    let profile = use_query(query.clone());
    let Some(profile) = profile else { return html! {} };

    let found = find(&profile, &search).map(Shared::new);
    let shown = Shown { profile, picked: settings.picked, found };
    let content = match (&shown.profile.content, settings.view) {
        _ if shown.profile.weight == 0 => {
            hint("No samples here. Drag across a thread that runs, or clear the range with Escape.")
        }
        (ProfileContent::Tree(_), ProfileView::Tree) => {
            html! { <tree::CallTree ..shown.clone() /> }
        }
        (ProfileContent::Tree(nodes), _) => flame::view(&shown, nodes),
        (ProfileContent::Functions(rows, beside), _) => tables::functions(&shown, rows, beside),
        (ProfileContent::Lines(lines), view) => {
            let hottest =
                lines.iter().find(|it| it.line != 0).or(lines.first()).map(|it| it.function);
            let function = settings.picked.or(hottest.filter(|_| view == ProfileView::Source));
            html! {
                <div class="lines-and-source">
                    if view != ProfileView::Source { { tables::lines(&shown, lines) } }
                    if let Some(function) = function {
                        <source::SourceView {query} {function} line={settings.picked_line.clone().filter(|_| settings.picked.is_some())} />
                    }
                </div>
            }
        }
        (ProfileContent::Source(_), _) => html! {},
    };
    html! {
        <>
            { controls::toolbar(&shown, &settings, &search) }
            { content }
            { controls::status_bar(&shown, &settings) }
        </>
    }
}

fn find(profile: &ProfileAnswer, search: &str) -> Option<BTreeSet<FunctionId>> {
    let wanted = Some(search.trim().to_lowercase()).filter(|wanted| !wanted.is_empty())?;
    let matches = |name: &FunctionName| {
        [&name.name, &name.module].iter().any(|text| text.to_lowercase().contains(&wanted))
    };
    Some(profile.names.iter().filter(|(_, name)| matches(name)).map(|(&id, _)| id).collect())
}
