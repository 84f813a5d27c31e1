//! Gives strings, frames and stacks their ids, and emits each once.
//!
//! The tables start afresh when they are full, which bounds the recorder's memory and checkpoints
//! however long it runs.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use ringscope_protocol::profile::{Call, CodeKind, FIRST_STACK, StackFrame, StackRoot, StackTable};
use ringscope_stacks::{self as stacks, Ending, FrameName, Named, Place, PlaceKey, Symbolizer};
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel_code::{self, Role};
use super::work::Stack;
use crate::source::Emitter;

/// Stacks or places, and frames that define them, in one epoch.
const MAX_ENTRIES: usize = 500_000;
const MAX_DEFINITIONS: u64 = 2048;
/// Bytes of new strings or stacks that are put in one frame, far below its limit.
const DEFINITION_BYTES: usize = 4 << 20;
/// Places in generated code that wait for a name, and how often their maps are read again.
const MAX_PROVISIONAL: usize = 20_000;
const RENAME_INTERVAL: Duration = Duration::from_secs(1);
/// Generated code without a name is worth a note from this many stacks on, and this share of all.
const NOTABLE_HITS: u64 = 10;
const NOTABLE_SHARE_DIVISOR: u64 = 20;

pub struct Tables {
    symbolizer: Symbolizer,
    epoch: u32,
    ids: Ids,
    renamed_at: Instant,
    kernel_build_id: Vec<u8>,
    roles: FxHashMap<PlaceKey, Role>,
    stack_count: u64,
    /// In this epoch, how many stacks had each place as their innermost in nameless generated code.
    nameless_hits: FxHashMap<PlaceKey, u64>,
}

/// What one epoch has defined.
#[derive(Default)]
struct Ids {
    strings: HashMap<String, u32>,
    frames: FxHashMap<([u32; 6], u64), u32>,
    frame_count: u32,
    stacks: FxHashMap<Call, u32>,
    /// The innermost frame, and whether frame pointers may end there.
    places: FxHashMap<PlaceKey, (u32, bool)>,
    provisional: Vec<(u32, Place)>,
    definitions: u64,
    /// Not yet emitted.
    new_strings: Vec<String>,
    /// With their addresses and build ids.
    new_frames: Vec<(StackFrame, u64, u32)>,
    renamed_frames: Vec<StackFrame>,
    new_stacks: Vec<Call>,
}

impl Default for Tables {
    fn default() -> Self {
        let symbolizer = Symbolizer::new(Some(Path::new("/proc/kallsyms")));
        Self {
            symbolizer,
            epoch: 0,
            ids: Ids::default(),
            renamed_at: Instant::now(),
            kernel_build_id: kernel_code::build_id(),
            roles: FxHashMap::default(),
            stack_count: 0,
            nameless_hits: FxHashMap::default(),
        }
    }
}

impl Tables {
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    pub fn begin_epoch_if_full(&mut self, emitter: &mut Emitter) {
        self.symbolizer.forget_unused();
        let entries = self.ids.stacks.len().max(self.ids.places.len());
        if entries >= MAX_ENTRIES || self.ids.definitions >= MAX_DEFINITIONS {
            self.rename_generated_code(emitter, true);
            (0..self.ids.definitions).for_each(|key| emitter.forget(key));
            (self.epoch, self.ids) = (self.epoch.wrapping_add(1), Ids::default());
            (self.stack_count, self.nameless_hits) = Default::default();
            ringscope_perf::heap::release_free_pages();
        }
    }

    /// Comes before the stacks that have arrived are dated.
    pub fn expect_new_code(&mut self) {
        self.symbolizer.expect_new_code();
    }

    pub fn date_generated_code(&mut self, stack: &mut Stack, time_ns: u64) {
        self.symbolizer.date_generated_code(&mut stack.places, time_ns);
    }

    /// What would name the generated code that has no name, for each runtime that has much.
    pub fn naming_advice(&self) -> Vec<String> {
        let mut counts: BTreeMap<String, u64> = BTreeMap::new();
        for (_, place) in &self.ids.provisional {
            let count = self.nameless_hits.get(&place.key()).copied().unwrap_or(0);
            place
                .naming_advice()
                .into_iter()
                .for_each(|it| *counts.entry(it).or_default() += count);
        }
        counts.retain(|_, count| {
            *count >= NOTABLE_HITS.max(self.stack_count / NOTABLE_SHARE_DIVISOR)
        });
        counts.into_keys().collect()
    }

