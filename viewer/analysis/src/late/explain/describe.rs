//! Puts an explanation in words. Nothing is merged, ranked or left out after this.

use std::cmp::Reverse;

use ringscope_model::time::TimeRange;
use ringscope_model::{CodeKind, Model, StackId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::explanation::Explanation;
use super::headline::text;
use super::remarks::{is_recorder, remarks};
use super::sentence;
use super::walk::Walker;
use crate::evidence::{CauseKind, Resource, Share, function_names, kernel_depth};
use crate::late::candidate::Candidate;
use crate::late::{ChainStep, DescribedCause, HotStack, Incident, IncidentKind, Task};
use crate::words;

const MAX_STACKS: usize = 3;
const MAX_OTHER_VICTIMS: usize = 3;

/// Where `thread`'s time went during `range`, which is on the timeline's clock.
pub fn explain(model: &Model, thread: ThreadId, range: TimeRange) -> Incident {
    explain_as(model, thread, range, (IncidentKind::Selection, None))
}

/// The same for a stretch that was found to be an incident, with its kind and its expected length.
/// A part of a recording no longer shows what is usual.
pub fn explain_as(
    model: &Model,
    thread: ThreadId,
    range: TimeRange,
    verdict: (IncidentKind, Option<i64>),
) -> Incident {
    let about =
        Candidate::with_verdict(model, thread, TimeRange::new(range.start, range.end), verdict);
    describe(model, &Explanation::new(&mut Walker::new(model), about), usize::MAX)
}

pub(in crate::late) fn describe(
    model: &Model,
    explanation: &Explanation,
    max_causes: usize,
) -> Incident {
    let Explanation { about, shares, .. } = explanation;
    let Candidate { thread, range, .. } = *about;
    let groups = sentence::groups(shares);
    let mut remarks = remarks(model, about.kind(), shares);
    remarks.notes.splice(..0, other_victims(model, explanation));
    Incident {
        kind: about.kind(),
        pid: model.tasks.process_of(thread).pid,
        tid: model.tasks[thread].tid,
        name: words::thread(model, thread),
        span: about.label().map(|label| model.full_label_name(label)),
        start_ns: range.start - model.range().start,
        duration_ns: range.len_ns(),
        unfinished: about.is_unfinished(model),
        expected_ns: about.expected_ns(),
        text: text(model, about, &groups),
        main_cause: groups.first().map(|group| sentence::phrase(model, group)),
        causes: shares.iter().take(max_causes).map(|share| describe_share(model, share)).collect(),
        priority_inversion: remarks.priority_inversion,
        notes: remarks.notes,
        advice: remarks.advice,
        pattern: None,
        target: model.tasks.process_of(thread).is_target
            || (about.kind() == IncidentKind::Stall
                && model.tasks.processes().values().any(|it| it.is_target)),
        thread,
    }
}

/// Those that are no part of its chains, and so would go untold.
fn other_victims(model: &Model, explanation: &Explanation) -> Option<String> {
    let mut told: FxHashSet<_> =
        explanation.shares.iter().flat_map(|it| it.chain.holders()).collect();
    told.insert(explanation.about.thread);
    let others: Vec<_> = explanation.others.iter().filter(|it| told.insert(it.thread)).collect();
    let named = |it: &&Candidate| {
        let (name, tid) = (words::thread(model, it.thread), model.tasks[it.thread].tid);
        format!("{name} {tid} for {}", words::duration(it.len_ns()))
    };
    let mut items: Vec<_> = others.iter().take(MAX_OTHER_VICTIMS).map(named).collect();
    items.extend((others.len() > items.len()).then(|| "others".to_owned()));
    (!items.is_empty()).then(|| format!("The same cause also held up {}.", words::list(&items)))
}

pub(in crate::late) fn describe_share(model: &Model, share: &Share) -> DescribedCause {
    let cause = &share.cause;
    let resource = cause.resource_name(model).map(str::to_owned);
    let holder = cause.holder.or(share.chain.holders().last());
    DescribedCause {
        kind: share.kind(),
        name: name(model, share),
        tid: share.culprit().map(|thread| model.tasks[thread].tid),
        ns: share.ns,
        text: sentence::phrase(model, &[share]),
        reason: (share.kind() != CauseKind::Unknown).then(|| cause.mechanism.reason.to_owned()),
        resource: resource.or_else(|| {
            let mut links = share.chain.links.iter().rev();
            links.find_map(|link| link.resource_name(model)).map(str::to_owned)
        }),
        holder: holder.map(|thread| Task::new(model, thread)),
        syscall: cause.syscall_name(model).map(str::to_owned),
        priority: share.priority,
        cpus: share.cpus.clone(),
        chain: share.chain.holders().map(|thread| Task::new(model, thread)).collect(),
        steps: steps(model, share),
        recorder: is_recorder(model, share),
        stacks: stacks(model, share),
        thread: share.culprit(),
    }
}

fn name(model: &Model, share: &Share) -> String {
    match (share.culprit(), share.cause.resource, share.cause.device) {
        (Some(thread), ..) => words::thread(model, thread),
        (_, Resource::Interrupt(label), _) => model.label_name(label).to_owned(),
        (.., Some(device)) => words::disk(device),
        _ => share.cause.mechanism.reason.to_owned(),
    }
}

/// Nothing for a cause that befell the victim itself.
fn steps(model: &Model, share: &Share) -> Vec<ChainStep> {
    let chain = &share.chain;
    if chain.links.is_empty() {
        return Vec::new();
    }
    let threads = [chain.victim].into_iter().chain(chain.holders());
    let stacks = chain.links.iter().map(|link| named(model, link.stack, 0)).chain([None]);
    let steps = threads.zip(sentence::each_step(model, share)).zip(stacks);
    steps
        .map(|((thread, text), stack)| ChainStep { task: Task::new(model, thread), text, stack })
        .collect()
}

/// Where the thread waited, or its hottest stacks. Those that differ only in lines count as one.
fn stacks(model: &Model, share: &Share) -> Vec<HotStack> {
    let mut by_names: FxHashMap<Vec<&str>, (u64, StackId)> = FxHashMap::default();
    for &(stack, samples) in share.samples.iter().chain([&(share.cause.stack, 0)]) {
        by_names.entry(function_names(model, stack).collect()).or_insert((0, stack)).0 += samples;
    }
    let mut hottest: Vec<_> = by_names.into_iter().collect();
    hottest.sort_unstable_by(|a, b| (Reverse(a.1.0), &a.0).cmp(&(Reverse(b.1.0), &b.0)));
    let stacks =
        hottest.into_iter().filter_map(|(_, (samples, stack))| named(model, stack, samples));
    stacks.take(MAX_STACKS).collect()
}

fn named(model: &Model, stack: StackId, samples: u64) -> Option<HotStack> {
    (stack != StackId::EMPTY).then(|| HotStack {
        samples,
        frames: function_names(model, stack).map(str::to_owned).collect(),
        kernel_frames: kernel_depth(model, stack),
        first_hosted_frame: (model.stacks.walk(stack))
            .position(|it| model.stacks.functions()[it.function].kind == CodeKind::Jit),
    })
}
