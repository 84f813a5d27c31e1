//! Calls of kernel functions, to tracks of entries.

use ringscope_model::store::{BlobId, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{CALLER_FIELD, CALLER_FILE_FIELD};
use ringscope_model::{
    DiagnosticKind, FieldValue, LabelId, LabelKind, LogId, Model, Owner, StrId, TrackId, TrackKind,
};
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::payload::{KernelCallLoss, KernelCallSite, KernelCalls};
use rustc_hash::FxHashMap;

use super::{FrameContext, FrameReader};

#[derive(Default)]
pub(super) struct KernelCallsReader {
    tracks: FxHashMap<Owner, TrackId>,
    /// All calls of one site on one CPU share their details.
    details: FxHashMap<(CallSite, u32), BlobId>,
    log: Option<LogId>,
    next_index: u64,
    last_time: Option<TimeNs>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallSite {
    function: LabelId,
    caller: StrId,
    caller_module: StrId,
}

impl FrameReader for KernelCallsReader {
    fn reads(&self, kind: FrameKind) -> bool {
        kind == FrameKind::KERNEL_CALLS
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        let calls: KernelCalls = context.decode(frame)?;
        let count = calls.deltas_ns.len();
        let columns = [
            calls.site_indexes.len(),
            calls.tids.len(),
            calls.cpus.len(),
            calls.in_interrupt.len(),
        ];
        if columns != [count; 4]
            || calls.site_indexes.iter().any(|&i| i as usize >= calls.sites.len())
        {
            return Err(FrameError::Malformed("kernel calls that lack a time, a name or a thread"));
        }
        // A later snapshot repeats what an earlier one held.
        if calls.index < self.next_index {
            return Ok(());
        }
        self.next_index = calls.index.saturating_add(1);
        calls.losses.iter().for_each(|loss| count_loss(loss, context));
        if count > 0 {
            context.model.sources[context.source].count_events("kernel function", count as u64);
        }
        self.add_calls(&calls, context);
        Ok(())
    }
}

impl KernelCallsReader {
    fn add_calls(&mut self, calls: &KernelCalls, context: &mut FrameContext<'_>) {
        let FrameContext { model, kernel, clock, source, .. } = context;
        let sites: Vec<_> = calls.sites.iter().map(|site| CallSite::new(site, model)).collect();
        let log = model
            .events
            .are_kept()
            .then(|| *self.log.get_or_insert_with(|| model.events.add_log()));
        let mut time_ns = calls.start_ns;
        for (index, &delta_ns) in calls.deltas_ns.iter().enumerate() {
            if model.is_overfull() {
                break;
            }
            time_ns = time_ns.saturating_add(delta_ns);
            let time = clock.time(time_ns).max(self.last_time.unwrap_or(TimeNs::MIN));
            self.last_time = Some(time);
            model.cover(time);

            let (tid, cpu) = (calls.tids[index], calls.cpus[index]);
            let thread = (tid != 0).then(|| kernel.tasks.kernel_thread_at(model, tid, time));
            let owner = match thread.filter(|_| !calls.in_interrupt[index]) {
                Some(thread) => Owner::Thread(thread),
                None => kernel.cpu(model, cpu).map_or(Owner::Machine(*source), Owner::Cpu),
            };
            let add_track = || model.add_track(TrackKind::Instants, owner, "Kernel functions");
            let track = *self.tracks.entry(owner).or_insert_with(add_track);
            let site = sites[calls.site_indexes[index] as usize];
            let details =
                *self.details.entry((site, cpu)).or_insert_with(|| site.details(cpu, model));
            let row = Row::instant(time, site.function.0.into(), BlobId::code(Some(details)));
            model.tracks[track].lane_mut().push(row);
            if let Some(log) = log {
                model.events.push(log, time, thread, details);
            }
        }
    }
}

impl CallSite {
    fn new(site: &KernelCallSite, model: &mut Model) -> Self {
        Self {
            function: model.label(LabelKind::Function, &site.module, &site.function),
            caller: model.strings.intern(&site.caller),
            caller_module: model.strings.intern(&site.caller_module),
        }
    }

    fn details(self, cpu: u32, model: &mut Model) -> BlobId {
        let fields = [(CALLER_FIELD, self.caller), (CALLER_FILE_FIELD, self.caller_module)]
            .map(|(field, text)| (field, FieldValue::Text(model.strings[text].to_owned())));
        model.details.add(self.function, Some(cpu), &fields)
    }
}

fn count_loss(loss: &KernelCallLoss, context: &mut FrameContext<'_>) {
    let lost = &mut context.model.sources[context.source].lost;
    *lost = lost.saturating_add(loss.count);
    let range = TimeRange::new(context.clock.time(loss.from_ns), context.clock.time(loss.to_ns));
    let message = "calls of kernel functions were lost because a buffer was full; \
                   record with a larger -m, or fewer functions";
    context.model.diagnostics.add(DiagnosticKind::LostEvents, loss.count, Some(range), message);
}
