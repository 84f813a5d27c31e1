//! Turns the steps of one ring into runs for the file.

use ringscope_probe::collector::{
    self as shared, Segment, SpanBufferCounts, SpanBufferKind, SpanBufferReader,
};
use ringscope_protocol::probe::{Run, Step};

use super::outbox::Outbox;
use super::totals::Totals;
use super::vocabulary::{LabelTarget, Vocabulary};

/// Large enough to compress well, and small enough to stay in the cache until then.
const RUN_STEPS_BYTES: usize = 1 << 17;

/// What gives the numbers in a program's records their meaning.
pub type Names<'a> = (&'a Segment, &'a mut Vocabulary);

/// Whose stream it is.
pub struct Origin {
    pub kind: SpanBufferKind,
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    /// No step is older.
    pub start_ns: u64,
}

pub struct SpanStream {
    reader: SpanBufferReader,
    /// As of the last run.
    counts: SpanBufferCounts,
    encoder: Encoder,
}

struct Encoder {
    origin: Origin,
    run: Run,
    /// The entries and points in `run`.
    events: u64,
    /// Each with the time of its entry.
    open: Vec<(u32, u64)>,
    in_gap: bool,
    last_ns: u64,
    /// Steps are followed but not stored.
    is_muted: bool,
}

impl SpanStream {
    pub fn new(reader: SpanBufferReader, origin: Origin, outbox: &mut Outbox) -> Self {
        outbox.tally.saw_hooks |= origin.kind == SpanBufferKind::Calls;
        let mut encoder = Encoder {
            run: Run::default(),
            events: 0,
            open: Vec::new(),
            in_gap: false,
            last_ns: origin.start_ns,
            is_muted: !outbox.is_enabled,
            origin,
        };
        encoder.run = encoder.new_run(outbox.new_id(), 0);
        Self { reader, counts: SpanBufferCounts::default(), encoder }
    }

    /// Returns how many records there were, not counting those of a ring that overwrites.
    pub fn read(
        &mut self,
        wants_newest: bool,
        mut names: Names,
        totals: &mut Totals,
        outbox: &mut Outbox,
    ) -> u64 {
        let (overwrites, head) = (self.reader.overwrites(), self.reader.head());
        let encoder = &mut self.encoder;
        if !overwrites {
            return self.reader.read(
                head,
                #[inline(always)]
                |ticks, step| {
                    if !encoder.take_usual_call(ticks, step, names.1, outbox) {
                        encoder.take(ticks, step, &mut names, totals, outbox);
                    }
                },
            );
        }
        if wants_newest {
            self.reader
                .read_newest(|ticks, step| encoder.take(ticks, step, &mut names, totals, outbox));
        }
        0
    }

    /// Hands the steps so far to the outbox.
    pub fn send(&mut self, outbox: &mut Outbox) {
        let counts = self.reader.counts();
        let before = std::mem::replace(&mut self.counts, counts);
        if counts.is_damaged {
            outbox.report_damage(self.encoder.origin.pid);
        } else if !self.encoder.is_muted {
            let run = &mut self.encoder.run;
            run.dropped = counts.dropped.saturating_sub(before.dropped);
            run.skipped = counts.skipped.saturating_sub(before.skipped);
            run.overwritten = counts.overwritten.saturating_sub(before.overwritten);
            outbox.tally.add_wait(counts.waited_ns.saturating_sub(before.waited_ns));
        }
        self.encoder.send(outbox);
    }

    /// Cuts off the open spans when recording is switched off, and resumes them afterwards.
    pub fn switch(&mut self, enabled: bool, now_ns: u64, outbox: &mut Outbox) {
        self.send(outbox);
        let encoder = &mut self.encoder;
        let open = std::mem::take(&mut encoder.open);
        if enabled {
            encoder.run = encoder.new_run(encoder.run.lane, encoder.run.index);
            encoder.is_muted = false;
            open.iter().for_each(|&(site, _)| encoder.push(now_ns, Step::Resume(site)));
        } else {
            encoder.push(now_ns, Step::Cut);
            encoder.is_muted = true;
            encoder.send(outbox);
        }
        encoder.open = open;
    }

    pub fn end(mut self, end_ns: u64, mut names: Names, totals: &mut Totals, outbox: &mut Outbox) {
        self.reader.read_unwritten(|ticks, step| {
            self.encoder.take(ticks, step, &mut names, totals, outbox)
        });
        self.encoder.cut(end_ns);
        self.send(outbox);
    }

    /// Ends a stream whose memory cannot be believed.
    pub fn abandon(mut self, outbox: &mut Outbox) {
        self.encoder.cut(0);
        self.encoder.send(outbox);
    }
}

