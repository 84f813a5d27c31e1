//! The functions in which samples fell.

use std::collections::BTreeSet;

use ringscope_model::{FunctionId, Model};
use serde::{Deserialize, Serialize};

use crate::profile::{Paths, Selection, WeightUnit, weigh};

/// What [`profile`] gives beside the functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileParts {
    pub tree: bool,
    /// The tree's roots are the functions that ran.
    pub inverted: bool,
    pub lines: bool,
}

/// `self`, `total` and `weight` are in `unit`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProfileReport {
    pub samples: u64,
    pub event: Option<String>,
    /// All that have samples in the recording.
    pub events: Vec<String>,
    pub unit: WeightUnit,
    pub weight: u64,
    /// Samples whose stack does not reach its root.
    pub cut_short: u64,
    /// The highest total first.
    pub functions: Vec<FunctionShare>,
    /// Depth first: a node's parent is the nearest one before it with a lower depth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<Vec<TreeShare>>,
    /// The highest own weight first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<LineShare>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionShare {
    pub name: String,
    pub module: String,
    #[serde(rename = "self")]
    pub self_weight: u64,
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TreeShare {
    #[serde(flatten)]
    pub share: FunctionShare,
    pub depth: u32,
    pub inlined: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LineShare {
    #[serde(flatten)]
    pub share: FunctionShare,
    pub file: String,
    pub line: u32,
}

pub fn profile(model: &Model, selection: &Selection, parts: ProfileParts) -> ProfileReport {
    let profile = weigh(model, selection);
    let paths = Paths::new(model, &profile, &[]);
    let share = |function: FunctionId, self_weight, total| FunctionShare {
        name: model.function_name(function).to_owned(),
        module: model.function_module(function).to_owned(),
        self_weight,
        total,
    };
    let tree = parts.tree.then(|| {
        let nodes = paths.tree(parts.inverted).into_iter().map(|node| TreeShare {
            share: share(node.function, node.self_weight, node.total),
            depth: node.depth,
            inlined: node.is_inlined,
        });
        nodes.collect()
    });
    let lines = parts.lines.then(|| {
        let lines = paths.lines().into_iter().map(|line| LineShare {
            share: share(line.function, line.self_weight, line.total),
            file: model.strings[line.file].to_owned(),
            line: line.line,
        });
        lines.collect()
    });
    let event_name = |event| model.strings[model.samples.events()[event].name].to_owned();
    let events: BTreeSet<_> = model.samples.tracks().iter().map(|&(event, ..)| event).collect();
    let functions = paths.functions().into_iter();
    ProfileReport {
        samples: profile.samples,
        event: profile.event.map(event_name),
        events: events.into_iter().map(event_name).collect(),
        unit: profile.unit,
        weight: profile.weight,
        cut_short: profile.cut_short_samples(model),
        functions: functions.map(|row| share(row.function, row.self_weight, row.total)).collect(),
        tree,
        lines,
    }
}
