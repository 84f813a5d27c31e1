//! Steering a recording from any thread.

use std::any::Any;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

use crate::error::Error;
use crate::summary::Summary;
use crate::threads::lock;

/// Called once with the outcome of a request, on whichever thread completes it.
pub type Reply<T> = Box<dyn FnOnce(Result<T, Error>) + Send + Sync>;

/// The files of a snapshot that is only in memory.
pub type Draft = Vec<Arc<std::fs::File>>;

/// What the coordinator is asked or told.
pub enum Request {
    SetEnabled(bool, Reply<()>),
    Mark(String, Reply<()>),
    /// Answered with the finished part's path.
    Rotate(Reply<PathBuf>),
    Snapshot(Reply<PathBuf>),
    Draft(Reply<Draft>),
    /// Rotates or takes a snapshot, whichever this recording does.
    Trigger,
    Status(Reply<Summary>),
    /// Answered when the output is finished.
    Stop(Option<Reply<()>>),
    CpuOnline(u32),
}

/// Steers a running recording. Once that has ended, requests fail.
#[derive(Clone, Debug)]
pub struct Control {
    requests: mpsc::Sender<Request>,
    /// What a command needs even after the recording. The thread that waits for it has a handle.
    kept: Arc<Mutex<Vec<Box<dyn Any + Send>>>>,
}

impl Control {
    pub(crate) fn new(requests: mpsc::Sender<Request>) -> Self {
        Self { requests, kept: Arc::default() }
    }

    /// Switches the recording of events on.
    pub fn enable(&self) -> Result<(), Error> {
        self.ask(|reply| Request::SetEnabled(true, reply))
    }

    /// Switches it off. Task names are still followed.
    pub fn disable(&self) -> Result<(), Error> {
        self.ask(|reply| Request::SetEnabled(false, reply))
    }

    /// Puts a mark on the timeline.
    pub fn mark(&self, text: &str) -> Result<(), Error> {
        self.ask(|reply| Request::Mark(text.to_owned(), reply))
    }

    /// Finishes the present part with all that happened so far, and returns its path.
    pub fn rotate(&self) -> Result<PathBuf, Error> {
        self.ask(Request::Rotate)
    }

    /// Writes what [`Options::overwrite`](crate::Options::overwrite) has kept, and returns its path.
    pub fn snapshot(&self) -> Result<PathBuf, Error> {
        self.ask(Request::Snapshot)
    }

    /// Takes a snapshot if the recording overwrites, and else starts a new part. It does not wait,
    /// and requests that come while one is under way are merged into one more.
    pub fn trigger(&self) {
        self.send(Request::Trigger);
    }

    /// The totals so far.
    pub fn status(&self) -> Result<Summary, Error> {
        self.ask(Request::Status)
    }

    /// Ends the recording, without waiting for it. A command goes on.
    pub fn stop(&self) {
        self.send(Request::Stop(None));
    }

    /// Passes on the last events to the user's own Trace2 target, and removes temporary files.
    /// That happens by itself once the command has ended and every handle is dropped; call this
    /// before the process exits.
    pub fn clean_up(&self) {
        lock(&self.kept).clear();
    }

    /// Drops `guard` in [`clean_up`](Self::clean_up).
    pub(crate) fn keep_for_command(&self, guard: impl Any + Send) {
        lock(&self.kept).push(Box::new(guard));
    }

    pub(crate) fn draft(&self) -> Result<Draft, Error> {
        self.ask(Request::Draft)
    }

    pub(crate) fn send(&self, request: Request) {
        let _ = self.requests.send(request);
    }

    fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(Reply<T>) -> Request,
    ) -> Result<T, Error> {
        answer_of(|reply| self.send(request(reply)))
    }
}

/// Waits for the reply that `send` passes on.
pub fn answer_of<T: Send + 'static>(send: impl FnOnce(Reply<T>)) -> Result<T, Error> {
    let (answer, answered) = mpsc::channel();
    send(Box::new(move |outcome| drop(answer.send(outcome))));
    answered.recv().unwrap_or_else(|_| Err(Error::refused("the recording has ended")))
}
