//! A foreign file as a source, and where its times go on the timeline.

use ringscope_model::time::{TimeNs, TimeRange, clamp_time};
use ringscope_model::{DiagnosticKind, Model, Source, SourceId, ThreadId};

use crate::error::LoadError;
use crate::format::Head;

/// A file whose times lie this near the timeline's is taken to share its clock.
const SAME_CLOCK_SLACK_NS: i64 = 600_000_000_000;

/// No machine has been up this long, so later times count from 1970. It is in the year 2001.
const FIRST_WALL_TIME_NS: i64 = 1_000_000_000_000_000_000;

#[derive(Clone)]
pub(crate) struct ImportedFile {
    pub name: String,
    pub format: &'static str,
    shift_ns: i64,
    source: Option<SourceId>,
}

/// What a file's times count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OwnClock {
    /// The wall clock is this far ahead of it.
    Wall { ahead_ns: i64 },
    /// Most likely the machine's boot.
    Unknown,
    /// The start of whatever was measured.
    Elapsed,
    /// The file has no times.
    None,
}

impl OwnClock {
    /// For a file that does not name its clock.
    pub fn from_first_time(time_ns: i64) -> Self {
        if time_ns >= FIRST_WALL_TIME_NS { Self::Wall { ahead_ns: 0 } } else { Self::Unknown }
    }
}

impl ImportedFile {
    /// `format` is for [`Source::format`].
    pub fn new(head: &Head<'_>, format: &'static str) -> Self {
        Self { name: head.name.to_owned(), format, shift_ns: head.shift_ns, source: None }
    }

    /// Its source, which is made at the first call.
    pub fn source(&mut self, model: &mut Model) -> SourceId {
        *self.source.get_or_insert_with(|| {
            let (files, format) = (vec![self.name.clone()], self.format.to_owned());
            model.sources.push(Source { files, format, ..Source::default() })
        })
    }

    /// Returns what to add to the file's times, the earliest of which is `first_ns`.
    pub fn place(&mut self, model: &mut Model, clock: OwnClock, first_ns: i64) -> i64 {
        let (first_ns, range) = (clamp_time(first_ns), model.range());
        let near =
            TimeRange::new(range.start - SAME_CLOCK_SLACK_NS, range.end + SAME_CLOCK_SLACK_NS);
        let is_first = range == TimeRange::default();
        let start = model.clock.unshifted_start_or(if is_first { first_ns } else { range.start });
        let (offset_ns, guess) = match (clock, model.clock.wall_offset_ns()) {
            _ if is_first => (0, None),
            (OwnClock::Wall { ahead_ns }, Some(known)) => (ahead_ns.saturating_sub(known), None),
            (OwnClock::None, _) => (start, None),
            (OwnClock::Elapsed, _) => (start, Some("its time 0 is put at their start")),
            _ if near.contains(first_ns) => (0, Some("its times look alike and are kept")),
            _ => (start - first_ns, Some("its first event is put at their start")),
        };
        if let Some(guess) = guess {
            note_unaligned(model, &self.name, guess);
        }
        if let OwnClock::Wall { ahead_ns } = clock {
            model.clock.wall_offset_or(ahead_ns.saturating_sub(offset_ns));
            let source = self.source(model);
            model.sources[source].start_wall_ns = Some(first_ns.saturating_add(ahead_ns));
        }
        let offset_ns = offset_ns.saturating_add(self.shift_ns);
        model.cover(shifted(first_ns, offset_ns));
        offset_ns
    }

    /// Adds a diagnostic about this file, unless `count` is 0.
    pub fn note(&mut self, model: &mut Model, kind: DiagnosticKind, count: u64, message: &str) {
        use DiagnosticKind::{Damaged, Incomplete, Missing};
        if count > 0 {
            let source = self.source(model);
            model.sources[source].is_broken |= matches!(kind, Incomplete | Damaged | Missing);
            model.diagnostics.add(kind, count, None, &format!("{}: {message}", self.name));
        }
    }

    pub fn error(&self, problem: impl Into<String>) -> LoadError {
        LoadError::Unreadable { name: self.name.clone(), problem: problem.into() }
    }

    /// The name without its directory.
    pub fn short_name(&self) -> &str {
        base_name(&self.name)
    }
}

/// `guess` says where the file was put instead.
pub(crate) fn note_unaligned(model: &mut Model, name: &str, guess: &str) {
    let message = format!(
        "the clock of {name} cannot be aligned with that of the other files, so {guess}; move it \
         with --offset, or under Files in the viewer (`perf record -k mono` stores its clock)"
    );
    model.diagnostics.add(DiagnosticKind::Unaligned, 1, None, &message);
}

#[inline]
pub(crate) fn shifted(own_ns: i64, offset_ns: i64) -> TimeNs {
    clamp_time(own_ns.saturating_add(offset_ns))
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// A thread without an id, in a process of its own.
pub(crate) fn add_lone_thread(model: &mut Model, source: SourceId, name: &str) -> ThreadId {
    let process = model.add_process(source, 0, name);
    model.add_thread(process, 0, name)
}
