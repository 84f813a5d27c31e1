//! What a Rust program calls. Each entry point tests the enable flag inline.

use core::marker::PhantomData;

use crate::runtime::{self, events, values, values::Site};
use crate::shared::layout::Kind;

/// A total that all threads add to, each in its own block.
#[derive(Debug)]
pub struct Counter(Site);

impl Counter {
    /// A counter that is reported as one total, once it is not zero.
    pub const fn new(category: &'static str, name: &'static str) -> Self {
        Self(Site::new(Kind::Counter, category, name))
    }

    /// Asks for each thread's share to be reported too.
    #[must_use]
    pub const fn per_thread(self) -> Self {
        Self(self.0.per_thread())
    }

    /// Adds to the counter.
    #[inline]
    pub fn add(&self, amount: u64) {
        if runtime::is_enabled() {
            self.0.add(amount);
        }
    }
}

/// A stopwatch: the number of intervals, their total, the shortest and the longest.
#[derive(Debug)]
pub struct Timer(Site);

impl Timer {
    /// A timer that is reported once an interval has ended.
    pub const fn new(category: &'static str, name: &'static str) -> Self {
        Self(Site::new(Kind::Timer, category, name))
    }

    /// Asks for each thread's share to be reported too.
    #[must_use]
    pub const fn per_thread(self) -> Self {
        Self(self.0.per_thread())
    }

    /// Starts an interval. Of nested intervals on one thread, only the outermost counts.
    #[inline]
    pub fn start(&self) -> Interval<'_> {
        let word = runtime::is_enabled().then(|| self.0.word());
        if let Some(word) = word {
            values::start_timer(word);
        }
        Interval { word, _timer: PhantomData, _on_one_thread: PhantomData }
    }
}

/// An interval of a [`Timer`], which ends when this is dropped.
#[derive(Debug)]
#[must_use = "the interval ends when this is dropped"]
pub struct Interval<'a> {
    word: Option<usize>,
    _timer: PhantomData<&'a Timer>,
    _on_one_thread: PhantomData<*const ()>,
}

impl Drop for Interval<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(word) = self.word {
            values::stop_timer(word);
        }
    }
}

/// A level, such as the length of a queue. Every value that is set is recorded.
#[derive(Debug)]
pub struct Gauge(Site);

impl Gauge {
    /// A gauge that is reported once it has been set.
    pub const fn new(category: &'static str, name: &'static str) -> Self {
        Self(Site::new(Kind::Gauge, category, name))
    }

    /// Sets the level.
    #[inline]
    pub fn set(&self, value: f64) {
        if runtime::is_enabled() {
            events::set_gauge(self.0.id(), value);
        }
    }
}

/// Enters a region of this thread. Regions nest.
#[inline]
pub fn region(category: &str, name: &str) -> Region {
    let entered = runtime::is_enabled() && events::enter_region(category, name);
    Region { entered, _on_one_thread: PhantomData }
}

/// Leaves the thread's innermost region when it is dropped.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region {
    entered: bool,
    _on_one_thread: PhantomData<*const ()>,
}

impl Drop for Region {
    #[inline]
    fn drop(&mut self) {
        if self.entered {
            events::leave_region();
        }
    }
}

/// Marks this moment on the thread's track.
#[inline]
pub fn mark(category: &str, name: &str) {
    if runtime::is_enabled() {
        events::mark(category, name);
    }
}
