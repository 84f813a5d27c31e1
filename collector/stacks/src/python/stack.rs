//! A thread's Python frames, and where they go among its native ones.

use std::sync::{Arc, LazyLock};

use crate::named_code::NamedCode;
use crate::space::Place;

static UNSEEN: LazyLock<Arc<NamedCode>> =
    LazyLock::new(|| NamedCode::new("[unseen Python calls]", "python", ""));

#[derive(Clone)]
pub enum PythonFrame {
    Call(Place),
    /// The calls since the last of these run in the native frame that has this address on its stack.
    Entry(u64),
}

/// Innermost first.
#[derive(Clone, Default)]
pub struct PythonStack(pub Vec<PythonFrame>);

impl PythonFrame {
    /// Stands for any number of calls that are not known.
    pub fn unseen() -> Self {
        Self::Call(Place::named(&UNSEEN, 0))
    }

    fn is_same_function(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Call(one), Self::Call(other)) => one.key().0 == other.key().0,
            (Self::Entry(one), Self::Entry(other)) => one == other,
            _ => false,
        }
    }

    fn line(&self) -> u64 {
        if let Self::Call(place) = self { place.offset } else { 0 }
    }
}

impl PythonStack {
    /// No more are read. A stack of this many may have had more.
    pub const MAX_FRAMES: usize = 512;

    /// The outer calls that two readings of a thread share, for a moment between them. A function
    /// that has moved on has this one's line.
    pub fn shared_with(&self, other: &Self) -> Self {
        let mut shared = Vec::new();
        for (ours, theirs) in self.0.iter().rev().zip(other.0.iter().rev()) {
            if !ours.is_same_function(theirs) {
                break;
            }
            shared.push(ours.clone());
            if ours.line() != theirs.line() {
                break;
            }
        }
        if shared.len() < self.0.len().max(other.0.len()) {
            shared.push(PythonFrame::unseen());
        }
        shared.reverse();
        Self(shared)
    }

    /// Puts each call into `places`, as a callee of the native frame that runs it.
    ///
    /// `stack_pointers` are those of the last of `places`, if they are known. `is_whole` says whether
    /// the native stack reached its root.
    pub fn interleave(&self, places: &mut Vec<Place>, stack_pointers: &[u64], is_whole: bool) {
        let Some(innermost) = places.iter().position(Place::is_in_python).or_else(|| {
            // Whole and without the interpreter, this is not the thread that was read.
            (!is_whole).then_some(places.len())
        }) else {
            return;
        };
        let has_entries = self.0.iter().any(|it| matches!(it, PythonFrame::Entry(_)));
        let is_last = |frame: &_| !has_entries || matches!(frame, PythonFrame::Entry(_));
        let groups: Vec<&[PythonFrame]> = self.0.split_inclusive(is_last).collect();
        let hosts: Vec<usize> = if has_entries && !stack_pointers.is_empty() {
            let first = places.len() - stack_pointers.len();
            let host = |group: &&[PythonFrame]| match group.last() {
                Some(&PythonFrame::Entry(address)) if address >= stack_pointers[0] => {
                    let after = stack_pointers.partition_point(|&sp| sp <= address);
                    first + after - usize::from(after < stack_pointers.len() || is_whole)
                }
                Some(PythonFrame::Entry(_)) => 0,
                _ => places.len(),
            };
            groups.iter().map(host).collect()
        } else {
            hosts_by_order(places, groups.len(), is_whole)
        };
        let mut native = std::mem::take(places).into_iter();
        let mut taken = 0;
        for (group, host) in groups.into_iter().zip(hosts) {
            let host = host.max(innermost).max(taken);
            places.extend(native.by_ref().take(host - taken));
            taken = host;
            places.extend(group.iter().filter_map(|frame| match frame {
                PythonFrame::Call(place) => Some(place.clone()),
                PythonFrame::Entry(_) => None,
            }));
        }
        places.extend(native);
    }
}

/// One native frame of the interpreter's loop runs each group. The innermost may be starting or
/// ending, so they are counted from the root where that is known.
fn hosts_by_order(places: &[Place], count: usize, is_whole: bool) -> Vec<usize> {
    let loops = places.iter().enumerate().filter(|(_, place)| place.is_in_python_loop());
    let mut hosts: Vec<usize> = loops.map(|(index, _)| index).collect();
    let filler = if is_whole { hosts.first().copied().unwrap_or(0) } else { places.len() };
    let is_from_root = is_whole && count < PythonStack::MAX_FRAMES;
    if is_from_root {
        hosts.reverse();
    }
    hosts.resize(count, filler);
    if is_from_root {
        hosts.reverse();
    }
    hosts
}
