//! The tracks of a recording in their groups, in the order in which they are first shown.

use std::collections::{BTreeMap, BTreeSet};

use ringscope_model::time::TimeRange;
use ringscope_model::{
    Gap, LabelKind, Model, Owner, SourceId, TREE_TRACK, Track, TrackId, TrackKind, naming,
};
use serde::{Deserialize, Serialize};

use super::groups::{Group, GroupKey, TrackInfo, group_key};
use super::{Query, ranking};

/// A machine with more CPUs starts with them collapsed, so that its threads are on screen.
const MAX_OPEN_CPUS: usize = 8;
/// A counter that moves by less than this part of its value is flat.
const FLAT_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetOutline;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub groups: Vec<Group>,
    pub gaps: Vec<Gap>,
    /// Each kind of track that there is.
    pub kinds: Vec<TrackKind>,
    /// Each kind of span and event that has a name.
    pub label_kinds: Vec<LabelKind>,
    /// Whether there is anything for the event table.
    pub has_events: bool,
    /// Whether there is a total of a counter or a timer.
    pub has_totals: bool,
}

impl Outline {
    pub fn has(&self, kind: TrackKind) -> bool {
        self.kinds.contains(&kind)
    }
}

impl Query for GetOutline {
    type Answer = Outline;

    fn answer(&self, model: &Model) -> Outline {
        let mut members: BTreeMap<GroupKey, Vec<(TrackId, &Track)>> = BTreeMap::new();
        for (id, track) in model.tracks.iter() {
            if track.kind == TrackKind::Cpu || track.lanes().iter().any(|lane| !lane.is_empty()) {
                members.entry(group_key(model, track)).or_default().push((id, track));
            }
        }
        let mut groups: Vec<Group> =
            members.into_iter().map(|(key, tracks)| group(model, key, tracks)).collect();
        let processes = groups.partition_point(|group| !matches!(group.key, GroupKey::Process(_)));
        ranking::order_and_open(model, &mut groups[processes..]);
        let origins = origins(model);
        if origins.len() > 1 {
            groups.sort_by_key(|group| group.source);
            for group in &mut groups {
                if let Some(origin) = origins.get(&group.source) {
                    group.detail = format!("{} {origin}", group.detail);
                }
            }
        }
        Outline {
            kinds: distinct(groups.iter().flat_map(|group| &group.tracks).map(|track| track.kind)),
            label_kinds: distinct(model.labels.all().values().map(|label| label.kind)),
            has_events: model.events.logs().values().any(|log| !log.is_empty()),
            has_totals: !model.totals.is_empty(),
            gaps: model.gaps.clone(),
            groups,
        }
    }
}

/// What tells apart the sources that have a machine: its name, or else also their files' names.
fn origins(model: &Model) -> BTreeMap<SourceId, String> {
    let with_cpus: BTreeSet<_> = model.cpus.values().map(|cpu| cpu.source).collect();
    let sources =
        model.sources.iter().filter(|(id, it)| it.host.is_some() || with_cpus.contains(id));
    let mut by_host: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (id, source) in sources {
        by_host.entry(source.host.as_ref().map(|host| &host.name)).or_default().push((id, source));
    }
    let named = by_host.iter().flat_map(|(host, alike)| {
        alike.iter().map(move |(id, source)| {
            let file = source.files.first().map_or("", String::as_str);
            let origin = match host {
                Some(host) if alike.len() == 1 => format!("on {host}"),
                Some(host) => format!("in {file} on {host}"),
                None => format!("in {file}"),
            };
            (*id, origin)
        })
    });
    named.collect()
}

/// For the few values of an enum.
fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.fold(Vec::new(), |mut seen, value| {
        if !seen.contains(&value) {
            seen.push(value);
        }
        seen
    })
}

fn group(model: &Model, key: GroupKey, mut members: Vec<(TrackId, &Track)>) -> Group {
    members
        .sort_by_key(|&(id, track)| (owner_order(model, track.owner), kind_order(track.kind), id));
    let owners = members.chunk_by(|a, b| a.1.owner == b.1.owner);
    let owner_count = owners.clone().count();
    let infos = owners.flat_map(|tracks| tracks.iter().enumerate());
    let tracks =
        infos.map(|(place, &(id, track))| track_info(model, id, track, place == 0)).collect();
    let (source, (name, detail), recorded) = match key {
        GroupKey::Tree(source) => {
            let is_git = members.iter().all(|(_, track)| &model.strings[track.name] == TREE_TRACK);
            (source, (if is_git { "Git" } else { "Processes" }.into(), String::new()), false)
        }
        GroupKey::Cpus(source) => (source, ("CPUs".into(), owner_count.to_string()), false),
        GroupKey::Machine(source) => {
            (source, naming::owner_parts(model, Owner::Machine(source)), false)
        }
        GroupKey::Process(id) => {
            let process = &model.tasks[id];
            (process.source, naming::owner_parts(model, Owner::Process(id)), process.is_target)
        }
    };
    Group { key, source, name, detail, open: owner_count <= MAX_OPEN_CPUS, recorded, tracks }
}

fn track_info(model: &Model, id: TrackId, track: &Track, is_first: bool) -> TrackInfo {
    let leads = is_first && matches!(track.owner, Owner::Thread(_) | Owner::Cpu(_));
    let own_name = model.strings[track.name].to_owned();
    let (name, detail) = match naming::owner_parts(model, track.owner) {
        _ if !leads => (own_name, String::new()),
        parts if matches!(track.kind, TrackKind::Cpu | TrackKind::ThreadStates) => parts,
        // That they are spans is plain to see.
        parts if own_name == "Spans" => parts,
        (name, number) if number.is_empty() => (name, own_name),
        (name, number) => (name, format!("{number} · {own_name}")),
    };
    TrackInfo {
        id,
        kind: track.kind,
        owner: track.owner,
        owner_name: naming::owner_name(model, track.owner),
        leads,
        name,
        detail,
        depth: track.lanes().len() as u32,
        tint: if let Owner::Thread(thread) = track.owner {
            Some(naming::thread_tint(model, thread))
        } else {
            None
        },
        unit: naming::unit_name(track.kind).into(),
        is_flat: matches!(track.kind, TrackKind::Counter { .. }) && is_flat(track),
        prefers_rate: matches!(track.kind, TrackKind::Counter { cumulative: true, .. })
            && track.lane().len() > 2,
    }
}

fn is_flat(counter: &Track) -> bool {
    let totals = counter.lane().totals(TimeRange::ALL);
    totals.max - totals.min <= FLAT_SHARE * totals.max.abs()
}

/// A process's main thread, its other threads as they appeared, and then its own tracks.
fn owner_order(model: &Model, owner: Owner) -> (u8, u32) {
    match owner {
        Owner::Thread(thread) => {
            (u8::from(model.tasks[thread].tid != model.tasks.process_of(thread).pid), thread.0)
        }
        Owner::Cpu(cpu) => (0, model.cpus[cpu].number),
        Owner::Process(_) | Owner::Machine(_) => (2, 0),
    }
}

fn kind_order(kind: TrackKind) -> u8 {
    match kind {
        TrackKind::Cpu | TrackKind::ThreadStates => 0,
        TrackKind::Samples => 1,
        TrackKind::Spans => 2,
        TrackKind::Instants => 3,
        TrackKind::Counter { .. } => 4,
    }
}
