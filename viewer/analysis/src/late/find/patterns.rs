//! Groups like incidents, before any is left out of the list.

use std::cmp::Reverse;

use ringscope_model::{LabelId, Model};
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
    /// Where the root cause of its first incident ran or waited.
    function: Option<&'a str>,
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
        let function = shares.first().and_then(|root| {
            busiest_function(model, &root.samples).or(waiting_function(model, root.cause.stack))
        });
        let fits = |group: &Group<'_>| match (group.function, function) {
            (Some(theirs), Some(own)) => theirs == own || is_often_in(model, &shares[0], theirs),
            _ => true,
        };
        let alike = groups.entry(key).or_default();
        let place = alike.iter().position(fits).unwrap_or_else(|| {
            let worst = (about, shares);
            alike.push(Group { members: Vec::new(), worst, function, count: 0, total_ns: 0 });
            alike.len() - 1
        });
        let group = &mut alike[place];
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

/// In a quarter of its samples. By chance, the same work is busiest in a callee or in its caller.
fn is_often_in(model: &Model, share: &Share, function: &str) -> bool {
    let has = |stack| function_names(model, stack).any(|name| name == function);
    let all: u64 = share.samples.iter().map(|(_, count)| count).sum();
    let inside = share.samples.iter().filter(|(stack, _)| has(*stack)).map(|(_, count)| count);
    inside.sum::<u64>() > all / 4
}

impl Group<'_> {
    pub fn describe(&self, model: &Model) -> Pattern {
        let (about, shares) = self.worst;
        let text = pattern_text(model, about, shares);
        Pattern { text, count: self.count, total_ns: self.total_ns, worst_ns: about.len_ns() }
    }
}
