//! A line on stderr that shows long work, if that is a terminal. It leaves no trace.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Work that is over sooner shows nothing.
const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);

/// The bar that is on the terminal now.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Shown until it is dropped.
pub struct Progress {
    bar: ProgressBar,
    /// It ends when the channel closes.
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn reading(total_bytes: u64) -> Self {
        let template = "reading {bar:30} {decimal_bytes} of {decimal_total_bytes}, {eta} left";
        Self::start(Some(total_bytes), template)
    }

    pub fn downloading(module: &str, total_bytes: Option<u64>) -> Self {
        let total = if total_bytes.is_some() { " of {decimal_total_bytes}" } else { "" };
        let progress = Self::start(
            total_bytes,
            &format!("downloading the debug file of {{msg}}: {{decimal_bytes}}{total}"),
        );
        progress.bar.set_message(module.escape_debug().to_string());
        progress
    }

    /// What is read from it advances the bar.
    pub fn reader<R: io::Read>(&self, reader: R) -> impl io::Read + use<R> {
        self.bar.wrap_read(reader)
    }

    /// For work of unknown length.
    pub fn busy(activity: &'static str) -> Self {
        Self::start(None, &format!("{activity} {{spinner}} {{elapsed}}"))
    }

    pub fn advance(&self, len_bytes: u64) {
        self.bar.inc(len_bytes);
    }

    fn start(len: Option<u64>, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar =
            ProgressBar::with_draw_target(len, ProgressDrawTarget::hidden()).with_style(style);
        let ticked = bar.clone();
        let (sender, closed) = mpsc::channel();
        let tick = move || {
            let outlasts = |wait| closed.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if outlasts(DELAY) {
                *shown() = Some(ticked.clone());
                ticked.set_draw_target(ProgressDrawTarget::stderr());
                ticked.tick();
                while outlasts(TICK) {
                    ticked.tick();
                }
                ticked.finish_and_clear();
                *shown() = None;
            }
        };
        let spawn = || thread::Builder::new().name("rs-progress".into()).spawn(tick).ok();
        let thread = io::stderr().is_terminal().then(spawn).flatten();
        Self { bar, ticker: thread.map(|thread| (sender, thread)) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.ticker.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

/// Shows `activity` while `work` runs.
pub fn during<T>(activity: &'static str, work: impl FnOnce() -> T) -> T {
    let _progress = Progress::busy(activity);
    work()
}

/// Takes the bar off the terminal while `print` writes there.
pub fn make_way(print: impl FnOnce()) {
    match &*shown() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

fn shown() -> MutexGuard<'static, Option<ProgressBar>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}
