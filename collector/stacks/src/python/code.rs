//! One code object: its name, its file and its lines.

use std::sync::Arc;

use super::lines;
use super::stack::PythonFrame;
use crate::memory::{Memory, field};
use crate::named_code::NamedCode;
use crate::python_layout::Interpreter;
use crate::space::Place;

const MAX_TEXT_CHARS: u64 = 1024;
const MAX_LINES_BYTES: u64 = 4 << 20;
/// The file of the frame that 3.13 puts around an `__init__`.
const SHIM_FILE: &str = "__init__";

pub struct PythonCode {
    named: Arc<NamedCode>,
    first_line: u32,
    /// In 3.10 a position counts instructions.
    position_bytes: u32,
    lines: Vec<(u32, u32)>,
}

impl PythonCode {
    /// A text comes with the bytes that each of its characters takes.
    pub fn new(
        interpreter: &Interpreter,
        [name, file]: [(&[u8], usize); 2],
        first_line: u32,
        line_table: Option<&[u8]>,
    ) -> Self {
        let (name, file, minor) = (decoded(name), decoded(file), interpreter.minor);
        Self {
            named: NamedCode::new(&name, module_of(&file), &file),
            first_line,
            position_bytes: if minor == 10 { 2 } else { 1 },
            lines: line_table.map(|it| lines::decode(minor, first_line, it)).unwrap_or_default(),
        }
    }

    /// The one that is at `address` now.
    pub fn read(memory: &Memory, layout: &Interpreter, address: u64) -> Option<Self> {
        let code = memory.bytes(address, layout.code_bytes.into())?;
        let text = |offset: u16| read_text(memory, layout, field::<8>(&code, offset));
        let (name, file) = (text(layout.code_name)?, text(layout.code_file)?);
        let table = field::<8>(&code, layout.code_lines).wrapping_add(layout.object_bytes.into());
        let len_bytes = memory.word(table, 0u8).filter(|&len| len <= MAX_LINES_BYTES)?;
        let table = memory.bytes(table.wrapping_add(16), len_bytes as usize)?;
        let first_line = field::<4>(&code, layout.code_first_line) as u32;
        Some(Self::new(layout, [(&name.0, name.1), (&file.0, file.1)], first_line, Some(&table)))
    }

    /// `None` for a frame that the interpreter made up. A negative position is before the start.
    pub fn frame(&self, position: i32) -> Option<PythonFrame> {
        let line = u32::try_from(position).map_or(self.first_line, |position| {
            let offset = position * self.position_bytes;
            let index = self.lines.partition_point(|&(end, _)| end <= offset);
            self.lines.get(index).map_or(0, |&(_, line)| line)
        });
        (self.named.file != SHIM_FILE).then(|| PythonFrame::Call(Place::named(&self.named, line)))
    }
}

fn read_text(memory: &Memory, layout: &Interpreter, text: u64) -> Option<(Vec<u8>, usize)> {
    const COMPACT: u64 = 8;
    const ASCII: u64 = 16;
    let head = memory.bytes(text.wrapping_add(layout.object_bytes.into()), 20)?;
    let state = field::<4>(&head, 16u8) >> layout.text_kind_bit;
    let width = Some(state & 7).filter(|it| it.is_power_of_two() && state & COMPACT != 0)?;
    let more_fields_bytes = match layout.minor {
        _ if state & ASCII != 0 => 0,
        12.. => 16,
        _ => 24,
    };
    let data = text.wrapping_add(u64::from(layout.ascii_bytes) + more_fields_bytes);
    let len_bytes = field::<8>(&head, 0u8).min(MAX_TEXT_CHARS) * width;
    Some((memory.bytes(data, len_bytes as usize)?, width as usize))
}

fn decoded((bytes, width): (&[u8], usize)) -> String {
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &it| sum << 8 | u32::from(it));
    let chars = bytes.chunks_exact(width).map(number).map(char::from_u32);
    chars.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// The file's name, with its package if the name says nothing.
fn module_of(file: &str) -> &str {
    let slashes_kept =
        usize::from(file.ends_with("/__init__.py") || file.ends_with("/__main__.py"));
    file.rmatch_indices('/').nth(slashes_kept).map_or(file, |(at, _)| &file[at + 1..])
}
