//! Deadlines as the user gives them, and how they fared.

use std::str::FromStr;

use ringscope_model::{LabelId, Model, ThreadId};
use serde::{Deserialize, Serialize};

/// The longest that a thread's cycle, or a region or function, may take.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deadline {
    /// A thread's name or tid, or a span's `name` or `category:name`.
    pub name: String,
    pub limit_ns: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeadlineResult {
    pub name: String,
    pub limit_ns: i64,
    /// Cycles and spans that were measured. If there are none, nothing is known to have met it.
    pub checked: u64,
    pub misses: u64,
    pub worst_ns: i64,
    /// The same in a sentence.
    pub text: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write a thread or region and a duration in ns, us, ms or s, as in control-loop=2ms")]
#[non_exhaustive]
pub struct ParseDeadlineError;

/// The kernel cuts a thread's name to this many bytes.
const THREAD_NAME_BYTES: usize = 15;

impl Deadline {
    /// Deadlines with commas between them. A name may hold commas too, as `map<int, int>::at` does.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, ParseDeadlineError> {
        let (mut deadlines, mut pending) = (Vec::new(), String::new());
        for part in text.split_inclusive(',') {
            pending += part;
            match pending.trim_end_matches(',').trim() {
                "" => {}
                whole if let Ok(deadline) = whole.parse() => deadlines.push(deadline),
                _ => continue,
            }
            pending.clear();
        }
        if pending.is_empty() { Ok(deadlines) } else { Err(ParseDeadlineError) }
    }
    pub(crate) fn names_thread(&self, model: &Model, thread: ThreadId) -> bool {
        let name = model.thread_name(thread);
        name == self.name
            || (name.len() == THREAD_NAME_BYTES && self.name.starts_with(name))
            || self.name.parse() == Ok(model.tasks[thread].tid)
    }

    pub(crate) fn names_label(&self, model: &Model, label: LabelId) -> bool {
        let name = model.label_name(label);
        let category = &model.strings[model.labels[label].category];
        let in_category =
            self.name.strip_prefix(category).and_then(|rest| rest.strip_prefix([':', '/']));
        self.name == name || in_category == Some(name)
    }
}

impl FromStr for Deadline {
    type Err = ParseDeadlineError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, limit) = text.rsplit_once('=').ok_or(ParseDeadlineError)?;
        let units = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];
        let limit_ns = units.into_iter().find_map(|(unit, size)| {
            Some(limit.trim().strip_suffix(unit)?.trim().parse::<f64>().ok()? * size)
        });
        match limit_ns {
            Some(ns) if (1.0..1e18).contains(&ns) && !name.trim().is_empty() => {
                Ok(Self { name: name.trim().to_owned(), limit_ns: ns.round() as i64 })
            }
            _ => Err(ParseDeadlineError),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_in_a_name_does_not_end_its_deadline() {
        let list = Deadline::parse_list("map<int, int>::at(a, b)=2ms, loop=1s,").unwrap();
        let names: Vec<_> = list.iter().map(|deadline| &deadline.name).collect();
        assert_eq!(names, ["map<int, int>::at(a, b)", "loop"]);
        assert_eq!(Deadline::parse_list("a=1ms, b=2"), Err(ParseDeadlineError));
    }

    #[test]
    fn a_deadline_needs_a_name_and_a_unit() {
        assert_eq!("a=b=1.5ms".parse(), Ok(Deadline { name: "a=b".into(), limit_ns: 1_500_000 }));
        for bad in ["loop", "loop=2", "=2ms", "loop=0ms", "loop=-1s", "loop=infs", "loop=nans"] {
            assert_eq!(bad.parse::<Deadline>(), Err(ParseDeadlineError), "{bad}");
        }
    }
}