    /// Names those that are new. It comes before anything else is done with them.
    pub fn add_places<'a>(&mut self, places: impl Iterator<Item = &'a Place>) {
        let mut seen = FxHashSet::default();
        let mut is_new = |key| !self.ids.places.contains_key(&key) && seen.insert(key);
        let places: Vec<&Place> = places.filter(|place| is_new(place.key())).collect();
        for (mut named, place) in self.symbolizer.name_all(&places).into_iter().zip(places) {
            if named.kind == stacks::CodeKind::Kernel && named.address != 0 {
                named.build_id.clone_from(&self.kernel_build_id);
            }
            self.ids.add_place(place, &named);
        }
    }

    /// Its id, and its root.
    pub fn stack(&mut self, Stack { places, ending }: &Stack) -> (u32, StackRoot) {
        self.stack_count += 1;
        if let Some(place) = places.iter().find(|place| place.awaits_name()) {
            *self.nameless_hits.entry(place.key()).or_default() += 1;
        }
        let is_root = |outermost: &Place| places.len() > 1 && self.ids.places[&outermost.key()].1;
        let root = match ending {
            Ending::Whole => StackRoot::Whole,
            Ending::CopyTooSmall => StackRoot::CopyTooSmall,
            Ending::FramePointers if places.last().is_some_and(is_root) => StackRoot::Whole,
            Ending::FramePointers => StackRoot::NoFramePointer,
            _ => StackRoot::NoUnwindInfo,
        };
        let call = |caller, place: &Place| {
            let frame = self.ids.places[&place.key()].0;
            self.ids.stack(Call { caller, frame })
        };
        (places.iter().rev().fold(root.0.into(), call), root)
    }

    /// The stack in which `caller` called these functions. The innermost is the first.
    pub fn call_kernel_functions(&mut self, caller: u32, functions: &[String]) -> u32 {
        functions.iter().rev().fold(caller, |caller, function| {
            let (function, module) = (self.ids.string(function), self.ids.string(stacks::KERNEL));
            let kind = CodeKind::Kernel;
            let frame =
                self.ids.frame(StackFrame { function, module, kind, ..Default::default() }, 0, 0);
            self.ids.stack(Call { caller, frame })
        })
    }

    /// Leaves out the BPF program that took the stack, and the way from its tracepoint to it.
    pub fn drop_tracing_frames(&mut self, stack: &mut Stack) {
        let mut innermost = stack.places.iter().take(kernel_code::MAX_TRACING_FRAMES);
        let last = innermost.rposition(|place| self.role(place) == Role::Tracing);
        stack.places.drain(..last.map_or(0, |last| last + 1));
    }

    /// What an interrupt struck is some bystander's stack.
    pub fn drop_interrupted_frames(&mut self, stack: &mut Stack) {
        let entry = stack.places.iter().position(|place| self.role(place) == Role::InterruptEntry);
        stack.places.truncate(entry.map_or(0, |entry| entry + 1));
    }

    fn role(&mut self, place: &Place) -> Role {
        if !place.is_in_kernel() {
            return Role::Other;
        }
        let look_up = || kernel_code::role(&self.symbolizer.name(place).frames[0].function);
        *self.roles.entry(place.key()).or_insert_with(look_up)
    }

    /// Emits what has got an id since the last time.
    pub fn define_new(&mut self, emitter: &mut Emitter) {
        let ids = &mut self.ids;
        while !(ids.new_strings.is_empty()
            && ids.new_frames.is_empty()
            && ids.renamed_frames.is_empty()
            && ids.new_stacks.is_empty())
        {
            let mut table = StackTable::default();
            table.epoch = self.epoch;
            table.first_string = (1 + ids.strings.len() - ids.new_strings.len()) as u32;
            let mut bytes = 0;
            let fitting = ids.new_strings.iter().take_while(|text| {
                bytes += text.len() + size_of::<u64>();
                bytes <= DEFINITION_BYTES
            });
            table.strings = ids.new_strings.drain(..fitting.count()).collect();
            if ids.new_strings.is_empty() {
                let (frames, addresses, build_ids) = ids.new_frames.drain(..).collect();
                (table.frames, table.addresses, table.build_ids) =
                    (frames, Some(addresses), Some(build_ids));
                table.renamed_frames = std::mem::take(&mut ids.renamed_frames);
                let first_stack = FIRST_STACK + (ids.stacks.len() - ids.new_stacks.len()) as u32;
                let count = ids.new_stacks.len().min(DEFINITION_BYTES / size_of::<Call>());
                table.set_stacks(first_stack, ids.new_stacks.drain(..count).as_slice());
            }
            emitter.define(ids.definitions, &table);
            ids.definitions += 1;
        }
    }

    /// Runtimes buffer their maps, or write them only as they exit.
    pub fn rename_generated_code(&mut self, emitter: &mut Emitter, is_last_chance: bool) {
        if !is_last_chance && self.renamed_at.elapsed() < RENAME_INTERVAL {
            return;
        }
        self.renamed_at = Instant::now();
        self.symbolizer.expect_new_code();
        self.symbolizer.forget_unused();
        for (id, place) in std::mem::take(&mut self.ids.provisional) {
            let named = self.symbolizer.name(&place);
            if named.has_name {
                let frame = StackFrame { id, ..self.ids.describe(&named, &named.frames[0], 0) };
                self.ids.renamed_frames.push(frame);
            } else {
                self.ids.provisional.push((id, place));
            }
        }
        self.define_new(emitter);
    }
}

