//! Reads the frames of a running interpreter from outside. They are certain only for a thread that
//! sleeps meanwhile.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::code::PythonCode;
use super::stack::{PythonFrame, PythonStack};
use crate::memory::{Memory, field};
use crate::python_layout::Interpreter;

const MAX_THREADS: usize = 2048;
const MAX_CODES: usize = 20_000;
/// From 3.12 on, the frames of this owner and of higher ones stand for entries from C.
const OWNED_BY_C: u64 = 3;
/// The usual stack of a thread.
const STACK_BYTES: u64 = 8 << 20;

pub struct PythonReader {
    pub interpreter: Interpreter,
    memory: Memory,
    /// By address, name, file and line table.
    codes: FxHashMap<[u64; 4], PythonCode>,
}

/// Something for each thread of an interpreter, by its `pthread_t`. The main thread is the last.
pub struct PythonThreads<T>(pub Vec<(u64, T)>);

impl<T> PythonThreads<T> {
    /// The `pthread_t` of the thread with this stack pointer. The C library keeps a thread's
    /// descriptor at the top of its stack, but for the main one.
    pub fn owner(&self, sp: u64, is_main: bool) -> Option<u64> {
        let ids = self.0.iter().map(|&(id, _)| id);
        let above = ids.filter(|id| id.wrapping_sub(sp) < STACK_BYTES).min();
        above.or(self.0.last().filter(|_| is_main).map(|&(id, _)| id))
    }

    /// A thread has several states if it runs in several interpreters.
    pub fn of(&self, id: u64) -> impl Iterator<Item = &T> {
        self.0.iter().filter(move |it| it.0 == id).map(|it| &it.1)
    }
}

impl PythonReader {
    pub fn new(memory: Memory, interpreter: Interpreter) -> Self {
        Self { interpreter, memory, codes: FxHashMap::default() }
    }

    pub fn code(&self, address: u64) -> Option<PythonCode> {
        PythonCode::read(&self.memory, &self.interpreter, address)
    }

    /// The address of each thread's state.
    pub fn threads(&self) -> PythonThreads<u64> {
        let layout = &self.interpreter;
        let list = |first: Option<u64>, next: u16| {
            let all = std::iter::successors(first, move |&it| self.memory.word(it, next));
            all.take_while(|&it| it != 0).take(MAX_THREADS)
        };
        let states = list(self.memory.word(layout.head, 0u8), layout.interpreter_next)
            .flat_map(|it| {
                list(self.memory.word(it, layout.interpreter_threads), layout.thread_next)
            })
            .take(MAX_THREADS);
        let with_id = |state| Some((self.memory.word(state, layout.thread_id)?, state));
        PythonThreads(states.filter_map(with_id).collect())
    }

    /// `None` if it has no frames, or they changed under the reading.
    pub fn stack(&mut self, thread_state: u64) -> Option<PythonStack> {
        let (layout, memory) = (self.interpreter, &self.memory);
        let mut c_frame = memory.word(thread_state, layout.thread_frame)?;
        let mut address = match layout.minor {
            11 => memory.word(c_frame, 8u8)?,
            12 => memory.word(c_frame, 0u8)?,
            _ => c_frame,
        };
        if self.codes.len() >= MAX_CODES {
            self.codes.clear();
        }
        let mut frames = Vec::new();
        for _ in 0..PythonStack::MAX_FRAMES {
            if address == 0 {
                break;
            }
            let frame = memory.bytes(address, layout.frame_bytes.into())?;
            let own = std::mem::replace(&mut address, field::<8>(&frame, layout.frame_previous));
            let owner = field::<1>(&frame, layout.frame_owner);
            if layout.minor >= 12 && owner >= OWNED_BY_C {
                frames.push(PythonFrame::Entry(own));
                continue;
            }
            // From 3.14 on, the low bits of a reference are tags.
            let code = field::<8>(&frame, layout.frame_code) & !7;
            let head = memory.bytes(code, layout.code_bytes.into())?;
            let [name, file, lines] = [layout.code_name, layout.code_file, layout.code_lines]
                .map(|it| field::<8>(&head, it));
            let key = [code, name, file, lines];
            let known = match self.codes.entry(key) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(room) => room.insert(PythonCode::read(memory, &layout, code)?),
            };
            let mut position = field::<8>(&frame, layout.frame_position);
            if layout.minor >= 11 {
                position =
                    position.wrapping_sub(code).wrapping_sub(layout.code_instructions.into());
            }
            frames.extend(known.frame(position as i32));
            if layout.minor == 11 && owner != 0 {
                frames.push(PythonFrame::Entry(c_frame));
                c_frame = memory.word(c_frame, 16u8)?;
            }
        }
        frames.extend((address != 0).then(PythonFrame::unseen));
        (!frames.is_empty()).then_some(PythonStack(frames))
    }
}
