//! The thread that owns a running recording: it answers requests, keeps time, and ends it.
//!
//! Until the end it never waits for the output, so a stalled disk cannot make it deaf.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use ringscope_perf::now_ns;
use ringscope_protocol::payload::NoteKind;

use crate::control::{Reply, Request};
use crate::control_socket::ControlSocket;
use crate::entry::{Cut, CutPurpose, Entry};
use crate::error::Error;
use crate::notice::Notice;
use crate::options::Options;
use crate::output::Writer;
use crate::source::{Context, Source};
use crate::summary::Summary;
use crate::target::{Target, Who};

/// How often to look whether the processes that were attached to still run.
const TARGET_CHECK: Duration = Duration::from_millis(200);
/// How often to look whether a trigger that had to wait can go ahead.
const TRIGGER_CHECK: Duration = Duration::from_millis(10);
/// An `Instant` can hold this much more.
const LONGEST_DELAY: Duration = Duration::from_secs(1 << 32);

pub struct Coordinator {
    options: Options,
    target: Target,
    writer: Writer,
    socket: Option<ControlSocket>,
    context: Context,
    sources: Vec<Box<dyn Source>>,
    enabled: bool,
    /// Triggers and requests for snapshots that wait for `--snapshot-after`, and until when.
    delayed: VecDeque<(Instant, Option<Reply<PathBuf>>)>,
    trigger_waits: bool,
    trigger_runs: Arc<AtomicBool>,
}

impl Coordinator {
    pub fn new(
        options: Options,
        target: Target,
        writer: Writer,
        socket: Option<ControlSocket>,
        context: Context,
    ) -> Self {
        Self {
            enabled: !options.start_disabled,
            options,
            target,
            writer,
            socket,
            context,
            sources: Vec::new(),
            delayed: VecDeque::new(),
            trigger_waits: false,
            trigger_runs: Arc::default(),
        }
    }

    pub fn start(&mut self, sources: Vec<Box<dyn Source>>) -> Result<(), Error> {
        for mut source in sources.into_iter().rev() {
            source.start(&self.context)?;
            self.sources.insert(0, source);
        }
        Ok(())
    }

    pub fn run(mut self, inbox: Receiver<Request>) -> Result<Summary, Error> {
        let from_now = |wait: Option<Duration>| Instant::now().checked_add(wait?);
        let is_due = |at: Option<Instant>| at.is_some_and(|at| at <= Instant::now());
        let end_at = from_now(self.options.duration);
        let mut switch_at = from_now(self.options.switch_every);
        let is_attached = matches!(self.target.who, Who::Attached(_));
        let stop_reply = loop {
            let checks =
                [is_attached.then_some(TARGET_CHECK), self.trigger_waits.then_some(TRIGGER_CHECK)];
            let delayed_at = self.delayed.front().map(|&(at, _)| at);
            let wake_at = [end_at, switch_at, delayed_at]
                .into_iter()
                .chain(checks.map(from_now))
                .flatten()
                .min();
            let timeout =
                wake_at.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            match inbox.recv_timeout(timeout) {
                Ok(Request::Stop(reply)) => break reply,
                Ok(request) => self.answer(request),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break None,
            }
            if is_due(end_at) || self.target.has_ended() {
                break None;
            }
            self.release_delayed(|at| is_due(Some(at)));
            if is_due(switch_at) {
                switch_at = from_now(self.options.switch_every);
                self.trigger_waits = true;
            }
            if self.trigger_waits && !self.trigger_runs.swap(true, Ordering::Relaxed) {
                self.trigger();
            }
        };
        self.release_delayed(|_| true);
        if self.trigger_waits {
            self.trigger();
        }
        drop(inbox);
        (self.context.notifier.host)(Notice::Finishing);
        let outcome = self.finish();
        if let Some(reply) = stop_reply {
            reply(outcome.as_ref().map(drop).map_err(|error| Error::refused(error.to_string())));
        }
        outcome
    }

