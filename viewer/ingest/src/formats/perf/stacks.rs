//! A sample to its stack: from the host's binaries, or else its call chain as module+offset.

use std::collections::BTreeMap;

use ringscope_model::{CodeKind, DiagnosticKind, FrameId, FrameName, Model, StackId, StrId};
use ringscope_protocol::perf::{EventAttr, Sample, SideRecord};
use rustc_hash::FxHashMap;

use super::maps::Maps;
use super::target::ReadTarget;
use crate::binaries::Code;
use crate::import::file::ImportedFile;

/// Entries of a call chain from here up say whose addresses follow.
const FIRST_MARKER: u64 = -4095i64 as u64;
pub(super) const USER_MARKER: u64 = -512i64 as u64;
/// A cookie follows, under which the addresses in user space come later.
const DEFERRED_MARKER: u64 = -640i64 as u64;

const UNKNOWN: &str = "[unknown]";
/// How many modules without names a diagnostic lists.
const LISTED_MODULES: usize = 3;

/// Whose code an address is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CpuMode {
    User,
    Kernel,
    /// Neither the host's kernel nor its programs can name this.
    Foreign(&'static str),
}

impl CpuMode {
    pub fn from_misc(misc: u16) -> Self {
        match misc & 7 {
            1 => Self::Kernel,
            3 => Self::Foreign("[hypervisor]"),
            4 => Self::Foreign("[guest kernel]"),
            5 => Self::Foreign("[guest]"),
            _ => Self::User,
        }
    }

    fn from_marker(marker: u64) -> Self {
        Self::from_misc(match marker as i64 {
            -128 => 1,
            -32 => 3,
            -2048 | -2176 => 4,
            -2560 => 5,
            _ => 2,
        })
    }
}

pub(super) fn deferred_cookie(sample: &Sample<'_>) -> Option<u64> {
    let mut entries = sample.callchain.iter().rev();
    entries.next().filter(|_| entries.next() == Some(DEFERRED_MARKER))
}

#[derive(Default)]
pub(super) struct PerfStacks {
    maps: Maps,
    /// By module, which is `None` for the kernel, and offset.
    unnamed_frames: FxHashMap<(Option<StrId>, u64), FrameId>,
    frames_by_place: FxHashMap<u32, FrameId>,
    /// Whether any code of each module had a name.
    modules: BTreeMap<String, bool>,
    has_stack_copies: bool,
}

impl PerfStacks {
    pub fn follow(&mut self, target: &mut ReadTarget<'_>, record: &SideRecord<'_>) {
        match &mut target.binaries {
            Some(binaries) => binaries.follow(record),
            None => self.maps.follow(target.model, record),
        }
    }

    pub fn of_sample(
        &mut self,
        target: &mut ReadTarget<'_>,
        sample: &Sample<'_>,
        attr: &EventAttr,
        mode: CpuMode,
    ) -> StackId {
        let model = &mut *target.model;
        let Some(binaries) =
            target.binaries.as_mut().filter(|_| !matches!(mode, CpuMode::Foreign(_)))
        else {
            return self.of_call_chain(model, sample, mode);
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

    fn of_call_chain(&mut self, model: &mut Model, sample: &Sample<'_>, mode: CpuMode) -> StackId {
        let pid = sample.origin.pid.unwrap_or(0);
        let (mut chain_mode, mut frames) = (mode, Vec::new());
        let entries = sample.callchain.iter().take_while(|&entry| entry != DEFERRED_MARKER);
        for address in entries.filter(|&address| address != 0) {
            match address {
                FIRST_MARKER.. => chain_mode = CpuMode::from_marker(address),
                _ => frames.push(self.unnamed_frame(model, chain_mode, pid, address)),
            }
        }
        if let Some(address) = sample.ip.filter(|_| frames.is_empty()) {
            frames.push(self.unnamed_frame(model, mode, pid, address));
        }
        let is_cut_short = !sample.user_stack.is_empty();
        self.has_stack_copies |= is_cut_short;
        let root = if is_cut_short { model.cut_short_stack() } else { StackId::EMPTY };
        frames.iter().rfold(root, |stack, &frame| model.stacks.push(stack, frame))
    }

    fn unnamed_frame(
        &mut self,
        model: &mut Model,
        mode: CpuMode,
        pid: u32,
        address: u64,
    ) -> FrameId {
        let (module, offset) = match (mode, self.maps.find(pid, address)) {
            (CpuMode::Foreign(module), _) => {
                return model.frame(&FrameName::new(&format!("{module}+{address:#x}"), module));
            }
            (CpuMode::Kernel, _) => (None, address),
            (_, Some((module, offset))) => (Some(module), offset),
            (_, None) => return model.frame(&FrameName::new(UNKNOWN, UNKNOWN)),
        };
        *self.unnamed_frames.entry((module, offset)).or_insert_with(|| {
            let module = module.map_or("[kernel]", |module| &model.strings[module]).to_owned();
            let kind = if mode == CpuMode::Kernel { CodeKind::Kernel } else { CodeKind::User };
            model.frame(&FrameName {
                kind,
                ..FrameName::new(&format!("{module}+{offset:#x}"), &module)
            })
        })
    }

    /// Says which names are lacking, and how to get them.
    pub fn diagnose(&self, model: &mut Model, file: &mut ImportedFile) {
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
    let base = FrameName {
        kind: code.kind,
        build_id: &code.build_id,
        ..FrameName::new(UNKNOWN, &code.module)
    };
    let innermost =
        code.frames.iter().zip(1..).fold(None, |inlined_into, ((function, file, line), count)| {
            let address = if count == code.frames.len() { code.address } else { 0 };
            Some(model.frame(&FrameName {
                function,
                file,
                line: *line,
                inlined_into,
                address,
                ..base
            }))
        });
    innermost.unwrap_or_else(|| model.frame(&base))
}
