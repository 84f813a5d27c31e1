//! Writing regions, timers and counters as Git's Trace2, for tools that read that.
//!
//! As in Git, each event is one `write` to a file that is open for appending. A process that
//! records nothing writes nothing.

mod format;
mod line;
mod target;

use core::cell::Cell;
use core::fmt::Write;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};

use crate::runtime::names::{self, Name};
use crate::runtime::system::{self, Descriptor};
use crate::runtime::totals::Totals;
use crate::shared::clock::now_ns;
use crate::shared::layout::{Block, Kind};
use format::{Event, Origin};
use line::Line;

pub use target::{is_on, start};

/// Regions that are nested deeper are not written.
const MAX_NESTING: usize = 100;
/// Git's own limit.
const THREAD_NAME_BYTES: usize = 24;

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static THREADS_NAMED: AtomicU32 = AtomicU32::new(0);

pub struct ThreadState {
    name: Cell<Line<THREAD_NAME_BYTES>>,
    started_ns: Cell<u64>,
    depth: Cell<usize>,
    /// The label and the start of each open region.
    regions: [Cell<(usize, u64)>; MAX_NESTING],
}

impl Default for ThreadState {
    fn default() -> Self {
        Self {
            name: Cell::new(Line::new()),
            started_ns: Cell::new(0),
            depth: Cell::new(0),
            regions: [const { Cell::new((0, 0)) }; _],
        }
    }
}

impl ThreadState {
    fn emit(&self, event: Event) {
        let nesting = self.depth.get().min(MAX_NESTING);
        target::emit(&Origin { thread: self.name.get().bytes(), nesting }, &event);
    }

    /// Writes the thread's shares of the timers and counters that ask for them.
    fn emit_shares(&self, block: &Block) {
        for name in measures().filter(|name| name.per_thread) {
            let totals = Totals::of(&name, block);
            if totals.0[0] != 0 {
                self.emit(Event::Totals { name, totals, is_share: true });
            }
        }
    }
}

pub fn restart_in_child() {
    HAS_BEGUN.store(false, Relaxed);
    THREADS_NAMED.store(0, Relaxed);
    target::restart_in_child();
}

pub fn thread_started(state: &ThreadState) {
    if !is_on() {
        return;
    }
    if !HAS_BEGUN.swap(true, Relaxed) {
        let mut buffer = [0; 1024];
        let command_line = Descriptor::open(c"/proc/self/cmdline", libc::O_RDONLY);
        let arguments = command_line.map_or(&[][..], |file| file.read(&mut buffer));
        target::emit(&Origin::MAIN, &Event::Version);
        target::emit(&Origin::MAIN, &Event::Start { arguments });
    }
    let is_main = system::tid() == system::pid();
    let mut name = Line::new();
    if is_main {
        name.put(Origin::MAIN.thread);
    } else {
        let _ = write!(name, "th{:02}:", THREADS_NAMED.fetch_add(1, Relaxed) + 1);
        name.put(system::thread_name().split(|&byte| byte == 0).next().unwrap_or_default());
    }
    state.name.set(name);
    state.started_ns.set(now_ns(libc::CLOCK_MONOTONIC));
    state.depth.set(0);
    if !is_main {
        state.emit(Event::ThreadStart);
    }
}

pub fn thread_ended(state: &ThreadState, block: &Block) {
    if is_on() {
        state.depth.set(0);
        state.emit_shares(block);
        state.emit(Event::ThreadExit { elapsed_ns: elapsed_ns(state.started_ns.get()) });
    }
}

pub fn enter_region(state: &ThreadState, id: usize) {
    let depth = state.depth.get();
    if let (Some(place), Some(label)) = (state.regions.get(depth), names::get(id)) {
        place.set((id, now_ns(libc::CLOCK_MONOTONIC)));
        state.emit(Event::RegionEnter { label });
    }
    state.depth.set(depth + 1);
}

pub fn leave_region(state: &ThreadState) {
    let Some(depth) = state.depth.get().checked_sub(1) else { return };
    state.depth.set(depth);
    if let Some((id, started_ns)) = state.regions.get(depth).map(Cell::get)
        && let Some(label) = names::get(id)
    {
        state.emit(Event::RegionLeave { label, elapsed_ns: elapsed_ns(started_ns) });
    }
}

/// A mark, or a gauge with its value.
pub fn data(state: &ThreadState, id: usize, value: Option<f64>) {
    let region = state.depth.get().checked_sub(1).and_then(|depth| state.regions.get(depth));
    let since_ns = region.map_or(state.started_ns.get(), |region| region.get().1);
    if let Some(key) = names::get(id) {
        state.emit(Event::Data { key, value, elapsed_ns: elapsed_ns(since_ns) });
    }
}

/// Writes the totals of the process, which is exiting with `code`.
pub fn finish(code: i32, thread: Option<(&ThreadState, &Block)>, totals_of: fn(&Name) -> Totals) {
    if !HAS_BEGUN.load(Relaxed) {
        return;
    }
    target::emit(&Origin::MAIN, &Event::Exit { code });
    if let Some((state, block)) = thread {
        state.depth.set(0);
        state.emit_shares(block);
    }
    for name in measures() {
        let totals = totals_of(&name);
        if totals.0[0] != 0 {
            target::emit(&Origin::MAIN, &Event::Totals { name, totals, is_share: false });
        }
    }
    target::emit(&Origin::MAIN, &Event::AtExit { code });
}

/// Timers come first, as in Git.
fn measures() -> impl Iterator<Item = Name> {
    let of_kind = |kind| names::all().filter(move |name| name.kind == kind);
    [Kind::Timer, Kind::Counter].into_iter().flat_map(of_kind)
}

fn elapsed_ns(since_ns: u64) -> u64 {
    now_ns(libc::CLOCK_MONOTONIC).saturating_sub(since_ns)
}
