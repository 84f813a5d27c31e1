//! The writer thread, and what is sent to it.
//!
//! [`State`] always describes the recording as it stood before the oldest entry that is not yet in
//! a file. A new part, a checkpoint and a snapshot are therefore all made in the same way.

mod files;
mod history;
mod part;
mod replace;
mod state;

use std::io::{ErrorKind, Seek};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use ringscope_perf::user::User;
use ringscope_protocol::payload::Loss;

pub use history::bytes_per_cpu as history_bytes_per_cpu;

use crate::control::Draft;
use crate::entry::{CutPurpose, Entry, Inlet, Item, Outlet};
use crate::error::Error;
use crate::layout::Layout;
use crate::notice::Notice;
use crate::options::{Options, Output};
use crate::source::Context;
use crate::summary::Summary;
use crate::threads::{self, lock};
use files::{Files, Opened};
use history::History;
use part::{Framer, Part};
use replace::Replacement;
use state::State;

/// Frames of all sizes come and go, and leave ever more holes in the heap.
const TRIM_INTERVAL_NS: u64 = 20_000_000_000;

/// Refuses the settings that make no sense together.
pub fn check(options: &Options, output: &Output) -> Result<(), Error> {
    let has_files = matches!(output, Output::File(_) | Output::Directory(_));
    let can_switch =
        options.switches_output() || options.overwrite || options.control_socket.is_some();
    let refusal = if options.switches_output() && !has_files {
        "only files can be rotated; give -o a path"
    } else if options.overwrite && matches!(output, Output::Batches(_)) {
        "batches are handed over at once, so there is nothing to overwrite"
    } else if options.overwrite && options.switch_bytes.is_some() {
        "with --overwrite nothing is written, so --switch-output takes a time or `signal`"
    } else if !options.overwrite && options.snapshot_on_stall.or(options.snapshot_after).is_some() {
        "only a recording with --overwrite takes snapshots"
    } else if options.snapshot_on_stall.is_some() && !options.events.is_empty() {
        "a stall is found in the default events, which -e replaces; add to them with -e +EVENT"
    } else if options.switch_max_files.is_some() && !can_switch {
        "--switch-max-files needs --switch-output, --switch-output-event or --overwrite"
    } else if options.switch_every.is_some_and(|interval| interval.is_zero()) {
        "the time between parts must be above 0"
    } else {
        return Ok(());
    };
    Err(Error::Conflict(refusal))
}

pub struct Writer {
    inlet: Inlet,
    totals: Arc<Mutex<Summary>>,
    thread: JoinHandle<Result<(), Error>>,
}

impl Writer {
    /// Creates the output and writes its beginning. Older files return to their place unless the
    /// [`Replacement`] is committed.
    pub fn start(
        output: Output,
        options: &Options,
        owner: Option<User>,
        layout: Layout,
        context: &Context,
        outlet: Outlet,
    ) -> Result<(Self, Replacement), Error> {
        let (files, first, replacement) =
            Files::create(output, options, owner, layout.reader_count)?;
        let totals =
            Arc::new(Mutex::new(Summary { path: first.path.clone(), ..Summary::default() }));
        let host = context.notifier.host.clone();
        let mut framer = Framer::new(options, &layout, context, totals.clone(), host.clone());
        let state = State::new(layout.definitions, context.start_ns, options.start_disabled);
        let mode = if options.overwrite {
            let history =
                History::new(history::bytes_per_cpu(options, layout.cpu_count) * layout.cpu_count);
            Mode::Overwrite { history, last: first }
        } else {
            Mode::Append(Part::begin(first, &state, state.settled_ns(), &mut framer)?)
        };
        let writer = WriterThread {
            mode,
            files,
            framer,
            state,
            latest_ns: context.start_ns,
            switch_bytes: options.switch_bytes,
            side_schemas: layout.side_schemas,
            totals: totals.clone(),
            host,
        };
        let control = context.control.clone();
        let thread = threads::spawn("writer", move || {
            let outcome = writer.run(outlet);
            control.stop();
            outcome
        })?;
        Ok((Self { inlet: context.inlet.clone(), totals, thread }, replacement))
    }

    pub fn totals(&self) -> Summary {
        lock(&self.totals).clone()
    }

    pub fn finish(self, end_ns: u64) -> Result<Summary, Error> {
        self.inlet.end(end_ns);
        match threads::join(self.thread) {
            // Whoever read the pipe has seen enough.
            Err(Error::Write { cause, .. }) if cause.kind() == ErrorKind::BrokenPipe => {}
            outcome => outcome?,
        }
        Ok(lock(&self.totals).clone())
    }
}

enum Mode {
    Append(Part),
    /// `last` gets the snapshot at the end.
    Overwrite {
        history: History,
        last: Opened,
    },
}

struct WriterThread {
    mode: Mode,
    files: Files,
    framer: Framer,
    state: State,
    /// The newest time of any entry so far.
    latest_ns: u64,
    switch_bytes: Option<NonZeroU64>,
    side_schemas: Vec<u32>,
    totals: Arc<Mutex<Summary>>,
    host: Arc<dyn Fn(Notice) + Send + Sync>,
}

