//! Groups like incidents, before any is left out of the list.

use std::cmp::Reverse;

use ringscope_model::{LabelId, Model};
use rustc_hash::FxHashMap;

use crate::evidence::{Mechanism, Resource, Share, ThreadRole};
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
    count: u64,
    total_ns: i64,
}

/// The costliest first.
pub(super) fn group<'a>(
    model: &Model,
    explained: &'a [Explanation],
    unexplained: &'a [Candidate],
) -> Vec<Group<'a>> {
    let explained =
        explained.iter().enumerate().map(|(index, it)| (Some(index), &it.about, &it.shares[..]));
    let mut groups: FxHashMap<Key, Group<'a>> = FxHashMap::default();
    for (index, about, shares) in explained.chain(unexplained.iter().map(|it| (None, it, &[][..])))
    {
        let root = shares.first().map(|share| {
            let culprit = share.culprit().map(|thread| ThreadRole::of(model, thread));
            (share.cause.mechanism, share.cause.resource, culprit)
        });
        let victim = ThreadRole::of(model, about.thread);
        let key = Key { victim, kind: about.kind(), span: about.label(), root };
        let new = || Group { members: Vec::new(), worst: (about, shares), count: 0, total_ns: 0 };
        let group = groups.entry(key).or_insert_with(new);
        group.members.extend(index);
        group.count += 1;
        group.total_ns = group.total_ns.saturating_add(about.len_ns());
        if about.rank() < group.worst.0.rank() {
            group.worst = (about, shares);
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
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
