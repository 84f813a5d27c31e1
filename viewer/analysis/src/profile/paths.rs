//! Stacks as paths of frames from the root, with the user's transforms applied.

use ringscope_model::{Frame, FunctionId, Stacks, Strings};
use serde::{Deserialize, Serialize};

use super::{Profile, python};

/// A change to every stack. Each one works on what the ones before it left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Transform {
    /// Keeps the samples under a function, and makes its outermost call their root.
    Focus(FunctionId),
    /// Takes a function out. Its own weight goes to its caller.
    Merge(FunctionId),
    /// Leaves out the samples under a function.
    Drop(FunctionId),
}

impl Transform {
    pub fn function(self) -> FunctionId {
        let (Self::Focus(function) | Self::Merge(function) | Self::Drop(function)) = self;
        function
    }

    fn apply(self, path: &mut Vec<&Frame>) {
        let position = || path.iter().position(|frame| frame.function == self.function());
        match self {
            Self::Focus(_) => drop(path.drain(..position().unwrap_or(path.len()))),
            Self::Merge(function) => path.retain(|frame| frame.function != function),
            Self::Drop(_) if position().is_some() => path.clear(),
            Self::Drop(_) => {}
        }
    }
}

#[derive(Clone, Copy)]
pub struct Paths<'a> {
    pub(super) stacks: &'a Stacks,
    pub(super) strings: &'a Strings,
    profile: &'a Profile,
    transforms: &'a [Transform],
}

impl<'a> Paths<'a> {
    pub fn new(
        stacks: &'a Stacks,
        strings: &'a Strings,
        profile: &'a Profile,
        transforms: &'a [Transform],
    ) -> Self {
        Self { stacks, strings, profile, transforms }
    }

    /// Calls `visit` with each path that is left, outermost frame first, and with its weight.
    pub fn for_each(&self, mut visit: impl FnMut(&[&'a Frame], u64)) {
        let mut path = Vec::new();
        for weighted in &self.profile.stacks {
            path.clear();
            path.extend(self.stacks.walk(weighted.stack));
            path.reverse();
            python::drop_call_machinery(self.stacks, self.strings, &mut path);
            self.transforms.iter().for_each(|transform| transform.apply(&mut path));
            if !path.is_empty() {
                visit(&path, weighted.weight);
            }
        }
    }

    /// Orders functions of equal weight.
    pub(super) fn name(&self, function: FunctionId) -> (&'a str, &'a str) {
        let function = self.stacks.functions()[function];
        (&self.strings[function.name], &self.strings[function.module])
    }
}