impl WriterThread {
    fn run(mut self, outlet: Outlet) -> Result<(), Error> {
        let mut trimmed_ns = self.latest_ns;
        for item in outlet {
            if self.latest_ns >= trimmed_ns + TRIM_INTERVAL_NS {
                ringscope_perf::heap::release_free_pages();
                trimmed_ns = self.latest_ns;
            }
            match item {
                Item::Entry(entry) => self.store(entry)?,
                Item::Cut(cut) => match cut.arrive() {
                    Some(CutPurpose::Part(reply)) => reply(self.cut()?),
                    Some(CutPurpose::Draft(reply)) => reply(self.draft()),
                    None => {}
                },
                Item::Keep(draft, reply) => reply(self.keep(&draft)),
                Item::End(end_ns) => {
                    self.latest_ns = self.latest_ns.max(end_ns);
                    break;
                }
            }
        }
        let part = match self.mode {
            Mode::Append(part) => part,
            Mode::Overwrite { history, last } => {
                history.write(last, &self.state, &mut self.framer)?
            }
        };
        part.end(self.latest_ns, false, &mut self.framer)?;
        for path in self.files.restore_deleted()? {
            let message = format!("{} was deleted meanwhile, and is written anew", path.display());
            (self.host)(Notice::Message(message));
        }
        Ok(())
    }

    fn store(&mut self, entry: Entry) -> Result<(), Error> {
        if let (Mode::Append(part), Some(limit)) = (&self.mode, self.switch_bytes)
            && part.is_full_before(&entry, limit.get())
        {
            self.cut()??;
        }
        self.latest_ns = self.latest_ns.max(entry.last_ns());
        let mut overwritten = 0;
        let (events, lost) = (entry.events(), self.lost_events(&entry));
        let dropped = if let Entry::Dropped(count) = entry { count } else { 0 };
        match &mut self.mode {
            Mode::Append(part) => {
                part.write(&entry, &mut self.framer)?;
                self.state.apply(entry);
                part.checkpoint_if_due(&self.state, &mut self.framer)?;
            }
            Mode::Overwrite { history, .. } => overwritten = history.push(entry, &mut self.state),
        }
        let mut totals = lock(&self.totals);
        totals.events += events;
        totals.lost = totals.lost.saturating_add(lost).saturating_add(dropped);
        totals.lost_in_programs = totals.lost_in_programs.saturating_add(dropped);
        totals.overwritten += overwritten;
        Ok(())
    }

    fn lost_events(&self, entry: &Entry) -> u64 {
        let is_event = |loss: &&Loss| !self.side_schemas.contains(&loss.schema);
        match entry {
            Entry::Status(status) => status.losses.iter().filter(is_event).map(|l| l.count).sum(),
            Entry::Batch { lost, .. } | Entry::Lost(lost) => *lost,
            _ => 0,
        }
    }

    /// Takes a snapshot into memory.
    fn draft(&mut self) -> Result<Draft, Error> {
        let Mode::Overwrite { history, .. } = &self.mode else {
            return Err(Error::refused("only a recording with --overwrite takes snapshots"));
        };
        let (opened, draft) = self.files.create_draft()?;
        let (state, latest_ns) = (&self.state, self.latest_ns);
        self.framer.uncounted(|framer| {
            history.write(opened, state, framer)?.end(latest_ns, true, framer)
        })?;
        Ok(draft)
    }

    fn keep(&mut self, draft: &Draft) -> Result<PathBuf, Error> {
        let (mut next, replacement) = self.files.create_next()?;
        let path = next.path.clone().expect("only files have a next part");
        let mut len_bytes = 0;
        for (to, from) in next.files.iter_mut().zip(draft) {
            let copied =
                (&**from).rewind().and_then(|()| std::io::copy(&mut &**from, &mut to.sink));
            len_bytes +=
                copied.map_err(|cause| Error::io(format!("write {}", path.display()), cause))?;
        }
        replacement.commit();
        let mut totals = lock(&self.totals);
        (totals.files, totals.written_bytes) = (totals.files + 1, totals.written_bytes + len_bytes);
        totals.path = Some(path.clone());
        drop(totals);
        self.files.add_part(&path);
        next.files
            .into_iter()
            .filter_map(|file| file.path)
            .for_each(|it| (self.host)(Notice::Opened(it)));
        (self.host)(Notice::Finished(path.clone()));
        Ok(path)
    }

    /// Rotates or takes a snapshot. After the inner error the recording can go on.
    fn cut(&mut self) -> Result<Result<PathBuf, Error>, Error> {
        let (next, replacement) = match self.files.create_next() {
            Ok(next) => next,
            Err(error) => return Ok(Err(error)),
        };
        let (next_path, next_files) = (next.path.clone(), next.ordinary_files());
        let (state, latest_ns) = (&self.state, self.latest_ns);
        let finished = match &mut self.mode {
            Mode::Append(part) => {
                let begin = |framer: &mut _| Part::begin(next, state, state.settled_ns(), framer);
                match self.framer.attempt(begin) {
                    Ok(next) => {
                        self.files.last = next_files;
                        Ok(std::mem::replace(part, next).end(latest_ns, true, &mut self.framer)?)
                    }
                    Err(error) => Err(error),
                }
            }
            Mode::Overwrite { history, .. } => self
                .framer
                .attempt(|framer| history.write(next, state, framer)?.end(latest_ns, true, framer)),
        };
        let path = match finished {
            Ok(path) => path.expect("only files have a next part"),
            Err(Error::Write { output, cause }) => {
                return Ok(Err(Error::io(format!("write {output}"), cause)));
            }
            Err(error) => return Ok(Err(error)),
        };
        replacement.commit();
        next_path.iter().for_each(|path| self.files.add_part(path));
        (self.host)(Notice::Finished(path.clone()));
        Ok(Ok(path))
    }
}
