//! Where the samples of the selection fell: as a flame graph, a tree, functions or lines.

mod controls;
mod flame;
mod tables;
mod tree;

use std::collections::BTreeSet;

use ringscope_analysis::profile::{Transform, Weight, WeightUnit};
use ringscope_engine::view::{
    FunctionName, GetProfile, ProfileAnswer, ProfileContent, ProfileForm,
};
use ringscope_model::{FunctionId, LabelId, SampledEventId, TrackKind};
use yew::prelude::*;

use super::Panel;
use crate::page::hooks::{Shared, use_query, use_scope, use_watch};
use crate::page::store;
use crate::page::widgets::{Cell, hint};

pub const PANEL: Panel = Panel {
    id: "profile",
    title: "Profile",
    offered: |state| state.timeline.rows.outline().has(TrackKind::Samples),
    follows_range: true,
    view: || html! { <ProfilePanel /> },
};

/// What the user chose. It is part of the page's state, so that it outlasts a look at another panel.
#[derive(Clone, Default, PartialEq)]
pub struct ProfileSettings {
    view: View,
    inverted: bool,
    weight: Weight,
    event: Option<SampledEventId>,
    region: Option<LabelId>,
    transforms: Vec<Transform>,
    picked: Option<FunctionId>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum View {
    #[default]
    Flame,
    Tree,
    Functions,
    Lines,
}

/// What each view is drawn from.
#[derive(Clone, PartialEq, Properties)]
pub struct Shown {
    profile: Shared<ProfileAnswer>,
    picked: Option<FunctionId>,
    /// The functions that the search finds; `None` without a search.
    found: Option<Shared<BTreeSet<FunctionId>>>,
}

#[component]
fn ProfilePanel() -> Html {
    let settings = use_watch(|state| state.profile.clone());
    let search = use_state_eq(String::new);
    let form = match settings.view {
        View::Flame | View::Tree if settings.inverted => ProfileForm::InvertedTree,
        View::Flame | View::Tree => ProfileForm::Tree,
        View::Functions => ProfileForm::Functions(settings.picked),
        View::Lines => ProfileForm::Lines,
    };
    let scope = use_scope();
    let ProfileSettings { weight, event, region, .. } = settings;
    let transforms = settings.transforms.clone();
    let profile = use_query(GetProfile { scope, weight, event, region, transforms, form });
    let Some(profile) = profile else { return html! {} };

    let found = find(&profile, &search).map(Shared::new);
    let shown = Shown { profile, picked: settings.picked, found };
    let content = match (&shown.profile.content, settings.view) {
        _ if shown.profile.weight == 0 => {
            hint("No samples here. Drag across a thread that runs, or clear the range with Escape.")
        }
        (ProfileContent::Tree(_), View::Tree) => html! { <tree::CallTree ..shown.clone() /> },
        (ProfileContent::Tree(nodes), _) => flame::view(&shown, nodes),
        (ProfileContent::Functions(rows, beside), _) => tables::functions(&shown, rows, beside),
        (ProfileContent::Lines(lines), _) => tables::lines(&shown, lines),
    };
    html! {
        <>
            { controls::toolbar(&shown, &settings, &search) }
            { content }
            { controls::status_bar(&shown, &settings) }
        </>
    }
}

fn change(change: impl FnOnce(&mut ProfileSettings)) {
    store::update(|state| change(&mut state.profile));
}

fn pick(function: FunctionId) {
    change(|settings| settings.picked = Some(function));
}

fn find(profile: &ProfileAnswer, search: &str) -> Option<BTreeSet<FunctionId>> {
    let wanted = Some(search.trim().to_lowercase()).filter(|wanted| !wanted.is_empty())?;
    let matches = |name: &FunctionName| {
        [&name.name, &name.module].iter().any(|text| text.to_lowercase().contains(&wanted))
    };
    Some(profile.names.iter().filter(|(_, name)| matches(name)).map(|(&id, _)| id).collect())
}

impl Shown {
    fn name(&self, function: FunctionId) -> &str {
        self.profile.names.get(&function).map_or("", |name| &name.name)
    }

    fn module(&self, function: FunctionId) -> &str {
        self.profile.names.get(&function).map_or("", |name| &name.module)
    }

    fn is_found(&self, function: FunctionId) -> bool {
        self.found.as_ref().is_some_and(|found| found.contains(&function))
    }

    fn share(&self, weight: u64) -> f64 {
        weight as f64 / self.profile.weight.max(1) as f64
    }

    fn amount(&self, weight: u64) -> Cell {
        match self.profile.unit {
            WeightUnit::Nanoseconds => Cell::Duration(weight.try_into().unwrap_or(i64::MAX)),
            _ => Cell::Count(weight),
        }
    }

    /// An amount with its unit.
    fn amount_text(&self, weight: u64) -> String {
        match self.profile.unit {
            WeightUnit::Samples => crate::format::counted(weight, "sample"),
            WeightUnit::Nanoseconds => self.amount(weight).shown(),
            _ => crate::format::counted(weight, "event"),
        }
    }
}
