//! Weights by function, by caller and callee, and by source line.

use std::cmp::Reverse;
use std::hash::Hash;

use ringscope_model::{CodeKind, Frame, FunctionId, StrId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Paths, python};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionWeight {
    pub function: FunctionId,
    /// Of the samples in its own code, with all that was inlined into it, as in perf.
    pub self_weight: u64,
    /// Of the stacks that hold it, however often.
    pub total: u64,
}

/// Each with the weight of the stacks that hold that call, heaviest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Neighbours {
    pub callers: Vec<(FunctionId, u64)>,
    pub callees: Vec<(FunctionId, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineWeight {
    pub function: FunctionId,
    pub file: StrId,
    pub line: u32,
    pub self_weight: u64,
    pub total: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub self_weight: u64,
    pub total: u64,
    /// The last path that was added, so that recursion counts once.
    path: usize,
}

impl Paths<'_> {
    /// The highest total first.
    pub fn functions(&self) -> Vec<FunctionWeight> {
        let functions = self.stacks.functions();
        let mut rows: Vec<FunctionWeight> = self
            .sum_by(
                |path| self.python_caller(path).unwrap_or_else(|| innermost_call(path)),
                |path, at| Some(path[at].function),
            )
            .filter(|&(function, _)| functions[function].kind != CodeKind::Marker)
            .map(|(function, Sum { self_weight, total, .. })| FunctionWeight {
                function,
                self_weight,
                total,
            })
            .collect();
        rows.sort_unstable_by_key(|row| {
            (Reverse((row.total, row.self_weight)), self.name(row.function), row.function)
        });
        rows
    }

    pub fn neighbours(&self, function: FunctionId) -> Neighbours {
        let beside = |step: isize| {
            let sums = self.sum_by(innermost_call, |path, at| {
                let other = path.get(at.checked_add_signed(step)?)?;
                (path[at].function == function).then_some(other.function)
            });
            let mut rows: Vec<_> = sums.map(|(other, sum)| (other, sum.total)).collect();
            rows.sort_unstable_by_key(|&(other, total)| (Reverse(total), self.name(other), other));
            rows
        };
        Neighbours { callers: beside(-1), callees: beside(1) }
    }

    /// The highest own weight first. Line 0 stands for all of a function's code that has no line, so
    /// the own weights add up to the whole.
    pub fn lines(&self) -> Vec<LineWeight> {
        let mut rows: Vec<LineWeight> = self
            .sum_by(
                |path| self.line_owner(path),
                |path, at| Some((path[at].function, path[at].file, path[at].line)),
            )
            .filter(|((.., line), sum)| *line != 0 || sum.self_weight > 0)
            .map(|((function, file, line), Sum { self_weight, total, .. })| LineWeight {
                function,
                file,
                line,
                self_weight,
                total,
            })
            .collect();
        rows.sort_unstable_by_key(|row| {
            (Reverse((row.self_weight, row.total)), row.function, row.file, row.line)
        });
        rows
    }

    /// The index of the frame whose line has the path as its own weight.
    pub(super) fn line_owner(&self, path: &[&Frame]) -> usize {
        self.python_caller(path).unwrap_or(path.len() - 1)
    }

    fn python_caller(&self, path: &[&Frame]) -> Option<usize> {
        python::served_call(self.stacks, self.strings, path)
    }

    /// `key` says what the frame at an index of a path counts for, and `owner` at which index the
    /// path is own weight. The order is arbitrary.
    pub(super) fn sum_by<K: Hash + Eq>(
        &self,
        owner: impl Fn(&[&Frame]) -> usize,
        key: impl Fn(&[&Frame], usize) -> Option<K>,
    ) -> impl Iterator<Item = (K, Sum)> {
        let mut sums: FxHashMap<K, Sum> = FxHashMap::default();
        let mut number = 0;
        self.for_each(|path, weight| {
            number += 1;
            let owner = owner(path);
            for at in 0..path.len() {
                let Some(key) = key(path, at) else { continue };
                let sum = sums.entry(key).or_default();
                if std::mem::replace(&mut sum.path, number) != number {
                    sum.total = sum.total.saturating_add(weight);
                }
                if at == owner {
                    sum.self_weight = sum.self_weight.saturating_add(weight);
                }
            }
        });
        sums.into_iter()
    }
}

fn innermost_call(path: &[&Frame]) -> usize {
    path.iter().rposition(|frame| frame.inlined_into.is_none()).unwrap_or(0)
}
