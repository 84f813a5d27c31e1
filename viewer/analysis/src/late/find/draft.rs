//! Explains the candidates of one report, a slice of work at a time, and lists the incidents.

use ringscope_model::Model;
use rustc_hash::FxHashMap;

use super::cache::ExplanationCache;
use super::stalls::StallWatch;
use super::victims::{Section, Victims};
use super::{merge, patterns};
use crate::evidence::ThreadRole;
use crate::late::candidate::{Anomaly, Candidate};
use crate::late::explain::{Explanation, Walker, describe};
use crate::late::{Incident, IncidentKind, Options, Pattern};

/// For each incident that may be listed, so many candidates are explained whatever that costs,
/// until there are enough.
const TRIES_FOR_EACH: usize = 2;

/// Of the like threads that stall at one moment, one may be the others' cause.
const TRIES_FOR_A_MOMENT: usize = 3;

/// Further ones are explained for their patterns, until that has cost this many lookups, and one
/// more for every `ROWS_FOR_A_LOOKUP` rows that the search has read.
const PATTERN_WORK: u64 = 200_000;
const ROWS_FOR_A_LOOKUP: u64 = 2;

/// What a candidate costs beside its walk, counted in lookups.
const CANDIDATE_WORK: u64 = 100;

pub(super) struct Draft {
    /// The next is last.
    waiting: Vec<Candidate>,
    explained: Vec<Explanation>,
    /// The stalls among those, by their thread's role.
    stalls: FxHashMap<ThreadRole, Vec<Candidate>>,
    unexplained: Vec<Candidate>,
    max_incidents: usize,
    tries_left: usize,
    work_allowed: u64,
    /// The lookups that explaining has taken so far, and the same with those that the cache saved.
    work: u64,
    counted_work: u64,
}

impl Draft {
    /// `candidates` are longest first.
    pub fn new(model: &Model, candidates: Vec<Candidate>, max_incidents: usize, rows: u64) -> Self {
        // Each kind and role takes its turn, so that a crowd of one cannot hide another.
        let mut counts: FxHashMap<_, usize> = FxHashMap::default();
        let with_turn = candidates.into_iter().map(|it| {
            let count = counts
                .entry((ThreadRole::of(model, it.thread), it.kind(), it.label()))
                .or_default();
            *count += 1;
            (*count, it)
        });
        let mut waiting: Vec<_> = with_turn.collect();
        waiting.sort_by_key(|&(turn, it)| (turn, it.rank()));
        Self {
            waiting: waiting.into_iter().rev().map(|(_, candidate)| candidate).collect(),
            explained: Vec::new(),
            stalls: FxHashMap::default(),
            unexplained: Vec::new(),
            max_incidents,
            tries_left: max_incidents.saturating_mul(TRIES_FOR_EACH),
            work_allowed: PATTERN_WORK + rows / ROWS_FOR_A_LOOKUP,
            work: 0,
            counted_work: 0,
        }
    }

    /// Returns whether it was done within `max_work` lookups.
    pub fn explain(
        &mut self,
        model: &Model,
        (victims, stalls): (&Victims<'_>, &StallWatch),
        mut cache: Option<&mut ExplanationCache>,
        max_work: u64,
    ) -> bool {
        let (mut walker, start) = (Walker::after(model, self.work), self.work);
        while let Some(about) = self.waiting.pop() {
            if !self.admit(model, victims, about) {
                continue;
            }
            let explanation = match &mut cache {
                Some(cache) => cache.explain(&mut walker, about),
                None => Explanation::new(&mut walker, about),
            };
            self.counted_work += explanation.work + CANDIDATE_WORK;
            let is_incident = match about.anomaly {
                Anomaly::LongWait { .. } => stalls.was_held_up(model, &explanation),
                _ => !victims.is_idling(&explanation),
            };
            if is_incident && about.kind() == IncidentKind::Stall {
                self.stalls.entry(ThreadRole::of(model, about.thread)).or_default().push(about);
            }
            self.explained.extend(is_incident.then_some(explanation));
            self.work = walker.work();
            if self.work - start > max_work {
                return false;
            }
        }
        true
    }

    fn admit(&mut self, model: &Model, victims: &Victims<'_>, about: Candidate) -> bool {
        let is_stall = about.kind() == IncidentKind::Stall;
        if victims.section(&about) != Section::Target {
            return true;
        }
        let has_enough = self.tries_left == 0 || self.explained.len() >= self.max_incidents;
        if has_enough && self.counted_work > self.work_allowed {
            // Only its explanation shows whether a long wait was a stall.
            self.unexplained.extend((!is_stall).then_some(about));
            return false;
        }
        // All clients of a server that stalls wait together.
        let alike = is_stall.then(|| self.stalls.get(&ThreadRole::of(model, about.thread)));
        let together = alike.flatten().into_iter().flatten().filter(|other| other.covers(&about));
        if together.count() >= TRIES_FOR_A_MOMENT {
            return false;
        }
        self.tries_left = self.tries_left.saturating_sub(1);
        true
    }

    /// The incident that will be listed first, once no candidate that waits could come before it.
    pub fn worst(
        &self,
        model: &Model,
        victims: &Victims<'_>,
        options: &Options,
    ) -> Option<Incident> {
        let order = |about: &Candidate| (victims.section(about), about.rank());
        let worst = self.explained.iter().min_by_key(|it| order(&it.about))?;
        if self.waiting.iter().any(|it| order(it) < order(&worst.about)) {
            return None;
        }
        let of_moment = self.explained.iter().filter(|it| worst.about.covers(&it.about));
        let of_moment = merge::keep_outermost(of_moment.cloned().collect());
        Some(describe(
            model,
            of_moment.iter().min_by_key(|it| order(&it.about))?,
            options.max_causes,
        ))
    }

    /// The worst of each pattern are listed before the second of any.
    pub fn finish(
        self,
        model: &Model,
        victims: &Victims<'_>,
        Options { max_incidents, max_causes, .. }: &Options,
    ) -> (Vec<Incident>, Vec<Pattern>) {
        let mut explained = merge::keep_outermost(self.explained);
        explained.sort_by_cached_key(|it| (victims.section(&it.about), it.about.rank()));
        let groups = patterns::group(model, &explained, &self.unexplained);
        let mut listed: Vec<(bool, usize, usize)> = Vec::new();
        for (pattern, group) in groups.iter().enumerate() {
            let members = group.members.iter().enumerate();
            listed.extend(members.map(|(place, &index)| (place > 0, index, pattern)));
        }
        listed.sort_unstable();
        let mut room = 0..*max_incidents;
        listed.retain(|&(_, index, _)| {
            victims.section(&explained[index].about) == Section::Deadlines || room.next().is_some()
        });
        listed.sort_unstable_by_key(|&(_, index, _)| index);
        let incidents = listed.into_iter().map(|(_, index, pattern)| Incident {
            pattern: Some(pattern),
            ..describe(model, &explained[index], *max_causes)
        });
        (incidents.collect(), groups.iter().map(|group| group.describe(model)).collect())
    }
}
