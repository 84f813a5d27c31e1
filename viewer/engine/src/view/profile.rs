//! The profile of a selection, in the form that one of the profile panel's views shows.

use std::collections::{BTreeMap, BTreeSet};

use ringscope_analysis::profile::{
    CallNode, FileLines, FunctionWeight, Neighbours, Paths, Selection, Transform, Weight,
    WeightUnit, default_weight, weigh,
};
use ringscope_model::{CodeKind, FunctionId, LabelId, LabelKind, Measure, Model, SampledEventId};
use serde::{Deserialize, Serialize};

use super::{Query, Scope};

/// What is sent of a tree or a table: the heaviest. A focus brings out the rest.
pub const MAX_ROWS: usize = 30_000;
const MAX_REGIONS: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetProfile {
    pub scope: Scope,
    /// `None` for the one that suits the event.
    pub weight: Option<Weight>,
    pub event: Option<SampledEventId>,
    pub region: Option<LabelId>,
    pub transforms: Vec<Transform>,
    pub form: ProfileForm,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ProfileForm {
    #[default]
    Tree,
    InvertedTree,
    /// With the callers and callees of one.
    Functions(Option<FunctionId>),
    Lines,
    /// The lines of this file of a function, or else of its main one.
    Source(FunctionId, Option<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProfileAnswer {
    pub weighed_by: Weight,
    pub unit: WeightUnit,
    /// Before the transforms.
    pub samples: u64,
    pub cut_short: u64,
    /// After the transforms.
    pub weight: u64,
    pub event: Option<SampledEventId>,
    /// What there is to choose from.
    pub events: Vec<(SampledEventId, String)>,
    pub weights: Vec<Weight>,
    pub regions: Vec<(LabelId, String)>,
    /// Each function that the content or a transform names.
    pub names: BTreeMap<FunctionId, FunctionName>,
    pub content: ProfileContent,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FunctionName {
    pub name: String,
    pub module: String,
    pub kind: CodeKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ProfileContent {
    Tree(Vec<CallNode>),
    Functions(Vec<FunctionWeight>, Neighbours),
    Lines(Vec<HotLine>),
    Source(FileLines),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HotLine {
    pub function: FunctionId,
    pub file: String,
    pub line: u32,
    pub self_weight: u64,
    pub total: u64,
}

impl Query for GetProfile {
    type Answer = ProfileAnswer;

    fn answer(&self, model: &Model) -> ProfileAnswer {
        let selection = Selection {
            filter: self.scope.filter(model),
            weight: self.weight.unwrap_or_else(|| default_weight(model, self.event)),
            event: self.event,
            region: self.region,
        };
        let profile = weigh(model, &selection);
        let paths = Paths::new(&model.stacks, &model.strings, &profile, &self.transforms);
        let mut weight = 0u64;
        paths.for_each(|_, path_weight| weight = weight.saturating_add(path_weight));
        let content = self.content(model, paths);
        let mut functions = content.functions();
        functions.extend(self.transforms.iter().map(|transform| transform.function()));
        let name = |id| {
            let kind = model.stacks.functions().get(id)?.kind;
            let (name, module) = (model.function_name(id).into(), model.function_module(id).into());
            Some((id, FunctionName { name, module, kind }))
        };
        let on_cpu = model.samples.events().iter().filter(|(_, e)| !e.measure.is_off_cpu());
        let regions =
            model.labels.all().iter().filter(|(_, label)| label.kind == LabelKind::Region);
        let mut regions: Vec<_> =
            regions.take(MAX_REGIONS).map(|(id, _)| (id, model.full_label_name(id))).collect();
        regions.sort_by(|a, b| a.1.cmp(&b.1));
        ProfileAnswer {
            weighed_by: selection.weight,
            unit: profile.unit,
            samples: profile.samples,
            cut_short: profile.cut_short_samples(&model.stacks),
            weight,
            event: profile.event,
            events: on_cpu.map(|(id, event)| (id, model.strings[event.name].to_owned())).collect(),
            weights: weights(model),
            regions,
            names: functions.into_iter().filter_map(name).collect(),
            content,
        }
    }
}

impl GetProfile {
    fn content(&self, model: &Model, paths: Paths<'_>) -> ProfileContent {
        match self.form {
            ProfileForm::Tree | ProfileForm::InvertedTree => {
                ProfileContent::Tree(pruned(paths.tree(self.form == ProfileForm::InvertedTree)))
            }
            ProfileForm::Functions(picked) => {
                let mut functions = paths.functions();
                functions.truncate(MAX_ROWS);
                let neighbours = picked.map(|function| paths.neighbours(function));
                ProfileContent::Functions(functions, neighbours.unwrap_or_default())
            }
            ProfileForm::Source(function, ref path) => {
                ProfileContent::Source(paths.file_lines(function, path.as_deref()))
            }
            ProfileForm::Lines => {
                let lines = paths.lines().into_iter().take(MAX_ROWS).map(|line| HotLine {
                    function: line.function,
                    file: model.strings[line.file].to_owned(),
                    line: line.line,
                    self_weight: line.self_weight,
                    total: line.total,
                });
                ProfileContent::Lines(lines.collect())
            }
        }
    }
}

impl ProfileContent {
    fn functions(&self) -> BTreeSet<FunctionId> {
        match self {
            Self::Tree(nodes) => nodes.iter().map(|node| node.function).collect(),
            Self::Source(_) => BTreeSet::new(),
            Self::Lines(lines) => lines.iter().map(|line| line.function).collect(),
            Self::Functions(rows, beside) => {
                let beside = beside.callers.iter().chain(&beside.callees).map(|&(other, _)| other);
                rows.iter().map(|row| row.function).chain(beside).collect()
            }
        }
    }
}

/// No node outweighs its parent, so what is left is still a tree.
fn pruned(mut nodes: Vec<CallNode>) -> Vec<CallNode> {
    if nodes.len() > MAX_ROWS {
        let mut totals: Vec<u64> = nodes.iter().map(|node| node.total).collect();
        let lightest = *totals.select_nth_unstable(nodes.len() - MAX_ROWS).1;
        let mut room = MAX_ROWS - nodes.iter().filter(|node| node.total > lightest).count();
        nodes.retain(|node| {
            let takes_room = node.total == lightest && room > 0;
            room -= usize::from(takes_room);
            node.total > lightest || takes_room
        });
    }
    nodes
}

fn weights(model: &Model) -> Vec<Weight> {
    let has =
        |wanted: fn(Measure) -> bool| model.samples.events().values().any(|e| wanted(e.measure));
    let on_cpu = has(|measure| !measure.is_off_cpu() && measure != Measure::Samples);
    let off_cpu = has(Measure::is_off_cpu);
    let all = [
        (Weight::Samples, true),
        (Weight::OnCpu, on_cpu),
        (Weight::OffCpu, off_cpu),
        (Weight::Wall, on_cpu && off_cpu),
    ];
    all.into_iter().filter_map(|(weight, is_there)| is_there.then_some(weight)).collect()
}
