//! One row of a lane, and the summary of many.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::time::{TimeNs, TimeRange};

/// What a row's time counts as. Summaries keep the time of each class apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Class {
    /// Also an ordinary span, instant or value.
    #[default]
    Running,
    /// Woken, and waiting for a CPU.
    Runnable,
    /// Taken off its CPU, and waiting for one.
    Preempted,
    Sleeping,
    Uninterruptible,
    /// Events were lost or not recorded.
    Unknown,
    /// A span whose end was never seen.
    Unclosed,
}

impl Class {
    pub const COUNT: usize = 7;
    /// In the order of [`Summary::class_ns`].
    pub const ALL: [Self; Self::COUNT] = [
        Self::Running,
        Self::Runnable,
        Self::Preempted,
        Self::Sleeping,
        Self::Uninterruptible,
        Self::Unknown,
        Self::Unclosed,
    ];

    #[inline]
    pub(super) fn from_code(code: u64) -> Self {
        Self::ALL.get(code as usize).copied().unwrap_or(Self::Unknown)
    }

    pub fn is_waiting_for_cpu(self) -> bool {
        matches!(self, Self::Runnable | Self::Preempted)
    }

    pub fn is_blocked(self) -> bool {
        matches!(self, Self::Sleeping | Self::Uninterruptible)
    }
}

/// A stretch of time, or an instant. The track's kind says what `value` and `aux` mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub start: TimeNs,
    pub end: TimeNs,
    pub value: u64,
    pub aux: u64,
    pub class: Class,
}

impl Row {
    pub fn instant(time: TimeNs, value: u64, aux: u64) -> Self {
        Self { start: time, end: time, value, aux, class: Class::Running }
    }

    pub fn range(&self) -> TimeRange {
        TimeRange { start: self.start, end: self.end }
    }

    pub fn len_ns(&self) -> i64 {
        self.end - self.start
    }

    /// A counter's value.
    pub fn number(&self) -> f64 {
        f64::from_bits(self.value)
    }
}

/// What a run of rows amounts to. The longest row and the extremes keep a spike from vanishing.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Summary {
    pub start: TimeNs,
    pub end: TimeNs,
    /// Rows that start here.
    pub count: u64,
    pub class_ns: [i64; Class::COUNT],
    /// Negative while no row was added.
    pub longest_ns: i64,
    pub longest_value: u64,
    longest_class: u64,
    /// Of the values as a counter's.
    pub min: f64,
    pub max: f64,
    pub last: f64,
}

impl Summary {
    pub const EMPTY: Self = Self {
        start: TimeNs::MAX,
        end: TimeNs::MIN,
        count: 0,
        class_ns: [0; Class::COUNT],
        longest_ns: -1,
        longest_value: 0,
        longest_class: 0,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
        last: 0.0,
    };

    pub fn is_empty(&self) -> bool {
        self.longest_ns < 0
    }

    pub fn ns(&self, class: Class) -> i64 {
        self.class_ns[class as usize]
    }

    pub fn longest_class(&self) -> Class {
        Class::from_code(self.longest_class)
    }

    /// Adds a row that follows all earlier ones.
    #[inline(always)]
    pub(super) fn add_row(&mut self, row: &Row) {
        let (len_ns, number) = (row.len_ns(), row.number());
        self.start = self.start.min(row.start);
        self.end = row.end;
        self.count += 1;
        self.class_ns[row.class as usize] += len_ns;
        if len_ns > self.longest_ns {
            (self.longest_ns, self.longest_value) = (len_ns, row.value);
            self.longest_class = row.class as u64;
        }
        if number < self.min {
            self.min = number;
        }
        if number > self.max {
            self.max = number;
        }
        self.last = number;
    }

    /// Adds the part of a row that lies in `range`.
    pub(super) fn add_clipped(&mut self, row: &Row, range: TimeRange) {
        self.add_row(&Row {
            start: row.start.max(range.start),
            end: row.end.min(range.end),
            ..*row
        });
        self.count -= u64::from(row.start < range.start);
    }

    /// Adds rows that follow all earlier ones.
    pub(super) fn add(&mut self, later: &Self) {
        self.start = self.start.min(later.start);
        self.end = later.end;
        self.count += later.count;
        for (sum, ns) in self.class_ns.iter_mut().zip(later.class_ns) {
            *sum += ns;
        }
        if later.longest_ns > self.longest_ns {
            (self.longest_ns, self.longest_value) = (later.longest_ns, later.longest_value);
            self.longest_class = later.longest_class;
        }
        (self.min, self.max) = (self.min.min(later.min), self.max.max(later.max));
        self.last = later.last;
    }
}
