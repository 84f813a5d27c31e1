//! The functions in which samples fell.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ringscope_model::format::{count, counted, duration};
use ringscope_model::{FunctionId, Model};
use serde::{Deserialize, Serialize};

use super::kind::{Report, ReportKind};
use super::request::{ProfileParts, Request};
use crate::profile::{Paths, Selection, Weight, WeightUnit, weigh};
use crate::table::ColumnType::{Count, Duration, Name, Share, Text};
use crate::table::{Layout, Table, TableBuilder};

pub const KIND: ReportKind = ReportKind::new(
    "profile",
    "The functions in which samples fell, or their call tree",
    |model, request| {
        let selection = request.samples.selection(model, &request.filter, Weight::Samples)?;
        Ok(Box::new(profile(model, &selection, request.profile)))
    },
);

/// A function, a node of a call tree or a line, as [`profile_table`] shows it.
#[derive(Clone, Copy, Default)]
pub struct ProfileRow<'a> {
    pub function: &'a str,
    pub module: &'a str,
    pub self_weight: u64,
    pub total: u64,
    pub depth: u32,
    pub is_inlined: bool,
    /// The file, and the line in it.
    pub line: Option<(&'a str, u32)>,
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
    /// The highest total first, or on request the highest own weight.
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
    let paths = Paths::new(&model.stacks, &model.strings, &profile, &[]);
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
    let mut functions = paths.functions();
    if parts.by_self {
        functions.sort_by_key(|row| Reverse(row.self_weight));
    }
    let functions = functions.into_iter();
    ProfileReport {
        samples: profile.samples,
        event: profile.event.map(event_name),
        events: events.into_iter().map(event_name).collect(),
        unit: profile.unit,
        weight: profile.weight,
        cut_short: profile.cut_short_samples(&model.stacks),
        functions: functions.map(|row| share(row.function, row.self_weight, row.total)).collect(),
        tree,
        lines,
    }
}

impl Report for ProfileReport {
    fn layout(&self, _: &Model, request: &Request) -> Layout {
        let is_wall = request.samples.weight == Some(Weight::Wall);
        let mut layout = Layout::default();
        layout.line(self.headline(is_wall)).gap().table(self.table(request)).gap();
        let without_line = self.lines.iter().flatten().filter(|it| it.line == 0);
        let without_line: u64 = without_line.map(|it| it.share.self_weight).sum();
        if without_line > 0 {
            let percent = 100.0 * without_line as f64 / self.weight.max(1) as f64;
            layout.line(format!(
                "{percent:.1}% has no source line. Compiled code gets lines from -g, or from its debug file."
            ));
        }
        let others = self.events.iter().filter(|&other| Some(other) != self.event.as_ref());
        let others: Vec<&str> = others.map(String::as_str).collect();
        if !others.is_empty() && !is_wall {
            layout.line(format!("Also sampled, and shown with --event: {}", others.join(", ")));
        }
        layout
    }
}

impl ProfileReport {
    fn headline(&self, is_wall: bool) -> String {
        let Some(event) = &self.event else {
            return "No samples. Record without -e, or with -e cpu-clock.".into();
        };
        let samples = counted(self.samples, "sample");
        let time = duration(self.weight.try_into().unwrap_or(i64::MAX));
        match self.unit {
            _ if is_wall => format!("{time} on and off the CPU, from {samples}"),
            WeightUnit::Samples if event == "samples" => samples,
            WeightUnit::Samples => format!("{samples} of {event}"),
            WeightUnit::Nanoseconds => format!("{time} of {event}, from {samples}"),
            WeightUnit::Occurrences => format!("{} of {event}, from {samples}", count(self.weight)),
        }
    }

    fn table(&self, request: &Request) -> Table {
        let rows: Vec<_> = match (&self.tree, &self.lines) {
            (Some(tree), _) => tree.iter().map(TreeShare::row).collect(),
            (_, Some(lines)) => lines.iter().map(LineShare::row).collect(),
            _ => self.functions.iter().map(FunctionShare::row).collect(),
        };
        let limit = request.percent_limit.unwrap_or(if self.tree.is_some() { 0.5 } else { 0.1 });
        let is_small = |row: ProfileRow| {
            let is_by_self = row.line.is_some() || (request.profile.by_self && self.tree.is_none());
            let ranked_by = if is_by_self { row.self_weight } else { row.total };
            100.0 * ranked_by as f64 / (self.weight.max(1) as f64) < limit
        };
        let small = rows.iter().filter(|&&row| is_small(row)).count() as u64;
        let note =
            format!("{} more, each under {limit}%; --percent-limit 0 shows all.", count(small));
        let table = profile_table(rows, self.unit, self.weight, self.lines.is_some())
            .extra_rows(is_small)
            .note((small > 0).then_some(note));
        match self.tree {
            _ if self.samples == 0 => table.when_empty("").finish(),
            Some(_) => table.tree(|row| row.depth).finish(),
            None => table.finish(),
        }
    }
}

impl FunctionShare {
    fn row(&self) -> ProfileRow<'_> {
        let Self { name, module, self_weight, total } = self;
        ProfileRow {
            function: name,
            module,
            self_weight: *self_weight,
            total: *total,
            ..ProfileRow::default()
        }
    }
}

impl TreeShare {
    fn row(&self) -> ProfileRow<'_> {
        ProfileRow { depth: self.depth, is_inlined: self.inlined, ..self.share.row() }
    }
}

impl LineShare {
    fn row(&self) -> ProfileRow<'_> {
        ProfileRow { line: Some((&self.file, self.line)), ..self.share.row() }
    }
}

/// Shares are parts of `weight`, which is in `unit`.
pub fn profile_table<'a>(
    rows: impl IntoIterator<Item = ProfileRow<'a>>,
    unit: WeightUnit,
    weight: u64,
    is_by_line: bool,
) -> TableBuilder<ProfileRow<'a>> {
    let share = |part: u64| part as f64 / weight.max(1) as f64;
    let (amount, total_title, self_title) = match unit {
        WeightUnit::Samples => (Count, "Samples", "Self samples"),
        WeightUnit::Nanoseconds => (Duration, "Total", "Self time"),
        WeightUnit::Occurrences => (Count, "Total", "Self count"),
    };
    let mut table = Table::of("Profile", rows)
        .column("Children", Share, |it| share(it.total))
        .column("Self", Share, |it| share(it.self_weight))
        .column(total_title, amount, |it| it.total)
        .extra_column(self_title, amount, |it| it.self_weight);
    if is_by_line {
        // The page cuts a long path short, and with it the file's name.
        table = table.extra_column("File", Text, |it| {
            it.line
                .filter(|&(_, line)| line != 0)
                .map(|(path, line)| format!("{}:{line}", path.rsplit('/').next().unwrap_or(path)))
        });
    }
    table
        .column(if is_by_line { "Line" } else { "Function" }, Name, |it| match it.line {
            Some((_, 0)) => format!("(no line) in {}", it.function),
            Some((file, line)) => format!("{file}:{line} in {}", it.function),
            None if it.is_inlined => format!("{} (inlined)", it.function),
            None => it.function.to_owned(),
        })
        .column("Module", Text, |it| it.module)
        .when_empty("")
}
