//! The records of `programs/python.h`, the ring that brings them, and the processes that get them.

use std::os::fd::{AsFd, BorrowedFd};

use aya::Ebpf;
use aya::maps::{HashMap, MapData, RingBuf};
use aya::programs::{PerfEvent, ProgramFd};
use bytemuck::{Pod, Zeroable, pod_read_unaligned};

use crate::error::Error;

const OF_SAMPLE: u32 = 1;
const CODE: u32 = 2;
const NAME_BYTES: usize = 256;
const FILE_BYTES: usize = 512;

/// The bytes of a `struct python_interpreter`.
pub type PythonInterpreter = [u8; 48];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StackHead {
    kind: u32,
    count: u32,
    tid: u32,
    pid: u32,
    time_ns: u64,
    sp: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CodeHead {
    kind: u32,
    first_line: u32,
    tid: u32,
    pid: u32,
    key: u64,
    address: u64,
    name_size: i32,
    file_size: i32,
    lines_bytes: i64,
}

/// One record.
#[allow(missing_docs)]
pub enum PythonRecord<'a> {
    /// A code object, before the first stack that has its key. What was not in memory is `None`.
    Code {
        pid: u32,
        key: u64,
        address: u64,
        first_line: u32,
        /// With the bytes that a character takes.
        name: Option<(&'a [u8], usize)>,
        file: Option<(&'a [u8], usize)>,
        lines: Option<&'a [u8]>,
    },
    Stack {
        pid: u32,
        tid: u32,
        time_ns: u64,
        /// That of the native stack of a wait. `None` for a sample.
        sp: Option<u64>,
        /// Innermost first: the key of a code object and the position in it, or an address on the C
        /// stack and [`PythonRing::ENTRY`].
        frames: Vec<(u64, i32)>,
    },
}

impl<'a> PythonRecord<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (head, rest) = bytes.split_at_checked(size_of::<StackHead>())?;
        let StackHead { kind, pid, tid, time_ns, sp, .. } = pod_read_unaligned(head);
        if kind != CODE {
            let frames = rest.as_chunks::<16>().0.iter().map(|it| pod_read_unaligned(it));
            let frames = frames.map(|[key, position]: [u64; 2]| (key, position as i32)).collect();
            let sp = (kind != OF_SAMPLE).then_some(sp);
            return Some(Self::Stack { pid, tid, time_ns, sp, frames });
        }
        let (head, rest) = bytes.split_at_checked(size_of::<CodeHead>())?;
        let head: CodeHead = pod_read_unaligned(head);
        let part = |at: usize, len: i64| rest.get(at..)?.get(..len.try_into().ok()?);
        let text = |at, size: i32| Some((part(at, (size >> 2).into())?, 1 << (size & 3)));
        Some(Self::Code {
            pid,
            key: head.key,
            address: head.address,
            first_line: head.first_line,
            name: text(0, head.name_size),
            file: text(NAME_BYTES, head.file_size),
            lines: part(NAME_BYTES + FILE_BYTES, head.lines_bytes),
        })
    }
}

/// The one ring of all CPUs. It wakes nobody.
pub struct PythonRing {
    ring: RingBuf<MapData>,
    processes: HashMap<MapData, u32, PythonInterpreter>,
    sample_program: ProgramFd,
}

impl PythonRing {
    /// The position of a frame that stands for an entry from C.
    pub const ENTRY: i32 = i32::MAX;
    /// A stack with this many frames may have had more.
    pub const MAX_FRAMES: usize = 512;
    /// A key is used for no longer than this.
    pub const KEY_LIFETIME_NS: u64 = 1 << 34;

    /// Enough for the stacks of all CPUs between two readings.
    pub(crate) fn ring_bytes(cpu_count: usize) -> u32 {
        (cpu_count as u32 * (256 << 10)).clamp(1 << 20, 32 << 20).next_power_of_two()
    }

    pub(crate) fn take_from(object: &mut Ebpf) -> Result<Self, Error> {
        const TASK: &str = "prepare for Python's stacks";
        let program = object.program_mut("rs_py_sample").and_then(|it| it.try_into().ok());
        let program: &mut PerfEvent = program.expect("the object has it");
        program.load().map_err(|error| Error::failed(TASK, error))?;
        let sample_program = program.fd().expect("it is loaded").try_clone();
        let mut take = |name| object.take_map(name).expect("it is taken once");
        let failed = |error| Error::failed(TASK, error);
        Ok(Self {
            ring: RingBuf::try_from(take("rs_py_stacks")).map_err(failed)?,
            processes: HashMap::try_from(take("rs_pythons")).map_err(failed)?,
            sample_program: sample_program.map_err(|error| Error::failed(TASK, error))?,
        })
    }

    /// What a sampled event has to run, for its samples to get Python frames.
    pub fn sample_program(&self) -> BorrowedFd<'_> {
        self.sample_program.as_fd()
    }

    /// From now on, the stacks of this process come with their Python frames. False if too many do.
    pub fn follow(&mut self, pid: u32, interpreter: &PythonInterpreter) -> bool {
        self.processes.insert(pid, interpreter, 0).is_ok()
    }

    /// Undoes [`follow`](Self::follow).
    pub fn forget(&mut self, pid: u32) {
        let _ = self.processes.remove(&pid);
    }

    /// Lends each record to `read`, in the order in which they were written.
    pub fn read(&mut self, mut read: impl FnMut(PythonRecord<'_>)) {
        while let Some(item) = self.ring.next() {
            PythonRecord::parse(&item).into_iter().for_each(&mut read);
        }
    }
}
