//! A profile's strings, functions, mappings and locations, to frames.

use std::borrow::Cow;

use ringscope_model::limits::MAX_INLINE_DEPTH;
use ringscope_model::{CodeKind, FrameId, FrameName, Model, StackId};
use rustc_hash::FxHashMap;

use crate::import::file::base_name;
use crate::import::protobuf::{Fields, Value, fields};

const MAPPING: u32 = 3;
const LOCATION: u32 = 4;
const FUNCTION: u32 = 5;
const STRING: u32 = 6;
/// A longer name is cut, since any number of frames may have it.
const MAX_STRING_BYTES: usize = 4096;
/// As ringscope's own export calls the root of such stacks.
const CUT_SHORT: &str = "[stack cut short]";

pub(super) struct Locations<'a> {
    strings: Vec<&'a [u8]>,
    /// By id: the file's name, the build id, the start and the offset in the file.
    mappings: FxHashMap<u64, [u64; 4]>,
    /// By id: the name and the file.
    functions: FxHashMap<u64, [u64; 2]>,
    unread: FxHashMap<u64, &'a [u8]>,
    frames: FxHashMap<u64, FrameId>,
    /// Locations and functions that are referred to, and not there.
    pub missing: u64,
}

impl<'a> Locations<'a> {
    pub fn new(profile: &Fields<'a>) -> Self {
        let messages = |number| profile.all(number).map(Value::fields);
        Self {
            strings: profile.all(STRING).map(Value::bytes).collect(),
            mappings: messages(MAPPING)
                .map(|it| (it.number(1), [5, 6, 2, 4].map(|n| it.number(n))))
                .collect(),
            functions: messages(FUNCTION)
                .map(|it| (it.number(1), [2, 4].map(|n| it.number(n))))
                .collect(),
            unread: messages(LOCATION).map(|it| (it.number(1), it.rest)).collect(),
            frames: FxHashMap::default(),
            missing: 0,
        }
    }

    pub fn string(&self, index: u64) -> Cow<'a, str> {
        let bytes = usize::try_from(index).ok().and_then(|it| self.strings.get(it).copied());
        String::from_utf8_lossy(bytes.map_or(&[], |it| &it[..it.len().min(MAX_STRING_BYTES)]))
    }

    /// `ids` are innermost first. A sample without any still counts.
    pub fn stack(&mut self, model: &mut Model, ids: &[u64]) -> StackId {
        ids.iter().rev().chain(ids.is_empty().then_some(&0)).fold(StackId::EMPTY, |caller, &id| {
            let frame = self.frames.get(&id).copied().unwrap_or_else(|| self.read(model, id));
            self.frames.insert(id, frame);
            model.stacks.push(caller, frame)
        })
    }

    fn read(&mut self, model: &mut Model, id: u64) -> FrameId {
        let Some(location) = self.unread.remove(&id).map(fields) else {
            self.missing += u64::from(id != 0);
            return model.frame(&FrameName::new("[unknown]", ""));
        };
        let [path, build_id, start, offset] =
            self.mappings.get(&location.number(2)).copied().unwrap_or_default();
        let (path, build_id) = (self.string(path), self.string(build_id));
        // Only a whole path has a directory to leave out.
        let module = if path.starts_with('/') { base_name(&path) } else { &path };
        let address = location.number(3).wrapping_sub(start).wrapping_add(offset);
        let nameless = format!("{module}+{address:#x}");
        let lines: Vec<Fields<'_>> =
            location.all(4).take(MAX_INLINE_DEPTH).map(Value::fields).collect();
        let mut outer = None;
        for (index, line) in lines.iter().enumerate().rev() {
            let function = self.functions.get(&line.number(1));
            self.missing += u64::from(function.is_none());
            let [name, file] = function.copied().unwrap_or_default().map(|it| self.string(it));
            let kind = match module {
                _ if name == CUT_SHORT => CodeKind::Marker,
                "[kernel]" | "[kernel.kallsyms]" => CodeKind::Kernel,
                "[jit]" | "[java]" | "[jvm]" => CodeKind::Jit,
                _ => CodeKind::User,
            };
            outer = Some(model.frame(&FrameName {
                kind,
                file: &file,
                line: line.number(2).try_into().unwrap_or(0),
                inlined_into: outer,
                // That in a mapping's file is no address that the linker chose.
                address: if index == 0 && start == 0 { address } else { 0 },
                build_id: &build_id,
                ..FrameName::new(if name.is_empty() { &nameless } else { &name }, module)
            }));
        }
        outer.unwrap_or_else(|| model.frame(&FrameName::new(&nameless, module)))
    }
}
