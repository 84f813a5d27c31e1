//! Call stacks, as one tree of (caller's stack, frame).
//!
//! A node holds the innermost frame at one address. The frames that it was inlined into hang off
//! that frame, so a name that arrives late changes no node.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::limits::{MAX_INLINE_DEPTH, MAX_STACK_DEPTH};
use crate::{Arena, FrameId, FunctionId, StackId, StrId, Strings};

/// What stands in for the callers that a stack lacks.
const CUT_SHORT_NAME: &str = "[stack cut short]";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CodeKind {
    #[default]
    User,
    Kernel,
    /// Compiled while the program ran.
    Jit,
    /// No code: the root of the stacks that were cut short.
    Marker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// `module+0xoffset` where the code has no name.
    pub name: StrId,
    /// The name of its file, without the directory. May be empty.
    pub module: StrId,
    pub kind: CodeKind,
}

/// A place in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: FunctionId,
    /// Empty if not known.
    pub file: StrId,
    /// 0 if not known.
    pub line: u32,
    /// The call that the compiler replaced with this function's body.
    pub inlined_into: Option<FrameId>,
    /// In its module, as `addr2line` takes it; in the kernel, from `_stext`. 0 if not known.
    pub address: u64,
    /// That of its module, in hexadecimal. Empty if not known.
    pub build_id: StrId,
}

/// A [`Frame`] before it is interned.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameName<'a> {
    pub function: &'a str,
    pub module: &'a str,
    pub kind: CodeKind,
    pub file: &'a str,
    pub line: u32,
    pub inlined_into: Option<FrameId>,
    pub address: u64,
    pub build_id: &'a str,
}

impl<'a> FrameName<'a> {
    /// User code without a file or a line.
    pub fn new(function: &'a str, module: &'a str) -> Self {
        Self { function, module, ..Self::default() }
    }
}

#[derive(Clone, Copy, Default)]
struct StackNode {
    caller: StackId,
    frame: FrameId,
    depth: u32,
}

pub struct Stacks {
    functions: Arena<FunctionId, Function>,
    function_ids: FxHashMap<Function, FunctionId>,
    frames: Arena<FrameId, Frame>,
    frame_ids: FxHashMap<Frame, FrameId>,
    nodes: Arena<StackId, StackNode>,
    node_ids: FxHashMap<(StackId, FrameId), StackId>,
    frames_left_out: u64,
}

impl StackId {
    pub const EMPTY: Self = Self(0);
}

impl Default for Stacks {
    fn default() -> Self {
        let mut nodes = Arena::default();
        nodes.push(StackNode::default());
        Self {
            functions: Arena::default(),
            function_ids: FxHashMap::default(),
            frames: Arena::default(),
            frame_ids: FxHashMap::default(),
            nodes,
            node_ids: FxHashMap::default(),
            frames_left_out: 0,
        }
    }
}

impl Stacks {
    /// The stack in which `caller` called `frame`, or `caller` itself at [`MAX_STACK_DEPTH`].
    pub fn push(&mut self, caller: StackId, frame: FrameId) -> StackId {
        let depth = self.nodes[caller].depth + 1;
        if depth > MAX_STACK_DEPTH {
            self.frames_left_out += 1;
            return caller;
        }
        let add = || self.nodes.push(StackNode { caller, frame, depth });
        *self.node_ids.entry((caller, frame)).or_insert_with(add)
    }

    /// The caller's stack, whose id is lower, and the innermost frame. `None` for the empty stack.
    pub fn split(&self, stack: StackId) -> Option<(StackId, FrameId)> {
        let node = self.nodes.get(stack).filter(|_| stack != StackId::EMPTY)?;
        Some((node.caller, node.frame))
    }

    /// The frames of `stack` from the innermost to the root, with the inlined ones.
    pub fn walk(&self, stack: StackId) -> impl Iterator<Item = &Frame> {
        let nodes = std::iter::successors(self.split(stack), |&(caller, _)| self.split(caller));
        nodes.flat_map(|(_, frame)| self.walk_inlined(frame)).take(MAX_STACK_DEPTH as usize * 2)
    }

    /// `frame`, and then each frame that it was inlined into.
    pub fn walk_inlined(&self, frame: FrameId) -> impl Iterator<Item = &Frame> {
        std::iter::successors(Some(&self.frames[frame]), |frame| {
            frame.inlined_into.map(|outer| &self.frames[outer])
        })
        .take(MAX_INLINE_DEPTH)
    }

    pub fn is_cut_short(&self, stack: StackId) -> bool {
        let root = self.walk(stack).last();
        root.is_some_and(|root| self.functions[root.function].kind == CodeKind::Marker)
    }

    pub fn functions(&self) -> &Arena<FunctionId, Function> {
        &self.functions
    }

    pub fn frames(&self) -> &Arena<FrameId, Frame> {
        &self.frames
    }

    /// One more than the highest [`StackId`].
    pub fn id_count(&self) -> usize {
        self.nodes.len()
    }

    /// The one frame with this name.
    pub fn frame(&mut self, strings: &mut Strings, name: &FrameName<'_>) -> FrameId {
        let frame = self.frame_from_name(strings, name);
        *self.frame_ids.entry(frame).or_insert_with(|| self.frames.push(frame))
    }

    /// A frame of its own, for a better name that may come by [`rename_frame`](Self::rename_frame).
    pub fn add_frame(&mut self, strings: &mut Strings, name: &FrameName<'_>) -> FrameId {
        let frame = self.frame_from_name(strings, name);
        self.frames.push(frame)
    }

    /// `id` is from [`add_frame`](Self::add_frame), and no frame is inlined into it.
    pub fn rename_frame(&mut self, strings: &mut Strings, id: FrameId, name: &FrameName<'_>) {
        self.frames[id] = self.frame_from_name(strings, name);
    }

    /// What to build a stack on, in place of the empty one, if its outer frames are not known.
    pub fn cut_short(&mut self, strings: &mut Strings) -> StackId {
        let name = FrameName { kind: CodeKind::Marker, ..FrameName::new(CUT_SHORT_NAME, "") };
        let marker = self.frame(strings, &name);
        self.push(StackId::EMPTY, marker)
    }

    /// How many lay past [`MAX_STACK_DEPTH`].
    pub fn frames_left_out(&self) -> u64 {
        self.frames_left_out
    }

    fn frame_from_name(&mut self, strings: &mut Strings, name: &FrameName<'_>) -> Frame {
        let function = Function {
            name: strings.intern(name.function),
            module: strings.intern(name.module),
            kind: name.kind,
        };
        let add = || self.functions.push(function);
        Frame {
            function: *self.function_ids.entry(function).or_insert_with(add),
            file: strings.intern(name.file),
            line: name.line,
            inlined_into: name.inlined_into,
            address: name.address,
            build_id: strings.intern(name.build_id),
        }
    }
}
