//! The instructions at which a call of a function ends.
//!
//! A probe on a `ret` leaves the stack as it is. A return probe replaces the return address, which
//! breaks Go, exceptions and coroutines, so one is used only in programs that show no sign of those.
//! There it is preferred: x86 has to single-step a probed `ret`, which takes several times as long.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use super::code::{self, Branch, Code};
use super::file::ProbeFile;
use super::functions::ProbedFunction;

/// Tail calls are followed through this many functions. Further ones count as unknown.
const MAX_FOLLOWED: usize = 48;
/// The search for recursion looks at this many of the nearest callees.
const MAX_CALLEES: usize = 200;

/// The instructions to probe for one function.
pub struct ProbePoints {
    pub entry: u64,
    pub exits: Vec<Exit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub address: u64,
    pub kind: ExitKind,
    /// Where the function that holds it begins: the probed one, or one that it jumps to.
    pub within: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitKind {
    Return,
    /// A jump back to the first instruction, which begins no new call.
    Restart,
    /// A jump that may be a tail call of unknown code. The call is not seen to return.
    Jump,
    /// The entry or such a jump, where the return address is on top of the stack.
    ReturnProbe,
}

impl ProbeFile {
    /// `None` if the function's own code cannot be decoded with certainty.
    pub fn probe_points(&self, function: &ProbedFunction) -> Option<ProbePoints> {
        let (code, start) = (self.decode(&function.addresses)?, function.addresses.start);
        let entry = code.cheap_entry.unwrap_or(start);
        let exits = match self.allows_return_probes && !self.may_recurse(start) {
            true => vec![Exit { address: entry, kind: ExitKind::ReturnProbe, within: start }],
            false => self.exits(function, code),
        };
        Some(ProbePoints { entry, exits })
    }

    fn decode(&self, extent: &Range<u64>) -> Option<Code> {
        match self.is_x86 {
            true => code::decode_x86_64(&self.read(extent)?, extent),
            false => code::decode_arm64(&self.read(extent)?, extent),
        }
    }

    /// Whether direct calls and jumps lead back to `start`. The kernel nests only 64 return probes.
    fn may_recurse(&self, start: u64) -> bool {
        let (mut seen, mut pending) = (BTreeSet::from([start]), VecDeque::from([start]));
        let mut known = self.callees.borrow_mut();
        while let Some(caller) = pending.pop_front() {
            let callees =
                known.entry(caller).or_insert_with(|| self.callees_of(caller).unwrap_or_default());
            if callees.contains(&start) {
                return true;
            }
            pending.extend(
                callees.iter().filter(|&&callee| seen.len() < MAX_CALLEES && seen.insert(callee)),
            );
        }
        false
    }

    fn callees_of(&self, address: u64) -> Option<Vec<u64>> {
        let extent = self
            .extent_at(address)
            .filter(|_| !self.stubs.iter().any(|it| it.contains(&address)))?;
        let code = self.decode(&extent)?;
        let jumps = code.branches.iter().filter_map(|(_, branch)| match *branch {
            Branch::To(to) if to == extent.start || !extent.contains(&to) => Some(to),
            _ => None,
        });
        Some(jumps.chain(code.calls).collect())
    }

    fn exits(&self, function: &ProbedFunction, code: Code) -> Vec<Exit> {
        let mut pending = vec![(function.addresses.clone(), code)];
        let (mut followed, mut exits) = (vec![function.addresses.clone()], Vec::new());
        while let Some((extent, code)) = pending.pop() {
            for &(address, branch) in &code.branches {
                let is_unwound =
                    || self.frames.is_unwound_at(address, self.is_x86, code.moves_stack);
                let unknown_jump = || match is_unwound() {
                    Some(false) => None,
                    Some(true) if self.allows_return_probes => Some(ExitKind::ReturnProbe),
                    _ => Some(ExitKind::Jump),
                };
                let kind = match branch {
                    Branch::Return => Some(ExitKind::Return),
                    Branch::Indirect if function.is_go => None,
                    Branch::Indirect | Branch::ThroughSlot => unknown_jump(),
                    Branch::To(to) if to == function.addresses.start => Some(ExitKind::Restart),
                    Branch::To(to) if followed.iter().any(|it| it.contains(&to)) => None,
                    Branch::To(to) => {
                        let may_follow = followed.len() < MAX_FOLLOWED
                            && !self.stubs.iter().any(|it| it.contains(&to));
                        let next = self.extent_at(to).filter(|_| may_follow);
                        match next.and_then(|next| Some((next.clone(), self.decode(&next)?))) {
                            Some(next) => {
                                followed.push(next.0.clone());
                                pending.push(next);
                                None
                            }
                            None => unknown_jump(),
                        }
                    }
                };
                exits.extend(kind.map(|kind| Exit { address, kind, within: extent.start }));
            }
        }
        exits
    }
}
