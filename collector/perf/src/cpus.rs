//! Sets of CPUs in the kernel's list notation, and which CPUs belong together.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::error::Error;
use crate::text::read_line;

const SYSFS_CPUS: &str = "/sys/devices/system/cpu";
/// Far above any kernel's `NR_CPUS`; it bounds what a range such as `0-4000000000` allocates.
const MAX_CPU: u32 = 65_535;

/// A set of CPU numbers, written as `0,3-7`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuSet(BTreeSet<u32>);

impl CpuSet {
    /// The CPUs that run tasks now.
    pub fn online() -> Result<Self, Error> {
        Self::from_file(format!("{SYSFS_CPUS}/online"))
    }

    /// The CPUs that the machine has, online or not.
    pub fn present() -> Result<Self, Error> {
        Self::from_file(format!("{SYSFS_CPUS}/present"))
    }

    /// The hardware threads of the core that `cpu` belongs to. An offline CPU stands alone.
    pub fn core_of(cpu: u32) -> Self {
        Self::from_file(format!("{SYSFS_CPUS}/cpu{cpu}/topology/thread_siblings_list"))
            .ok()
            .filter(|core| core.contains(cpu))
            .unwrap_or_else(|| Self::from_iter([cpu]))
    }

    /// The number of the NUMA node that `cpu` belongs to: 0 on a machine without NUMA.
    pub fn node_of(cpu: u32) -> u32 {
        let entries = std::fs::read_dir(format!("{SYSFS_CPUS}/cpu{cpu}")).into_iter().flatten();
        entries
            .flatten()
            .find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok())
            .unwrap_or(0)
    }

    pub(crate) fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let text = read_line(path).ok_or_else(|| {
            Error::io(format!("read {}", path.display()), std::io::Error::last_os_error())
        })?;
        if text.is_empty() { Ok(Self::default()) } else { text.parse() }
    }

    /// Whether `cpu` is in the set.
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.contains(&cpu)
    }

    /// Whether a CPU is in both sets.
    pub fn overlaps(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    /// The CPUs, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().copied()
    }

    /// How many CPUs the set has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the set has no CPU.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl FromStr for CpuSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |part: &str| part.trim().parse::<u32>().ok().filter(|&cpu| cpu <= MAX_CPU);
        let mut cpus = BTreeSet::new();
        for range in text.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            match (number(first), number(last)) {
                (Some(first), Some(last)) if first <= last => cpus.extend(first..=last),
                _ => return Err(Error::invalid(text, "a list of CPUs looks like 0,3-7")),
            }
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<u32> = self.iter().collect();
        let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_with_holes_reads_and_prints() {
        let cpus: CpuSet = "7,0,3-5,4".parse().unwrap();
        assert_eq!(cpus.iter().collect::<Vec<_>>(), [0, 3, 4, 5, 7]);
        assert_eq!(cpus.to_string(), "0,3-5,7");
    }

    #[test]
    fn a_bad_list_is_refused() {
        for text in ["", "a", "3-1", "1,,2", "-1", "0-4000000000"] {
            assert!(text.parse::<CpuSet>().is_err(), "{text}");
        }
    }
}