impl Encoder {
    /// What [`take`](Self::take) does with all but a few of a busy thread's calls, at a third of the
    /// cost. Returns false if it has done nothing.
    #[inline(always)]
    fn take_usual_call(
        &mut self,
        ticks: u64,
        step: shared::Step,
        vocabulary: &Vocabulary,
        outbox: &mut Outbox,
    ) -> bool {
        // A muted stream's run stays empty.
        let is_under_way = (1..RUN_STEPS_BYTES).contains(&self.run.steps.len());
        if self.origin.kind != SpanBufferKind::Calls || !is_under_way {
            return false;
        }
        let time_ns = outbox.timebase.ns_from_ticks(ticks).max(self.last_ns);
        let delta_ns = time_ns - self.last_ns;
        match step {
            shared::Step::Exit => {
                self.open.pop();
                self.run.push(delta_ns, Step::Exit);
            }
            shared::Step::Enter { what, extra } => {
                let Some(site) = vocabulary.recent_call(what, extra) else { return false };
                self.open.push((site, time_ns));
                self.run.push(delta_ns, Step::Enter(site));
                self.events += 1;
            }
            shared::Step::Point { what, extra } => {
                let Some(site) = vocabulary.recent_call(what, extra) else { return false };
                self.run.push(delta_ns, Step::Point(site));
                self.events += 1;
            }
            _ => return false,
        }
        self.last_ns = time_ns;
        true
    }

    #[inline(never)]
    fn take(
        &mut self,
        ticks: u64,
        step: shared::Step,
        names: &mut Names,
        totals: &mut Totals,
        outbox: &mut Outbox,
    ) {
        let time_ns = outbox.timebase.ns_from_ticks(ticks);
        let (kind, pid) = (self.origin.kind, self.origin.pid);
        let mut meaning = |what, extra| match kind {
            SpanBufferKind::Calls => {
                LabelTarget::Site(names.1.call(what, extra, pid, names.0, &mut outbox.sites))
            }
            SpanBufferKind::Regions => names.1.label(what, names.0, totals, &mut outbox.sites),
        };
        match step {
            shared::Step::Enter { what, extra } => {
                let site = meaning(what, extra).site();
                self.push(time_ns, Step::Enter(site));
                self.open.push((site, self.last_ns));
                self.events += u64::from(!self.is_muted);
            }
            shared::Step::Resume { what, extra } => {
                let site = meaning(what, extra).site();
                self.push(time_ns, Step::Resume(site));
                self.open.push((site, self.last_ns));
            }
            shared::Step::Exit => {
                self.push(time_ns, Step::Exit);
                if let Some((site, start_ns)) = self.open.pop()
                    && kind == SpanBufferKind::Regions
                    && !self.is_muted
                {
                    outbox.deadlines.check(site, start_ns..self.last_ns, |site| {
                        let site = outbox.sites.get(site);
                        (&site.category, &site.name)
                    });
                }
            }
            shared::Step::Unwound => {
                self.push(time_ns, Step::Unwound);
                self.open.pop();
            }
            shared::Step::Point { .. } if self.is_muted => {}
            shared::Step::Point { what, extra } => match meaning(what, extra) {
                LabelTarget::Gauge(gauge) => {
                    totals.set_level(gauge, time_ns, f64::from_bits(extra))
                }
                LabelTarget::Site(site) => {
                    self.push(time_ns, Step::Point(site));
                    self.events += 1;
                }
            },
            shared::Step::GapBegin => self.set_gap(time_ns, true),
            shared::Step::GapEnd => self.set_gap(time_ns, false),
            shared::Step::Overwritten => {
                self.cut(0);
                self.set_gap(0, true);
            }
        }
        if self.run.steps.len() >= RUN_STEPS_BYTES {
            self.send(outbox);
        }
    }

    fn set_gap(&mut self, time_ns: u64, in_gap: bool) {
        self.push(time_ns, if in_gap { Step::GapBegin } else { Step::GapEnd });
        self.in_gap = in_gap;
    }

    fn cut(&mut self, time_ns: u64) {
        if self.in_gap {
            self.set_gap(time_ns, false);
        }
        if !self.open.is_empty() {
            self.push(time_ns, Step::Cut);
            self.open.clear();
        }
    }

    /// A step that is older than the last is moved up to it.
    #[inline(always)]
    fn push(&mut self, time_ns: u64, step: Step) {
        let delta_ns = time_ns.saturating_sub(self.last_ns);
        self.last_ns += delta_ns;
        if self.is_muted {
            return;
        }
        if self.run.steps.is_empty() {
            self.run.start_ns = self.last_ns;
            self.run.push(0, step);
        } else {
            self.run.push(delta_ns, step);
        }
    }

    #[inline(never)]
    fn send(&mut self, outbox: &mut Outbox) {
        let Run { lane: stream, index, dropped, skipped, overwritten, ref steps, .. } = self.run;
        if !steps.is_empty() || [dropped, skipped, overwritten] != [0; 3] {
            let next = self.new_run(stream, index + 1);
            let run = std::mem::replace(&mut self.run, next);
            outbox.add_run(run, self.last_ns, std::mem::take(&mut self.events));
        }
    }

    fn new_run(&self, stream: u64, index: u64) -> Run {
        let mut run = Run::default();
        (run.lane, run.index, run.pid, run.tid) = (stream, index, self.origin.pid, self.origin.tid);
        run.thread_name.clone_from(&self.origin.name);
        run.is_calls = self.origin.kind == SpanBufferKind::Calls;
        (run.open_sites, run.open_since_ns) = self.open.iter().copied().unzip();
        (run.in_gap, run.start_ns) = (self.in_gap, self.last_ns);
        run
    }
}
