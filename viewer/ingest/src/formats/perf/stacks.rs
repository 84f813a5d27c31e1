//! A sample to its stack: from the host's binaries, or else its call chain as module+offset.

use std::collections::BTreeMap;

use ringscope_model::{CodeKind, DiagnosticKind, FrameId, FrameName, Model, StackId, StrId};
use ringscope_protocol::perf::{EventAttr, Sample, SideRecord};
use rustc_hash::FxHashMap;

use super::Target;
use super::maps::Maps;
use crate::binaries::Code;
use crate::formats::File;

/// Entries of a call chain from here up say whose addresses follow.
const FIRST_MARKER: u64 = -4095i64 as u64;
const KERNEL_MARKER: u64 = -128i64 as u64;
const KERNEL_MODULE: &str = "[kernel]";
const UNKNOWN: &str = "[unknown]";
/// How many modules without names a diagnostic lists.
const LISTED_MODULES: usize = 3;

#[derive(Default)]
pub(super) struct Stacks {
    maps: Maps,
    /// By module, which is `None` for the kernel, and offset.
    unnamed_frames: FxHashMap<(Option<StrId>, u64), FrameId>,
    frames_by_place: FxHashMap<u32, FrameId>,
    /// Whether any code of each module had a name.
    modules: BTreeMap<String, bool>,
    has_stack_copies: bool,
}

impl Stacks {
    pub fn follow(&mut self, target: &mut Target<'_>, record: &SideRecord<'_>) {
        match &mut target.binaries {
            Some(binaries) => binaries.follow(record),
            None => self.maps.follow(target.model, record),
        }
    }

    pub fn of_sample(
        &mut self,
        target: &mut Target<'_>,
        sample: &Sample<'_>,
        attr: &EventAttr,
        was_in_kernel: bool,
    ) -> StackId {
        let model = &mut *target.model;
        let Some(binaries) = &mut target.binaries else {
            return self.of_call_chain(model, sample, was_in_kernel);
        };
        let unwound = binaries.unwind(sample, attr);
        let root = if unwound.is_cut_short { model.cut_short_stack() } else { StackId::EMPTY };
        unwound.places.iter().rfold(root, |stack, &place| {
            let frame = *self.frames_by_place.entry(place).or_insert_with(|| {
                let code = binaries.code(place);
                *self.modules.entry(code.module.clone()).or_default() |= code.has_name;
                frame_of(model, &code)
            });
            model.stacks.push(stack, frame)
        })
    }

    fn of_call_chain(
        &mut self,
        model: &mut Model,
        sample: &Sample<'_>,
        was_in_kernel: bool,
    ) -> StackId {
        let pid = sample.origin.pid.unwrap_or(0);
        let (mut is_kernel, mut frames) = (was_in_kernel, Vec::new());
        for address in sample.callchain.iter().filter(|&address| address != 0) {
            match address {
                FIRST_MARKER.. => is_kernel = address == KERNEL_MARKER,
                _ => frames.push(self.unnamed_frame(model, is_kernel, pid, address)),
            }
        }
        if let Some(address) = sample.ip.filter(|_| frames.is_empty()) {
            frames.push(self.unnamed_frame(model, was_in_kernel, pid, address));
        }
        let is_cut_short = !sample.user_stack.is_empty();
        self.has_stack_copies |= is_cut_short;
        let root = if is_cut_short { model.cut_short_stack() } else { StackId::EMPTY };
        frames.iter().rfold(root, |stack, &frame| model.stacks.push(stack, frame))
    }

    fn unnamed_frame(
        &mut self,
        model: &mut Model,
        is_kernel: bool,
        pid: u32,
        address: u64,
    ) -> FrameId {
        let (module, offset) = match self.maps.find(pid, address) {
            _ if is_kernel => (None, address),
            Some((module, offset)) => (Some(module), offset),
            None => return model.frame(&FrameName::new(UNKNOWN, UNKNOWN)),
        };
        *self.unnamed_frames.entry((module, offset)).or_insert_with(|| {
            let module = module.map_or(KERNEL_MODULE, |module| &model.strings[module]).to_owned();
            let kind = if is_kernel { CodeKind::Kernel } else { CodeKind::User };
            model.frame(&FrameName {
                kind,
                ..FrameName::new(&format!("{module}+{offset:#x}"), &module)
            })
        })
    }

    /// Says which names are lacking, and how to get them.
    pub fn diagnose(&self, model: &mut Model, file: &mut File) {
        let unnamed = self.modules.iter().filter(|(_, has_name)| !**has_name);
        let unnamed: Vec<&str> = unnamed.map(|(module, _)| module.as_str()).collect();
        let message = if !self.unnamed_frames.is_empty() {
            let callers = if self.has_stack_copies { ", without its callers" } else { "" };
            let name = file.short_name();
            format!(
                "code is shown as module+offset{callers}; for names, run `ringscope view {name}` \
                 or `ringscope export {name} --format rscope -o named.rscope` where it was recorded"
            )
        } else if !unnamed.is_empty() {
            let more = if unnamed.len() > LISTED_MODULES { " and more" } else { "" };
            format!(
                "no names were found for {}{more}, stripped or not on this machine; --symfs DIR \
                 gives the recorded machine's programs, and --kallsyms FILE its kernel's names",
                unnamed[..unnamed.len().min(LISTED_MODULES)].join(", ")
            )
        } else {
            return;
        };
        file.note(model, DiagnosticKind::Limited, 1, &message);
    }
}

/// The innermost frame.
fn frame_of(model: &mut Model, code: &Code) -> FrameId {
    let base = FrameName { kind: code.kind, ..FrameName::new(UNKNOWN, &code.module) };
    let innermost = code.frames.iter().fold(None, |inlined_into, (function, file, line)| {
        Some(model.frame(&FrameName { function, file, line: *line, inlined_into, ..base }))
    });
    innermost.unwrap_or_else(|| model.frame(&base))
}
