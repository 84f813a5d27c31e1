//! Performance monitoring units as sysfs describes them, and their `name=value` terms.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use perf_event_open_sys::bindings::perf_event_attr;

use crate::cpus::CpuSet;
use crate::error::Error;
use crate::text::{parse_number, read_line};

const DEVICES: &str = "/sys/bus/event_source/devices";

pub(crate) struct Pmu {
    pub name: String,
    pub pmu_type: u32,
    dir: PathBuf,
}

impl Pmu {
    pub fn find(name: &str) -> Option<Self> {
        Self::at(Path::new(DEVICES).join(name))
    }

    pub fn at(dir: PathBuf) -> Option<Self> {
        let pmu_type = read_line(dir.join("type"))?.parse().ok()?;
        Some(Self { name: dir.file_name()?.to_str()?.to_owned(), pmu_type, dir })
    }

    pub fn all() -> Vec<Self> {
        sorted_names(Path::new(DEVICES)).iter().filter_map(|name| Self::find(name)).collect()
    }

    /// One unit for each kind of core, on a machine that has several kinds; otherwise none.
    pub fn hybrid_cores() -> &'static [Self] {
        static CORES: LazyLock<Vec<Pmu>> = LazyLock::new(|| {
            Pmu::all().into_iter().filter(|pmu| pmu.dir.join("cpus").exists()).collect()
        });
        if CORES.len() > 1 { &CORES } else { &[] }
    }

    /// The CPUs on which its events open, if not on all.
    pub fn cpus(&self) -> Option<CpuSet> {
        ["cpus", "cpumask"].iter().find_map(|file| CpuSet::from_file(self.dir.join(file)).ok())
    }

    /// The names of its events; files such as `energy.unit` only describe one.
    pub fn events(&self) -> Vec<String> {
        let mut names = sorted_names(&self.dir.join("events"));
        names.retain(|name| !name.contains('.'));
        names
    }

    /// Applies one term: a field such as `umask=0x2`, a flag such as `edge`, or an event's name.
    pub fn apply(&self, term: &str, attr: &mut perf_event_attr) -> Result<(), Error> {
        match read_line(self.dir.join("events").join(term)) {
            // `?` marks a parameter that the user has to give in a term of its own.
            Some(terms) => terms
                .split(',')
                .filter(|term| !term.ends_with('?'))
                .try_for_each(|term| self.set_field(term, attr)),
            None => self.set_field(term, attr),
        }
    }

    fn set_field(&self, term: &str, attr: &mut perf_event_attr) -> Result<(), Error> {
        let (field, value) = term.split_once('=').unwrap_or((term, "1"));
        let value =
            parse_number(value).ok_or_else(|| Error::invalid(term, "its value is not a number"))?;
        let layout = read_line(self.dir.join("format").join(field))
            .unwrap_or_else(|| format!("{field}:0-63"));
        let (word, bits) = layout.split_once(':').unwrap_or_default();
        let word = match word {
            "config" => &mut attr.config,
            "config1" => &mut attr.config1,
            "config2" => &mut attr.config2,
            "config3" => &mut attr.config3,
            _ => {
                let known = [self.events(), sorted_names(&self.dir.join("format"))].concat();
                let reason = format!("the terms of {} are: {}", self.name, known.join(", "));
                return Err(Error::invalid(term, reason));
            }
        };
        *word = deposit(*word, bits, value)
            .ok_or_else(|| Error::invalid(term, format!("the value does not fit bits {bits}")))?;
        Ok(())
    }
}

/// Spreads `value` over the listed bits of `word`, such as `0-7,32-35`, lowest first.
fn deposit(mut word: u64, bits: &str, mut value: u64) -> Option<u64> {
    for range in bits.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for bit in first.parse::<u32>().ok()?..=last.parse().ok()? {
            word = word & !1u64.checked_shl(bit)? | (value & 1) << bit;
            value >>= 1;
        }
    }
    (value == 0).then_some(word)
}

fn sorted_names(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
    names.sort_unstable();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_land_in_the_bits_that_sysfs_names() {
        let dir = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("type", "4"),
            ("format/event", "config:0-7,32-35"),
            ("format/umask", "config:8-15"),
            ("format/edge", "config:18"),
            ("format/ldlat", "config1:0-15"),
            ("events/mem-loads", "event=0x1cd,umask=0x1,ldlat=3"),
        ] {
            let path = dir.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let pmu = Pmu::at(dir.path().to_owned()).unwrap();
        let mut attr = perf_event_attr::default();
        for term in ["mem-loads", "edge", "ldlat=30"] {
            pmu.apply(term, &mut attr).unwrap();
        }
        assert_eq!((attr.config, attr.config1), (0x1_0004_01cd, 30));

        let mut error = |term| pmu.apply(term, &mut attr).unwrap_err().to_string();
        assert!(error("umask=256").contains("does not fit"));
        assert!(error("mask=1").contains("mem-loads, edge, event, ldlat, umask"));
    }
}
