//! Groups like incidents, before any is left out of the list.

use std::cmp::Reverse;

use ringscope_model::{LabelId, Model, StackId};
use rustc_hash::FxHashMap;

use crate::evidence::mechanisms::running::busiest_function;
use crate::evidence::{Mechanism, Resource, Share, ThreadRole, function_names, waiting_function};
use crate::late::candidate::Candidate;
use crate::late::explain::{Explanation, pattern_text};
use crate::late::{IncidentKind, Pattern};

#[derive(PartialEq, Eq, Hash)]
struct Key {
    victim: ThreadRole,
    kind: IncidentKind,
    span: Option<LabelId>,
    root: Option<(&'static Mechanism, Resource, Option<ThreadRole>)>,
}

pub(super) struct Group<'a> {
    /// Indices of the explanations, in their order.
    pub members: Vec<usize>,
    worst: (&'a Candidate, &'a [Share]),
    /// Of its first incident.
    place: Option<Place<'a>>,
    count: u64,
    total_ns: i64,
}

/// The costliest first.
pub(super) fn group<'a>(
    model: &'a Model,
    explained: &'a [Explanation],
    unexplained: &'a [Candidate],
) -> Vec<Group<'a>> {
    let explained =
        explained.iter().enumerate().map(|(index, it)| (Some(index), &it.about, &it.shares[..]));
    let mut groups: FxHashMap<Key, Vec<Group<'a>>> = FxHashMap::default();
    for (index, about, shares) in explained.chain(unexplained.iter().map(|it| (None, it, &[][..])))
    {
        let root = shares.first().map(|share| {
            let culprit = share.culprit().map(|thread| ThreadRole::of(model, thread));
            (share.cause.mechanism, share.cause.resource, culprit)
        });
        let victim = ThreadRole::of(model, about.thread);
        let key = Key { victim, kind: about.kind(), span: about.label(), root };
        let place = shares.first().and_then(|root| Place::of(model, root));
        let fits =
            |group: &Group<'_>| group.place.zip(place).is_none_or(|(a, b)| a.is_like(b, model));
        let alike = groups.entry(key).or_default();
        let position = alike.iter().position(fits).unwrap_or_else(|| {
            let worst = (about, shares);
            alike.push(Group { members: Vec::new(), worst, place, count: 0, total_ns: 0 });
            alike.len() - 1
        });
        let group = &mut alike[position];
        group.members.extend(index);
        group.count += 1;
        group.total_ns = group.total_ns.saturating_add(about.len_ns());
        if about.rank() < group.worst.0.rank() {
            group.worst = (about, shares);
        }
    }
    let mut groups: Vec<_> = groups.into_values().flatten().collect();
    groups.sort_by_key(|group| {
        (Reverse(group.total_ns), group.worst.0.rank(), group.members.first().copied())
    });
    groups
}

impl Group<'_> {
    pub fn describe(&self, model: &Model) -> Pattern {
        let (about, shares) = self.worst;
        let text = pattern_text(model, about, shares);
        Pattern { text, count: self.count, total_ns: self.total_ns, worst_ns: about.len_ns() }
    }
}

/// Where a root cause ran or waited.
#[derive(Clone, Copy)]
struct Place<'a> {
    function: &'a str,
    samples: &'a [(StackId, u64)],
}

impl<'a> Place<'a> {
    fn of(model: &'a Model, root: &'a Share) -> Option<Self> {
        let function =
            busiest_function(model, &root.samples).or(waiting_function(model, root.cause.stack));
        Some(Self { function: function?, samples: &root.samples })
    }

    /// By chance, the same work is busiest in a callee or in its caller.
    fn is_like(self, other: Self, model: &Model) -> bool {
        self.function == other.function
            || (self.is_often_in(model, other.function) && other.is_often_in(model, self.function))
    }

    fn is_often_in(self, model: &Model, function: &str) -> bool {
        let has = |stack| function_names(model, stack).any(|name| name == function);
        let all: u64 = self.samples.iter().map(|(_, count)| count).sum();
        let inside = self.samples.iter().filter(|(stack, _)| has(*stack)).map(|(_, count)| count);
        inside.sum::<u64>() > all / 4
    }
}
