//! Gives the stacks of waits their ids, and emits the waits.

use ringscope_protocol::waits::{Wait, WaitEnding, Waits};
use ringscope_stacks::{Ending, Place};
use rustc_hash::FxHashMap;

use super::tables::Tables;
use super::work::{Stack, UnwoundWait};
use crate::source::Emitter;

const FRAME_WAITS: usize = 4096;
const MAX_SITES: usize = 100_000;

#[derive(Default)]
pub struct WaitFrames {
    pub waiting: Vec<UnwoundWait>,
    pub lost: u64,
    emitted: u64,
    /// The latest whole stack of each site, or else its first, which holds in one epoch.
    site_stacks: (u32, FxHashMap<u64, SiteStack>),
}

/// What a wait without a stack borrows from the others of its site.
struct SiteStack {
    id: u32,
    /// Different functions of an interpreter have waited at this one native place, so none is lent.
    varies: bool,
    is_whole: bool,
}

impl SiteStack {
    fn learn(&mut self, id: u32, stack: &Stack, tables: &mut Tables) {
        if stack.ending != Ending::Whole || self.varies || id == self.id {
            return;
        }
        let is_native = |place: &&Place| !place.is_named_by_runtime();
        let places: Vec<Place> = stack.places.iter().filter(is_native).cloned().collect();
        let is_interpreted = places.len() < stack.places.len();
        let native_id = tables.stack(&Stack { places, ending: stack.ending }).0;
        self.varies = is_interpreted && self.is_whole;
        (self.id, self.is_whole) = (if self.varies { native_id } else { id }, true);
    }
}

impl WaitFrames {
    pub fn emit(&mut self, tables: &mut Tables, emitter: &mut Emitter) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|unwound| unwound.wait.asleep_ns.end);
        for UnwoundWait { wait, stack, waker_stack } in &mut waiting {
            for stack in stack.iter_mut().chain(waker_stack.as_mut()) {
                tables.date_generated_code(stack, wait.asleep_ns.end);
            }
            waker_stack.iter_mut().for_each(|stack| tables.drop_tracing_frames(stack));
            if wait.details.ending == WaitEnding::Interrupt {
                waker_stack.iter_mut().for_each(|stack| tables.drop_interrupted_frames(stack));
            }
        }
        for waits in waiting.chunks(FRAME_WAITS) {
            tables.begin_epoch_if_full(emitter);
            tables.add_places(waits.iter().flat_map(UnwoundWait::stacks).flat_map(|it| &it.places));
            let frame = self.frame(waits, tables);
            tables.define_new(emitter);
            let end_ns = |unwound: &UnwoundWait| unwound.wait.asleep_ns.end;
            emitter.emit(&frame, end_ns(&waits[0])..=end_ns(&waits[waits.len() - 1]), 0);
        }
    }

    fn frame(&mut self, waits: &[UnwoundWait], tables: &mut Tables) -> Waits {
        if self.site_stacks.0 != tables.epoch() || self.site_stacks.1.len() > MAX_SITES {
            self.site_stacks = (tables.epoch(), FxHashMap::default());
        }
        let mut frame = Waits::default();
        (frame.epoch, frame.first_wait) = (tables.epoch(), self.emitted);
        frame.lost = std::mem::take(&mut self.lost);
        self.emitted += waits.len() as u64;
        let mut latest_details = FxHashMap::default();
        for UnwoundWait { wait, stack, waker_stack } in waits {
            let mut details = wait.details.clone();
            let id = stack.as_ref().map_or(0, |stack| tables.stack(stack).0);
            details.stack = tables.call_kernel_functions(id, &wait.kernel_functions);
            details.waker_stack = waker_stack.as_ref().map_or(0, |stack| tables.stack(stack).0);
            match wait.site {
                Some(site) if let Some(stack) = stack => {
                    let first =
                        SiteStack { id, varies: false, is_whole: stack.ending == Ending::Whole };
                    self.site_stacks.1.entry(site).or_insert(first).learn(id, stack, tables);
                }
                Some(site) if let Some(&SiteStack { id, .. }) = self.site_stacks.1.get(&site) => {
                    (details.stack, details.stack_is_borrowed) = (id, true);
                }
                _ => {}
            }
            let key = (details.stack, details.waker_stack, details.resource.id, details.ending);
            let index = latest_details.entry(key).or_insert(frame.details.len());
            if frame.details.get(*index) != Some(&details) {
                *index = frame.details.len();
                frame.details.push(details);
            }
            let waker = wait.waker.unwrap_or_default();
            frame.waits.push(Wait {
                start_ns: wait.asleep_ns.start,
                duration_ns: wait.asleep_ns.end - wait.asleep_ns.start,
                result: wait.result,
                pid: wait.thread.pid,
                tid: wait.thread.tid,
                waker_pid: waker.pid,
                waker_tid: waker.tid,
                details: *index as u32,
            });
        }
        frame
    }
}
