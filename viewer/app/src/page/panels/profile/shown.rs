//! The profile on screen, and the changes that its views make to the settings.

use std::collections::BTreeSet;

use ringscope_analysis::profile::WeightUnit;
use ringscope_analysis::report::{ProfileRow, profile_table};
use ringscope_analysis::table::Table;
use ringscope_engine::view::ProfileAnswer;
use ringscope_model::{FunctionId, format};
use yew::prelude::*;

use crate::page::panel_state::ProfileSettings;
use crate::page::shared::Shared;
use crate::page::store;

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
    change(|settings| (settings.picked, settings.picked_line) = (Some(function), None));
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

    pub fn row(&self, function: FunctionId, self_weight: u64, total: u64) -> ProfileRow<'_> {
        let (function, module) = (self.name(function), self.module(function));
        ProfileRow { function, module, self_weight, total, ..ProfileRow::default() }
    }

    pub fn table<'a>(&self, rows: impl Iterator<Item = ProfileRow<'a>>, is_by_line: bool) -> Table {
        profile_table(rows, self.profile.unit, self.profile.weight, is_by_line).finish()
    }

    /// An amount with its unit.
    pub fn amount_text(&self, weight: u64) -> String {
        match self.profile.unit {
            WeightUnit::Samples => format::counted(weight, "sample"),
            WeightUnit::Nanoseconds => format::duration(weight.try_into().unwrap_or(i64::MAX)),
            _ => format::counted(weight, "event"),
        }
    }
}
