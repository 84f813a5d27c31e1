//! Waits that the recorder described, to the model's store of them.

use ringscope_model::time::TimeRange;
use ringscope_model::{DiagnosticKind, Model, Resource, StackId, Wait, WaitDetails};
use ringscope_protocol::waits::{self as wire, Waits};

use super::frame_reader::FrameContext;
use super::stack_table::StackIds;

#[derive(Default)]
pub(super) struct WaitsReader {
    next_wait: u64,
}

impl WaitsReader {
    pub fn read(&mut self, frame: &Waits, stacks: &StackIds, context: &mut FrameContext<'_>) {
        let model = &mut *context.model;
        let details: Vec<_> = frame.details.iter().map(|it| intern(model, stacks, it)).collect();
        if frame.lost > 0 && frame.first_wait >= self.next_wait {
            let message = "records about long waits were lost, so some sleeps lack their reason";
            model.diagnostics.add(DiagnosticKind::Limited, frame.lost, None, message);
        }
        let store = model.store().clone();
        for (wait, index) in frame.waits.iter().zip(frame.first_wait..u64::MAX) {
            let Some(&details) = details.get(wait.details as usize) else { continue };
            if index < self.next_wait || wait.tid == 0 || model.is_overfull() {
                continue;
            }
            self.next_wait = index + 1;
            let end = context.clock.time(wait.start_ns.saturating_add(wait.duration_ns));
            let range = TimeRange::new(context.clock.time(wait.start_ns), end);
            let mut thread_at = |pid, tid| context.kernel.tasks.thread_at(model, pid, tid, end);
            let thread = thread_at(wait.pid, wait.tid);
            let waker = (wait.waker_tid != 0).then(|| thread_at(wait.waker_pid, wait.waker_tid));
            let result = frame.details[wait.details as usize].has_result.then_some(wait.result);
            model.waits.add(&store, thread, &Wait { range, result, waker, details });
        }
    }
}

fn intern(model: &mut Model, stacks: &StackIds, details: &wire::WaitDetails) -> WaitDetails {
    let [stack, waker_stack] = [details.stack, details.waker_stack]
        .map(|id| stacks.stack(model, id).map_or(StackId::EMPTY, |(stack, _)| stack));
    let (strings, resource) = (&mut model.strings, &details.resource);
    WaitDetails {
        syscall: strings.intern(&details.syscall),
        operation: strings.intern(&details.operation),
        resource: Resource {
            kind: resource.kind,
            name: strings.intern(&resource.name),
            id: resource.id,
            role: resource.role,
            local_address: strings.intern(&resource.local_address),
            peer_address: strings.intern(&resource.peer_address),
        },
        ending: details.ending,
        stack,
        stack_is_borrowed: details.stack_is_borrowed,
        waker_stack,
        condition: details.condition,
    }
}
