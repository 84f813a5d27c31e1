//! How much the worker may hold.

use js_sys::{ArrayBuffer, WebAssembly};
use ringscope_model::store::Store;
use wasm_bindgen::JsCast;

use super::spill::ScratchFile;

/// Packed data that stays in memory, with and without a scratch file. The rest of the model, and
/// the page, come on top. A wasm module cannot have more than 4 GiB.
const RESIDENT_BYTES: u64 = 256 << 20;
const RESIDENT_WITHOUT_SPILL_BYTES: u64 = 2048 << 20;
/// A live view may spill this many times what it keeps in memory.
const LIVE_SPILL_FACTOR: u64 = 16;
const MIN_LIVE_PACKED_BYTES: u64 = 1 << 20;
/// Summaries, threads and names are never spilled. A live view may gather this much of them.
const LIVE_UNPACKED_BYTES: u64 = 256 << 20;

#[derive(Clone, Default)]
pub struct Budget {
    pub store: Store,
    /// What a live view may add to what it held when it had first caught up.
    live_room: Held,
    caught_up_with: Option<Held>,
}

#[derive(Clone, Copy, Default)]
struct Held {
    packed_bytes: u64,
    memory_bytes: u64,
}

impl Budget {
    /// `chosen_mib` is the user's budget for packed data in memory.
    pub fn new(chosen_mib: Option<u64>, scratch: Option<ScratchFile>) -> Self {
        let chosen_bytes = chosen_mib.map(|mib| mib.saturating_mul(1 << 20));
        let usual_bytes = chosen_bytes.unwrap_or(RESIDENT_BYTES);
        let (resident_bytes, live_bytes) = match scratch {
            Some(_) => (usual_bytes, usual_bytes.saturating_mul(LIVE_SPILL_FACTOR)),
            None => (chosen_bytes.unwrap_or(RESIDENT_WITHOUT_SPILL_BYTES), usual_bytes / 2),
        };
        let live_room = Held {
            packed_bytes: live_bytes.max(MIN_LIVE_PACKED_BYTES),
            memory_bytes: usual_bytes.saturating_add(LIVE_UNPACKED_BYTES),
        };
        let store = Store::new(resident_bytes, scratch.map(|file| Box::new(file) as _));
        Self { store, live_room, caught_up_with: None }
    }

    /// Call it whenever a live view has caught up. The past that it began with does not count.
    pub fn is_used_up(&mut self) -> bool {
        let usage = self.store.usage();
        let memory = wasm_bindgen::memory().unchecked_into::<WebAssembly::Memory>();
        let now = Held {
            packed_bytes: usage.resident_bytes + usage.spilled_bytes,
            memory_bytes: memory.buffer().unchecked_into::<ArrayBuffer>().byte_length().into(),
        };
        let first = *self.caught_up_with.get_or_insert(now);
        now.packed_bytes.saturating_sub(first.packed_bytes) > self.live_room.packed_bytes
            || now.memory_bytes.saturating_sub(first.memory_bytes) > self.live_room.memory_bytes
    }
}
