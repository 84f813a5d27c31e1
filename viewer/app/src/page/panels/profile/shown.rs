//! The profile on screen, and the changes that its views make to the settings.

use std::collections::BTreeSet;

use ringscope_model::FunctionId;
use ringscope_analysis::profile::WeightUnit;
use ringscope_engine::view::ProfileAnswer;
use yew::prelude::*;

use crate::page::panel_state::ProfileSettings;
use crate::page::shared::Shared;
use crate::page::store;
use crate::page::widgets::Cell;

/// What each view is drawn from.
#[derive(Clone, PartialEq, Properties)]
pub struct Shown {
    pub profile: Shared<ProfileAnswer>,
    pub picked: Option<FunctionId>,
    /// The functions that the search finds; `None` without a search.
    pub found: Option<Shared<BTreeSet<FunctionId>>>,
}

pub fn change(change: impl FnOnce(&mut ProfileSettings)) {
    store::update(|state| change(&mut state.profile));
}

pub fn pick(function: FunctionId) {
    change(|settings| settings.picked = Some(function));
}

impl Shown {
    pub fn name(&self, function: FunctionId) -> &str {
        self.profile.names.get(&function).map_or("", |name| &name.name)
    }

    pub fn module(&self, function: FunctionId) -> &str {
        self.profile.names.get(&function).map_or("", |name| &name.module)
    }

    pub fn is_found(&self, function: FunctionId) -> bool {
        self.found.as_ref().is_some_and(|found| found.contains(&function))
    }

    pub fn share(&self, weight: u64) -> f64 {
        weight as f64 / self.profile.weight.max(1) as f64
    }

    pub fn amount(&self, weight: u64) -> Cell {
        match self.profile.unit {
            WeightUnit::Nanoseconds => Cell::Duration(weight.try_into().unwrap_or(i64::MAX)),
            _ => Cell::Count(weight),
        }
    }

    /// An amount with its unit.
    pub fn amount_text(&self, weight: u64) -> String {
        match self.profile.unit {
            WeightUnit::Samples => ringscope_model::format::counted(weight, "sample"),
            WeightUnit::Nanoseconds => self.amount(weight).shown(),
            _ => ringscope_model::format::counted(weight, "event"),
        }
    }
}
