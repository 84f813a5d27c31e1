//! Pairs the hits of probes into spans.
//!
//! A function returns with the stack pointer that it was entered with. So recursion nests, and a call
//! that `longjmp` or an exception has left shows by a later hit further up the stack.

use ringscope_protocol::spans::{SpanField, SpanRow, SpanSite};
use rustc_hash::FxHashMap;

use super::events::Hit;
use super::sites::{CodeRole, Role, Site, Span};
use crate::deadlines::Deadlines;
use crate::return_addresses::is_trampoline;
use crate::span_writer::{SpanWriter, TrackKey, text_field};

/// Calls that lie deeper are counted as lost.
const MAX_DEPTH: usize = 1 << 16;
/// A return probe fires once the return address is off the stack.
const RETURN_ADDRESS_BYTES: i64 = 8;

/// What spans nest in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Nest {
    Thread {
        tid: u32,
    },
    Goroutine {
        pid: u32,
        address: u64,
    },
    /// A pair of probes need not nest with anything else.
    Probes {
        tid: u32,
        span: u32,
    },
}

struct Stack {
    /// That of the thread on which its outermost span began.
    track: TrackKey,
    open: Vec<OpenSpan>,
    /// The time of its newest hit.
    seen_ns: u64,
}

struct OpenSpan {
    span: u32,
    start_ns: u64,
    stack: i64,
    fields: Vec<SpanField>,
    /// It has come to a jump that may be its end.
    has_jumped: bool,
    is_restarting: bool,
}

/// A span, whether it ended at a jump, and a number of its own if it has arguments.
type SiteKey = (u32, bool, u64);

pub struct Pairing {
    stacks: FxHashMap<Nest, Stack>,
    /// By tid: the numbers of the goroutines' tracks that are free, and how many there are in all.
    goroutine_tracks: FxHashMap<u32, (Vec<u32>, u32)>,
    pub output: SpanOutput,
    pub too_deep: u64,
}

pub struct SpanOutput {
    pub writer: SpanWriter<SiteKey>,
    pub deadlines: Deadlines,
    spans: Vec<Span>,
    with_arguments: u64,
}

impl Pairing {
    pub fn new(spans: Vec<Span>, writer: SpanWriter<SiteKey>, deadlines: Deadlines) -> Self {
        let (stacks, goroutine_tracks, too_deep) = Default::default();
        Self {
            stacks,
            goroutine_tracks,
            output: SpanOutput { writer, deadlines, spans, with_arguments: 0 },
            too_deep,
        }
    }

    pub fn take(&mut self, hit: Hit, site: &Site) {
        let (pid, tid) = (hit.pid, hit.tid);
        let (nest, number) = match site.role {
            Role::Usdt { span, .. } => (Nest::Probes { tid, span }, 1 + span),
            _ if site.is_go => (Nest::Goroutine { pid, address: hit.goroutine }, 0),
            _ => (Nest::Thread { tid }, 0),
        };
        let stack = self.stacks.entry(nest).or_insert_with(|| Stack {
            track: (pid, tid, number),
            open: Vec::new(),
            seen_ns: 0,
        });
        let (was_open, time_ns, output) = (!stack.open.is_empty(), hit.time_ns, &mut self.output);
        if !was_open {
            stack.track = (pid, tid, number);
        }
        if site.is_go && !was_open {
            let (free, count) = self.goroutine_tracks.entry(tid).or_default();
            *count += u32::from(free.is_empty());
            stack.track.2 = free.pop().unwrap_or(output.spans.len() as u32 + *count);
        }
        self.too_deep += u64::from(stack.open.len() >= MAX_DEPTH);
        match &site.role {
            Role::Code(role) => stack.take_code(hit, role, output),
            Role::Return => {
                stack.leave(hit.stack - RETURN_ADDRESS_BYTES, time_ns, output, |_| true)
            }
            Role::Usdt { span, begins: true, .. } => {
                stack.abandon_while(output, |open| open.stack <= hit.stack);
                stack.enter(*span, hit);
            }
            Role::Usdt { .. } => {
                stack
                    .open
                    .last_mut()
                    .into_iter()
                    .for_each(|open| open.fields.extend(hit.fields.iter().cloned()));
                stack.close(Some(time_ns), output);
            }
        }
        stack.seen_ns = time_ns;
        if site.is_go && stack.open.is_empty() {
            let (_, tid, number) = stack.track;
            self.goroutine_tracks.entry(tid).or_default().0.push(number);
            self.stacks.remove(&nest);
        }
    }

    /// In order, the processes and threads that [`abandon`](Self::abandon) would find spans of.
    pub fn threads(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let open = self.stacks.iter().filter(|(_, stack)| !stack.open.is_empty());
        let threads = open.map(|(nest, Stack { track: (pid, tid, _), .. })| {
            (*pid, if matches!(nest, Nest::Goroutine { .. }) { *pid } else { *tid })
        });
        std::collections::BTreeSet::from_iter(threads).into_iter()
    }

    /// Ends the open spans of the stacks whose process and thread `is_over` picks, at their last hit.
    pub fn abandon(&mut self, mut is_over: impl FnMut(u32, u32) -> bool) {
        self.stacks.retain(|nest, stack| {
            let ((pid, tid, number), is_goroutine) =
                (stack.track, matches!(nest, Nest::Goroutine { .. }));
            if !is_over(pid, if is_goroutine { pid } else { tid }) {
                return !stack.open.is_empty();
            }
            stack.abandon_while(&mut self.output, |_| true);
            if is_goroutine {
                self.goroutine_tracks.entry(tid).or_default().0.push(number);
            }
            false
        });
        self.goroutine_tracks.retain(|_, (free, count)| free.len() < *count as usize);
    }

