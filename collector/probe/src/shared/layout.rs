//! The layout of a process's memfd: a [`Header`], then areas that threads claim as they need them.
//!
//! Everything is made of atomics and is valid when zero, so any content can be viewed as these
//! types. Programs keep the library that they were linked with, so a change here needs a new
//! [`VERSION`], and collectors must go on reading the old one.

use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::*};

pub const VERSION: u32 = 1;
pub const MAGIC: u64 = u64::from_le_bytes(*b"rs-probe");
pub const MEMFD_NAME: &core::ffi::CStr = c"ringscope-probe";

/// Areas start at multiples of the largest page size.
pub const AREA_ALIGN: usize = 1 << 16;
/// Threads that are alive, or whose last records the collector has yet to read.
pub const MAX_THREADS: usize = 4096;
pub const MAX_DEFINITIONS: usize = 8192;
pub const TEXT_BYTES: usize = 1 << 19;
/// A longer category or name is cut.
pub const MAX_NAME_BYTES: usize = 255;
pub const MAX_MODULES: usize = 2048;
pub const BLOCK_WORDS: usize = 8192;

/// The bit of [`Header::state`] that says that the process writes Trace2. The bits above it
/// number the collector's session, and are zero while there is none.
pub const STATE_TRACE2: u32 = 1;
/// The session of a launched program. Those of attached collectors are higher.
pub const LAUNCH_SESSION: u32 = 1;

pub const fn session_from_state(state: u32) -> u32 {
    state >> 1
}

#[repr(C)]
pub struct Header {
    pub magic: AtomicU64,
    pub version: AtomicU32,
    /// The enable flag: nothing is recorded while it is zero.
    pub state: AtomicU32,
    /// As the process itself sees it.
    pub pid: AtomicU32,
    /// The highest session that a collector has used.
    pub last_session: AtomicU32,
    /// Changes with exec, and is the same for all copies of the library in a process.
    pub image: AtomicU64,
    /// When this memory was made, by CLOCK_MONOTONIC.
    pub created_ns: AtomicU64,
    /// The session's [`Settings`](super::settings::Settings), ended by a zero.
    pub settings: [AtomicU8; 216],
    /// When the process called `exit`, by CLOCK_MONOTONIC.
    pub exited_ns: AtomicU64,
    /// Events of threads that could not get a slot or a ring.
    pub homeless: AtomicU64,
    /// Names and modules that found their table full.
    pub refused: AtomicU64,
    /// Modules whose selection the collector did not give in time.
    pub unanswered: AtomicU64,
    pub slots_used: AtomicU32,
    pub modules_used: AtomicU32,
    pub slots: [Slot; MAX_THREADS],
    pub modules: [Module; MAX_MODULES],
    pub names: Names,
    /// The counts of threads without a slot, and each gauge's last value that a ring dropped.
    pub common: Block,
}

/// A thread's counters and timers. [`Definition::word`] says where each begins.
pub type Block = [AtomicU64; BLOCK_WORDS];

/// The words of a timer. Its times are nanoseconds.
pub mod timer {
    pub const INTERVALS: usize = 0;
    pub const TOTAL: usize = 1;
    /// Zero until an interval has ended; an interval lasts at least 1 ns.
    pub const MIN: usize = 2;
    pub const MAX: usize = 3;
    pub const STARTED: usize = 4;
    pub const NESTING: usize = 5;
    pub const WORDS: usize = 6;
}

/// The life of a [`Slot`]. Only the step from `ENDED` to `FREE` is the collector's.
pub mod slot_state {
    /// Never used, or being handed to a thread.
    pub const PREPARING: u32 = 0;
    pub const LIVE: u32 = 1;
    /// The thread is running its destructors, which may still record.
    pub const ENDING: u32 = 2;
    pub const ENDED: u32 = 3;
    pub const FREE: u32 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanBufferKind {
    /// Regions, marks and gauges.
    Regions,
    Calls,
}

#[repr(C, align(64))]
pub struct Slot {
    pub state: AtomicU32,
    pub tid: AtomicU32,
    /// Grows each time that the slot gets a new thread.
    pub generation: AtomicU32,
    /// By [`SpanBufferKind`]: the session that the buffer was set up for.
    pub buffer_sessions: [AtomicU32; 2],
    /// Where the buffers and the [`Block`] are, in units of [`AREA_ALIGN`].
    pub buffer_areas: [AtomicU32; 2],
    pub block_area: AtomicU32,
    pub ended_ns: AtomicU64,
    pub name: [AtomicU8; 16],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Counter = 1,
    Timer,
    Gauge,
    /// Of a region or a mark.
    Label,
    /// Of a module.
    Path,
}

impl Kind {
    pub fn from_code(code: u8) -> Option<Self> {
        let all = [Self::Counter, Self::Timer, Self::Gauge, Self::Label, Self::Path];
        all.into_iter().find(|&kind| kind as u8 == code)
    }

