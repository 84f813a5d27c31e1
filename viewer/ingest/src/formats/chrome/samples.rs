//! Sampled stacks: the entries of `samples`, and `P` events. Their frames are in `stackFrames`,
//! which may come last.

use bytemuck::{CheckedBitPattern, NoUninit};
use ringscope_model::store::{Sortable, Sorter, Store};
use ringscope_model::{DiagnosticKind, FrameId, FrameName, Measure, Model, StackId, StrId};
use rustc_hash::FxHashMap;

use super::event::RawEvent;
use super::ids::{IdHash, ModelIds};
use super::json::{elements, members, unescape};
use crate::import::file::{ImportedFile, shifted};
use crate::import::weights::{self, WeightScale};

pub(super) struct StackSamples {
    samples: Sorter<PendingSample>,
    scale: WeightScale,
    has_weights: bool,
    frames: StackFrames,
}

#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
struct PendingSample {
    time: i64,
    weight: f64,
    /// Counts where `stack` is empty.
    frame: IdHash,
    stack: StackId,
    event: StrId,
    pid: StrId,
    tid: StrId,
}

impl Sortable for PendingSample {
    type Key = i64;

    fn key(&self) -> i64 {
        self.time
    }
}

#[derive(Default)]
struct StackFrames {
    /// Each with its caller.
    unresolved: FxHashMap<IdHash, (FrameId, Option<IdHash>)>,
    stacks: FxHashMap<IdHash, StackId>,
}

impl StackSamples {
    pub fn new(store: &Store) -> Self {
        let (scale, frames) = Default::default();
        Self { samples: Sorter::new(store), scale, has_weights: false, frames }
    }

    pub fn add(&mut self, model: &mut Model, sample: &RawEvent<'_>, time: i64) {
        let weight = weights::parse(&unescape(sample.weight)).unwrap_or(1.0);
        self.scale.include(weight);
        self.has_weights |= weight != 1.0;
        let stack = elements(sample.stack).fold(StackId::EMPTY, |stack, name| {
            let frame = model.frame(&FrameName::new(&unescape(name), ""));
            model.stacks.push(stack, frame)
        });
        // The name of a `P` event says where the thread was, and not what was sampled.
        let event = Some(sample.name).filter(|name| sample.phase.is_empty() && !name.is_empty());
        let [event, pid, tid] = [event.unwrap_or(b"samples"), sample.pid, sample.tid]
            .map(|text| model.strings.intern(&unescape(text)));
        let frame = frame_id(sample.frame_id);
        self.samples.push(PendingSample { time, weight, frame, stack, event, pid, tid });
    }

    pub fn add_frames(&mut self, model: &mut Model, stack_frames: &[u8]) {
        for (id, frame) in members(stack_frames) {
            let member = |wanted: &[u8]| members(frame).find(|it| it.0 == wanted).map(|it| it.1);
            let [name, module] =
                [&b"name"[..], b"category"].map(|key| unescape(member(key).unwrap_or_default()));
            let caller = member(b"parent").filter(|&id| id != b"null").map(frame_id);
            let frame = model.frame(&FrameName::new(&name, &module));
            self.frames.unresolved.insert(frame_id(id), (frame, caller));
        }
    }

    pub fn write(
        mut self,
        model: &mut Model,
        file: &mut ImportedFile,
        ids: &mut ModelIds,
        offset_ns: i64,
    ) {
        let factor = self.scale.factor(model, file);
        let measure = match self.has_weights {
            true => Measure::Occurrences { interval_ns: None },
            false => Measure::Samples,
        };
        let (mut places, mut cut_short) = (FxHashMap::default(), 0);
        for PendingSample { time, weight, frame, stack, event, pid, tid } in
            self.samples.into_sorted()
        {
            let (event, thread) = *places.entry((event, pid, tid)).or_insert_with(|| {
                let [event, pid, tid] = [event, pid, tid].map(|id| model.strings[id].to_owned());
                let thread = ids.sampled_thread(model, pid.as_bytes(), tid.as_bytes());
                (model.sampled_event(&weights::event_name(&event, factor), measure), thread)
            });
            let (stack, is_whole) = match stack {
                StackId::EMPTY => self.frames.stack(model, frame),
                stack => (stack, true),
            };
            cut_short += u64::from(!is_whole);
            let weight = (weight * factor).round() as u64;
            model.add_sample(event, thread, shifted(time, offset_ns), stack, weight);
        }
        let message = "samples have frames that `stackFrames` lacks";
        file.note(model, DiagnosticKind::StacksCutShort, cut_short, message);
    }
}

/// The same for `2`, `"2"` and `2.0`.
fn frame_id(text: &[u8]) -> IdHash {
    IdHash::new(&[text.strip_suffix(b".0").unwrap_or(text)])
}

impl StackFrames {
    /// The stack that ends in a frame. A frame that is missing, or its own caller, cuts it short.
    fn stack(&mut self, model: &mut Model, innermost: IdHash) -> (StackId, bool) {
        let (mut path, mut next) = (Vec::new(), Some(innermost));
        let mut stack = loop {
            let Some(id) = next else { break StackId::EMPTY };
            if let Some(&known) = self.stacks.get(&id) {
                break known;
            }
            let Some((frame, caller)) = self.unresolved.remove(&id) else {
                break model.cut_short_stack();
            };
            path.push((id, frame));
            next = caller;
        };
        for (id, frame) in path.into_iter().rev() {
            stack = model.stacks.push(stack, frame);
            self.stacks.insert(id, stack);
        }
        (stack, !model.stacks.is_cut_short(stack))
    }
}