    /// Emits all that has ended, and then the spans that have not.
    pub fn emit_with_open(&mut self) {
        let SpanOutput { writer, spans, with_arguments, .. } = &mut self.output;
        let mut stacks: Vec<_> = self.stacks.values().collect();
        stacks.sort_unstable_by_key(|stack| stack.track);
        writer.emit_with_open(|writer| {
            for stack in stacks {
                for (open, depth) in stack.open.iter().zip(0..) {
                    let (start_ns, end_ns) = (open.start_ns, stack.seen_ns);
                    let row = SpanRow {
                        depth,
                        start_ns,
                        end_ns,
                        is_unclosed: !open.has_jumped,
                        ..SpanRow::default()
                    };
                    write(writer, spans, with_arguments, stack.track, open, row);
                }
            }
        });
    }
}

impl Stack {
    fn take_code(&mut self, hit: Hit, role: &CodeRole, output: &mut SpanOutput) {
        let (stack, time_ns, is_replaced) =
            (hit.stack, hit.time_ns, is_trampoline(hit.return_address));
        self.abandon_while(output, |open| open.stack < stack);
        let top = self.open.last_mut().filter(|open| open.stack == stack);
        let restarted =
            top.and_then(|open| std::mem::take(&mut open.is_restarting).then_some(open.span));
        if let Some(span) = role.enters.filter(|&span| restarted != Some(span)) {
            let may_jump_here = |open: &OpenSpan, spans: &[Span]| {
                let caller = &spans[open.span as usize];
                open.span != span
                    && !open.has_jumped
                    && ((caller.has_return_probe && is_replaced)
                        || caller.ends_within.contains(&role.within))
            };
            while self
                .open
                .last()
                .is_some_and(|open| open.stack == stack && !may_jump_here(open, &output.spans))
            {
                self.close(None, output);
            }
            self.enter(span, hit);
        }
        for open in self.open.iter_mut().rev().take_while(|open| open.stack == stack) {
            open.has_jumped |=
                role.jumps && output.spans[open.span as usize].ends_within.contains(&role.within);
        }
        if let Some(open) = self.open.last_mut().filter(|open| open.stack == stack) {
            open.is_restarting = role.restarts == Some(open.span);
        }
        // A span whose return address is replaced ends a moment later, with its return probe.
        if role.returns && !is_replaced {
            self.leave(stack, time_ns, output, |span| span.ends_within.contains(&role.within));
        }
    }

    fn enter(&mut self, span: u32, hit: Hit) {
        if self.open.len() < MAX_DEPTH {
            let Hit { time_ns: start_ns, stack, fields, .. } = hit;
            self.open.push(OpenSpan {
                span,
                start_ns,
                stack,
                fields,
                has_jumped: false,
                is_restarting: false,
            });
        }
    }

    /// Code has returned at `stack`. Several spans end together where one has jumped to another.
    fn leave(
        &mut self,
        stack: i64,
        time_ns: u64,
        output: &mut SpanOutput,
        is_its_end: impl Fn(&Span) -> bool,
    ) {
        self.abandon_while(output, |open| open.stack < stack);
        while let Some(open) = self.open.last_mut().filter(|open| open.stack == stack) {
            let has_returned = is_its_end(&output.spans[open.span as usize]);
            open.has_jumped &= !has_returned;
            self.close(has_returned.then_some(time_ns), output);
        }
    }

    fn abandon_while(&mut self, output: &mut SpanOutput, is_left: impl Fn(&OpenSpan) -> bool) {
        while self.open.last().is_some_and(&is_left) {
            self.close(None, output);
        }
    }

    /// Without `end_ns`, the innermost span lasts until the last hit that is known to lie within it.
    fn close(&mut self, end_ns: Option<u64>, output: &mut SpanOutput) {
        let Some(open) = self.open.pop() else { return };
        let is_unclosed = end_ns.is_none() && !open.has_jumped;
        let (start_ns, end_ns) = (open.start_ns, end_ns.unwrap_or(self.seen_ns).max(open.start_ns));
        let SpanOutput { writer, deadlines, spans, with_arguments } = output;
        deadlines.check(open.span, start_ns..end_ns, |span| {
            (&spans[span as usize].category, &spans[span as usize].name)
        });
        let row = SpanRow {
            depth: self.open.len() as u32,
            start_ns,
            end_ns,
            is_unclosed,
            ..SpanRow::default()
        };
        write(writer, spans, with_arguments, self.track, &open, row);
        self.seen_ns = end_ns;
    }
}

fn write(
    writer: &mut SpanWriter<SiteKey>,
    spans: &[Span],
    with_arguments: &mut u64,
    track: TrackKey,
    open: &OpenSpan,
    row: SpanRow,
) {
    *with_arguments += 1;
    let key =
        (open.span, open.has_jumped, if open.fields.is_empty() { 0 } else { *with_arguments });
    let describe = |_: &_| {
        let (span, mut fields) = (&spans[open.span as usize], open.fields.clone());
        fields.extend(
            open.has_jumped.then(|| text_field("ends_at", "a tail call, whose time is left out")),
        );
        ringscope_protocol::table!(SpanSite {
            category: span.category.clone(),
            name: span.name.clone(),
            fields
        })
    };
    writer.add(track, key, describe, row);
}