    /// How much of a [`Block`] it takes. A gauge has its value and the time of it.
    pub const fn words(self) -> usize {
        match self {
            Self::Counter => 1,
            Self::Timer => timer::WORDS,
            Self::Gauge => 2,
            Self::Label | Self::Path => 0,
        }
    }
}

/// An append-only table. Definition 0 stands for every name that did not fit.
#[repr(C)]
pub struct Names {
    pub definitions_used: AtomicU32,
    pub text_used: AtomicU32,
    pub definitions: [Definition; MAX_DEFINITIONS],
    pub text: [AtomicU8; TEXT_BYTES],
}

#[repr(C)]
pub struct Definition {
    /// A [`Kind`], stored last; zero until then.
    pub kind: AtomicU8,
    pub per_thread: AtomicU8,
    pub category_len: AtomicU8,
    pub name_len: AtomicU32,
    /// Where the category and the name are in [`Names::text`], each followed by a zero.
    pub text_at: AtomicU32,
    pub word: AtomicU32,
}

/// An executable mapping. Module 0 stands for addresses outside all of them.
#[repr(C)]
pub struct Module {
    pub start: AtomicU64,
    /// Stored last; zero until then.
    pub len: AtomicU64,
    pub file_offset: AtomicU64,
    pub inode: AtomicU64,
    /// The id of a [`Kind::Path`].
    pub path: AtomicU32,
    /// An area with a bit for each byte of the mapping, set in the functions to record.
    pub selection_area: AtomicU32,
    /// The last session that was asked to fill the area, and the last that did.
    pub asked: AtomicU32,
    pub answered: AtomicU32,
}

/// An address in the low bits, and the index of its [`Module`] above them.
pub const CODE_ADDRESS_BITS: u32 = 48;

pub const fn address_from_code(code: u64) -> u64 {
    code & ((1 << CODE_ADDRESS_BITS) - 1)
}

/// The start of a buffer's area. The thread's stack of [`Frame`]s follows, and then its ring.
#[repr(C)]
pub struct SpanBufferControl {
    /// How many records were ever written.
    pub head: AtomicU64,
    /// How many frames are open.
    pub depth: AtomicU64,
    /// How many entries were ever written.
    pub entries: AtomicU64,
    /// Spans and points that found no room.
    pub dropped: AtomicU64,
    /// Entries that came while the thread was already writing to the buffer.
    pub skipped: AtomicU64,
    pub waited_ns: AtomicU64,
    _own_cache_line: [AtomicU64; 10],
    /// How many records the collector has read.
    pub tail: AtomicU64,
    _padding: [AtomicU64; 15],
}

/// What a [`Record`] says.
pub mod step {
    /// `what` is a definition's id or a function's code, `extra` the caller's code.
    pub const ENTER: u64 = 0;
    /// The same for a span that a forked child found open.
    pub const RESUME: u64 = 1;
    /// `what` as on entry, and `extra` the depth that remains.
    pub const EXIT: u64 = 2;
    /// The same for a span that was left by a jump or an exception.
    pub const UNWOUND: u64 = 3;
    /// A mark, a gauge with its value in `extra`, or a call whose exit cannot be seen.
    pub const POINT: u64 = 4;
    pub const GAP_BEGIN: u64 = 5;
    pub const GAP_END: u64 = 6;
    pub const BITS: u32 = 3;
}

#[repr(C)]
pub struct Record {
    /// Ticks, above a [`step`].
    pub stamp: AtomicU64,
    pub what: AtomicU64,
    pub extra: AtomicU64,
}

impl Record {
    #[inline(always)]
    pub fn load(&self) -> [u64; 3] {
        [self.stamp.load(Relaxed), self.what.load(Relaxed), self.extra.load(Relaxed)]
    }

    #[inline(always)]
    pub fn store(&self, [stamp, what, extra]: [u64; 3]) {
        self.stamp.store(stamp, Relaxed);
        self.what.store(what, Relaxed);
        self.extra.store(extra, Relaxed);
    }
}

/// An open span. It is shared so that a crash leaves the whole stack behind.
#[repr(C)]
pub struct Frame {
    pub entry: Record,
    /// For the thread itself: what tells it whether the span is still open.
    pub anchor: [AtomicU64; 3],
}

/// A buffer's area, seen as its parts.
#[derive(Clone, Copy)]
pub struct SpanBufferMemory<'a> {
    pub control: &'a SpanBufferControl,
    pub frames: &'a [Frame],
    pub ring: &'a [Record],
}

impl SpanBufferMemory<'_> {
    /// The stack is kept short enough for all its entries and exits to fit the ring at once.
    const RECORDS_PER_FRAME: usize = 4;

    pub const fn len_bytes(ring_records: usize) -> usize {
        size_of::<SpanBufferControl>()
            + ring_records / Self::RECORDS_PER_FRAME * size_of::<Frame>()
            + ring_records * size_of::<Record>()
    }

    /// # Safety
    /// `area` must be aligned to a page, and mapped for [`Self::len_bytes`] while this is in use.
    pub unsafe fn new(area: *const u8, ring_records: usize) -> Self {
        let frames_len = ring_records / Self::RECORDS_PER_FRAME;
        // SAFETY: the parts lie in the area, as `len_bytes` adds them up, and take any content.
        unsafe {
            let frames = area.add(size_of::<SpanBufferControl>()).cast::<Frame>();
            Self {
                control: &*area.cast(),
                frames: core::slice::from_raw_parts(frames, frames_len),
                ring: core::slice::from_raw_parts(frames.add(frames_len).cast(), ring_records),
            }
        }
    }
}

/// Stores as much of `text` as fits before a closing zero.
pub fn store_text(to: &[AtomicU8], text: &[u8]) {
    let padded = text.iter().take(to.len().saturating_sub(1)).chain(core::iter::repeat(&0));
    to.iter().zip(padded).for_each(|(to, &byte)| to.store(byte, Relaxed));
}

/// Copies what [`store_text`] stored into `buffer`.
pub fn load_text<'a, const N: usize>(from: &[AtomicU8; N], buffer: &'a mut [u8; N]) -> &'a [u8] {
    *buffer = core::array::from_fn(|index| from[index].load(Relaxed));
    buffer.split(|&byte| byte == 0).next().unwrap_or_default()
}
