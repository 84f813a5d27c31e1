//! Joins the phrases of the causes into a sentence.

use std::cmp::Reverse;

use ringscope_model::{Model, ThreadId};

use crate::evidence::mechanisms::woken::BY_THREAD;
use crate::evidence::{Cause, CauseKind, Chain, Phrase, Share};
use crate::words;

/// A sentence names this many causes.
const MAX_NAMED: usize = 3;

/// Of a long chain, this many links are told at each end. Those between have only their threads told.
const END_LINKS: usize = 2;

/// It leaves out what is less than one part in this many.
const NEGLIGIBLE: i64 = 25;

/// It sums up what it left out, if that is more than one part in this many.
const NOTICEABLE: i64 = 10;

/// The shares that one phrase tells together, largest first.
pub(super) fn groups(shares: &[Share]) -> Vec<Vec<&Share>> {
    let mut groups: Vec<Vec<&Share>> = Vec::new();
    let mut index_of = rustc_hash::FxHashMap::default();
    for share in shares {
        let has_rivals =
            matches!(share.kind(), CauseKind::Preempted | CauseKind::Irq | CauseKind::Softirq);
        let Cause { mechanism, resource, holder, .. } = share.cause;
        let key = (mechanism, share.subject(), (!has_rivals).then_some((resource, holder)));
        let index = *index_of.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(share);
    }
    groups.sort_by_key(|group| Reverse(sum(group)));
    groups
}

/// "2.9 ms preempted by a and b on CPU 1, 300 µs running"
pub(super) fn causes(
    model: &Model,
    groups: &[Vec<&Share>],
    total_ns: i64,
    phrase: impl Fn(&[&Share]) -> String,
) -> String {
    let named = groups.iter().take(MAX_NAMED).enumerate();
    let named =
        named.take_while(|(index, group)| *index == 0 || sum(group) >= total_ns / NEGLIGIBLE);
    let (mut told, mut rest_ns) = (Vec::<(String, i64)>::new(), total_ns);
    for (index, group) in named {
        rest_ns -= sum(group);
        // A long chain is told once.
        let (chain, subject) = (&group[0].chain, group[0].subject());
        let is_told =
            chain.links.len() > 1 && groups[..index].iter().any(|it| it[0].subject() == subject);
        let text = match is_told {
            true => format!(
                "with {} {}",
                holder_name(model, chain, subject),
                from_link(model, group, chain.links.len())
            ),
            false => phrase(group),
        };
        match told.iter_mut().find(|(known, _)| *known == text) {
            Some((_, ns)) => *ns += sum(group),
            None => told.push((text, sum(group))),
        }
    }
    let mut parts: Vec<String> =
        told.iter().map(|(text, ns)| format!("{} {text}", words::duration(*ns))).collect();
    if rest_ns > total_ns / NOTICEABLE {
        parts.push(format!("{} in smaller causes", words::duration(rest_ns)));
    }
    parts.join(if parts.iter().any(|part| part.contains(',')) { "; " } else { ", " })
}

/// Words that follow a duration, for shares of one kind that befell one thread, largest first.
pub(super) fn phrase(model: &Model, group: &[&Share]) -> String {
    from_link(model, group, 0)
}

/// The same, from the thread on that the victim waited for.
pub(super) fn of_peer(model: &Model, group: &[&Share]) -> String {
    match group[0].chain.links.len() {
        0 => format!("done, with its waiter {}", phrase(model, group)),
        _ => from_link(model, group, 1),
    }
}

/// Only what the victim did itself.
pub(super) fn own_wait(model: &Model, group: &[&Share]) -> String {
    let chain = &group[0].chain;
    let first = links(model, chain, &chain.links[..chain.links.len().min(1)]).pop();
    first.unwrap_or_else(|| phrase(model, group))
}

/// A phrase for each link of the chain, and one for its end.
pub(super) fn each_step(model: &Model, share: &Share) -> Vec<String> {
    let chain = &share.chain;
    let waits = chain.links.chunks(1).flat_map(|link| links(model, chain, link));
    waits.chain([from_link(model, &[share], chain.links.len())]).collect()
}

fn from_link(model: &Model, group: &[&Share], first: usize) -> String {
    let (cause, chain) = (&group[0].cause, &group[0].chain);
    let holder = cause.holder.map(|holder| holder_name(model, chain, holder));
    let last = Phrase { model, cause, shares: group, holder };
    let state = (cause.mechanism.describe)(&last);
    let is = if group[0].kind() == CauseKind::Unknown { "whose state is" } else { "which was" };
    match links(model, chain, &chain.links[first..]).join(", which was ").as_str() {
        "" => state,
        links => format!("{links}, {is} {state}"),
    }
}

fn links(model: &Model, chain: &Chain, mut rest: &[Cause]) -> Vec<String> {
    let is_one = |a: &Cause, b: &Cause| a.mechanism == b.mechanism && a.mechanism.is_transitive;
    let mut lengths: Vec<usize> = rest.chunk_by(is_one).map(<[_]>::len).collect();
    if lengths.len() > 2 * END_LINKS {
        let middle = lengths.drain(END_LINKS..lengths.len() - END_LINKS).sum();
        lengths.insert(END_LINKS, middle);
    }
    let describe = |length| {
        let run = rest.split_off(..length).expect("the lengths add up");
        let holders = run.iter().filter_map(|link| link.holder);
        let mut names: Vec<_> = holders.map(|it| holder_name(model, chain, it)).collect();
        let holder = names.pop().map(|last| last + &through(&names));
        let phrase = Phrase { model, cause: &run[0], shares: &[], holder };
        let is_alike = run.windows(2).all(|pair| is_one(&pair[0], &pair[1]));
        (if is_alike { run[0].mechanism } else { &BY_THREAD }.describe)(&phrase)
    };
    lengths.into_iter().map(describe).collect()
}

fn through(names: &[String]) -> String {
    match names {
        [] => String::new(),
        [first, _, _, _, ..] => format!(" (through {first} and {} others)", names.len() - 1),
        _ => format!(" (through {})", words::list(names)),
    }
}

/// With its tid if an earlier thread of the chain has the same name, or else with its program if
/// that is new.
pub(super) fn holder_name(model: &Model, chain: &Chain, holder: ThreadId) -> String {
    let mut earlier =
        [chain.victim].into_iter().chain(chain.holders()).take_while(|&it| it != holder);
    let name = words::task(model, holder);
    let (process, program) =
        (model.tasks[holder].process, &model.strings[model.tasks.process_of(holder).name]);
    if earlier.clone().any(|it| model.thread_name(it) == name) {
        format!("{name} {}", model.tasks[holder].tid)
    } else if !["", &name].contains(&program)
        && !model.tasks.process_of(holder).is_recorder
        && earlier.all(|it| model.tasks[it].process != process)
        && model.tasks[holder].tid != model.tasks.process_of(holder).pid
    {
        format!("{name} of {program}")
    } else {
        name
    }
}

fn sum(group: &[&Share]) -> i64 {
    group.iter().map(|share| share.ns).sum()
}