impl Ids {
    fn add_place(&mut self, place: &Place, named: &Named) {
        let is_provisional = named.kind == stacks::CodeKind::Jit
            && !named.has_name
            && self.provisional.len() < MAX_PROVISIONAL;
        let frame = if is_provisional {
            let frame =
                StackFrame { provisional: true, ..self.describe(named, &named.frames[0], 0) };
            let id = self.add_frame(frame, named.address, 0);
            self.provisional.push((id, place.clone()));
            id
        } else {
            let build_id: String = named.build_id.iter().map(|it| format!("{it:02x}")).collect();
            let build_id = self.string(&build_id);
            named.frames.iter().zip(1..).fold(0, |outer, (name, count)| {
                let address = if count == named.frames.len() { named.address } else { 0 };
                let frame = self.describe(named, name, outer);
                self.frame(frame, address, build_id)
            })
        };
        self.places.insert(place.key(), (frame, named.is_root()));
    }

    fn stack(&mut self, call: Call) -> u32 {
        let next_id = FIRST_STACK + self.stacks.len() as u32;
        *self.stacks.entry(call).or_insert_with(|| {
            self.new_stacks.push(call);
            next_id
        })
    }

    fn frame(&mut self, frame: StackFrame, address: u64, build_id: u32) -> u32 {
        let StackFrame { function, module, file, line, inlined_into, .. } = frame;
        let key = ([function, module, file, line, inlined_into, build_id], address);
        let known = self.frames.get(&key).copied();
        let id = known.unwrap_or_else(|| self.add_frame(frame, address, build_id));
        *self.frames.entry(key).or_insert(id)
    }

    fn add_frame(&mut self, frame: StackFrame, address: u64, build_id: u32) -> u32 {
        self.frame_count += 1;
        self.new_frames.push((StackFrame { id: self.frame_count, ..frame }, address, build_id));
        self.frame_count
    }

    fn describe(&mut self, named: &Named, name: &FrameName, inlined_into: u32) -> StackFrame {
        StackFrame {
            id: 0,
            function: self.string(&name.function),
            module: self.string(&named.module),
            file: self.string(&name.file),
            line: name.line,
            inlined_into,
            kind: match named.kind {
                stacks::CodeKind::Kernel => CodeKind::Kernel,
                stacks::CodeKind::Jit => CodeKind::Jit,
                _ => CodeKind::User,
            },
            provisional: false,
        }
    }

    fn string(&mut self, text: &str) -> u32 {
        match self.strings.get(text) {
            _ if text.is_empty() => 0,
            Some(&id) => id,
            None => {
                let id = self.strings.len() as u32 + 1;
                self.strings.insert(text.to_owned(), id);
                self.new_strings.push(text.to_owned());
                id
            }
        }
    }
}
