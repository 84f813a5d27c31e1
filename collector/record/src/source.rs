//! How data of any kind joins a recording.
//!
//! A source is made from a [`Setup`], and the recorder then calls it in the order of the methods
//! of [`Source`]. It sends frames through an [`Emitter`], from any thread. Rotation, snapshots and
//! directories need nothing more from it than [`Emitter::define`].

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use ringscope_perf::user::User;
use ringscope_protocol::frame::{FrameEncoder, FramePlace};
use ringscope_protocol::payload::StreamKind;

use crate::command::Launch;
use crate::control::Control;
use crate::cost::Meter;
use crate::deadlines::Misses;
use crate::entry::{Cut, Entry, Inlet};
use crate::error::Error;
use crate::layout::Layout;
use crate::notice::Notifier;
use crate::options::Options;
use crate::scrub::Scrub;
use crate::target::Target;

/// What a source can see and change before the command is forked and events are opened.
pub struct Setup<'a> {
    pub options: &'a Options,
    pub target: &'a Target,
    /// The user behind sudo, with whose credentials files and sockets are made.
    pub invoker: Option<&'a User>,
    pub launch: Option<&'a mut Launch>,
    pub notifier: &'a Notifier,
}

/// A source that is dropped at any point cleans up after itself.
pub trait Source: Send {
    /// The command is forked but held, and no file is touched yet: the place to fail.
    fn attach(&mut self, _target: &Target) -> Result<(), Error> {
        Ok(())
    }

    /// Adds its ordered streams and their schemas, which open at `start_ns`. The tasks that exist
    /// are listed next, so a source that follows them does so from here on.
    fn declare(&mut self, _start_ns: u64, _layout: &mut Layout) -> Result<(), Error> {
        Ok(())
    }

    /// The output is open. The command runs once this returns.
    fn start(&mut self, context: &Context) -> Result<(), Error>;

    /// Recording was switched on or off. It begins as `Options::start_disabled` says.
    fn set_enabled(&mut self, _enabled: bool) -> Result<(), Error> {
        Ok(())
    }

    /// A CPU has come online. Events that were open on it before it went offline are dead.
    fn cpu_online(&mut self, _cpu: u32, _target: &Target) -> Result<(), Error> {
        Ok(())
    }

    /// Emits what it holds, because a snapshot or a new part follows.
    fn flush(&mut self) {}

    /// A source with queues of its own sends a copy of `cut` through them, after what they hold.
    fn pass_on(&self, _cut: &Cut) {}

    /// Switches off what feeds its ordered streams. The recording's end is taken next.
    fn stop(&mut self) {}

    /// Delivers what its ordered streams hold, and closes them at `end_ns`.
    fn close_streams(&mut self, _end_ns: u64) {}

    /// Emits the rest and ends its threads. The ordered streams are closed by now, and a command that has
    /// exited is not yet reaped.
    fn finish(&mut self) {}
}

/// A source's way into the running recording.
#[derive(Clone)]
pub struct Context {
    pub start_ns: u64,
    /// How long data may wait in a source: short for a live view, longer for a file.
    pub flush_interval: Duration,
    /// For [`Control::trigger`], and to end the recording.
    pub control: Control,
    /// Its messages reach the user and the file.
    pub notifier: Notifier,
    /// For what a source makes the kernel do. Its threads are counted anyway.
    pub meter: Arc<Meter>,
    pub misses: Arc<Misses>,
    pub(crate) inlet: Inlet,
    pub(crate) next_stream: Arc<AtomicU32>,
    pub(crate) compression_level: i32,
}

impl Context {
    /// Opens an unordered stream.
    pub fn open_stream(&self) -> Emitter {
        let stream = self.next_stream.fetch_add(1, Ordering::Relaxed);
        let opened =
            table!(Stream { id: stream, kind: StreamKind::Unordered, opened_ns: self.start_ns });
        self.inlet.send_now(Entry::Stream(opened));
        let encoder = FrameEncoder::new(self.compression_level);
        Emitter { stream, encoder, inlet: self.inlet.clone(), notifier: self.notifier.clone() }
    }
}

/// Writes one stream. Its methods wait while the output is behind.
pub struct Emitter {
    stream: u32,
    encoder: FrameEncoder,
    inlet: Inlet,
    notifier: Notifier,
}

impl Emitter {
    /// Emits a frame of `events` events, which happened within `times_ns`.
    pub fn emit(&mut self, payload: &impl Scrub, times_ns: RangeInclusive<u64>, events: u64) {
        self.send(payload, times_ns, events, None);
    }

    /// Emits a frame that later ones depend on. It is repeated after every checkpoint, in the order
    /// of the keys, until its key is defined again or forgotten.
    pub fn define(&mut self, key: u64, payload: &impl Scrub) {
        let now_ns = ringscope_perf::now_ns();
        self.send(payload, now_ns..=now_ns, 0, Some(key));
    }

    /// No later frame depends on what `key` defined.
    pub fn forget(&mut self, key: u64) {
        self.inlet.send(Entry::Forget { stream: self.stream, key });
    }

    /// Adds events that programs left out to the recording's totals.
    pub fn count_dropped(&mut self, count: u64) {
        self.inlet.send(Entry::Dropped(count));
    }

    /// The same for events that the kernel dropped.
    pub fn count_lost(&mut self, events: u64) {
        if events > 0 {
            self.inlet.send(Entry::Lost(events));
        }
    }

    /// Whether the next frame would have to wait.
    pub fn is_behind(&self) -> bool {
        self.inlet.is_full()
    }

    fn send(
        &mut self,
        payload: &impl Scrub,
        times_ns: RangeInclusive<u64>,
        events: u64,
        key: Option<u64>,
    ) {
        let (first_ns, last_ns) = times_ns.into_inner();
        let place = FramePlace { stream: self.stream, sequence: 0, first_ns, last_ns };
        match self.encoder.encode(place, &*payload.scrubbed()) {
            Ok(frame) => self.inlet.send(Entry::Source { frame, events, key }),
            Err(error) => self.notifier.say(format!("{events} events were not stored: {error}")),
        }
    }
}
