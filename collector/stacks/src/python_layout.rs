//! Recognises CPython in a binary, and knows the offsets in its structs.
//!
//! Up to 3.12 those are the same in every 64-bit build of a version. Later ones carry a table of
//! them at the start of `_PyRuntime`.

use std::ops::Range;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::memory::field;
use crate::open::Parsed;

const TABLE_BYTES: u64 = 1024;

/// An interpreter in a process. `python.h` of the BPF programs has the same struct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Interpreter {
    /// The address of the pointer to its first `PyInterpreterState`.
    pub(crate) head: u64,
    pub(crate) minor: u16,
    pub(crate) interpreter_next: u16,
    pub(crate) interpreter_threads: u16,
    pub(crate) thread_next: u16,
    pub(crate) thread_id: u16,
    /// In 3.11 and 3.12 it leads to a `_PyCFrame`.
    pub(crate) thread_frame: u16,
    /// As much of a frame as has the fields below.
    pub(crate) frame_bytes: u16,
    pub(crate) frame_previous: u16,
    pub(crate) frame_code: u16,
    pub(crate) frame_position: u16,
    /// `is_entry` in 3.11.
    pub(crate) frame_owner: u16,
    pub(crate) code_bytes: u16,
    pub(crate) code_name: u16,
    pub(crate) code_file: u16,
    pub(crate) code_lines: u16,
    pub(crate) code_first_line: u16,
    pub(crate) code_instructions: u16,
    /// The header of any object.
    pub(crate) object_bytes: u16,
    pub(crate) text_kind_bit: u16,
    pub(crate) ascii_bytes: u16,
}

/// What a binary says of the interpreter in it. Addresses are the linker's.
pub(crate) struct Build {
    pub minor: u16,
    /// `None` for a version whose layout is not known.
    pub interpreter: Option<Interpreter>,
    /// The loop that runs frames.
    pub eval: Range<u64>,
}

/// Whether the file's symbols are worth a look.
pub(crate) fn is_candidate(file: &Parsed<'_>, path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains("python"))
        || file.section_by_name(".PyRuntime").is_some()
}

impl Build {
    pub fn find(file: &Parsed<'_>) -> Option<Self> {
        const NAMES: [&str; 5] =
            ["_PyRuntime", "_PyEval_EvalFrameDefault", "Py_Version", "Py_NewRef", "PyCMethod_New"];
        let mut found = [const { None }; NAMES.len()];
        for symbol in file.dynamic_symbols().filter(|it| it.is_definition() && file.is_64()) {
            if let Some(index) = NAMES.iter().position(|name| symbol.name() == Ok(name)) {
                found[index] = Some(symbol.address()..symbol.address().checked_add(symbol.size())?);
            }
        }
        let [runtime, eval, version, since_3_10, since_3_9] = found;
        let (runtime, eval) = (runtime?.start, eval?);
        let data =
            |address, len| file.sections().find_map(|it| it.data_range(address, len).ok()?);
        let minor = match version {
            Some(version) => data(version.start, 4)?[2].into(),
            None => 8 + u16::from(since_3_9.is_some()) + u16::from(since_3_10.is_some()),
        };
        let offsets = match minor {
            13.. => data(runtime, TABLE_BYTES).and_then(|table| offsets_in_table(minor, table)),
            _ => fixed_offsets(minor),
        };
        let interpreter = offsets.and_then(|offsets| Interpreter::new(minor, runtime, offsets));
        Some(Self { minor, interpreter, eval })
    }
}

/// `interpreters.head` in the runtime; `next` and the first thread of an interpreter; `next`,
/// `thread_id` and the frame of a thread; the caller, code, position and owner of a frame; the name,
/// file, line table, first line and instructions of code; `ob_size`; the size of a `PyASCIIObject`.
type Offsets = [u16; 17];

fn fixed_offsets(minor: u16) -> Option<Offsets> {
    Some(match minor {
        9 => [32, 0, 8, 8, 176, 24, 24, 32, 104, 0, 112, 104, 120, 40, 0, 16, 48],
        10 => [32, 0, 8, 8, 176, 24, 24, 32, 96, 0, 112, 104, 120, 40, 0, 16, 48],
        11 => [40, 0, 16, 8, 152, 56, 48, 32, 56, 68, 128, 112, 136, 72, 184, 16, 48],
        12 => [40, 0, 72, 8, 136, 56, 8, 0, 56, 70, 128, 112, 136, 68, 192, 16, 40],
        _ => return None,
    })
}

fn offsets_in_table(minor: u16, table: &[u8]) -> Option<Offsets> {
    let places: Offsets = match minor {
        13 => [40, 64, 72, 168, 192, 184, 232, 240, 248, 264, 296, 280, 304, 312, 344, 520, 560],
        14 => [40, 64, 72, 192, 216, 208, 256, 264, 272, 288, 336, 320, 344, 352, 384, 600, 640],
        15 => [40, 64, 72, 192, 240, 208, 320, 328, 336, 352, 400, 384, 408, 416, 448, 696, 736],
        _ => return None,
    };
    table.starts_with(b"xdebugpy").then(|| places.map(|place| field::<2>(table, place) as u16))
}

impl Interpreter {
    fn new(minor: u16, runtime: u64, offsets: Offsets) -> Option<Self> {
        let [head, interpreter_next, interpreter_threads, rest @ ..] = offsets;
        let [thread_next, thread_id, thread_frame, rest @ ..] = rest;
        let [frame_previous, frame_code, frame_position, frame_owner, rest @ ..] = rest;
        let [code_name, code_file, code_lines, code_first_line, code_instructions, rest @ ..] =
            rest;
        let [object_bytes, ascii_bytes] = rest;
        // BPF has room for this much of a struct.
        let end = |last: u16| u8::try_from(last).ok()?.checked_add(8).map(u16::from);
        let is_free_threaded = object_bytes > 16;
        Some(Self {
            head: runtime.wrapping_add(head.into()),
            minor,
            interpreter_next,
            interpreter_threads,
            thread_next,
            thread_id,
            thread_frame,
            frame_bytes: end(frame_position.max(frame_owner & !7))?,
            frame_previous,
            frame_code,
            frame_position,
            frame_owner,
            code_bytes: end(code_lines)?,
            code_name,
            code_file,
            code_lines,
            code_first_line,
            code_instructions,
            object_bytes,
            text_kind_bit: if is_free_threaded && minor >= 14 { 8 } else { 2 },
            ascii_bytes,
        })
    }

    pub fn to_bytes(self) -> [u8; 48] {
        bytemuck::cast(self)
    }
}
