//! Watches spans for those that miss a deadline or take far longer than is usual for their name.

use ringscope_model::store::{Class, Row};
use ringscope_model::{Id, LabelId, LabelKind, Model, ThreadId};

use super::worst::{Longest, Score};
use crate::late::Deadline;
use crate::late::candidate::{Anomaly, Candidate};
use crate::late::explain::is_hook;

/// A span is slow only if it takes this much longer than usual.
const MIN_EXCESS_NS: i64 = 2_000_000;

/// A Git hook is slow from this long on, if it also takes a fifth of its command's time.
const MIN_HOOK_NS: i64 = 80_000_000;

/// With fewer spans of a name, nothing is usual yet.
const MIN_SPANS: usize = 5;

/// The durations that are kept of each name, as a random sample.
const SAMPLE_SIZE: usize = 255;

#[derive(Default)]
pub(super) struct SpanWatch {
    /// By label.
    names: Vec<Option<Box<Name>>>,
    random: u64,
}

struct Name {
    count: u64,
    sample: Vec<i64>,
    longest: Longest,
    /// The index and the limit of each deadline that names it.
    deadlines: Vec<(usize, i64)>,
}

impl SpanWatch {
    #[inline]
    pub fn take(
        &mut self,
        model: &Model,
        thread: ThreadId,
        row: Row,
        deadlines: &[Deadline],
        scores: &mut [Score],
    ) {
        let Some(label) = row.label() else { return };
        if self.names.len() <= label.index() {
            self.names.resize_with(label.index() + 1, || None);
        }
        let name =
            self.names[label.index()].get_or_insert_with(|| Name::new(model, label, deadlines));
        let (range, is_whole) = (row.range(), row.class != Class::Unclosed);
        for &(index, limit_ns) in &name.deadlines {
            let anomaly =
                Anomaly::Deadline { label: Some(label), limit_ns, details: row.details() };
            scores[index].check(Candidate { thread, range, anomaly }, is_whole);
        }
        if !is_whole {
            return;
        }
        name.count += 1;
        if name.sample.len() < SAMPLE_SIZE {
            name.sample.push(row.len_ns());
        } else {
            // Knuth's linear congruential generator: the same input gives the same findings.
            self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let slot = (u128::from(self.random) * u128::from(name.count)) >> 64;
            if slot < SAMPLE_SIZE as u128 {
                name.sample[slot as usize] = row.len_ns();
            }
        }
        if row.len_ns() >= MIN_EXCESS_NS {
            name.longest.add(Candidate {
                thread,
                range,
                anomaly: Anomaly::Slow { label, usual_ns: 0, details: row.details() },
            });
        }
    }

    pub fn conclude(&self, model: &Model, candidates: &mut Vec<Candidate>) {
        for (index, name) in self.names.iter().enumerate() {
            let label = LabelId::from_index(index);
            let Some(name) = name else { continue };
            let longest = name.longest.longest();
            if is_hook(model, label) {
                let is_slow = |hook: &&Candidate| {
                    hook.len_ns()
                        >= MIN_HOOK_NS
                            .max(model.tasks[hook.thread].life_in(model.range()).len_ns() / 5)
                };
                candidates.extend(
                    longest
                        .iter()
                        .filter(is_slow)
                        .map(|&hook| Candidate { anomaly: Anomaly::Hook { label }, ..hook }),
                );
            }
            let is_judged = matches!(
                model.labels[label].kind,
                LabelKind::Region | LabelKind::Function | LabelKind::Process
            );
            if longest.is_empty() || name.sample.len() < MIN_SPANS || !is_judged {
                continue;
            }
            let (usual_ns, slow_ns) = name.usual_and_slow_ns();
            let slow = longest.into_iter().filter(|candidate| candidate.len_ns() >= slow_ns);
            candidates.extend(slow.map(|candidate| Candidate {
                anomaly: Anomaly::Slow { label, usual_ns, details: candidate.details() },
                ..candidate
            }));
        }
    }
}

impl Name {
    fn new(model: &Model, label: LabelId, deadlines: &[Deadline]) -> Box<Self> {
        let named =
            deadlines.iter().enumerate().filter(|(_, deadline)| deadline.names_label(model, label));
        let deadlines = named.map(|(index, deadline)| (index, deadline.limit_ns)).collect();
        Box::new(Self { count: 0, sample: Vec::new(), longest: Longest::default(), deadlines })
    }

    /// The median, and Tukey's far fence on a logarithmic scale: the more a name's durations vary,
    /// the longer one must be to stand out.
    fn usual_and_slow_ns(&self) -> (i64, i64) {
        let mut sorted = self.sample.clone();
        sorted.sort_unstable();
        let [low, median, high] = [1, 2, 3].map(|quarter| sorted[(sorted.len() - 1) * quarter / 4]);
        let spread = high as f64 / low.max(1) as f64;
        let fence_ns = (high as f64 * spread.powi(3).max(3.0)) as i64;
        (median, fence_ns.max(median.saturating_add(MIN_EXCESS_NS)))
    }
}
