//! The strings, frames and stacks that the recorder defined, to the model's.

use ringscope_model::{CodeKind, FrameId, FrameName, Model, StackId};
use ringscope_protocol::profile::{self as wire, FIRST_STACK, StackFrame, StackTable};
use rustc_hash::FxHashMap;

/// What the recording's ids mean in the model. After damage, some are missing until a checkpoint.
#[derive(Default)]
pub(super) struct StackIds {
    epoch: u32,
    strings: FxHashMap<u32, String>,
    /// With whether it may be renamed.
    frames: FxHashMap<u32, (FrameId, bool)>,
    /// With its root.
    stacks: FxHashMap<u32, (StackId, u8)>,
}

impl StackIds {
    pub fn enter_epoch(&mut self, epoch: u32) {
        if epoch != self.epoch {
            *self = Self { epoch, ..Self::default() };
        }
    }

    pub fn define(&mut self, model: &mut Model, mut table: StackTable) {
        let strings = std::mem::take(&mut table.strings);
        self.strings.extend((table.first_string.max(1)..u32::MAX).zip(strings));
        let addresses = table.addresses.as_deref().unwrap_or_default();
        let build_ids = table.build_ids.as_deref().unwrap_or_default();
        for (index, frame) in table.frames.iter().enumerate() {
            if !self.frames.contains_key(&frame.id)
                && let Some(name) = self.name(frame)
            {
                let build_id = build_ids.get(index).and_then(|id| self.strings.get(id));
                let name = FrameName {
                    address: addresses.get(index).copied().unwrap_or(0),
                    build_id: build_id.map_or("", String::as_str),
                    ..name
                };
                let id = if frame.provisional {
                    model.stacks.add_frame(&mut model.strings, &name)
                } else {
                    model.frame(&name)
                };
                self.frames.insert(frame.id, (id, frame.provisional));
            }
        }
        for frame in &table.renamed_frames {
            if let Some(&(id, true)) = self.frames.get(&frame.id)
                && let Some(name) = self.name(frame)
            {
                let address = model.stacks.frames()[id].address;
                model.stacks.rename_frame(&mut model.strings, id, &FrameName { address, ..name });
            }
        }
        for (id, call) in table.calls() {
            if let Some((caller, root)) = self.stack(model, call.caller)
                && let Some(&(frame, _)) = self.frames.get(&call.frame)
            {
                self.stacks.entry(id).or_insert_with(|| (model.stacks.push(caller, frame), root));
            }
        }
    }

    fn name(&self, frame: &StackFrame) -> Option<FrameName<'_>> {
        let text =
            |id: u32| if id == 0 { Some("") } else { self.strings.get(&id).map(String::as_str) };
        let inlined_into = match frame.inlined_into {
            0 => None,
            // Nothing is inlined into a frame that may be renamed, so frames form no loop.
            outer => Some(self.frames.get(&outer).filter(|(_, provisional)| !provisional)?.0),
        };
        Some(FrameName {
            function: text(frame.function)?,
            module: text(frame.module)?,
            kind: match frame.kind {
                wire::CodeKind::Kernel => CodeKind::Kernel,
                wire::CodeKind::Jit => CodeKind::Jit,
                _ => CodeKind::User,
            },
            file: text(frame.file)?,
            line: frame.line,
            inlined_into,
            ..FrameName::default()
        })
    }

    pub fn stack(&self, model: &mut Model, id: u32) -> Option<(StackId, u8)> {
        match id {
            0 => Some((StackId::EMPTY, 0)),
            1..FIRST_STACK => Some((model.cut_short_stack(), id as u8)),
            _ => self.stacks.get(&id).copied(),
        }
    }
}