    /// Stops the events, and waits until all that they recorded is written.
    pub fn finish(mut self) -> Result<Summary, Error> {
        self.sources.iter_mut().for_each(|source| source.stop());
        let end_ns = now_ns();
        self.context.meter.stop();
        self.sources.iter_mut().for_each(|source| source.close_streams(end_ns));
        for source in &mut self.sources {
            source.finish();
        }
        let outcome = self.writer.finish(end_ns);
        drop(self.socket);
        let duration = Duration::from_nanos(end_ns - self.context.start_ns);
        outcome.map(|totals| Summary { duration, ..totals })
    }

    fn answer(&mut self, request: Request) {
        let is_stalled = self.context.inlet.is_full();
        let stalled = || Error::refused("the output is stalled; try again");
        match request {
            Request::SetEnabled(enabled, reply) => reply(self.set_enabled(enabled)),
            Request::Mark(_, reply) if is_stalled => reply(Err(stalled())),
            Request::Mark(text, reply) => {
                self.context.inlet.send_now(Entry::note(NoteKind::Mark, &text));
                reply(Ok(()));
            }
            Request::Snapshot(reply) if !self.options.overwrite => {
                reply(Err(Error::refused("only a recording with --overwrite takes snapshots")));
            }
            Request::Rotate(reply) | Request::Snapshot(reply) if is_stalled => {
                reply(Err(stalled()))
            }
            Request::Draft(reply) if is_stalled => reply(Err(stalled())),
            Request::Draft(reply) => self.cut(CutPurpose::Draft(reply)),
            Request::Rotate(reply) => self.cut(CutPurpose::Part(reply)),
            Request::Snapshot(reply) => self.delay(Some(reply)),
            Request::Trigger if self.delayed.iter().any(|(_, reply)| reply.is_none()) => {}
            Request::Trigger => self.delay(None),
            Request::Status(reply) => {
                let duration = Duration::from_nanos(now_ns() - self.context.start_ns);
                reply(Ok(Summary { duration, enabled: self.enabled, ..self.writer.totals() }));
            }
            Request::CpuOnline(cpu) => {
                let mut sources = self.sources.iter_mut();
                let outcome = sources.try_for_each(|source| source.cpu_online(cpu, &self.target));
                self.context.notifier.say(match outcome {
                    Ok(()) => format!("CPU {cpu} came online, and is recorded from here on"),
                    Err(error) => format!("CPU {cpu} came online, but is not recorded: {error}"),
                });
            }
            Request::Stop(_) => unreachable!("it ends the loop"),
        }
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        if enabled == self.enabled {
            return Ok(());
        }
        // Both notes lie outside the time in which events are recorded.
        if enabled {
            self.context.inlet.send_now(Entry::note(NoteKind::Enabled, ""));
        }
        self.sources.iter_mut().try_for_each(|source| source.set_enabled(enabled))?;
        if !enabled {
            self.context.inlet.send_now(Entry::note(NoteKind::Disabled, ""));
        }
        self.enabled = enabled;
        Ok(())
    }

    fn delay(&mut self, reply: Option<Reply<PathBuf>>) {
        let delay = self.options.snapshot_after.unwrap_or_default().min(LONGEST_DELAY);
        self.delayed.push_back((Instant::now() + delay, reply));
        self.release_delayed(|at| at <= Instant::now());
    }

    fn release_delayed(&mut self, is_due: impl Fn(Instant) -> bool) {
        while let Some((_, reply)) = self.delayed.pop_front_if(|(at, _)| is_due(*at)) {
            match reply {
                Some(reply) => self.cut(CutPurpose::Part(reply)),
                None => self.trigger_waits = true,
            }
        }
    }

    fn trigger(&mut self) {
        self.trigger_waits = false;
        let (runs, notifier) = (self.trigger_runs.clone(), self.context.notifier.clone());
        self.cut(CutPurpose::Part(Box::new(move |outcome| {
            runs.store(false, Ordering::Relaxed);
            if let Err(error) = outcome {
                notifier.say(format!("{error}; the recording goes on"));
            }
        })));
    }

    /// Has the writer rotate or take a snapshot, once all that happened until now has reached it.
    fn cut(&mut self, purpose: CutPurpose) {
        for source in &mut self.sources {
            source.flush();
        }
        let cut = Cut::new(purpose);
        self.sources.iter().for_each(|source| source.pass_on(&cut));
        self.context.inlet.pass_on(cut);
    }
}
