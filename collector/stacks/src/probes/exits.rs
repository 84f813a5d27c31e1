//! The instructions at which a call of a function ends.
//!
//! A probe on a `ret` leaves the stack as it is. A return probe replaces the return address, which
//! breaks Go, exceptions and unwinding, so one is used only where nothing else can see the end.

use super::code::{self, Branch};
use super::file::ProbeFile;
use super::functions::ProbedFunction;

/// Tail calls are followed through this many functions. Further ones count as unknown.
const MAX_FOLLOWED: usize = 48;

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
    /// The same, where the return address is on top of the stack and a return probe does no harm.
    JumpWithReturnProbe,
}

impl ProbeFile {
    /// `None` if the function's own code cannot be decoded with certainty.
    pub fn exits(&self, function: &ProbedFunction) -> Option<Vec<Exit>> {
        let decode = |extent: &_| match self.is_x86 {
            true => code::decode_x86_64(&self.read(extent)?, extent),
            false => code::decode_arm64(&self.read(extent)?, extent),
        };
        let mut pending = vec![(function.addresses.clone(), decode(&function.addresses)?)];
        let (mut followed, mut exits) = (vec![function.addresses.clone()], Vec::new());
        while let Some((extent, code)) = pending.pop() {
            for &(address, branch) in &code.branches {
                let is_unwound =
                    || self.frames.is_unwound_at(address, self.is_x86, code.moves_stack);
                let unknown_jump = || match is_unwound() {
                    Some(false) => None,
                    Some(true) if self.is_x86 && self.allows_return_probes => {
                        Some(ExitKind::JumpWithReturnProbe)
                    }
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
                        match next.and_then(|next| Some((next.clone(), decode(&next)?))) {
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
        Some(exits)
    }
}
